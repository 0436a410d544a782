"""From class scores to probabilities, a decision and a set of candidates."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from foldwise.arrays import Array, Floats, Nodes
from foldwise.errors import FoldwiseError
from foldwise.stats.calibration import Calibration, fit_calibration, restate
from foldwise.stats.thresholds import CONFIDENCE, candidates, conformal_thresholds, sensitivity_threshold
from foldwise.targets.contract import Decisions, HeldOut
from foldwise.targets.policy import Policy
from foldwise.targets.predictions import Predictions
from foldwise.words import later

UNCALIBRATED = later(
    "The training data could spare no groups of some class to calibrate on, so probabilities are rough."
)


@dataclass(frozen=True)
class ClassRule:
    calibration: Calibration
    candidate_thresholds: Floats
    policy: Policy
    threshold: float | None  # on the positive class's lead in score, when a sensitivity was asked for

    def answer(self, scores: Floats) -> Predictions:
        probabilities, margins = self.calibration.probabilities(scores), self.calibration.slope * scores + self.shifts
        predicted = margins.argmax(axis=1)
        sets = candidates(probabilities, self.candidate_thresholds, predicted)
        return Predictions(scores, predicted, probabilities, sets, margins)

    @property
    def shifts(self) -> Floats:
        """Added to the sloped scores, they make the decision the largest."""
        if self.threshold is None:
            return self.calibration.even_offsets
        return -self.calibration.slope * self.threshold * (np.arange(2) == self.policy.positive)

    def outputs(self, answers: Predictions) -> dict[str, Array]:
        shares, stated = self.policy.clinic_shares, answers.probabilities
        probabilities = stated if shares is None else restate(stated, self.calibration.shares, shares)
        return {"probabilities": probabilities, "predicted": answers.predicted}

    def add_to_graph(self, graph: Nodes, scores: str) -> dict[str, str]:
        calibration, shares = self.calibration, self.policy.clinic_shares
        sloped = graph.op("Mul", scores, calibration.slope)
        offsets = calibration.offsets if shares is None else calibration.even_offsets + np.log(shares)
        return {
            "probabilities": graph.op("Softmax", graph.op("Add", sloped, offsets)),
            "predicted": graph.op("ArgMax", graph.op("Add", sloped, self.shifts), axis=1, keepdims=0),
        }

    def to_json(self) -> dict[str, Any]:
        return {
            "calibration": {name: np.asarray(it).tolist() for name, it in asdict(self.calibration).items()},
            "candidate_thresholds": self.candidate_thresholds.tolist(),
            "policy": asdict(self.policy),
            "threshold": self.threshold,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ClassRule":
        calibration = stored["calibration"]
        return cls(
            Calibration(calibration["slope"], np.array(calibration["offsets"]), np.array(calibration["shares"])),
            np.array(stored["candidate_thresholds"]),
            Policy(**stored["policy"]),
            stored["threshold"],
        )


def fit_class_rule(held_out: HeldOut, names: tuple[str, ...], policy: Policy) -> Decisions:
    scores, labels, units = held_out.scores, held_out.truth, held_out.units
    calibration = fit_calibration(scores, labels, np.bincount(held_out.all_truth, minlength=len(names)))
    floors = conformal_thresholds(calibration.probabilities(scores), labels, units)
    warnings: tuple[str, ...] = () if set(labels) == set(held_out.all_truth) else (UNCALIBRATED,)
    if policy.sensitivity is None or (positive := policy.positive) is None:
        return Decisions(ClassRule(calibration, floors, policy, None), warnings)

    lead, sick, name = scores[:, positive] - scores[:, 1 - positive], labels == positive, names[positive]
    if not sick.any() or sick.all():
        raise FoldwiseError(
            "--sensitivity: a training part could spare no group of one class, so no threshold can be set. "
            "Add samples from more patients, or leave the option out."
        )
    threshold = sensitivity_threshold(lead[sick], units[sick], policy.sensitivity)
    if (cases := len(np.unique(units[sick]))) < (needed := round(2 / (1 - policy.sensitivity))):
        warnings += (
            later(
                'The threshold for "{name}" rests on {count} positive groups. With fewer than {needed}, it reaches '
                "its sensitivity less surely than stated unless their scores follow a bell curve.",
                name=name,
                count=cases,
                needed=needed,
            ),
        )
    at_threshold = calibration.probabilities(threshold * np.eye(2)[[positive]])
    if policy.clinic_shares is not None:
        at_threshold = restate(at_threshold, calibration.shares, policy.clinic_shares)
    told = {
        "name": name,
        "probability": float(at_threshold[0, positive]),
        "confidence": CONFIDENCE,
        "specificity": float(np.mean(lead[~sick] < threshold)),
        "specificity_without_margin": float(np.mean(lead[~sick] < np.quantile(lead[sick], 1 - policy.sensitivity))),
    }
    return Decisions(ClassRule(calibration, floors, policy, threshold), warnings, (told,))
