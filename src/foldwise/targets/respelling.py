"""A spreadsheet saves `007` as 7, `1.10` as 1.1 and `1-2` as a date. This finds what such a cell said before."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from decimal import Decimal

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,3})?")
PLAIN_NUMBER = re.compile(r"0|-?([1-9]\d*|\d+[.,]\d*[1-9]|[\d.,]+E[+-]\d+)")  # as a spreadsheet writes one
MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])[a-z]*"
DATE = re.compile(rf"(\d+|{MONTH})([-/.:年月 ]+(\d+|{MONTH})|(?<=[a-z])\d+)+[月日]?( [ap]m)?", re.I)
IDS, LABELS = ("id", "other_id"), ("label", "was")
DIGITS_KEPT = 15  # by a spreadsheet


def number_in(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if NUMBER.fullmatch(text) else None


def rounds_to(original: str, cell: str) -> bool:
    """Whether `cell` is that number, as far as its own digits go."""
    whole, shown = number_in(original), number_in(cell)
    if whole is None or shown is None:
        return False
    step = Decimal(1).scaleb(int(shown.as_tuple().exponent))
    return abs(whole - shown) <= max(step / 2, abs(whole).scaleb(1 - DIGITS_KEPT) * (whole.adjusted() >= DIGITS_KEPT))


def spelling_of(cells: Mapping[str, str]) -> str:
    """The cells of a row that a spreadsheet may change, in a form that it leaves alone."""
    fragile = {
        name: cells[name]
        for name in (*IDS, *LABELS)
        if (NUMBER.fullmatch(cells[name]) or DATE.fullmatch(cells[name]))
        and (name in IDS or not PLAIN_NUMBER.fullmatch(cells[name]))
    }
    return json.dumps(fragile) if fragile else ""


def restored(cells: Mapping[str, str], spelling: str, known: Collection[str]) -> dict[str, str]:
    """The cells that `spelling` vouches for. One that a person has changed to something else is not among them."""
    with suppress(ValueError, AttributeError, TypeError):
        return {
            name: it
            for name, it in json.loads(spelling).items()
            if name in cells and (_is_same_number(it, cells[name]) or _is_date_of(it, cells[name], known))
        }
    return {}


class Namesakes:
    """Names, by the number that a spreadsheet takes them for."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_number: dict[Decimal, list[str]] = defaultdict(list)
        for name in names:
            if (number := number_in(name)) is not None:
                self._by_number[number].append(name)

    def of(self, cell: str) -> list[str]:
        if (number := number_in(cell)) is None:
            return []
        if not _may_be_cut(cell):
            return self._by_number.get(number, [])
        return [it for names in self._by_number.values() for it in names if rounds_to(it, cell)]


def _may_be_cut(cell: str) -> bool:
    return "E" in cell or (len(cell) > DIGITS_KEPT and cell.endswith("0"))


def _is_same_number(original: str, cell: str) -> bool:
    if (number := number_in(cell)) is None:
        return False
    return rounds_to(original, cell) if _may_be_cut(cell) else number == number_in(original)


def _is_date_of(original: str, cell: str, known: Collection[str]) -> bool:
    return cell == original or (cell not in known and bool(DATE.fullmatch(cell)) and not NUMBER.fullmatch(cell))
