"""A scorer with all that turns its scores into answers, every part of it fitted inside one training part."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.jobs.stored import State, prefixed, under
from foldwise.models.contract import Learner, Scorer, TrainingPart
from foldwise.models.policy import Policy
from foldwise.models.probe import PROBE, ProbeScorer
from foldwise.models.stack import STACK, StackScorer
from foldwise.stats.calibration import Calibration, fit_calibration, restate
from foldwise.stats.conformal import candidates, conformal_thresholds
from foldwise.stats.threshold import sensitivity_threshold

UNCALIBRATED = "A training part could spare no groups of some class to calibrate on, so probabilities are rough."


@dataclass(frozen=True)
class Answers:
    scores: Floats
    probabilities: Floats
    predicted: Ints
    candidates: Flags


@dataclass(frozen=True)
class Record:
    """What happened in one training part."""

    name: str
    chosen: dict[str, Any]
    curves: dict[str, list[float]]
    warnings: list[str]


@dataclass(frozen=True)
class Classifier:
    scorer: Scorer
    calibration: Calibration
    candidate_thresholds: Floats
    policy: Policy
    threshold: float | None  # on the positive class's lead in score, when a sensitivity was asked for
    record: Record

    def answer(self, inputs: Array) -> Answers:
        scores = np.asarray(self.scorer.scores(inputs), dtype=np.float64)
        probabilities = self.calibration.probabilities(scores)
        predicted = self.calibration.decide(probabilities)
        if self.threshold is not None and (positive := self.policy.positive) is not None:
            predicted = np.where(_lead(scores, positive) >= self.threshold, positive, 1 - positive)
        return Answers(
            scores, probabilities, predicted, candidates(probabilities, self.candidate_thresholds, predicted)
        )

    def for_clinic(self, probabilities: Floats) -> Floats:
        """Restated for the prevalence that the user named, if any."""
        shares = self.policy.clinic_shares
        return probabilities if shares is None else restate(probabilities, self.calibration.shares, shares)

    def __reduce__(self) -> tuple[Any, ...]:
        """It comes back from a cluster's node as plain arrays, since this machine may lack that node's GPU."""
        return Classifier.from_state, self.state()

    def state(self) -> State:
        scorer, tensors = self.scorer.state()
        settings = {
            "scorer": scorer,
            "calibration": {name: np.asarray(it).tolist() for name, it in asdict(self.calibration).items()},
            "candidate_thresholds": self.candidate_thresholds.tolist(),
            "policy": asdict(self.policy),
            "threshold": self.threshold,
            "record": asdict(self.record),
        }
        return settings, prefixed("scorer", tensors)

    @classmethod
    def from_state(cls, settings: dict[str, Any], tensors: dict[str, Array], device: str = "auto") -> "Classifier":
        calibration = settings["calibration"]
        return cls(
            _load_scorer(settings["scorer"], under("scorer", tensors), device),
            Calibration(calibration["slope"], np.array(calibration["offsets"]), np.array(calibration["shares"])),
            np.array(settings["candidate_thresholds"]),
            Policy(**settings["policy"]),
            settings["threshold"],
            Record(**settings["record"]),
        )


def train_classifier(learner: Learner, part: TrainingPart, policy: Policy) -> Classifier:
    fit = learner.fit(part)
    labels, units = part.labels[fit.held_out], part.units[fit.held_out]
    scores = np.asarray(fit.held_out_scores, dtype=np.float64).reshape(len(labels), part.n_classes)
    calibration = fit_calibration(scores, labels, np.bincount(part.labels, minlength=part.n_classes))
    candidate_thresholds = conformal_thresholds(calibration.probabilities(scores), labels, units)
    warnings = [] if set(labels) == set(part.labels) else [UNCALIBRATED]
    threshold = None
    if policy.sensitivity is not None and (positive := policy.positive) is not None:
        found = sensitivity_threshold(_lead(scores, positive), labels == positive, units, policy.sensitivity)
        threshold = found.value
        warnings += [found.too_few] if found.too_few else []
    record = Record(part.name, fit.chosen, fit.curves, warnings)
    return Classifier(fit.scorer, calibration, candidate_thresholds, policy, threshold, record)


def _lead(scores: Floats, positive: int) -> Floats:
    return scores[:, positive] - scores[:, 1 - positive]


def _load_scorer(settings: dict[str, Any], tensors: dict[str, Array], device: str) -> Scorer:
    if settings["kind"] == PROBE:
        return ProbeScorer.from_state(settings, tensors)
    if settings["kind"] == STACK:
        return StackScorer.from_state(settings, tensors)
    from foldwise.networks.learner import load_scorer  # torch takes seconds to load
    from foldwise.networks.training.devices import pick_device

    return load_scorer(settings, tensors, pick_device(device))
