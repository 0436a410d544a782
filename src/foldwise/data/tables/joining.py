"""Give each sample the label, the group and the part of the split that its rows hold."""

from dataclasses import dataclass, replace

from foldwise.data.labels import relabelled, spelling_key
from foldwise.data.names import listed, part_named, quoted
from foldwise.data.sample import Reading, Sample
from foldwise.data.tables import columns as choose
from foldwise.data.tables.cells import Table
from foldwise.data.tables.headings import heading_key
from foldwise.data.tables.kinds import kind_of_label, require_one_class_each
from foldwise.data.tables.labelling import BLANK_IS_ABSENT, label_columns, ticked
from foldwise.data.tables.naming import Named
from foldwise.errors import FoldwiseError
from foldwise.options.data import DataOptions


@dataclass(frozen=True)
class Joined:
    other_columns: dict[str, list[str]]
    group_column: str | None = None
    case_column: str | None = None  # the id column, if its rows name whole folders

    def cells_of(self, samples: list[Sample]) -> dict[str, list[str]]:
        return {name: [cells[sample.row or 0] for sample in samples] for name, cells in self.other_columns.items()}


def join(reading: Reading, named: Named, options: DataOptions) -> Joined:
    table = named.table
    group_column = choose.find_column(table, options.group_column, "group") if options.group_column else None
    taken = {column for column in (named.id_column, named.case_column, group_column) if column}
    split_column = choose.split_column(table, options.split_column, taken)
    taken |= {split_column} if split_column else set()
    columns = label_columns(table, options.label, taken, reading.expected_classes)
    rows = {at: own for at, own in named.rows.items() if any(at in named.covered.get(it, (at,)) for it in columns)}
    labels = _labels(reading, table, columns, list(rows.values()), options)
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
    reading.unmatched_rows += [replace(it, label="".join(labels[row][:1])) for row, it in named.lost.items()]
    used = (taken - {named.case_column}) | set(columns)
    others = {name: cells for name, cells in table.columns.items() if name not in used}
    return Joined(others, group_column, named.case_column)


def _labels(
    reading: Reading, table: Table, columns: list[str], rows: list[list[int]], options: DataOptions
) -> list[list[str]]:
    """Each row's labels. `rows` are those of each sample."""
    subject, in_columns = f"{table.name}: {listed(columns, 4)}", len(columns) > 1
    if not in_columns and not options.accept_exclusions:
        _require_few_blanks(subject, [[table.columns[columns[0]][row] for row in own] for own in rows], options)
    table = replace(table, columns={it: relabelled(table.columns[it], options.relabel) for it in columns})
    if in_columns:
        reading.notes.append(f"The labels are the one-hot columns {listed(columns)}.")
    elif not options.label:
        reading.notes.append(f"The labels are the column {quoted(columns[0])}.")
    labels = ticked(table, columns) if in_columns else [[cell] for cell in table.columns[columns[0]]]
    if not options.target:
        filled = [own for own in rows if any(cells[row] for cells in table.columns.values() for row in own)]
        of_samples = [[label for row in own for label in labels[row]] for own in filled]
        headed_class = heading_key(columns[0]).startswith(("class", "category"))
        require_one_class_each(kind_of_label(of_samples, in_columns=in_columns, headed_class=headed_class), subject)
    return labels


def _require_few_blanks(subject: str, cells: list[list[str]], options: DataOptions) -> None:
    """A blank may mean "absent", and then leaving those samples out asks another question."""
    blanks = sum(not any(own) for own in cells)
    values = {spelling_key(cell) for own in cells for cell in own} - {""}
    only_mentions = len(values) == 1 or values == {"-1", "0", "1"}
    if blanks < max(5, len(cells) * (0.1 if only_mentions else 0.5)) or relabelled([""], options.relabel) != [""]:
        return
    example = BLANK_IS_ABSENT if "-1" in values else f'--relabel "={"0" if values <= {"0", "1"} else "normal"}"'
    raise FoldwiseError(
        f"{subject} is blank for {blanks:,} of {len(cells):,} samples, and leaving them out may change the question. "
        f"Say what a blank means, as in {example}{', where -1 is unknown' * ('-1' in values)}. "
        "To go on without them, add --accept-exclusions."
    )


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
