"""Labels that have an order: grades, and measurements."""

import re
from collections.abc import Collection, Iterable, Sequence

from foldwise.data.labels import MISSING, in_natural_order, spelling_key
from foldwise.data.names import flag, folded, listed, quoted
from foldwise.errors import FoldwiseError

NUMBER = re.compile(r"(?P<number>[-+]?[\d.,' ]*\d(?:e[-+]?\d+)?) ?(?P<unit>(?:[^\W\d_]|[%°])\S*)?")
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+") for mark in ".,"}
WIDEST_FILLED_SCALE = 20


def grades_in_order(present: Collection[str], given: Sequence[str], merged_away: Collection[str]) -> tuple[str, ...]:
    """`given` is the user's order. Numbers need none, and a number that no sample has keeps its place."""
    if given:
        names = {spelling_key(name): name for name in (*given, *present)}
        if len(set(map(spelling_key, given))) < len(given):
            raise FoldwiseError(f"--grades names a grade twice in {listed(given)}. Give each once, lowest first.")
        if others := list(names.values())[len(given) :]:
            raise FoldwiseError(f"--grades lacks {listed(others)}. Add each in its place, or merge it with --relabel.")
        return tuple(names.values())
    ordered = in_natural_order(present)
    if not all(re.fullmatch(r"\d+([.,]\d+)?", name) for name in ordered):
        raise FoldwiseError(
            f"The grades {listed(ordered)} are not all numbers from 0 up, so their order is not known. Give it, lowest "
            f"first, as in {flag('grades', ','.join(ordered))}. Leave out a grade that means unknown with --relabel."
        )
    if not all(map(str.isdecimal, ordered)) or int(ordered[-1]) - int(ordered[0]) > WIDEST_FILLED_SCALE:
        return ordered
    gaps = set(map(str, range(int(ordered[0]), int(ordered[-1])))) - {str(int(name)) for name in ordered}
    return in_natural_order([*ordered, *(gaps - set(merged_away))])


def measurements(cells: Iterable[str], subject: str) -> dict[str, str]:
    """Each cell as Python writes its number, and empty if it is missing. One unit may follow the numbers."""
    texts = {cell: folded(cell).replace("−", "-") for cell in cells}
    found = {cell: NUMBER.fullmatch(text) for cell, text in texts.items() if text not in MISSING}
    if odd := sorted(cell for cell, match in found.items() if not match):
        raise _not_a_number(subject, odd)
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
            raise _not_a_number(subject, [cell]) from None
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


def _not_a_number(subject: str, cells: list[str]) -> FoldwiseError:
    return FoldwiseError(
        f"{subject} holds {listed(cells, 3)}, where a measurement must be one number. Correct the table, or say what "
        f"to use: {flag('relabel', f'{cells[0]}=')} leaves those samples out, and a number after the = stands in."
    )
