"""From one rising score to a grade, and to each grade's probability."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from foldwise.arrays import Array, Floats, Nodes
from foldwise.stats.calibration import logistic
from foldwise.stats.thresholds import candidates
from foldwise.targets.policy import Policy
from foldwise.targets.predictions import Predictions


@dataclass(frozen=True)
class GradeRule:
    slope: float
    offsets: Floats  # the log-odds of a grade above each are slope × score + its offset, so they fall
    cuts: Floats  # the scores at which the predicted grade steps up
    candidate_thresholds: Floats
    policy: ClassVar = Policy()

    def probabilities(self, scores: Floats) -> Floats:
        return -np.diff(logistic(self.slope * scores + self.offsets), axis=1, prepend=1, append=0) + 0

    def answer(self, scores: Floats) -> Predictions:
        probabilities, predicted = self.probabilities(scores), (scores > self.cuts).sum(axis=1)
        sets = candidates(probabilities, self.candidate_thresholds, predicted)
        run = (sets.cumsum(axis=1) > 0) & (sets[:, ::-1].cumsum(axis=1)[:, ::-1] > 0)
        return Predictions(scores, predicted, probabilities, run, scores - self.cuts)

    def outputs(self, answers: Predictions) -> dict[str, Array]:
        return {"probabilities": answers.probabilities, "predicted": answers.predicted}

    def add_to_graph(self, graph: Nodes, scores: str) -> dict[str, str]:
        steps, count = len(self.cuts), len(self.cuts) + 1
        above = graph.op("Sigmoid", graph.op("Add", graph.op("Mul", scores, self.slope), self.offsets))
        passed = graph.op("Cast", graph.op("Greater", scores, self.cuts), to=7)  # to int64
        return {
            "probabilities": graph.op("Gemm", above, np.eye(steps, count, 1) - np.eye(steps, count), np.eye(count)[0]),
            "predicted": graph.op("ReduceSum", passed, [1], keepdims=0),
        }

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(it).tolist() for name, it in vars(self).items()}
