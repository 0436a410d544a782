"""From a score to a value and its prediction interval."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from foldwise.arrays import Array, Floats, Nodes
from foldwise.targets.policy import Policy
from foldwise.targets.predictions import Predictions


@dataclass(frozen=True)
class ValueRule:
    slope: float
    offset: float
    half_width: float
    usual: float  # the training part's mean
    policy: ClassVar = Policy()

    def answer(self, scores: Floats) -> Predictions:
        values = self.slope * scores + self.offset
        bounds = values + np.array([-self.half_width, self.half_width])
        return Predictions(scores, values[:, 0], scores[:, :0], bounds, values - self.usual)

    def outputs(self, answers: Predictions) -> dict[str, Array]:
        return {"predicted": answers.predicted, "low": answers.candidates[:, 0], "high": answers.candidates[:, 1]}

    def add_to_graph(self, graph: Nodes, scores: str) -> dict[str, str]:
        sloped = graph.op("Reshape", graph.op("Mul", scores, self.slope), [-1])
        shifts = {"predicted": 0.0, "low": -self.half_width, "high": self.half_width}
        return {name: graph.op("Add", sloped, self.offset + it) for name, it in shifts.items()}

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
