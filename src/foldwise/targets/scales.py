"""Cells that have an order: well-known scales, and numbers as people write them."""

import re
from collections.abc import Iterable

from foldwise.errors import FoldwiseError
from foldwise.names import MISSING, flag, folded, listed, quoted

NUMBER = re.compile(r"(?P<number>[-+]?[\d.,' ]*\d(?:e[-+]?\d+)?) ?(?P<unit>(?:[^\W\d_]|[%°])\S*)?")
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+") for mark in ".,"}
# Each is tried as a whole: every cell of the column must be on one of them.
SCALES = (
    "no/yes",
    "n/y",
    "false/true",
    "absent/present",
    "negative/equivocal/indeterminate/positive",
    "neg/pos",
    "-/±/+/++/+++",
    "normal/abnormal",
    "normal/benign/probably benign/indeterminate/suspicious/probably malignant/malignant",
    "very low/low/intermediate/medium/moderate/high/very high",
    "none/normal/healthy/doubtful/minimal/mild/moderate/severe/proliferative",
    "无/正常/轻度/中度/重度",
    "否/是",
    "阴性/阳性",
    "良性/恶性",
)
# 4a, BI-RADS 4B, TR5, IVb, 4a类
CATEGORY = re.compile(r"(?P<before>\D*?) ?(?P<number>\d+|\b(?:vi{1,3}|i[vx]|v|i{1,3})) ?(?P<letter>[a-x]?)[类级]?")
ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")


def usual_ranks(cells: set[str]) -> dict[str, int] | None:
    """The place of each spelling key, if all are on one well-known scale."""
    for scale in (it.split("/") for it in SCALES):
        if cells <= set(scale):
            return {it: rank for rank, it in enumerate(scale)}
    parts = {cell: found for cell in cells if (found := CATEGORY.fullmatch(cell))}
    if len(parts) < len(cells) or len({re.sub(r"\W", "", it["before"]) for it in parts.values()} - {""}) > 1:
        return None

    def place(number: str, letter: str) -> int:
        return 1000 * (ROMAN.index(number) + 1 if number in ROMAN else int(number)) + ord(letter or " ")

    return {cell: place(it["number"], it["letter"]) for cell, it in parts.items()}


def measurements(cells: Iterable[str], subject: str, *, may_relabel: bool = True) -> dict[str, str]:
    """Each cell as Python writes its number, and empty if it is missing. One unit may follow the numbers."""
    texts = {cell: folded(cell).replace("−", "-") for cell in cells}
    found = {cell: NUMBER.fullmatch(text) for cell, text in texts.items() if text not in MISSING}
    if odd := sorted(cell for cell, match in found.items() if not match):
        raise _not_a_number(subject, odd, may_relabel)
    numbers = {cell: re.sub("[' ]", "", match["number"]) for cell, match in found.items() if match}
    if len(units := sorted({match["unit"] for match in found.values() if match and match["unit"]})) > 1:
        raise FoldwiseError(f"{subject} holds numbers in different units, {listed(units)}. Convert them to one.")
    grouping = _grouping_mark(set(numbers.values()), subject)
    values = dict.fromkeys(texts, "")
    for cell, number in numbers.items():
        whole = re.split("[,]" if grouping == "." else "[.]", number)[0]
        digits = number.replace(grouping, "") if grouping and GROUPED[grouping].fullmatch(whole) else number
        try:
            values[cell] = repr(float(digits.replace(",", ".")))
        except ValueError:
            raise _not_a_number(subject, [cell], may_relabel) from None
    return values


def _grouping_mark(numbers: set[str], subject: str) -> str:
    """The sign that separates thousands, if the numbers show that one does."""
    decimal = {
        mark for number in numbers for mark in re.findall("[.,]", number)[-1:] if not GROUPED[mark].fullmatch(number)
    }
    if len(decimal) == 1:
        return "," if decimal == {"."} else "."
    doubtful = sorted(number for number in numbers if GROUPED[","].fullmatch(number))
    if doubtful and not any(it.count(",") > 1 for it in doubtful):
        raise FoldwiseError(
            f"{subject} holds {quoted(doubtful[0])}, where the comma could mark decimals or thousands. "
            "Write the numbers with a decimal point, and with no mark for thousands."
        )
    return "," if doubtful else ""


def _not_a_number(subject: str, cells: list[str], may_relabel: bool) -> FoldwiseError:
    relabel = f"{flag('relabel', f'{cells[0]}=')} leaves those samples out, and a number after the = stands in"
    return FoldwiseError(
        f"{subject} holds {listed(cells, 3)}, where a measurement must be one number. "
        f"Correct the table{f', or say what to use: {relabel}' * may_relabel}."
    )
