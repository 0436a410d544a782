"""What kind of label a table holds: one class of several, several findings an image, or a measurement."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from foldwise.data.labels import spelling_key
from foldwise.data.names import listed, quoted
from foldwise.errors import FoldwiseError

# A bar or a semicolon makes a list. The other signs also occur in a class's name, as in "3+4" or "benign, solid".
LIST_SIGNS, OTHER_SIGNS = re.compile(r"[|;；\n]"), re.compile(r"[,，、+&/]| and ")
MEASUREMENT = re.compile(r"[<>≤≥~]?\s*-?\d+(?P<fraction>[.,]\d+)?(?:e-?\d+)?\s*(?:[cmµ]?m[23]?|ml|kg|%|years?)?")
MOST_NUMBERED_CLASSES = 20
STRAY_SHARE = 0.02  # up to this share of samples with two labels are slips, and not the table's design


@dataclass(frozen=True)
class LabelKind:
    name: Literal["classes", "findings", "values"]
    form: Literal["cell", "columns", "rows"] = "cell"
    evidence: str = ""


def kind_of_label(
    labels: Sequence[Sequence[str]], *, in_columns: bool = False, headed_class: bool = False
) -> LabelKind:
    """`labels` holds, for each sample, the cells of its rows or, `in_columns`, the headings that it has ticked."""
    distinct = [{spelling_key(cell) for cell in cells} - {""} if len(cells) > 1 else set(cells) for cells in labels]
    cells = Counter(cell for each in distinct for cell in each if cell)
    if not in_columns and _are_measurements(cells, headed_class):
        return LabelKind(
            "values", evidence=f"it holds {len(cells):,} different numbers, such as {listed([*cells][:2])}"
        )
    several = [each for each in distinct if len(each) > 1]
    if _are_many(len(several), len(labels)):
        how = "have a 1 in several columns" if in_columns else "have rows with different labels"
        evidence = f"{len(several):,} of {len(labels):,} samples {how}, such as {listed(sorted(several[0]), 3)}"
        return LabelKind("findings", "columns" if in_columns else "rows", evidence)
    if in_columns and _are_many(unmarked := sum(not each for each in distinct), len(labels)):
        return LabelKind("findings", "columns", f"{unmarked:,} of {len(labels):,} samples have a 1 in no column")
    joined = [] if in_columns else _joined(cells)
    if len(joined) > 2 or _are_many(sum(cells[cell] for cell in joined), len(labels)):
        return LabelKind("findings", evidence=f"its cells join several, as in {quoted(joined[0])}")
    return LabelKind("classes")


def require_one_class_each(kind: LabelKind, subject: str) -> None:
    if kind.name == "values":
        raise FoldwiseError(
            f"{subject} is a measurement: {kind.evidence}. foldwise predicts classes. Put the values into a few "
            "ranges or, if each number is a class, add --target classes."
        )
    if kind.name == "findings":
        remedy = {
            "cell": "Make a column of 0 and 1 for one finding or, if each combination is a class, add --target classes",
            "columns": "Name one finding's column with --label",
            "rows": "Give each sample one row or, to leave out those with several labels, add --target classes",
        }[kind.form]
        raise FoldwiseError(
            f"{subject} holds several findings an image: {kind.evidence}. foldwise predicts one class for each. "
            f"{remedy}."
        )


def _are_many(count: int, samples: int) -> bool:
    return count >= max(3, STRAY_SHARE * samples)


def _are_measurements(cells: Counter[str], headed_class: bool) -> bool:
    numbers = [match for cell in cells if (match := MEASUREMENT.fullmatch(spelling_key(cell)))]
    if sum(count for cell, count in cells.items() if MEASUREMENT.fullmatch(spelling_key(cell))) < 0.8 * cells.total():
        return False
    if any(match["fraction"] for match in numbers):
        return len(numbers) > max(5, min(10, cells.total() / 2))
    counts_from_start = {"1", "2", str(len(numbers) - 1)} <= {match[0] for match in numbers}
    return len(numbers) > MOST_NUMBERED_CLASSES and not (headed_class and counts_from_start)


def _joined(cells: Counter[str]) -> list[str]:
    """The cells that list findings which also occur in other cells, commonest first."""

    def pieces(cell: str, signs: re.Pattern[str]) -> set[str]:
        return {spelling_key(piece.strip("[]{}'\" ")) for piece in signs.split(cell)} - {""}

    alone = {spelling_key(cell.strip("[]{}'\" ")) for cell in cells}
    in_lists = Counter(piece for cell in cells for piece in pieces(cell, LIST_SIGNS))

    def is_joined(cell: str) -> bool:
        if len(found := pieces(cell, LIST_SIGNS)) > 1:
            return any(in_lists[piece] > 1 for piece in found)
        return any(len(found := pieces(cell, it)) > 1 and found <= alone for it in (OTHER_SIGNS, re.compile(" ")))

    return [cell for cell, _ in cells.most_common() if is_joined(cell)]
