"""Findings as people ship them: joined in a cell, a column for each, or a row for each finding or box."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from foldwise.data.tables.cells import TextTable
from foldwise.data.tables.headings import heading_key
from foldwise.data.tables.kinds import joining_signs, pieces
from foldwise.errors import FoldwiseError
from foldwise.names import MISSING, in_natural_order, listed, quoted, spelling_key, usual_spellings

NOTHING = {"nofinding", "nofindings", "none", "normal", "healthy", "negative", "无", "正常", "未见异常"}
MARKS: dict[str, bool | None] = {
    **dict.fromkeys(("1", "true", "yes", "y", "present", "positive", "✓", "√", "是", "有", "阳性"), True),
    **dict.fromkeys(("0", "false", "no", "n", "absent", "negative", "否", "无", "阴性"), False),
    **dict.fromkeys(MISSING),
}
BLANK_IS_ABSENT = '--relabel "=0,-1="'

Row = dict[str, bool | None]  # present, absent or unknown


@dataclass(frozen=True)
class FindingColumns:
    names: tuple[str, ...]
    rows: list[Row | None]  # for each row of the table, unless it says nothing
    unmentioned: bool | None  # a list leaves out what is absent, but a missing column says nothing

    def label(self, rows: Iterable[int], names: Iterable[str]) -> str | None:
        """One sample's findings, from all its rows. None if nothing is known of it."""
        said = [found for row in rows if (found := self.rows[row]) is not None]
        states = {name: {row.get(name, self.unmentioned) for row in said} for name in names}
        if not any(each - {None} for each in states.values()):
            return None
        return "|".join(
            name if True in it else f"?{name}" for name, it in states.items() if True in it or False not in it
        )


def is_nothing(name: str) -> bool:
    return heading_key(name) in NOTHING


def holds_marks(cells: list[str]) -> bool:
    """Nearly all, so that a slip is reported and does not hide its column."""
    counts = Counter(filter(None, cells))
    marks = sum(count for cell, count in counts.items() if spelling_key(cell) in {*MARKS, "-1"})
    return marks >= 0.9 * counts.total() and len(counts) <= 10


def _names(found: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """In the model's spelling, or else the commonest. A bar and a leading question mark have a meaning in labels."""
    as_known = {heading_key(name): name for name in known}
    usual = usual_spellings(found)
    return {text: as_known.get(heading_key(text), it.replace("|", "/").lstrip("?") or it) for text, it in usual.items()}


def from_lists(cells: list[str], rules: Mapping[str, str], known: Iterable[str]) -> FindingColumns:
    signs = joining_signs(cell for cell in set(cells) if not is_nothing(cell))
    split = {cell: [cell] if is_nothing(cell) or not cell else pieces(cell, signs) for cell in set(cells)}
    split = {cell: [rules.get(spelling_key(it), it) for it in each] for cell, each in split.items()}
    # With --relabel "=0", a blank is the absence of all, unless the findings themselves are numbered.
    is_numbered = any(name.isdecimal() for cell, each in split.items() if cell for name in each)
    found = {
        cell: [it for it in each if it and not is_nothing(it) and (it != "0" or (is_numbered and cell))]
        for cell, each in split.items()
        if not each or any(spelling_key(it) not in MISSING or is_nothing(it) for it in each)
    }
    names = _names((name for cell in cells for name in found.get(cell, ())), known)
    rows: list[Row | None] = [{names[it]: True for it in found[cell]} if cell in found else None for cell in cells]
    return FindingColumns(in_natural_order(names.values()), rows, unmentioned=False)


def from_columns(table: TextTable, used: list[int], rules: Mapping[str, str], known: Iterable[str]) -> FindingColumns:
    """`table` has only the findings' columns, and `used` are the rows that name a sample."""
    keys = {
        name: [spelling_key(rules.get(spelling_key(it), it)) for it in cells] for name, cells in table.columns.items()
    }
    nothing = [keys.pop(name) for name in list(keys) if is_nothing(name) and len(keys) > 1]
    for row in range(len(table)):
        if any(MARKS.get(cells[row]) for cells in nothing):
            for cells in keys.values():
                cells[row] = cells[row] or "0"
    _require_plain_marks(table, {name: [cells[row] for row in used] for name, cells in keys.items()}, rules)
    names = _names(list(keys), known)
    rows: list[Row | None] = [
        {names[it]: MARKS.get(cells[row]) for it, cells in keys.items()} for row in range(len(table))
    ]
    return FindingColumns(in_natural_order(names.values()), rows, unmentioned=None)


def _require_plain_marks(table: TextTable, columns: dict[str, list[str]], rules: Mapping[str, str]) -> None:
    cells = [cell for each in columns.values() for cell in each]
    blanks, unsure = cells.count(""), cells.count("-1")
    never_absent = all(MARKS.get(cell) is not False for cell in set(cells))
    if unsure or ("" not in rules and blanks and (2 * blanks > len(cells) or never_absent)):
        raise FoldwiseError(
            f"{table.name}: of the {len(cells):,} cells of the findings {listed(columns, 40)}, {blanks:,} are blank"
            f"{f' and {unsure:,} hold -1' * bool(unsure)}. Say what they mean: with {BLANK_IS_ABSENT}, a blank is "
            "absent and -1 is unknown."
        )
    for name, each in columns.items():
        if odd := sorted(set(each) - set(MARKS)):
            raise FoldwiseError(
                f"{table.name}: a finding's column holds 0, 1 or nothing, but {quoted(name)} holds {listed(odd, 3)}. "
                "Check --label, or say what they mean with --relabel."
            )
