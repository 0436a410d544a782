"""Finding a column by its name, the column of the split, and how a column is named on the command line."""

import re
from collections.abc import Iterable

from foldwise.data.sample import Undecided
from foldwise.data.tables.cells import TextTable
from foldwise.errors import FoldwiseError
from foldwise.names import PART_WORDS, flag, has_word, heading_key, listed, part_named, quoted, spelling_key, words


def find_column(table: TextTable, name: str, option: str) -> str:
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


def ambiguity(table: TextTable, candidates: list[str], role: str, option: str) -> FoldwiseError:
    return Undecided(
        f"{table.name}: {'both ' * (len(candidates) == 2)}{listed(candidates, 40)} could be the {role}. "
        f"Choose {'one' if candidates[1:] else 'it'} with {column_flag(option, candidates[0])}.",
        f"a guess at the {role}{f', which could also be {listed(candidates[1:], 6)}' * bool(candidates[1:])}",
        **{option.replace("-", "_"): candidates[0]},
    )


def headed_by(columns: Iterable[str], vocabulary: set[str]) -> list[str]:
    return [column for column in columns if has_word(column, vocabulary)]


def split_column(table: TextTable, given: str | None, taken: set[str]) -> str | None:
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
