"""A measurement in the words of a clinician, and of a reviewer."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.errors import FoldwiseError
from foldwise.names import quoted
from foldwise.targets.forms import Form
from foldwise.targets.predictions import Predictions
from foldwise.targets.respelling import rounds_to
from foldwise.targets.wording import WordedAnswer
from foldwise.words import figure, later, tr

# No second measurement equals the first. This share of the labels' standard deviation is no difference.
TOLERANCE = 0.1


def worded(names: tuple[str, ...], answers: Predictions) -> Iterator[WordedAnswer]:
    for value, (low, high), margin in zip(answers.predicted, answers.candidates, answers.margins[:, 0], strict=True):
        yield WordedAnswer(
            f"{names[0]} {figure(value)}",
            tr("90 % prediction interval {low} to {high}", low=figure(low), high=figure(high)),
            {0: tr("Evidence for a high value") if margin > 0 else tr("Evidence for a low value")},
        )


@dataclass(frozen=True)
class Measurement(Form):
    entry = "number"

    def parse(self, text: str) -> str:
        try:
            number = float(text.replace(",", "."))
        except ValueError:
            number = math.nan
        whole, comma, rest = text.partition(",")
        if not math.isfinite(number) or (comma and len(rest) == 3 and whole.lstrip("-") != "0"):
            raise FoldwiseError(later("{text} is not a plain number, such as 1234.5", text=quoted(text)))
        return f"{number:.12g}"

    def agree(self, one: str, other: str) -> bool:
        return bool(abs(float(one) - float(other)) <= TOLERANCE * np.array(self.labels, dtype=float).std())

    def is_copy(self, cell: str, label: str) -> bool:
        return rounds_to(label, cell) or super().is_copy(cell, label)

    def settle(self, proposals: Sequence[str], first: str) -> str | None:
        kept = 2 * proposals.count(first)
        if kept >= len(proposals):
            return first if kept > len(proposals) else None
        return self.parse(str(statistics.median(map(float, proposals))))

    def _names_in(self, label: str) -> list[str]:
        return []
