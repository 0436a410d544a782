"""What classes and grades share: a label is one of the names."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Floats, Ints
from foldwise.display.blocks import Block
from foldwise.errors import FoldwiseError
from foldwise.names import quoted, spelling_key
from foldwise.targets.contract import Particulars, Target, joined_names, numbers_in
from foldwise.targets.parsing import MARKS, LabelTable, Parsed
from foldwise.targets.policy import Policy
from foldwise.targets.predictions import Predictions


@dataclass(frozen=True)
class OneOf(Target):
    is_named = is_category = has_readers = True

    @classmethod
    def parse(cls, table: LabelTable) -> Parsed:
        table.require_few_blanks()
        missing = cls.unknown_labels(table)
        cells = {name: ["" if spelling_key(it) in missing else it for it in each] for name, each in table.cells.items()}
        return Parsed(_ticked(cells, table.subject) if len(cells) > 1 else [[it] for it in cells[table.first]])

    @classmethod
    def unknown_labels(cls, table: LabelTable) -> set[str]:
        return set()

    def counted_under(self, label: str) -> list[str]:
        return [label]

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

    def distances(self, tested: Predictions) -> dict[str, Floats]:
        each, stated = np.arange(len(tested)), tested.probabilities
        error = np.abs(tested.predicted - tested.truth) if self.is_ordered else 1 - stated[each, tested.truth]
        return {"error": error, "confidence": stated[each, tested.predicted]}

    def answer_strata(self, tested: Predictions, truth: Array) -> Ints:
        return tested.predicted

    def why_unlikely(self, answer: Predictions, policy: Policy) -> str | None:
        code, stated = answer.predicted[0], answer.probabilities[0]
        return self._why(self.names[code], self.names[stated.argmax()], policy) if stated[code] < stated.max() else None

    @abstractmethod
    def _why(self, name: str, likeliest: str, policy: Policy) -> str: ...


def _ticked(cells: dict[str, list[str]], subject: str) -> list[list[str]]:
    """For each row, those of the one-hot columns that hold a 1."""
    marks = {cell: spelling_key(cell) for each in cells.values() for cell in set(each)}
    if odd := sorted(cell for cell, key in marks.items() if key not in MARKS):
        raise FoldwiseError(
            f"{subject} are one-hot columns, which hold 0 or 1, and not {quoted(odd[0])}. Check --label."
        )
    rows = zip(*cells.values(), strict=True)
    return [[name for name, cell in zip(cells, row, strict=True) if MARKS[marks[cell]]] for row in rows]
