"""A head for each block, and a weighted sum of their scores. Every model is one, perhaps of a single head."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from foldwise.arrays import Array, Floats, Ints
from foldwise.embeddings.blocks import block_read_by
from foldwise.graphs import Graph
from foldwise.jobs.tensors import State, prefixed, under
from foldwise.models.contract import WORTH_GOING_ON, Fit, Head, Inputs, Learner, TrainingPart
from foldwise.models.heads import load_head
from foldwise.models.scale_covariate import COVARIATE, ScaleCovariate, find_scale_covariate


@dataclass(frozen=True)
class Blend:
    heads: dict[str, Head]  # by the block that each reads
    weights: dict[str, float]
    covariate: ScaleCovariate | None = None
    shift: tuple[float, ...] = ()  # added last to each output, in a model that was recalibrated elsewhere

    def scores(self, inputs: Inputs, rows: Ints | slice = slice(None)) -> Floats:
        return self.summed(self.terms(inputs, rows), inputs, rows)

    def terms(self, inputs: Inputs, rows: Ints | slice) -> Floats:
        """(heads, samples, outputs): each head's weighted scores."""
        each = [self.weights[name] * it.scores(inputs[block_read_by(name)][rows]) for name, it in self.heads.items()]
        return np.array(each, dtype=np.float64)

    def summed(self, terms: Floats, inputs: Inputs, rows: Ints | slice) -> Floats:
        scores: Floats = terms.sum(axis=0)
        scores = self.covariate.scores(scores, inputs, rows) if self.covariate else scores
        return scores + self.shift if self.shift else scores

    def gains(self, inputs: Inputs, rows: Ints) -> Floats:
        """How far each sample's scores move when the heads' sum moves by one."""
        return self.covariate.gains(inputs, rows) if self.covariate else np.ones(len(rows))

    def shifted(self, by: Floats) -> "Blend":
        return replace(self, shift=tuple((by + (self.shift or 0)).tolist()))

    def add_to_graph(self, graph: Graph, blocks: dict[str, str]) -> str:
        each = {name: it.add_to_graph(graph, blocks[block_read_by(name)]) for name, it in self.heads.items()}
        scores = graph.op("Sum", *(graph.op("Mul", it, self.weights[name]) for name, it in each.items()))
        scores = self.covariate.add_to_graph(graph, scores, blocks) if self.covariate else scores
        return graph.op("Add", scores, np.array(self.shift)) if self.shift else scores

    def state(self) -> State:
        states = {name: it.state() for name, it in self.heads.items()}
        tensors = {key: it for name, (_, own) in states.items() for key, it in prefixed(name, own).items()}
        settings: dict[str, Any] = {"heads": {name: it for name, (it, _) in states.items()}, "weights": self.weights}
        settings |= {"shift": self.shift} if self.shift else {}
        if not self.covariate:
            return settings, tensors
        covariate, own = self.covariate.state()
        return settings | {COVARIATE: covariate}, tensors | prefixed(COVARIATE, own)

    @classmethod
    def from_state(cls, settings: dict[str, Any], tensors: dict[str, Array], device: str) -> "Blend":
        heads = {name: load_head(it, under(name, tensors), device) for name, it in settings["heads"].items()}
        covariate = (
            ScaleCovariate.from_state(settings[COVARIATE], under(COVARIATE, tensors)) if COVARIATE in settings else None
        )
        return cls(heads, settings["weights"], covariate, tuple(settings.get("shift", ())))


def fit_blend(learners: Mapping[str, Learner], inputs: Inputs, part: TrainingPart) -> tuple[Blend, Fit]:
    """The blend, and the first head's fit with the blend's held-out scores and choices in place of its own."""
    inputs = {it: inputs[it] for it in map(block_read_by, learners)}
    if not (covariate := find_scale_covariate(inputs, part)):
        return _fit_heads(learners, inputs, part)
    blend, fit = _fit_heads(learners, inputs, covariate.ratios(inputs, part)[1])
    covariate, fit = covariate.fitted(fit, inputs, part)
    return replace(blend, covariate=covariate), fit


def _fit_heads(learners: Mapping[str, Learner], inputs: Inputs, part: TrainingPart) -> tuple[Blend, Fit]:
    """In the learners' order. Each may ask what those before it give."""
    fits: dict[str, Fit] = {}
    for name, learner in learners.items():
        rival = (lambda: _blended(fits, part)[1]) if fits else None
        if fit := learner.fit(inputs[block_read_by(name)], replace(part, rival=rival, earlier=fits)):
            fits[name] = fit
    blend, fit = _blended(fits, part)
    least = WORTH_GOING_ON * sum(blend.weights.values())  # a later head may have taken a costly one's place
    idle = {name for name, it in blend.weights.items() if fits[name].is_costly and it < least}
    return _blended({name: it for name, it in fits.items() if name not in idle}, part) if idle else (blend, fit)


def _blended(fits: dict[str, Fit], part: TrainingPart) -> tuple[Blend, Fit]:
    (name, first), *others = fits.items()
    if not others:
        return Blend({name: first.head}, {name: 1.0}), first
    *earlier, (last, own) = fits.items()
    if len(earlier) > 1 and 2 * len(own.held_out) < min(len(it.held_out) for _, it in earlier):
        # It has few held-out scores, so the others keep the proportions that all of theirs gave.
        blend, fit = _blended(dict(earlier), part)
        pair, both = _blended({"": fit, last: own}, part)
        if last not in pair.weights:
            return blend, fit
        kept = {name: pair.weights[""] * it for name, it in blend.weights.items() if "" in pair.weights}
        kept[last] = pair.weights[last]
        return Blend({name: fits[name].head for name in kept}, kept), replace(
            both, chosen=both.chosen | {"weights": kept}
        )
    held_out = reduce(np.intersect1d, (it.held_out for it in fits.values()))
    scores = np.stack([it.held_out_scores[np.searchsorted(it.held_out, held_out)] for it in fits.values()])
    weights = part.target.blend(scores, part.truth[held_out])
    kept = {name: float(weight) for name, weight in zip(fits, weights, strict=True) if weight > 0}
    chosen = first.chosen | {name: it.chosen for name, it in others} | {"weights": kept}
    blend = Blend({name: fits[name].head for name in kept}, kept)
    return blend, Fit(first.head, held_out, np.tensordot(weights, scores, 1), chosen, first.curves)
