"""The probe on several blocks of features: one model for each, and a weighted sum of their scores."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.embeddings.blocks import MAIN, PATCHES, Blocks, block_names
from foldwise.jobs.stored import State, prefixed, under
from foldwise.models.attention import AttentionScorer
from foldwise.models.contract import Fit, TrainingPart
from foldwise.models.probe import ProbeLearner, ProbeScorer
from foldwise.stats.blending import blend_weights

STACK = "stack"

Member = ProbeScorer | AttentionScorer


@dataclass(frozen=True)
class StackScorer:
    members: dict[str, Member]  # by the block that each reads
    weights: dict[str, float]

    def scores(self, inputs: Array) -> Floats:
        return np.sum([self.weights[name] * it.scores(inputs[name]) for name, it in self.members.items()], axis=0)

    def drops(self, whole: Blocks, covered: Blocks) -> Floats:
        def of(name: str, member: Member) -> Floats:
            if isinstance(member, AttentionScorer):
                return member.drops(whole[name])
            return member.drops(whole[name], covered[name])

        return np.sum([self.weights[name] * of(name, it) for name, it in self.members.items()], axis=0)

    def state(self) -> State:
        members: dict[str, Any] = {}
        tensors: dict[str, Array] = {}
        for name, member in self.members.items():
            members[name], own = member.state()
            tensors |= prefixed(name, own)
        return {"kind": STACK, "members": members, "weights": self.weights}, tensors

    @classmethod
    def from_state(cls, settings: dict[str, Any], tensors: dict[str, Array]) -> "StackScorer":
        def load(name: str) -> Member:
            own = under(name, tensors)
            return AttentionScorer(**own) if name == PATCHES else ProbeScorer.from_state(settings["members"][name], own)

        return cls({name: load(name) for name in settings["members"]}, settings["weights"])


@dataclass(frozen=True)
class StackLearner:
    inputs: Array  # records
    seed: int = 0
    versions: int = 1  # of the main block

    def fit(self, part: TrainingPart) -> Fit:
        fits = {name: fit for name in block_names(self.inputs) if (fit := self._member(name, part))}
        held_out = fits[MAIN].held_out  # every member holds out these, and some hold out more
        scores = np.stack([it.held_out_scores[np.searchsorted(it.held_out, held_out)] for it in fits.values()])
        weights = blend_weights(scores, part.labels[held_out])
        kept = {name: float(weight) for name, weight in zip(fits, weights, strict=True) if weight > 0}
        scorer = StackScorer({name: cast(Member, fits[name].scorer) for name in kept}, kept)
        others = {name: it.chosen for name, it in fits.items() if name != MAIN}
        return Fit(scorer, held_out, np.tensordot(weights, scores, 1), fits[MAIN].chosen | others | {"weights": kept})

    def _member(self, name: str, part: TrainingPart) -> Fit | None:
        if name != PATCHES:
            return ProbeLearner(self.inputs[name], self.seed, self.versions if name == MAIN else 1).fit(part)
        from foldwise.networks.attention_training import fit_attention  # torch takes seconds to load

        return fit_attention(self.inputs[name], part, self.seed)
