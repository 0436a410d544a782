"""Give each sample the label, the group and the part of the split that its rows hold."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from foldwise.data.labels import agreed
from foldwise.data.sample import NoLabels, Reading, Sample
from foldwise.data.tables import columns as choose
from foldwise.data.tables.cells import TextTable
from foldwise.data.tables.labels import assign_labels, label_columns
from foldwise.data.tables.matching import MatchedTable
from foldwise.data.tables.merging import ROW, VIEW
from foldwise.errors import FoldwiseError
from foldwise.names import MISSING, flag, folded, heading_key, listed, part_named, quoted
from foldwise.options.data import DataOptions
from foldwise.targets.parsing import Parsed
from foldwise.words import later

FEWEST_ROWS_ABOVE_TOTALS = 5


@dataclass(frozen=True)
class JoinedTable:
    other_columns: dict[str, list[str]]
    group_column: str | None = None
    case_column: str | None = None  # the id column, if its rows name whole folders
    table: TextTable | None = None
    view_columns: tuple[str, ...] = ()  # each named one view's file, and they were put one below another

    @property
    def view_column(self) -> str | None:
        return VIEW if self.view_columns else None

    @property
    def row_column(self) -> str | None:
        return ROW if self.view_columns else None

    def has(self, name: str | None) -> bool:
        return bool(name and self.table and heading_key(name) in map(heading_key, self.table.columns))

    def lacks(self, name: str, option: str, *, is_stored: bool = False) -> FoldwiseError:
        if self.table and not is_stored:
            choose.find_column(self.table, name, option)
        asker = f"The model takes each {option} from the column {quoted(name)}" if is_stored else flag(option, name)
        other = f", or use --{option} folder or --{option}-pattern" * (option in ("case", "view"))
        return FoldwiseError(f"{asker}: no table has such a column. Give one with --labels{other}.")

    def known(self, sample: Sample, name: str) -> list[str]:
        """What the sample's rows hold in a column, without blanks and repeats."""
        assert self.table
        cells = self.table.columns[choose.find_column(self.table, name, "labels")]
        return sorted({cells[row] for row in sample.rows if folded(cells[row]) not in MISSING})

    def agreed(self, samples: list[Sample], name: str, role: str) -> list[str]:
        assert self.table
        cells = self.table.columns[choose.find_column(self.table, name, "labels")]
        return [agreed(it, [cells[row] for row in it.rows], role) for it in samples]

    def without(self, *names: str | None) -> "JoinedTable":
        keys = {heading_key(it) for it in names if it}
        others = {name: it for name, it in self.other_columns.items() if heading_key(name) not in keys}
        return replace(self, other_columns=others)

    def cells_of(self, samples: list[Sample], join: Callable[[set[str]], str] = min) -> dict[str, list[str]]:
        """`join` makes one cell of those that a sample's rows have filled in."""
        return {
            name: [join({cells[row] for row in sample.rows} - {""} or {""}) for sample in samples]
            for name, cells in self.other_columns.items()
        }

    def headings(self, asked: tuple[str, ...], option: str) -> tuple[str, ...]:
        """As the table spells them."""
        if asked and self.table is None:
            raise self.lacks(asked[0], option)
        return tuple(dict.fromkeys(choose.find_column(self.table, it, option) for it in asked if self.table))


def join(reading: Reading, named: MatchedTable, options: DataOptions, label: str | list[str] | None) -> JoinedTable:
    """`label` is what --label says, or else the very columns."""
    table = named.table
    group_column = choose.find_column(table, options.group_column, "group") if options.group_column else None
    taken = {column for column in (named.id_column, named.case_column, group_column) if column}
    taken |= {it for it in table.columns if heading_key(it) in _spoken_for(options)}
    split_column = choose.split_column(table, options.split_column, taken)
    taken |= {split_column} if split_column else set()
    columns = label if isinstance(label, list) else _label_columns(reading, _without_footer(named), label, taken)
    rows = {
        at: own
        for at, own in named.rows.items()
        if not columns or any(at in named.covered.get(it, (at,)) for it in columns)
    }
    parsed = assign_labels(reading, table, columns, rows, options) if columns else Parsed([[]] * len(table))
    parts = _parts(table, split_column) if split_column and not options.ignore_split else None

    for at, sample in enumerate(reading.samples):
        own = rows.get(at)
        if not own:
            sample.exclude("it has no row in the label table")
            continue
        sample.rows = tuple(own)
        if group_column:
            sample.group = agreed(sample, [table.columns[group_column][row] for row in own], "groups")
        if parts:
            sample.part = agreed(sample, [parts[row] for row in own], "parts of the split") or None
    reading.unmatched_rows += [replace(it, label="".join(parsed.rows[row][:1])) for row, it in named.lost.items()]
    used = ({named.id_column, group_column, split_column} - {named.case_column}) | {*columns, *parsed.columns}
    others = {name: cells for name, cells in table.columns.items() if name not in used}
    return JoinedTable(others, group_column, named.case_column, table, table.view_columns)


def _spoken_for(options: DataOptions) -> set[str]:
    """Columns that are given another job are no candidates for the label."""
    masks = options.masks.split(",") if isinstance(options.masks, str) else ()
    named = (options.case, options.view, VIEW, ROW, *options.clinical, *options.sources, *masks)
    names = {heading_key(it) for it in named if it}
    return names - {heading_key(it) for it in (options.label or "").split(",")}


def _without_footer(named: MatchedTable) -> TextTable:
    """A row of totals names no sample, and says nothing of what a column holds."""
    table, last = named.table, len(named.table) - 1
    if last not in named.lost or last < FEWEST_ROWS_ABOVE_TOTALS:
        return table
    return replace(
        table, columns={name: cells[:last] for name, cells in table.columns.items()}, lines=table.lines[:last]
    )


def _label_columns(reading: Reading, table: TextTable, given: str | None, taken: set[str]) -> list[str]:
    try:
        columns = label_columns(table, given, taken, reading)
    except NoLabels:
        if reading.needs_labels:
            raise
        return []
    if not given:
        reading.notes.append(
            later(
                "The labels are the columns {names}." if len(columns) > 1 else "The labels are the column {names}.",
                names=listed(columns),
            )
        )
    return columns


def _parts(table: TextTable, column: str) -> list[str]:
    cells = table.columns[column]
    parts = {cell: part_named(cell) or "" for cell in set(cells)}
    if unknown := sorted(cell for cell, part in parts.items() if cell and not part):
        raise FoldwiseError(
            f"{table.name}: the split column {quoted(column)} holds {listed(unknown, 3)}. "
            "Use only train, val and test, or pool the parts with --ignore-split."
        )
    return [parts[cell] for cell in cells]
