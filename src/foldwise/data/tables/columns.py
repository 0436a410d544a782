"""Which column is the id, the label, the patient and the split."""

from collections.abc import Iterable

from foldwise.data.labels import spelling_key
from foldwise.data.names import PART_WORDS, flag, listed, part_named, quoted, words
from foldwise.data.tables.cells import Table
from foldwise.data.tables.headings import (
    ATTRIBUTE_WORDS,
    FILE_WORDS,
    ID_WORDS,
    LABEL_WORDS,
    has_word,
    heading_key,
    names_group,
    names_label,
)
from foldwise.data.tables.matching import Likeness, Match, Matcher
from foldwise.errors import FoldwiseError

TRUTH = {"1": True, "true": True, "0": False, "false": False, "": False}


def find_column(table: Table, name: str, option: str) -> str:
    alike = [column for column in table.columns if heading_key(column) == heading_key(name)]
    twins = [column for column in table.columns if alike and column.startswith(f"{alike[0]} (column ")]
    if twins:
        raise FoldwiseError(f"{table.name}: two different columns are headed {quoted(alike[0])}. Rename one.")
    if name in alike:
        return name
    if len(alike) != 1:
        problem = f"there is no column {quoted(name)}" if not alike else f"{quoted(name)} fits several columns"
        raise FoldwiseError(f"{table.name}: {problem}. Give --{option} one of {listed(alike or table.columns, 40)}.")
    return alike[0]


def ambiguity(table: Table, candidates: list[str], role: str, option: str) -> FoldwiseError:
    return FoldwiseError(
        f"{table.name}: {'both ' * (len(candidates) == 2)}{listed(candidates, 40)} could be the {role}. "
        f"Choose one with {flag(option, candidates[0])}."
    )


def _having(columns: Iterable[str], vocabulary: set[str]) -> list[str]:
    return [column for column in columns if has_word(column, vocabulary)]


def id_column(table: Table, matcher: Matcher, given: str | None) -> tuple[str, dict[str, Match]] | None:
    """The column that names the most samples, with its matches. None if no column names any."""
    columns = [find_column(table, given, "id")] if given else list(table.columns)
    matches = {column: matcher.match_column(table.columns[column]) for column in columns}
    columns = [column for column in columns if given or _may_be_id(table, column, matches[column])]
    reach = {column: len(matches[column]) for column in columns}
    if not any(reach.values()):
        return None
    rivals = sorted((it for it in columns if 2 * reach[it] > max(reach.values())), key=lambda it: -reach[it])

    def disagree(first: str, second: str) -> bool:
        pairs = zip(table.columns[first], table.columns[second], strict=True)
        return any(
            set(matches[first][a].samples).isdisjoint(matches[second][b].samples)
            for a, b in pairs
            if a in matches[first] and b in matches[second]
        )

    if any(disagree(rivals[0], other) for other in rivals[1:]):
        rivals = _having(rivals, FILE_WORDS) or _having(rivals, ID_WORDS) or rivals
        if len(rivals) > 1:
            raise ambiguity(table, rivals, "file name", "id")
    return rivals[0], matches[rivals[0]]


def _may_be_id(table: Table, column: str, matches: dict[str, Match]) -> bool:
    """A label or a split can pass for a folder's name, and an age or a row number for that of 17.png."""
    if all(match.likeness == Likeness.CASE for match in matches.values()) and (
        _having([column], LABEL_WORDS) or all(spelling_key(cell) in PART_WORDS for cell in matches)
    ):
        return False
    if not all(spelling_key(cell).isdecimal() for cell in matches):
        return True
    if _having([column], FILE_WORDS):
        return True
    if _having(table.columns, FILE_WORDS) and not names_group(column):
        return False
    headed = [it for it in table.columns if has_word(it, ID_WORDS) or names_group(it)]
    return column in (headed or list(table.columns)[:1]) and (
        names_group(column) or not has_word(column, ATTRIBUTE_WORDS)
    )


def label_columns(table: Table, given: str | None, taken: set[str], expected: tuple[str, ...]) -> list[str]:
    """One column, or several one-hot columns. `expected` are classes that a model or --classes names."""
    if given:
        whole = any(heading_key(column) == heading_key(given) for column in table.columns)
        return [find_column(table, name, "label") for name in ([given] if whole else given.split(","))]
    free = [column for column, cells in table.columns.items() if column not in taken and any(cells)]
    one_hot = _one_hot(table, free)
    named = [column for column in free if names_label(column) and column not in one_hot]
    if named:
        wanted = set(map(spelling_key, expected))
        holding = [column for column in named if wanted & set(map(spelling_key, set(table.columns[column])))]
        return [_best_named(table, holding or named)]
    if empty := _having((it for it in table.columns if it not in taken and it not in one_hot), LABEL_WORDS):
        raise FoldwiseError(
            f"{table.name}: the column {quoted(empty[0])} is empty. Fill it, or name another with --label."
        )
    plausible = [it for it in free if it not in one_hot and _is_categorical(table, it) and not names_group(it)]
    if len(one_hot) > 2 or (one_hot and not plausible):
        return one_hot
    if len(plausible) == 1 and not set(words(plausible[0])) & ATTRIBUTE_WORDS:
        return plausible
    if len(free) == 1 and not names_group(free[0]):
        return free
    if len(candidates := plausible + [",".join(one_hot)] * bool(one_hot)) > 1:
        raise ambiguity(table, candidates, "label", "label")
    raise FoldwiseError(f"{table.name}: no column looks like the label. Give --label one of {listed(table.columns)}.")


def _best_named(table: Table, named: list[str]) -> str:
    if len({_partition(table.columns[column]) for column in named}) == 1:
        # `class_id` and `class_name` say the same, and the names read better.
        return min(named, key=lambda column: all(cell.isdecimal() for cell in table.columns[column]))
    bare = [column for column in named if heading_key(column) in LABEL_WORDS]
    if [heading_key(column) for column in bare] == ["label"] and all(
        words(column)[0] == "label" and words(column)[-1].isalpha() for column in named
    ):
        return bare[0]
    raise ambiguity(table, bare + [column for column in named if column not in bare], "label", "label")


def _partition(cells: list[str]) -> tuple[int, ...]:
    first: dict[str, int] = {}
    return tuple(first.setdefault(cell, len(first)) for cell in cells)


def _is_categorical(table: Table, column: str) -> bool:
    return len(set(table.columns[column])) <= max(2, len(table) // 2)


def ticked(table: Table, columns: list[str]) -> list[list[str]]:
    """For each row, those of the one-hot columns that hold a 1."""
    marks = {cell: TRUTH.get(spelling_key(cell)) for column in columns for cell in set(table.columns[column])}
    if odd := sorted(cell for cell, mark in marks.items() if mark is None):
        raise FoldwiseError(f"{table.name}: one-hot columns hold 0 or 1, not {quoted(odd[0])}. Check --label.")
    return [[column for column in columns if marks[table.columns[column][row]]] for row in range(len(table))]


def _one_hot(table: Table, columns: list[str]) -> list[str]:
    binary = [it for it in columns if all(spelling_key(cell) in TRUTH for cell in set(table.columns[it]))]
    if len(binary) < 2:
        return []
    single = [marks[0] for marks in ticked(table, binary) if len(marks) == 1]
    return binary if len(single) >= 0.9 * len(table) and len(set(single)) > 1 else []


def split_column(table: Table, given: str | None, taken: set[str]) -> str | None:
    if given:
        return find_column(table, given, "split-column")
    found = []
    for column, cells in table.columns.items():
        values = {spelling_key(cell) for cell in set(cells)} - {""}
        parts = {PART_WORDS.get(value) for value in values}
        headed = bool({"split", "subset", "partition"} & set(words(column)))
        if column not in taken and len(parts - {None}) > 1 and (None not in parts or headed):
            found.append(column)
    if len({tuple(map(part_named, table.columns[column])) for column in found}) > 1:
        raise ambiguity(table, found, "train/val/test split", "split-column")
    return found[0] if found else None
