"""What a kind of label is given of a table, and what it makes of that."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.arrays import Floats
from foldwise.errors import FoldwiseError
from foldwise.names import MISSING, heading_key, listed, relabelling, spelling_key
from foldwise.options.data import DataOptions

NOTHING = {"nofinding", "nofindings", "none", "normal", "healthy", "negative", "无", "正常", "未见异常"}
MARKS: dict[str, bool | None] = {
    **dict.fromkeys(("1", "true", "yes", "y", "present", "positive", "✓", "√", "是", "有", "阳性"), True),
    **dict.fromkeys(("0", "false", "no", "n", "absent", "negative", "否", "无", "阴性"), False),
    **dict.fromkeys(MISSING),
}
MEASUREMENT = re.compile(
    r"[<>≤≥~]?\s*[-+−]?\d(?:[\d.,]|[ ']\d{3})*(?:e[-+]?\d+)?\s*(?:[cmµμ]?m[23]?|ml|k?g|%|years?|months?)?"
)
MOST_NUMBERED_CLASSES = 20
BLANK_IS_ABSENT = '--relabel "=0,-1="'


@dataclass(frozen=True)
class LabelTable:
    name: str
    raw: Mapping[str, list[str]]  # the label's columns
    rows: Mapping[int, list[int]]  # of each sample, by its position
    options: DataOptions = field(default_factory=DataOptions)
    others: Mapping[str, list[str]] = field(default_factory=dict)  # the table's other columns
    known_names: tuple[str, ...] = ()  # a trained model's
    known_settings: Mapping[str, Any] = field(default_factory=dict)
    is_sequence: bool = False  # the user gave the labels in the samples' order
    has_boxes: bool = False
    unlisted: int = 0  # samples with no row

    @classmethod
    def of_cells(cls, cells: Sequence[str]) -> "LabelTable":
        return cls("", {"": list(cells)}, {row: [row] for row in range(len(cells))})

    def __len__(self) -> int:
        return len(self.raw[self.first])

    @property
    def first(self) -> str:
        return next(iter(self.raw))

    @property
    def subject(self) -> str:
        return f"{self.name}: {listed(self.raw, 4)}"

    @cached_property
    def rules(self) -> dict[str, str]:
        return relabelling(self.options.relabel)

    @cached_property
    def cells(self) -> dict[str, list[str]]:
        """After --relabel."""
        return {name: [self.rules.get(spelling_key(it), it) for it in each] for name, each in self.raw.items()}

    @cached_property
    def used(self) -> list[int]:
        """The rows that name a sample."""
        return [row for own in self.rows.values() for row in own]

    @cached_property
    def filled(self) -> list[list[int]]:
        """The rows of each sample of which something is said."""
        return [own for own in self.rows.values() if any(each[row] for each in self.cells.values() for row in own)]

    @cached_property
    def said(self) -> list[set[str]]:
        """For each of those, the spelling keys in the first column."""
        cells = self.cells[self.first]
        return [{spelling_key(cells[row]) for row in own} - {""} for own in self.filled]

    def require_few_blanks(self, names_absence: Callable[[str], bool] | None = None) -> None:
        """A blank may mean "absent", and then leaving those samples out asks another question."""
        if len(self.raw) > 1 or self.options.accept_exclusions or "" in self.rules:
            return
        cells = [[self.raw[self.first][row] for row in own] for own in self.rows.values()]
        blanks = sum(not any(own) for own in cells)
        values = {spelling_key(cell) for own in cells for cell in own} - {""}
        only_mentions = len(values) == 1 or values == {"-1", "0", "1"}
        if names_absence:
            only_mentions = not any(map(names_absence, values))
        if blanks < max(5, len(cells) * (0.1 if only_mentions else 0.5)):
            return
        example = f'--relabel "={"0" if all(it[:1].isdigit() for it in values) else "normal"}"'
        example = f"{BLANK_IS_ABSENT}, where -1 is unknown" if "-1" in values else example
        raise FoldwiseError(
            f"{self.subject} is blank for {blanks:,} of {len(cells):,} samples, and leaving them out may change the "
            f"question. Say what a blank means, as in {example}. To go on without them, add --accept-exclusions."
        )


@dataclass(frozen=True)
class Guess:
    """Why a table looks like one kind of label."""

    taken_as: str
    evidence: str
    doubt: str = ""  # if it could also mean classes: what to add for each reading
    flags: Mapping[str, Any] = field(default_factory=dict)  # with a doubt: those of the likelier reading, if any is


@dataclass(frozen=True)
class Parsed:
    """A label is text, in a form that the target's `encode` reads."""

    rows: list[list[str]] = field(default_factory=list)  # the labels in each row. A sample's must all agree …
    samples: Mapping[int, str | None] | None = None  # … unless they are put together here; None is not known
    names: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)  # the target's other fields
    notes: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()  # of `LabelTable.others`, those that are part of the label
    problems: Mapping[int, str] = field(default_factory=dict)  # why a row has no label


def anywhere(patient: int, random: np.random.Generator) -> Floats:
    return np.full(2, random.random())


@dataclass(frozen=True)
class DemoLabels:
    """How the demo labels its lesions, by how ragged and how mottled each is meant to be, from 0 to 1."""

    cells: Callable[[float, float, np.random.Generator], dict[str, str]]  # of its row
    signs: Callable[[int, np.random.Generator], Floats] = anywhere  # of a patient
    blur: float = 0.05  # between what is meant and what is drawn
    has_wrong_labels: bool = True
    options: Mapping[str, Any] = field(default_factory=dict)  # that its table needs


def is_nothing(name: str) -> bool:
    return heading_key(name) in NOTHING


def holds_marks(cells: list[str]) -> bool:
    """Nearly all, so that a slip is reported and does not hide its column."""
    counts = Counter(filter(None, cells))
    marks = sum(count for cell, count in counts.items() if spelling_key(cell) in {*MARKS, "-1"})
    return marks >= 0.9 * counts.total() and len(counts) <= 10
