"""What a table's column means. It is decided once, and every part of the product reads its cells through it."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from foldwise.arrays import Flags, Floats, Ints
from foldwise.data.columns import quantities
from foldwise.data.columns.quantities import CODE, FRACTION, RESULTS, YEARS, Quantity
from foldwise.data.dataset import ROWS
from foldwise.errors import FoldwiseError
from foldwise.jobs.formats import with_tuples
from foldwise.names import listed, quoted, spelling_key, usual_spellings
from foldwise.targets.scales import measurements
from foldwise.words import later

FEWEST_PATIENTS = 10  # for a stored model to name what they share
GRADED, SIGNS = "graded", "signs"  # scales on which each cell spells its own place: 4a; "-" and "++"
SEVERAL = re.compile("[&|;；、]")
LARGEST_FRACTION = 1.5
FAR, FAR_TOWARDS_ZERO = 0.15, 0.25  # beyond an end of the range: as a share of the range, and of that end
MOST_SHOWN = 6


@dataclass(frozen=True)
class Column:
    """Its methods take the column's cells as text, under their own heading, which may name another unit."""

    name: str
    kind: Literal["amount", "ordered", "category"]
    role: Literal["input", "source", "other"] = "other"
    named: bool = False  # by --clinical, --categorical or --sources
    categories: tuple[str, ...] = ()  # for an ordered column, lowest first
    has_others: bool = False  # categories that too few patients have for a stored model to name them
    scale: str = ""  # of an ordered column that is not plain numbers: GRADED, SIGNS, or its words joined by "/"
    unit: str | None = ""  # None takes every number as it stands, unless the heading names another unit
    bare_unit: str = ""  # of the numbers that were written without one
    range: tuple[float, float] | None = None  # rounded outwards
    codes: tuple[float, ...] = ()  # numbers that stand for a gap

    @property
    def holds_numbers(self) -> bool:
        return self.kind != "category" and not self.scale

    @property
    def title(self) -> str:
        """With its unit."""
        is_told = not self.unit or quantities.unit_in_heading(self.name) == self.unit
        return self.name if is_told else f"{self.name} ({self.unit})"

    def numbers(self, cells: pd.Series, *, strict: bool = False) -> Floats:
        """In the column's unit, or as places on its scale. A gap is NaN, as is an unreadable cell unless `strict`.

        A case whose rows differ has their mean, or their highest grade.
        """
        each = {cell: cell.split(ROWS) for cell in set(cells)}
        pieces = {piece for it in each.values() for piece in it}
        found = self._places(pieces) if self.scale else self._amounts(pieces, str(cells.name), strict)
        join: Callable[[list[float]], float] = max if self.kind == "ordered" else lambda it: sum(it) / len(it)
        known = {cell: [found[it] for it in own if it in found] for cell, own in each.items()}
        return cells.map({cell: join(it) if it else np.nan for cell, it in known.items()}).to_numpy(dtype=np.float64)

    def values(self, cells: pd.Series) -> pd.Series:
        """Floats for an amount, and otherwise a Categorical with one spelling for each value. A gap is NaN."""
        if self.kind == "amount":
            return pd.Series(self.numbers(cells), cells.index, name=cells.name)
        if self.kind == "ordered":
            places, names = self.numbers(cells), self._levels()
            for place, cell in dict(zip(places[np.isfinite(places)], cells[np.isfinite(places)], strict=True)).items():
                names.setdefault(place, spelt(cell) if self.scale else f"{place:.10g}")
            order = [names[it] for it in sorted(names)]
            return pd.Series(places, cells.index, name=cells.name).map(names).astype(pd.CategoricalDtype(order, True))
        usual = self._spellings(piece for cell in cells for piece in cell.split(ROWS))
        joined = {it: ROWS.join(sorted({usual[piece] for piece in it.split(ROWS)} - {""})) for it in set(cells)}
        return cells.map({cell: it or None for cell, it in joined.items()}).astype("category")

    def members(self, cells: pd.Series) -> dict[str, Flags]:
        """Who has each category or grade. One cell may list several signs, and a gap has none."""
        if self.kind != "category":
            values = self.values(cells).astype("category")
            return {str(it): (values == it).to_numpy() for it in values.cat.remove_unused_categories().cat.categories}
        rows = defaultdict(list)
        for row, own in enumerate(self.parts(cells)):
            for part in own:
                rows[part].append(row)
        return {it: np.isin(np.arange(len(cells)), rows[it]) for it in sorted(rows)}

    def parts(self, cells: pd.Series) -> list[set[str]]:
        """Each cell's categories."""
        each = {it: it.split(ROWS) if self.role == "source" else SEVERAL.split(it) for it in set(cells)}
        usual = self._spellings(part for cell in cells for part in each[cell])
        return [{usual[part] for part in each[cell]} - {""} for cell in cells]

    def check(self, cells: pd.Series) -> None:
        """Raise for a cell that holds a number which cannot be read."""
        if self.kind != "category":
            self.numbers(cells, strict=True)

    @property
    def features(self) -> tuple[str, ...]:
        names = [*map(spelling_key, self.categories), *["another"] * self.has_others]
        own = [f"{self.name} is {it}" for it in names] if self.kind == "category" else [self.name]
        return (*own, f"{self.name} is missing")

    def encode(self, cells: pd.Series) -> Floats:
        """(cases, features). Filling and scaling are left to each fold's own model."""
        if self.kind != "category":
            values = self.numbers(cells, strict=True).astype(np.float32)
            return np.column_stack([values, np.isnan(values)])
        rows = [
            [*(it in own for it in self.categories), *[not own <= set(self.categories)] * self.has_others]
            for own in self.parts(cells)
        ]
        flags = np.array(rows, dtype=np.float32)
        return np.column_stack([flags, ~flags.any(axis=1)])

    def doubts(self, cells: pd.Series) -> list[str]:
        """For each new case, a sentence if its cell is unlike those of training, and otherwise nothing."""
        if self.kind == "category":
            return [self._unknown(sorted(own - set(self.categories))) for own in self.parts(cells)]
        levels, found = self._levels(), []
        for cell, number in zip(cells, self.numbers(cells), strict=True):
            if np.isnan(number):
                is_word = not self._is_gap(cell) and bool(self.scale or not quantities.quantity(cell, self.name))
                found.append(self._unknown([spelt(cell)] * is_word))
            elif self.kind == "ordered" and number not in levels and (self._is_far(number) or not self.has_others):
                found.append(self._unknown([spelt(cell)]))
            elif self._is_far(number):
                said = "{column} is {value}, far outside what the model was trained on ({range})."
                value = f"{number:g} {self.unit}".strip()
                found.append(later(said, column=quoted(self.name), value=value, range=self._span()))
            else:
                found.append("")
        return found

    def for_sharing(self, cells: pd.Series, patients: Ints) -> "Column":
        """As a model stores it: without any category that fewer than ten patients have."""
        if self.kind == "amount":
            return self
        own = self.parts(cells) if self.kind == "category" else [{it} for it in self.values(cells)]
        counts = Counter(
            name for name, _ in {(it, patient) for each, patient in zip(own, patients, strict=True) for it in each}
        )
        common = tuple(it for it in self.categories if counts[it] >= FEWEST_PATIENTS)
        return replace(self, categories=common, has_others=any(counts[it] for it in set(self.categories) - set(common)))

    def meaning(self, *, with_cells: bool = True) -> str:
        """In a few words, such as "an amount, 15 to 90 years"."""
        if self.kind == "amount":
            return later("an amount, {range}", range=self._span())
        if not with_cells or not 0 < len(self.categories) <= 4 * MOST_SHOWN:
            said = later("ordered, {count:,} grades") if self.kind == "ordered" else later("{count:,} categories")
            return later(said, count=len(self.categories))
        if self.kind == "ordered":
            return later("ordered, {grades}", grades=f"{' < '.join(self.categories)} {self.unit or ''}".strip())
        return later("categories, {names}", names=listed(self.categories, MOST_SHOWN))

    def gaps(self, cells: pd.Series) -> pd.Series:
        """How often each spelling of a gap occurs."""
        return cells[self.values(cells).isna()].map(spelt).value_counts()

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Column":
        return cls(**with_tuples(stored))

    def _is_gap(self, cell: str) -> bool:
        return quantities.is_gap(cell) or any(spelling_key(cell) == f"{it:.10g}" for it in self.codes)

    def _spellings(self, texts: Iterable[str]) -> dict[str, str]:
        counts = Counter(texts)
        known, usual = {spelling_key(it): it for it in self.categories}, usual_spellings(counts.elements())
        # Beside "+", a dash is an answer.
        answers = {"-", "(-)"} if any(re.fullmatch(r"\(?\d?\++\)?", it) for it in (*known, *usual.values())) else set()
        keys = {text: spelling_key(text) for text in sorted(counts, key=lambda it: (-counts[it], it))}
        given = {text: key for text, key in keys.items() if key in known or key in answers or not self._is_gap(text)}
        names = {key: usual[text] for text, key in given.items()} | known
        same = {} if self.role == "source" else quantities.synonyms(known or names)
        return dict.fromkeys(counts, "") | {
            text: known.get(key) or names[same.get(key, key)] for text, key in given.items()
        }

    def _places(self, cells: Iterable[str]) -> dict[str, float]:
        if self.scale not in (GRADED, SIGNS):
            words = self.scale.split("/")
            return {it: words.index(spelling_key(it)) for it in cells if spelling_key(it) in words}
        has_signs = self.scale == SIGNS
        found = {it: quantities.grade(spelling_key(it)) for it in cells if has_signs or not self._is_gap(it)}
        return {cell: it[1] for cell, it in found.items() if it}

    def _levels(self) -> dict[float, str]:
        places = self._places(self.categories) if self.scale else {it: float(it) for it in self.categories}
        return {place: name for name, place in places.items()}

    def _amounts(self, cells: set[str], heading: str, strict: bool) -> dict[str, float]:
        subject, own = f"The column {quoted(heading)}", quantities.unit_in_heading(self.name)
        if self.unit is None and quantities.unit_in_heading(heading) not in ("", own):
            return replace(self, unit=own)._amounts(cells, heading, strict)
        read = {it: quantities.quantity(it, heading) for it in cells if any(map(str.isdigit, it))}
        found = {cell: it for cell, it in read.items() if it}
        odd = [it for it in read if it not in found and not quantities.is_gap(it)]
        odd += [it for it in cells if self.unit is not None and RESULTS.fullmatch(spelling_key(it))]
        if strict and odd:
            raise FoldwiseError(
                f"{subject} holds numbers, but also {listed(sorted(odd), 3)}. Write a number for each, or empty it."
            )
        try:
            numbers = written_numbers(found.values(), subject)
        except FoldwiseError:
            if strict:
                raise
            return {}
        found = {cell: it for cell, it in found.items() if it.is_bound or not self._is_code(numbers[it.number])}
        bare = self._unit_of_bare([numbers[it.number] for it in found.values() if not it.unit], heading)
        factors = {cell: self._factor(it.unit or bare) for cell, it in found.items()}
        if strict and (odd := sorted(cell for cell, it in factors.items() if it is None)):
            raise self._other_unit(subject, odd, found[odd[0]].unit or bare)
        return {cell: float(f"{numbers[found[cell].number] * it:.12g}") for cell, it in factors.items() if it}

    def _unit_of_bare(self, numbers: list[float], heading: str) -> str:
        if self.unit == "%" and self.bare_unit != "%":  # a spreadsheet shows 0.58 as 58%
            return FRACTION if are_fractions(numbers, self.bare_unit == FRACTION) else "%"
        own = quantities.unit_in_heading(heading)
        return own if own and own != quantities.unit_in_heading(self.name) else self.unit or ""

    def _factor(self, unit: str) -> float | None:
        if self.unit is None or not unit:
            return 1.0
        return quantities.conversion(unit, self.unit or YEARS * quantities.is_age(self.name))

    def _other_unit(self, subject: str, cells: list[str], unit: str) -> FoldwiseError:
        if self.unit:
            problem = f"{unit} cannot be converted to {self.unit}, the unit of {quoted(self.name)}. Give them in that"
        else:
            problem = (
                f"the other numbers of {quoted(self.name)} have no unit. Are those in {unit} too? Write these like "
                "them, or before training put their unit in the heading, in brackets"
            )
        return FoldwiseError(f"{subject} holds {listed(cells, 3)}, and {problem}.")

    def _is_code(self, number: float) -> bool:
        """New data may have a code, such as 999, that training had not."""
        if number in self.codes or not self.range:
            return number in self.codes
        low, high = self.range
        return abs(number) >= 99 and bool(CODE.fullmatch(f"{number:.10g}")) and abs(number) > 3 * max(-low, high)

    def _is_far(self, number: float) -> bool:
        if not self.range:
            return False
        (low, high), margin = self.range, FAR * (self.range[1] - self.range[0]) * (self.kind == "amount")
        return not low - (min(margin, FAR_TOWARDS_ZERO * low) if low >= 0 else margin) <= number <= high + margin

    def _span(self) -> str:
        if not self.range:
            return later("of any size")
        return later("{low:g} to {high:g}{unit}", low=self.range[0], high=self.range[1], unit=f" {self.unit}".rstrip())

    def _unknown(self, values: list[str]) -> str:
        said = "{column} is {values}, which the model met rarely or never."
        return later(said, column=quoted(self.name), values=listed(values, 3)) if values else ""


def spelt(cell: str) -> str:
    return usual_spellings([cell])[cell]


def written_numbers(found: Iterable[Quantity], subject: str) -> dict[str, float]:
    return {text: float(it) for text, it in measurements({it.number for it in found}, subject).items()}


def are_fractions(numbers: list[float], expected: bool = False) -> bool:
    return all(abs(it) <= LARGEST_FRACTION for it in numbers) and (expected or any(it % 1 for it in numbers))


def rounded_outwards(low: float, high: float) -> tuple[float, float]:
    """Each end passes the lowest or highest value, which is one patient's. Only zero may stay."""

    def beyond(end: float) -> float:
        if not end:
            return 0.0
        rough = min(high - low or math.inf, 4 * abs(end)) / 8
        power = 10.0 ** math.floor(math.log10(rough))
        step = power * max(it for it in (1, 2, 5) if it * power <= rough * (1 + 1e-9))
        return float(f"{(math.floor(end / step + 1e-9) + 1) * step:.10g}")

    return 0.0 - beyond(-low), beyond(high)
