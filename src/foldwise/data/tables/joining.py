"""Give each sample its row of the label table, and account for every row and file that is left over."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from foldwise.data.dataset import Exclusion
from foldwise.data.labels import spelling_key
from foldwise.data.names import flag, listed, part_named, printable, quoted
from foldwise.data.sample import Reading, Sample
from foldwise.data.tables import columns as choose
from foldwise.data.tables.cells import Clues, Table, read_tables, table_from_frame
from foldwise.data.tables.headings import heading_key, is_usual_heading
from foldwise.data.tables.kinds import kind_of_label, require_one_class_each
from foldwise.data.tables.matching import Likeness, Match, Matcher
from foldwise.errors import FoldwiseError
from foldwise.options.data import DataOptions
from foldwise.words import counted


@dataclass(frozen=True)
class Joined:
    other_columns: dict[str, list[str]]
    group_column: str | None = None
    case_column: str | None = None  # the id column, if its rows name whole folders

    def cells_of(self, samples: list[Sample]) -> dict[str, list[str]]:
        return {name: [cells[sample.row or 0] for sample in samples] for name, cells in self.other_columns.items()}


def join_table(reading: Reading, labels: Any, options: DataOptions) -> Joined:
    slices = [piece for sample in reading.samples for piece in sample.slices or [sample]]
    matchers = [Matcher(reading.samples, reading.folder_name)]
    if len(slices) > len(reading.samples):
        matchers.append(Matcher(slices, reading.folder_name))
    if isinstance(labels, pd.DataFrame):
        tables = [table_from_frame(labels)]
    else:
        tables = read_tables(Path(labels).expanduser(), _clues(options, matchers[-1]), options.encoding, options.sheet)
    if reading.rows_of_arrays and not choose.id_column(tables[0], matchers[0], options.id):
        return _join_array(reading, tables[0], options)
    table, id_column = _naming_table(reading, tables, matchers, options)
    if _take_labelled_masks(reading, table.columns[id_column]):
        return join_table(reading, labels, options)
    matches, *finer = (matcher.match_column(table.columns[id_column]) for matcher in matchers)
    if finer and sum(len(match.samples) == 1 for match in finer[0].values()) > len(matches):
        reading.samples, matches = slices, finer[0]
        reading.notes.append("The table labels single DICOM files, so each is a picture and no series is stacked.")
    rows = _rows_of_samples(reading, table, id_column, matches)
    joined = _fill(reading, table, rows, options, id_column)
    if any(len(match.samples) > 1 and not match.ambiguous for match in matches.values()):
        return Joined(joined.other_columns | {id_column: table.columns[id_column]}, joined.group_column, id_column)
    return joined


def _take_labelled_masks(reading: Reading, ids: list[str]) -> bool:
    """A file that the table labels is a sample, whatever its name suggests."""
    if not reading.masks:
        return False
    files = [*reading.masks, *reading.samples]
    matches = Matcher(files, reading.folder_name).match_column(ids).values()
    named = {match.samples[0] for match in matches if match.likeness > Likeness.CASE and not match.ambiguous}
    taken = [mask for at, mask in enumerate(reading.masks) if at in named]
    reading.masks = [mask for at, mask in enumerate(reading.masks) if at not in named]
    reading.samples = sorted([*reading.samples, *taken], key=lambda sample: sample.id) if taken else reading.samples
    return bool(taken)


def join_in_order(reading: Reading, table: Table, options: DataOptions, id_column: str | None) -> Joined:
    return _fill(reading, table, {row: [row] for row in range(len(table))}, options, id_column)


def _join_array(reading: Reading, table: Table, options: DataOptions) -> Joined:
    if options.id or len(table) != len(reading.samples):
        raise FoldwiseError(
            f"{table.name}: its {len(table):,} rows do not name the array's {len(reading.samples):,} samples. Give one "
            f"row for each sample, in order and without --id, or ids such as {quoted(reading.samples[0].id)}."
        )
    reading.notes.append("The table's rows were taken in the order of the array's samples.")
    return join_in_order(reading, table, options, None)


def _clues(options: DataOptions, matcher: Matcher) -> Clues:
    given = {heading_key(it) for it in (options.id, options.label, options.group_column) if isinstance(it, str)}
    return Clues(lambda cell: heading_key(cell) in given or is_usual_heading(cell), matcher.names_sample)


def _naming_table(
    reading: Reading, tables: list[Table], matchers: list[Matcher], options: DataOptions
) -> tuple[Table, str]:
    """The one table or sheet that names the samples, with its id column."""
    found, errors = [], []
    for table in tables:
        try:
            named = [it for each in matchers if (it := choose.id_column(table, each, options.id))]
        except FoldwiseError as error:
            errors.append(error)
            continue
        if named:
            found.append((table, max(named, key=lambda it: len(it[1]))[0]))
    # A summary sheet's counts can pass for a few numbered files.
    found = [it for it in found if 10 * len(it[0]) >= max(len(table) for table, _ in found)]
    if len(found) > 1:
        sheets = [table.sheet or "" for table, _ in found]
        raise FoldwiseError(
            f"{tables[0].name}: the sheets {listed(sheets)} name samples. Choose one with {flag('sheet', sheets[0])}."
        )
    if found:
        return found[0]
    if errors:
        raise errors[0]
    table = tables[0]
    column = choose.find_column(table, options.id, "id") if options.id else None
    where = (
        f"{quoted(column)} holds {listed(table.columns[column][:2])}" if column else f"it has {listed(table.columns)}"
    )
    raise FoldwiseError(
        f"{table.name}: no row names a sample of {reading.name}, such as {quoted(reading.samples[0].id)} ({where}). "
        "Check that the table is for this data, and name its column of file names with --id."
    )


def _rows_of_samples(reading: Reading, table: Table, column: str, matches: dict[str, Match]) -> dict[int, list[int]]:
    cells = table.columns[column]
    closest: dict[int, tuple[int, int]] = {}
    for match in matches.values():
        for at in () if match.ambiguous else match.samples:
            closest[at] = max(closest.get(at, match.closeness), match.closeness)
    rows: dict[int, list[int]] = defaultdict(list)
    for row, cell in enumerate(cells):
        found = matches.get(cell)
        name = printable(cell) or f"line {table.lines[row]}"
        if found and found.ambiguous:
            choices = listed((reading.samples[at].id for at in found.samples), 2)
            reading.unmatched_rows.append(Exclusion(name, f"its row could mean several files: {choices}"))
        elif won := [at for at in found.samples if closest[at] == found.closeness] if found else []:
            for at in won:
                rows[at].append(row)
        else:
            reading.unmatched_rows.append(Exclusion(name, "its row has no file" if cell else "its row has no id"))
    if padded := sum(match.likeness == Likeness.NUMBER for match in matches.values()):
        reading.notes.append(f"{counted(padded, 'id')} matched a file by number, as 7 matches 007.png.")
    return rows


def _fill(
    reading: Reading, table: Table, rows: dict[int, list[int]], options: DataOptions, id_column: str | None
) -> Joined:
    group_column = choose.find_column(table, options.group_column, "group") if options.group_column else None
    taken = {column for column in (id_column, group_column) if column}
    split_column = choose.split_column(table, options.split_column, taken)
    taken |= {split_column} if split_column else set()
    label_columns = choose.label_columns(table, options.label, taken, reading.expected_classes)
    if len(label_columns) > 1:
        reading.notes.append(f"The labels are the one-hot columns {listed(label_columns)}.")
        labels = choose.ticked(table, label_columns)
    else:
        if not options.label:
            reading.notes.append(f"The labels are the column {quoted(label_columns[0])}.")
        labels = [[cell] for cell in table.columns[label_columns[0]]]
    if not options.target:
        of_samples = [[label for row in own for label in labels[row]] for own in rows.values()]
        headed_class = heading_key(label_columns[0]).startswith(("class", "category"))
        kind = kind_of_label(of_samples, in_columns=len(label_columns) > 1, headed_class=headed_class)
        require_one_class_each(kind, f"{table.name}: {listed(label_columns, 4)}")
    parts = _parts(table, split_column) if split_column and not options.ignore_split else None

    for at, sample in enumerate(reading.samples):
        own = rows.get(at)
        if not own:
            sample.exclude("it has no row in the label table")
            continue
        sample.row = min(own, key=lambda row: [cells[row] for cells in table.columns.values()]) if own[1:] else own[0]
        sample.label = agreed(sample, [label for row in own for label in labels[row]], "labels")
        if group_column:
            sample.group = agreed(sample, [table.columns[group_column][row] for row in own], "groups")
        if parts:
            sample.part = agreed(sample, [parts[row] for row in own], "parts of the split") or None
    used = taken | set(label_columns)
    return Joined({name: cells for name, cells in table.columns.items() if name not in used}, group_column)


def agreed(sample: Sample, values: list[str], role: str) -> str:
    """The one value that a sample's rows give it. A sample with two is excluded."""
    if len(values) == 1:
        return values[0]
    distinct = {spelling_key(value): value for value in sorted(values) if value}
    if len(distinct) > 1:
        sample.exclude(f"it has different {role}: {listed(distinct.values())}")
    return next(iter(distinct.values()), "")


def _parts(table: Table, column: str) -> list[str]:
    cells = table.columns[column]
    parts = {cell: part_named(cell) or "" for cell in set(cells)}
    if unknown := sorted(cell for cell, part in parts.items() if cell and not part):
        raise FoldwiseError(
            f"{table.name}: the split column {quoted(column)} holds {listed(unknown, 3)}. "
            "Use only train, val and test, or pool the parts with --ignore-split."
        )
    return [parts[cell] for cell in cells]
