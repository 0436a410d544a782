"""What kind of label a table holds: one class of several, several findings an image, or a measurement."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from foldwise.names import listed, quoted, spelling_key
from foldwise.words import later

# A bar or a semicolon makes a list. The other signs also occur in a class's name, as in "3+4" or "benign, solid".
LIST_SIGNS, COMMAS = re.compile(r"[|;；\n]"), re.compile(r"[,，、]")
OTHER_SIGNS = (COMMAS, re.compile(r"[+&/]| and "), re.compile(" "))
MEASUREMENT = re.compile(
    r"[<>≤≥~]?\s*[-+−]?\d(?:[\d.,]|[ ']\d{3})*(?:e[-+]?\d+)?\s*(?:[cmµμ]?m[23]?|ml|k?g|%|years?|months?)?"
)
MOST_NUMBERED_CLASSES = 20
STRAY_SHARE = 0.02  # up to this share of samples with two labels are slips, and not the table's design


@dataclass(frozen=True)
class LabelKind:
    name: Literal["classes", "findings", "values"]
    evidence: str = ""
    doubt: str = ""  # if the table could also mean classes: what to add for each reading


def kind_of_label(
    labels: Sequence[Sequence[str]],
    *,
    in_columns: bool = False,
    speaks_of_findings: bool = False,
    headed_class: bool = False,
) -> LabelKind:
    """`labels` holds, for each sample, the cells of its rows or, `in_columns`, the headings that it has ticked."""
    distinct = [{spelling_key(cell) for cell in cells} - {""} for cells in labels]
    several = [each for each in distinct if len(each) > 1]
    if in_columns:
        odd = len(several) + sum(not each for each in distinct)
        evidence = later(
            "{count:,} of {total:,} samples have a 1 in several columns, or in none", count=odd, total=len(labels)
        )
        return LabelKind("findings", evidence) if _are_many(odd, len(labels)) else LabelKind("classes")
    cells = Counter(cell for each in distinct for cell in each)
    if measurements := _as_measurements(cells, headed_class):
        return measurements
    joined = [cell for signs in (LIST_SIGNS, *OTHER_SIGNS) for cell in _joined(cells, signs)]
    if len(joined) > (0 if speaks_of_findings else 2) or _are_many(sum(cells[cell] for cell in joined), len(labels)):
        return LabelKind("findings", later("its cells join several"))
    if _are_many(len(several), len(labels)):
        evidence = f"{len(several):,} of {len(labels):,} samples have rows with different labels"
        doubt = (
            f"One has {listed(sorted(several[0]), 3)}. If each row is a finding, add --target findings. "
            "To leave those samples out, add --target classes."
        )
        return LabelKind("findings", evidence, "" if speaks_of_findings else doubt)
    return LabelKind("classes")


def pieces(cell: str, signs: re.Pattern[str]) -> list[str]:
    """A list may be written as Python or JSON writes it."""
    return [name for piece in signs.split(cell) if (name := piece.strip("[]{}'\" "))]


def joining_signs(cells: Iterable[str]) -> re.Pattern[str]:
    """What separates the findings in these cells."""
    keys = set(map(spelling_key, cells))
    if any(map(LIST_SIGNS.search, keys)):
        return LIST_SIGNS
    recurring = Counter(name for cell in keys for name in set(pieces(cell, COMMAS)))
    otherwise = COMMAS if max(recurring.values(), default=0) > 1 else LIST_SIGNS
    return next((signs for signs in OTHER_SIGNS if _joined(keys, signs)), otherwise)


def _are_many(count: int, samples: int) -> bool:
    return count >= max(3, STRAY_SHARE * samples)


def _as_measurements(cells: Counter[str], headed_class: bool) -> LabelKind | None:
    numbers = [cell for cell in cells if MEASUREMENT.fullmatch(cell)]
    if sum(cells[cell] for cell in numbers) < 0.8 * cells.total():
        return None
    evidence = later("it holds {count:,} different numbers", count=len(numbers))
    if any(re.search(r"\d[.,]\d", cell) for cell in numbers):
        return LabelKind("values", evidence) if len(numbers) > max(5, min(10, cells.total() / 2)) else None
    counts_from_start = {"1", "2", str(len(numbers) - 1)} <= set(numbers)
    if len(numbers) <= MOST_NUMBERED_CLASSES or (headed_class and counts_from_start):
        return None
    doubt = f"If {quoted(numbers[0])} is a measurement, add --target values. If it is a class, add --target classes."
    return LabelKind("values", evidence, doubt)


def _joined(cells: Iterable[str], signs: re.Pattern[str]) -> list[str]:
    """The cells that list findings which also occur in other cells."""
    split = {cell: set(pieces(cell, signs)) for cell in cells}
    alone = {name for names in split.values() if len(names) == 1 for name in names}
    anywhere = Counter(name for names in split.values() for name in names)
    return [
        cell
        for cell, names in split.items()
        if len(names) > 1 and (any(anywhere[it] > 1 for it in names) if signs is LIST_SIGNS else names <= alone)
    ]
