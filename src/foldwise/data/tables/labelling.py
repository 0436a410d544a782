"""Which column holds the label, by its heading and by what is in it."""

import re
from collections import Counter

from foldwise.data.labels import CLASS_WORDS, spelling_key
from foldwise.data.names import listed, quoted
from foldwise.data.tables import headings
from foldwise.data.tables.cells import Table
from foldwise.data.tables.columns import ambiguity, column_flag, find_column
from foldwise.data.tables.headings import LABEL_WORDS, has_word, heading_key
from foldwise.data.tables.kinds import MOST_NUMBERED_CLASSES, kind_of_label
from foldwise.errors import FoldwiseError

TRUTH = {"1": True, "true": True, "0": False, "false": False, "": False}
MARKS = {*TRUTH, "-1"}
BLANK_IS_ABSENT = '--relabel "=0,-1="'


def label_columns(table: Table, given: str | None, taken: set[str], expected: tuple[str, ...]) -> list[str]:
    """One column, or several one-hot columns. `expected` are classes that a model or --classes names."""
    if given:
        whole = any(heading_key(column) == heading_key(given) for column in table.columns)
        return [find_column(table, name, "label") for name in ([given] if whole else given.split(","))]
    free = [column for column, cells in table.columns.items() if column not in taken and any(cells)]
    marks = [column for column in free if _values(table, column) <= MARKS]
    one_hot = _one_hot(table, marks)
    # Beside a column for each finding, "No Finding" is just one more.
    aside = one_hot + [it for it in marks if has_word(it, {"finding"}) and heading_key(it) != "finding" and marks[1:]]
    if named := [column for column in free if headings.names_label(column) and column not in aside]:
        wanted = set(map(spelling_key, expected))
        holding = [column for column in named if wanted & _values(table, column)]
        return [_best_named(table, holding or [it for it in named if _is_categorical(table, it)] or named)]
    if empty := [it for it in table.columns if it not in {*taken, *free} and headings.names_label(it)]:
        raise FoldwiseError(
            f"{table.name}: the column {quoted(empty[0])} is empty. Fill it, or name another with --label."
        )
    return _by_content(table, free, marks, one_hot)


def _by_content(table: Table, free: list[str], marks: list[str], one_hot: list[str]) -> list[str]:
    others = [it for it in free if it not in one_hot and not headings.names_group(it)]
    categorical = [it for it in others if _is_categorical(table, it)]
    plausible = _ranked(table, [it for it in categorical if _may_be_label(table, it)])
    if len(one_hot) > 2 or (one_hot and not plausible):
        return one_hot
    if len(plausible) == 1 and not one_hot and (plausible == categorical or _sounds_like_label(table, plausible[0])):
        return plausible
    if free == others == free[:1] and free and not has_word(free[0], headings.ATTRIBUTE_WORDS | headings.SERIAL_WORDS):
        return free
    if len(plausible) > 2 and set(plausible) <= set(marks):
        raise _column_for_each_finding(table, plausible)
    if candidates := plausible + [",".join(one_hot)] * bool(one_hot):
        raise ambiguity(table, candidates, "label", "label")
    measured = [
        it for it in others if not _describes(it) and kind_of_label([[c] for c in table.columns[it]]).name == "values"
    ]
    cause = f" foldwise predicts classes, and the numbers in {listed(measured)} are measurements." * bool(measured)
    raise FoldwiseError(
        f"{table.name}: none of {listed(table.columns, 40)} looks like a class.{cause} "
        "Name the column with --label, or add the table that holds it with another --labels."
    )


def _column_for_each_finding(table: Table, columns: list[str]) -> FoldwiseError:
    present = [it for it in columns if not re.match(r"no\b|normal|无|未", it, re.I)] or columns
    best = max(present, key=lambda it: sum(TRUTH.get(spelling_key(cell), False) for cell in table.columns[it]))
    unsure = "-1" in _values(table, best) or not all(table.columns[best])
    return FoldwiseError(
        f"{table.name}: it holds several findings an image, with a column for each: {listed(columns, 40)}. "
        f"foldwise predicts one of them. Choose it with {column_flag('label', best)}"
        f"{f' {BLANK_IS_ABSENT}, if a blank means absent and -1 unknown' * unsure}."
    )


def _best_named(table: Table, named: list[str]) -> str:
    if len({_partition(table.columns[column]) for column in named}) == 1:
        # `class_id` and `class_name` say the same, and the names read better.
        return min(named, key=lambda column: all(cell.isdecimal() for cell in table.columns[column]))
    bare = [column for column in named if heading_key(column) in LABEL_WORDS]
    if [heading_key(column) for column in bare] == ["label"] and all(
        re.match(r"label\D*$", heading_key(column)) for column in named
    ):
        return bare[0]
    raise ambiguity(table, _ranked(table, named), "label", "label")


def _ranked(table: Table, columns: list[str]) -> list[str]:
    def merit(column: str) -> tuple[bool, ...]:
        cells = table.columns[column]
        counts = Counter(filter(None, cells))
        learnable = 1 < len(counts) <= 10 and 2 * counts.total() > len(cells)
        return learnable, heading_key(column) in LABEL_WORDS, _sounds_like_label(table, column), len(counts) <= 5

    return sorted(columns, key=merit, reverse=True)


def _values(table: Table, column: str) -> set[str]:
    return set(map(spelling_key, set(table.columns[column]))) - {""}


def _partition(cells: list[str]) -> tuple[int, ...]:
    first: dict[str, int] = {}
    return tuple(first.setdefault(cell, len(first)) for cell in cells)


def _is_categorical(table: Table, column: str) -> bool:
    return len(set(table.columns[column])) <= max(2, len(table) // 2)


def _describes(column: str) -> bool:
    return has_word(column, headings.ATTRIBUTE_WORDS | headings.SERIAL_WORDS | {"id", "编号"})


def _may_be_label(table: Table, column: str) -> bool:
    """Under any heading, many whole numbers are ages or serial numbers."""
    values = _values(table, column)
    many_numbers = len(values) > MOST_NUMBERED_CLASSES and all(re.search(r"\d", it) for it in values)
    varies = len(set(table.columns[column])) > 1
    return varies and not (_describes(column) or many_numbers or values <= headings.SEXES_SIDES_AND_VIEWS)


def _sounds_like_label(table: Table, column: str) -> bool:
    return has_word(column, headings.LESSER_LABEL_WORDS) or any(
        has_word(it, CLASS_WORDS) for it in _values(table, column)
    )


def ticked(table: Table, columns: list[str]) -> list[list[str]]:
    """For each row, those of the one-hot columns that hold a 1."""
    marks = {cell: TRUTH.get(spelling_key(cell)) for column in columns for cell in set(table.columns[column])}
    if odd := sorted(cell for cell, mark in marks.items() if mark is None):
        raise FoldwiseError(f"{table.name}: one-hot columns hold 0 or 1, not {quoted(odd[0])}. Check --label.")
    return [[column for column in columns if marks[table.columns[column][row]]] for row in range(len(table))]


def _one_hot(table: Table, marks: list[str]) -> list[str]:
    binary = [it for it in marks if "-1" not in _values(table, it)]
    if len(binary) < 2:
        return []
    single = [each[0] for each in ticked(table, binary) if len(each) == 1]
    filled = sum(map(any, zip(*(table.columns[it] for it in binary), strict=True)))
    return binary if len(single) >= 0.9 * filled and len(set(single)) > 1 else []
