"""Which column is the id and which the split, and how a column is named on the command line."""

import re
from collections.abc import Iterable

from foldwise.data.labels import spelling_key
from foldwise.data.names import PART_WORDS, flag, listed, part_named, quoted, words
from foldwise.data.sample import Undecided
from foldwise.data.tables.cells import Table
from foldwise.data.tables.headings import (
    ATTRIBUTE_WORDS,
    FILE_WORDS,
    ID_WORDS,
    LABEL_WORDS,
    MASK_WORDS,
    has_word,
    heading_key,
    names_group,
)
from foldwise.data.tables.matching import Likeness, Match, Matcher
from foldwise.errors import FoldwiseError


def find_column(table: Table, name: str, option: str) -> str:
    alike = [column for column in table.columns if heading_key(column) == heading_key(name)]
    twins = [column for column in table.columns if alike and column.startswith(f"{alike[0]} (column ")]
    if twins:
        raise FoldwiseError(f"{table.name}: two different columns are headed {quoted(alike[0])}. Rename one.")
    if name in alike:
        return name
    if len(alike) != 1:
        problem = f"there is no column {quoted(name)}" if not alike else f"{quoted(name)} fits several columns"
        more = ", or add the table that has it with another --labels" * (option == "group" and not alike)
        raise FoldwiseError(
            f"{table.name}: {problem}. Give --{option} one of {listed(alike or table.columns, 40)}{more}."
        )
    return alike[0]


def column_flag(option: str, column: str) -> str:
    """Punctuation plays no part in finding a column, so what a shell would act on can go."""
    return flag(option, " ".join(re.sub(r'["%$`!\\]', " ", column).split()) or column)


def ambiguity(table: Table, candidates: list[str], role: str, option: str) -> FoldwiseError:
    return Undecided(
        f"{table.name}: {'both ' * (len(candidates) == 2)}{listed(candidates, 40)} could be the {role}. "
        f"Choose {'one' if candidates[1:] else 'it'} with {column_flag(option, candidates[0])}.",
        f"a guess at the {role}{f', which could also be {listed(candidates[1:], 6)}' * bool(candidates[1:])}",
        **{option.replace("-", "_"): candidates[0]},
    )


def _having(columns: Iterable[str], vocabulary: set[str]) -> list[str]:
    return [column for column in columns if has_word(column, vocabulary)]


def id_column(table: Table, matcher: Matcher, given: str | None) -> tuple[str, dict[str, Match]] | None:
    """The column that names the most samples, with its matches. None if no column names any."""
    columns = [find_column(table, given, "id")] if given else list(table.columns)
    matches = {column: matcher.match_column(table.columns[column]) for column in columns}
    columns = [column for column in columns if given or _may_be_id(table, column, matches[column])]
    columns = [it for it in columns if matches[it] and not has_word(it, MASK_WORDS)] or columns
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
        _having([column], LABEL_WORDS | {"view", "plane", "side"})
        or all(spelling_key(cell) in PART_WORDS for cell in matches)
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
