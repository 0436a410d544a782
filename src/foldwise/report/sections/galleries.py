"""Samples as pictures in a gallery."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Flags, Floats, Ints
from foldwise.checks.contract import Check
from foldwise.data.dataset import Dataset
from foldwise.data.thumbnails import Preview
from foldwise.display.blocks import Card, Gallery
from foldwise.words import tr


@dataclass(frozen=True)
class Album:
    dataset: Dataset
    previews: Sequence[Preview]
    correct: Flags | None = None  # whether each sample's out-of-fold prediction was right

    def card(self, rows: Iterable[int], caption: str) -> Card:
        shown = list(rows)
        return Card([self.previews[row].thumbnail for row in shown], caption, [self.dataset.ids[row] for row in shown])

    def worst(self, title: str, check: Check, count: int = 16) -> Gallery:
        rows = highest(check.score, check.flagged, count)
        return Gallery(
            title,
            [
                self.card([row], tr("{first}, {second}", first=self.label(row), second=check.reason[row]))
                for row in rows
            ],
        )

    def label(self, row: int) -> str:
        return self.dataset.target.say(self.dataset.truth[[row]])[0]


def highest(scores: Floats, among: Flags, count: int) -> Ints:
    rows = np.flatnonzero(among)
    return rows[np.argsort(-scores[rows], kind="stable")[:count]]
