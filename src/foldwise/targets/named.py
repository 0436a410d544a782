"""What classes and grades share: a label is one of the names."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Floats, Ints
from foldwise.display.blocks import Block
from foldwise.targets.contract import Particulars, Target, joined_names, numbers_in
from foldwise.targets.predictions import Predictions


@dataclass(frozen=True)
class OneOf(Target):
    is_named = has_readers = True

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

    def read_columns(self, table: pd.DataFrame) -> tuple[Predictions, Array]:
        truth, predicted = (self.encode(table[it].tolist()) for it in ("label", "predicted"))
        scores = numbers_in(table, *(["score"] if self.is_ordered else (f"score_{it}" for it in self.names)))
        stated = numbers_in(table, *(f"p_{it}" for it in self.names))
        return Predictions(scores, predicted, stated, stated > 0, scores), truth

    def figures(self, tested: Predictions, particulars: Particulars) -> list[Block]:
        from foldwise.targets.confusion import confusion_chart

        return [confusion_chart(tested, self.names)]
