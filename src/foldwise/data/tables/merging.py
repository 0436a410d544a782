"""From --labels to one table whose rows name the samples, however many tables and views there are."""

import os
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from foldwise.data.formats import TABLE_FILES
from foldwise.data.labels import is_matrix
from foldwise.data.masks.recognition import name_of
from foldwise.data.sample import Reading
from foldwise.data.tables.cells import HeaderHints, TextTable, read_tables, table_from_frame
from foldwise.data.tables.columns import find_column
from foldwise.data.tables.headings import BOX_WORDS, ID_WORDS, is_usual_heading, names_group
from foldwise.data.tables.matching import (
    Likeness,
    MatchedTable,
    Matcher,
    NoRowFits,
    find_id_column,
    name_rows,
    naming_sheet,
)
from foldwise.errors import FoldwiseError
from foldwise.names import has_word, heading_key, part_named, quoted, spelling_key, stem
from foldwise.options.data import DataOptions
from foldwise.words import counted, later

Row = dict[str, str]

FILE, VIEW, ROW = "file (of any view)", "view (from its column)", "case (from its row)"

Given: TypeAlias = Path | pd.DataFrame | TextTable


def through_shared_column(table: TextTable, others: list[MatchedTable]) -> MatchedTable | None:
    """A table of patients names samples by way of another table, which has both the file and the patient."""
    keys = {heading_key(it): it for it in table.columns if names_group(it) or has_word(it, ID_WORDS)}
    for other in others:
        for theirs in (it for it in other.table.columns if heading_key(it) in keys):
            column, index = keys[heading_key(theirs)], defaultdict(list)
            for row, cell in enumerate(table.columns[column]):
                index[_id_key(cell)].append(row)
            wanted = {at: _id_key(other.table.columns[theirs][own[0]]) for at, own in other.rows.items()}
            if rows := {at: index[key] for at, key in wanted.items() if key and key in index}:
                return MatchedTable(table, column, rows)
    return None


def _id_key(cell: str) -> str:
    key = spelling_key(cell)
    return str(int(key)) if key.isdecimal() else key


def with_part(named: MatchedTable, part: str) -> MatchedTable:
    columns = named.table.columns | {"split (from the table's name)": [part] * len(named.table)}
    return replace(named, table=replace(named.table, columns=columns))


def merge(tables: list[MatchedTable]) -> MatchedTable:
    if len(tables) == 1:
        return tables[0]
    headings: dict[str, str] = {}
    of_sample: dict[int, list[Row]] = defaultdict(list)
    covered: dict[str, set[int]] = defaultdict(set)
    body: list[Row] = []
    lost, case_column = {}, None
    for named in tables:
        names = {it: headings.setdefault(heading_key(it), it) for it in named.table.columns}
        if named.case_column:
            case_column = case_column or names[named.case_column]
        cells = [dict(zip(names.values(), row, strict=True)) for row in zip(*named.table.columns.values(), strict=True)]
        for at, own in named.rows.items():
            of_sample[at] += [cells[row] for row in own]
        for name in names.values():
            covered[name] |= set(named.rows)
        for row, exclusion in named.lost.items():
            lost[len(body)] = exclusion
            body.append(cells[row])
    rows = {}
    for at, found in sorted(of_sample.items()):
        completed = _completed(found)
        rows[at] = list(range(len(body), len(body) + len(completed)))
        body += completed
    columns = {name: [row.get(name, "") for row in body] for name in headings.values()}
    table = TextTable(" and ".join(dict.fromkeys(it.table.name for it in tables)), columns, list(range(len(body))))
    table = replace(table, view_columns=max(it.table.view_columns for it in tables))
    return MatchedTable(table, tables[0].id_column, rows, lost, case_column, covered)


def _completed(rows: list[Row]) -> list[Row]:
    """One sample's rows, each with what the others add. Two remain only where they disagree."""
    filled = [{name: cell for name, cell in row.items() if cell} for row in rows]
    known = {name: cell for row in reversed(filled) for name, cell in row.items()}
    return list({tuple((known | row).values()): known | row for row in filled}.values())


def melted(table: TextTable, given: str | None) -> TextTable:
    """`given` is what --id says. Unless it names several of the table's columns, nothing changes."""
    keys, names = set(map(heading_key, table.columns)), (given or "").split(",")
    if len(names) < 2 or heading_key(given or "") in keys or keys.isdisjoint(map(heading_key, names)):
        return table
    views = tuple(dict.fromkeys(find_column(table, it, "id") for it in names))
    files = [[(it, cell) for it in views if (cell := table.columns[it][row])] for row in range(len(table))]
    rows = [row for row, own in enumerate(files) for _ in own]
    columns = {name: [cells[row] for row in rows] for name, cells in table.columns.items() if name not in views}
    columns[VIEW] = [view for own in files for view, _ in own]
    columns[FILE] = [cell for own in files for _, cell in own]
    columns[ROW] = [stem(files[row][0][1]) for row in rows]
    return replace(table, columns=columns, lines=[table.lines[row] for row in rows], view_columns=views)


def tables_in(labels: Any) -> list[Given]:
    """The tables among what was given as the labels: none, if that is a label for each sample."""
    if isinstance(labels, str | os.PathLike):
        return [Path(labels).expanduser()]
    if isinstance(labels, pd.DataFrame):
        return [] if is_matrix(labels) else [labels]
    are_tables = isinstance(labels, list | tuple) and all(
        it.lower().endswith(TABLE_FILES) if isinstance(it, str) else isinstance(it, os.PathLike | pd.DataFrame)
        for it in labels
    )
    return [table for each in labels for table in tables_in(each)] if are_tables else []


def tables_of_parts(reading: Reading, given: list[Given]) -> list[Given]:
    """Annotation tools export a table of one name in each of train, val and test. Any one stands for them all."""
    inside = [path for path in reading.tables if part_named(path.parent.name)]
    names = [name for name, count in Counter(path.name for path in inside).items() if count > 1]
    if given:
        one = given[0].resolve() if len(given) == 1 and isinstance(given[0], Path) else None
        names = [path.name for path in inside if path.name in names and path.resolve() == one]
    if len(names) != 1:
        return given
    found: list[Given] = [path for path in inside if path.name == names[0]]
    reading.notes.append(
        later("The labels come from {tables}, one in each part of the split.", tables=counted(len(found), "table"))
    )
    return found


def gather(reading: Reading, given: list[Given], options: DataOptions) -> MatchedTable:
    """An id may be only the start of a name, where cases are named or nothing else fits."""
    if options.case or options.case_pattern:
        return _gather(reading, given, options, by_start=True)
    try:
        return _gather(reading, given, options, by_start=False)
    except NoRowFits:
        return _gather(reading, given, options, by_start=True)


def _gather(reading: Reading, given: list[Given], options: DataOptions, *, by_start: bool) -> MatchedTable:
    matchers = _matchers(reading, by_start)
    books = [[melted(it, options.id) for it in _sheets(each, options, matchers[-1])] for each in given]
    if reading.rows_of_arrays and len(books) == 1 and not find_id_column(books[0][0], matchers[0], options.id):
        return _in_order_of_array(reading, books[0][0], options)
    chosen = [naming_sheet(reading, sheets, matchers, _id_for(sheets, books, options.id)) for sheets in books]
    naming = [it for it in chosen if isinstance(it, tuple)]
    ids = [cell for table, column in naming for cell in table.columns[column]]
    if _take_labelled_masks(reading, ids, matchers[0]):
        matchers = _matchers(reading, by_start)
    if matchers[1:] and _names_slices(ids, *matchers):
        reading.samples, matchers = matchers[1].samples, matchers[1:]
        reading.notes.append(
            later("The table labels single DICOM files, so each is a picture and no series is stacked.")
        )
    parts = [part_named(it.stem) or part_named(it.parent.name) if isinstance(it, Path) else None for it in given]
    are_parts = len(set(parts) - {None}) > 1 and not any(sample.part for sample in reading.samples)
    named = []
    for found, part in zip(chosen, parts, strict=True):
        if isinstance(found, tuple):
            table, column = found
            each = name_rows(reading, table, column, matchers[0].match_column(table.columns[column]), part, options)
            each = _without_rows_of_masks(reading, each, table.columns[column])
            named.append(with_part(each, part) if part and are_parts else each)
    for found, sheets in zip(chosen, books, strict=True):
        if isinstance(found, FoldwiseError):
            if (linked := through_shared_column(sheets[0], named)) is None:
                raise found
            named.append(linked)
    return merge(named)


def in_order(table: TextTable, id_column: str | None) -> MatchedTable:
    return MatchedTable(table, id_column, {row: [row] for row in range(len(table))})


def _matchers(reading: Reading, by_start: bool) -> list[Matcher]:
    """For the samples and, if some are DICOM series, for the single files."""
    slices = [piece for sample in reading.samples for piece in sample.slices or [sample]]
    sets = [reading.samples, slices] if len(slices) > len(reading.samples) else [reading.samples]
    return [Matcher(samples, reading.folder_name, by_start) for samples in sets]


def _sheets(given: Given, options: DataOptions, matcher: Matcher) -> list[TextTable]:
    if not isinstance(given, Path):
        return [given if isinstance(given, TextTable) else table_from_frame(given)]
    named = {heading_key(it) for it in (options.id, options.label, options.group_column, options.case) if it}
    named |= set(map(heading_key, (*(options.id or "").split(","), *options.clinical))) - {""}
    named |= BOX_WORDS if options.boxes else set()
    hints = HeaderHints(lambda cell: heading_key(cell) in named or is_usual_heading(cell), matcher.names_sample)
    return read_tables(given, hints, options.encoding, options.sheet)


def _id_for(sheets: list[TextTable], books: list[list[TextTable]], given: str | None) -> str | None:
    """--id is for the tables that have such a column."""

    def has_it(book: list[TextTable]) -> bool:
        return any(heading_key(it) == heading_key(given or "") for table in book for it in table.columns)

    if any(it.view_columns for book in books for it in book):
        return FILE if any(it.view_columns for it in sheets) else None
    return given if has_it(sheets) or not any(map(has_it, books)) else None


def _names_slices(ids: list[str], whole: Matcher, single: Matcher) -> bool:
    return sum(len(match.samples) == 1 for match in single.match_column(ids).values()) > len(whole.match_column(ids))


def _take_labelled_masks(reading: Reading, ids: list[str], images: Matcher) -> bool:
    """A file that only its name made a mask is a sample after all, if a row labels it and can mean no image."""
    if all(it.is_mask for it in reading.masks):
        return False
    ids = [cell for cell in set(ids) if not images.names_sample(cell)]
    matches = Matcher([*reading.masks, *reading.samples], reading.folder_name).match_column(ids).values()
    named = {match.samples[0] for match in matches if match.likeness > Likeness.CASE and not match.ambiguous}
    named -= {at for at, mask in enumerate(reading.masks) if mask.is_mask}
    taken = [mask for at, mask in enumerate(reading.masks) if at in named]
    reading.masks = [mask for at, mask in enumerate(reading.masks) if at not in named]
    reading.samples = sorted([*reading.samples, *taken], key=lambda sample: sample.id)
    return bool(taken)


def _without_rows_of_masks(reading: Reading, named: MatchedTable, ids: list[str]) -> MatchedTable:
    """A table that was made by listing a folder has rows for the masks too. No data is lost with them."""
    if not reading.masks or not named.lost:
        return named
    masks = Matcher(reading.masks, reading.folder_name).match_column([ids[row] for row in named.lost])
    # Where masks are named like their images, a row that fits only a mask has lost its image.
    names = set(map(name_of, reading.samples))
    are_namesakes = 2 * sum(name_of(it) in names for it in reading.masks) > len(reading.masks)
    theirs = {cell for cell, it in masks.items() if it.likeness > Likeness.CASE and (it.depth > 1 or not are_namesakes)}
    return replace(named, lost={row: it for row, it in named.lost.items() if ids[row] not in theirs})


def _in_order_of_array(reading: Reading, table: TextTable, options: DataOptions) -> MatchedTable:
    if options.id or len(table) != len(reading.samples):
        raise FoldwiseError(
            f"{table.name}: its {len(table):,} rows do not name the array's {len(reading.samples):,} samples. Give one "
            f"row for each sample, in order and without --id, or ids such as {quoted(reading.samples[0].id)}."
        )
    reading.notes.append(later("The table's rows were taken in the order of the array's samples."))
    return in_order(table, None)
