"""From each finding's score to its probability and its flag."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.arrays import Array, Flags, Floats, Nodes
from foldwise.stats.calibration import logistic
from foldwise.targets.policy import Policy
from foldwise.targets.predictions import Predictions


@dataclass(frozen=True)
class FindingsRule:
    """Each array has a value for each finding."""

    slopes: Floats
    offsets: Floats
    thresholds: Floats  # on the score
    sensitivity: float | None
    sharing: Floats | None = None  # (findings, findings): mixes the scores, before all else

    @property
    def policy(self) -> Policy:
        return Policy(sensitivity=self.sensitivity)

    def answer(self, scores: Floats) -> Predictions:
        scores = scores if self.sharing is None else scores @ self.sharing
        called, probabilities = scores > self.thresholds, logistic(self.slopes * scores + self.offsets)
        return Predictions(scores, called, probabilities, called[:, :0], scores - self.thresholds)

    def deferring_to(self, earlier: "FindingsRule", findings: Flags, shift: Floats) -> "FindingsRule":
        """It answers for `findings` as `earlier` did, before `shift` was added to the scores."""
        own, theirs = (np.eye(len(findings)) if it.sharing is None else it.sharing for it in (self, earlier))
        moved = shift @ theirs
        return FindingsRule(
            np.where(findings, earlier.slopes, self.slopes),
            np.where(findings, earlier.offsets - earlier.slopes * moved, self.offsets),
            np.where(findings, earlier.thresholds + moved, self.thresholds),
            self.sensitivity,
            None if self.sharing is None and earlier.sharing is None else np.where(findings, theirs, own),
        )

    def outputs(self, answers: Predictions) -> dict[str, Array]:
        return {"probabilities": answers.probabilities, "predicted": answers.predicted.astype(np.int64)}

    def add_to_graph(self, graph: Nodes, scores: str) -> dict[str, str]:
        scores = scores if self.sharing is None else graph.op("MatMul", scores, self.sharing)
        return {
            "probabilities": graph.op("Sigmoid", graph.op("Add", graph.op("Mul", scores, self.slopes), self.offsets)),
            "predicted": graph.op("Cast", graph.op("Greater", scores, self.thresholds), to=7),  # to int64
        }

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(it).tolist() for name, it in vars(self).items()}
