"""Table columns as numbers. Labels play no part, and filling and scaling are left to each fold's own model."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.data.labels import MISSING, spelling_key
from foldwise.data.names import folded, listed, quoted
from foldwise.data.scales import NUMBER, measurements
from foldwise.errors import FoldwiseError

MOST_CATEGORIES = 60
FEWEST_OF_A_CATEGORY = 2  # a word that one patient has is of no use, and could identify them
MOST_CODES = 6  # more different numbers are a measurement, whatever slips lie among them
MOST_WORDS_FOR_A_GAP = 3
BOUND = re.compile(r"^\s*[<>≤≥＜＞]=?\s*|\+$")  # ">90" counts as 90


@dataclass(frozen=True)
class Column:
    name: str
    categories: tuple[str, ...] | None = None  # None for a number

    @classmethod
    def of(cls, name: str, cells: Sequence[str]) -> "Column":
        given = [it for it in cells if folded(it) not in MISSING]
        words = {it for it in given if not any(map(str.isdigit, it))}
        is_numeric = len(words) <= MOST_WORDS_FOR_A_GAP and len(set(given) - words) > len(words)
        numbers = [it for it in set(given) - words if (found := _number(it)) and not found["unit"]]
        if is_numeric and (_are_plain_numbers(set(given) - words) or len(numbers) > MOST_CODES):
            return cls(name)
        counts = Counter(part for it in given for part in _parts(it))
        common = sorted(it for it, count in counts.items() if count >= FEWEST_OF_A_CATEGORY)
        if not common or len(common) > MOST_CATEGORIES:
            raise FoldwiseError(
                f"--clinical: {quoted(name)} holds neither numbers nor up to {MOST_CATEGORIES} categories that recur "
                f"(it has {listed(sorted(set(given)), 3) or 'only blanks'}). Leave it out, or sort it into categories."
            )
        return cls(name, tuple(common))

    @property
    def features(self) -> tuple[str, ...]:
        own = (self.name,) if self.categories is None else (f"{self.name} is {it}" for it in self.categories)
        return (*own, f"{self.name} is missing")

    def encode(self, cells: Sequence[str]) -> Floats:
        """(cases, features). A category that training did not have counts as missing."""
        if self.categories is not None:
            flags = np.array([[it in own for it in self.categories] for own in map(_parts, cells)], dtype=np.float32)
            return np.column_stack([flags, ~flags.any(axis=1)])
        texts = [BOUND.sub("", it) if any(map(str.isdigit, it)) else "" for it in cells]
        if odd := sorted(it for it in set(texts) if it and not _number(it)):
            raise FoldwiseError(
                f"--clinical: {quoted(self.name)} holds numbers, but also {listed(odd, 3)}. Correct or empty those."
            )
        numbers = measurements(texts, f"--clinical: {quoted(self.name)}")
        values = np.array([float(numbers[it] or "nan") for it in texts], dtype=np.float32)
        return np.column_stack([values, np.isnan(values)])


def encode(columns: Sequence[Column], cells: pd.DataFrame) -> list[Floats]:
    """`cells` has the same columns in the same order, under any headings."""
    return [it.encode(cells.iloc[:, at].fillna("").tolist()) for at, it in enumerate(columns)]


def _parts(cell: str) -> set[str]:
    """One cell may list several signs."""
    return {spelling_key(it) for it in re.split("[&|;；、]", cell) if folded(it) not in MISSING}


def _number(cell: str) -> re.Match[str] | None:
    return NUMBER.fullmatch(folded(BOUND.sub("", cell)).replace("−", "-"))


def _are_plain_numbers(cells: set[str]) -> bool:
    """4a beside 4b is a category, and so is 40-49."""
    found = list(map(_number, cells))
    return all(found) and len({it["unit"] for it in found if it and it["unit"]}) <= 1
