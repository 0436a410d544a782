"""A blend with the rule that turns its scores into answers, every part of it fitted inside one training part."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from foldwise.arrays import Array, Floats, Ints
from foldwise.jobs.tensors import State
from foldwise.models.blend import Blend, fit_blend
from foldwise.models.contract import Inputs, Learner, TrainingPart
from foldwise.stats.aggregates import FEWEST_PATIENTS, rests_on_few
from foldwise.stats.projection import blocks
from foldwise.targets import load_target
from foldwise.targets.contract import HeldOut, Rule, Target
from foldwise.targets.policy import Policy
from foldwise.targets.predictions import Predictions
from foldwise.words import later

FINAL = "final"  # the training part that is everything
AT_THE_THRESHOLD = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "precision")
TOO_FEW_TO_SHARE = later(
    "Some of the model's answers were learnt from too few patients to hide each among ten, so its weights may tell of "
    "them. Add patients, or drop the rare labels, before you share the model."
)


@dataclass(frozen=True)
class Record:
    """What happened in one training part."""

    name: str
    chosen: dict[str, Any]
    curves: dict[str, list[float]]
    warnings: list[str]
    thresholds: list[dict[str, Any]] = field(default_factory=list)
    limits: dict[str, tuple[float, float]] = field(default_factory=dict)  # of the metrics that a threshold decides


@dataclass(frozen=True)
class Predictor:
    target: Target
    blend: Blend
    rule: Rule
    record: Record

    def answer(self, inputs: Inputs, rows: Ints | None = None) -> Predictions:
        rows = np.arange(len(next(iter(inputs.values())))) if rows is None else rows
        return self.answer_with_terms(inputs, rows)[0]

    def answer_with_terms(self, inputs: Inputs, rows: Ints) -> tuple[Predictions, Floats]:
        blend = self.blend
        terms = np.concatenate([blend.terms(inputs, rows[it]) for it in blocks(len(rows))], axis=1)
        answers = self.rule.answer(blend.summed(terms, inputs, rows))
        return blend.covariate.widened(answers, inputs, rows) if blend.covariate else answers, terms

    def __reduce__(self) -> tuple[Any, ...]:
        """It comes back from a cluster's node as plain arrays, since this machine may lack that node's GPU."""
        return Predictor.from_state, self.state()

    def state(self) -> State:
        blend, tensors = self.blend.state()
        own = {"target": self.target.to_json(), "rule": self.rule.to_json(), "record": asdict(self.record)}
        return own | {"blend": blend}, tensors

    @classmethod
    def from_state(cls, settings: dict[str, Any], tensors: dict[str, Array], device: str = "auto") -> "Predictor":
        target, blend = load_target(settings["target"]), Blend.from_state(settings["blend"], tensors, device)
        return cls(target, blend, target.load_rule(settings["rule"]), Record(**settings["record"]))


def train_predictor(learners: Mapping[str, Learner], inputs: Inputs, part: TrainingPart, policy: Policy) -> Predictor:
    (blend, fit), target = fit_blend(learners, inputs, part), part.target
    scores = np.asarray(fit.held_out_scores, dtype=np.float64).reshape(len(fit.held_out), len(target.outputs))
    held_out = HeldOut(scores, part.truth[fit.held_out], part.units[fit.held_out], part.truth)
    record = Record(part.name, fit.chosen, fit.curves, [TOO_FEW_TO_SHARE] * _rests_on_few(part))
    return with_rule(target, blend, held_out, policy, record)


def with_rule(target: Target, blend: Blend, held_out: HeldOut, policy: Policy, record: Record) -> Predictor:
    fitted, limits = target.fit_rule(held_out, policy), {}
    if fitted.thresholds and record.name == FINAL:
        # The folds' thresholds are other ones, so only these scores can tell where this one stands.
        found = target.estimate(fitted.rule.answer(held_out.scores).tested(held_out.truth, held_out.units))
        limits = {
            name: (it.low, it.high)
            for name, it in found.items()
            if name.startswith(AT_THE_THRESHOLD) and it.low is not None and it.high is not None
        }
    warnings = list(dict.fromkeys([*fitted.warnings, *record.warnings]))
    record = replace(record, warnings=warnings, thresholds=list(fitted.thresholds), limits=limits)
    return Predictor(target, blend, fitted.rule, record)


def _rests_on_few(part: TrainingPart) -> bool:
    """The weights for a label are close to the mean of those who have it, whatever the head."""
    is_small = len(np.unique(part.units)) < 2 * FEWEST_PATIENTS
    return is_small or bool(rests_on_few(part.target.design(part.truth)[0], part.units).any())
