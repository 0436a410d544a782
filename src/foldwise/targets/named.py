"""What classes and grades share: a label is one of the names."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array, Floats, Ints
from foldwise.targets.contract import Target, joined_names
from foldwise.targets.predictions import Predictions


@dataclass(frozen=True)
class OneOf(Target):
    def encode(self, labels: Sequence[str]) -> Ints:
        position = {name: code for code, name in enumerate(self.names)}
        return np.array([position[label] for label in labels], dtype=np.int64)

    def spell(self, truth: Array) -> Array:
        return np.array(self.names, dtype=object)[truth]

    def strata(self, truth: Array) -> tuple[Ints, tuple[str, ...]]:
        return truth, self.names

    def ballots(self, answers: Predictions) -> Floats:
        return np.eye(len(self.names))[answers.predicted]

    def columns(self, answers: Predictions) -> dict[str, Array]:
        return {
            "predicted": self.spell(answers.predicted),
            **{f"p_{name}": it for name, it in zip(self.names, answers.probabilities.T, strict=True)},
            "candidates": joined_names(self.names, answers.candidates),
        }
