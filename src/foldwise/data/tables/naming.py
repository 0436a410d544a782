"""Which samples each row of a table names."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from foldwise.data.dataset import Exclusion
from foldwise.data.losses import NO_FILE
from foldwise.data.names import flag, folded, listed, printable, quoted, typed
from foldwise.data.sample import Reading, Undecided
from foldwise.data.tables import columns as choose
from foldwise.data.tables.cells import Table
from foldwise.data.tables.headings import heading_key
from foldwise.data.tables.matching import Likeness, Match, Matcher
from foldwise.errors import FoldwiseError
from foldwise.options.data import DataOptions
from foldwise.words import counted, later


class NoRowFits(FoldwiseError):
    """No row of a table names any sample."""


@dataclass(frozen=True)
class Named:
    """A table, with each sample's rows in it."""

    table: Table
    id_column: str | None
    rows: dict[int, list[int]]  # by the sample's position
    lost: dict[int, Exclusion] = field(default_factory=dict)  # the rows that name no sample
    case_column: str | None = None  # the id column, if one of its cells names several samples
    covered: dict[str, set[int]] = field(
        default_factory=dict
    )  # of joined tables: the samples that each column is about


def naming_sheet(
    reading: Reading, sheets: list[Table], matchers: list[Matcher], given: str | None
) -> tuple[Table, str] | FoldwiseError:
    """The one sheet that names the samples, with its id column, or else what to say if no other table helps."""
    found, errors = [], []
    for table in sheets:
        try:
            named = [it for each in matchers if (it := choose.id_column(table, each, given))]
        except FoldwiseError as error:
            errors.append(error)
            continue
        if named:
            found.append((table, max(named, key=lambda it: len(it[1]))[0]))
    # A summary sheet's counts can pass for a few numbered files.
    found = [it for it in found if 10 * len(it[0]) >= max(len(table) for table, _ in found)]
    if len(found) > 1:
        titles = [table.sheet or "" for table, _ in found]
        raise FoldwiseError(
            f"{sheets[0].name}: the sheets {listed(titles)} name samples. Choose one with {flag('sheet', titles[0])}."
        )
    if found or errors:
        return found[0] if found else errors[0]
    table = sheets[0]
    start = f"{table.name}: no row names a sample of {reading.name}, such as {quoted(reading.samples[0].id)}"
    if not given:
        return NoRowFits(
            f"{start} (it has {listed(table.columns)}). "
            "Check that the table is for this data, and name its column of file names with --id."
        )
    column = choose.find_column(table, given, "id")
    return NoRowFits(
        f"{start} ({quoted(column)} holds {listed(table.columns[column][:2])}). Check that the table is for this data."
    )


def name_rows(
    reading: Reading, table: Table, column: str, matches: dict[str, Match], part: str | None, options: DataOptions
) -> Named:
    """`part` is that of the split which the table's own name gives."""
    cells = table.columns[column]
    is_group = heading_key(column) in (heading_key(it or "") for it in (options.group_column, options.case))
    is_group |= bool(options.view or options.view_pattern or options.case_pattern)
    found = {
        row: _settled(reading, table, row, column, matches[cell], part, is_group)
        for row, cell in enumerate(cells)
        if cell in matches
    }
    _require_few_namesakes(reading, table, column, found)
    closest: dict[int, tuple[int, int]] = {}
    for match in found.values():
        for at in () if match.ambiguous else match.samples:
            closest[at] = max(closest.get(at, match.closeness), match.closeness)
    rows: dict[int, list[int]] = defaultdict(list)
    lost = {}
    for row, cell in enumerate(cells):
        name, own = printable(cell) or f"line {table.lines[row]}", found.get(row)
        if own and own.ambiguous:
            choices = listed((reading.samples[at].id for at in own.samples), 2)
            lost[row] = Exclusion(name, f"its row could mean several files: {choices}")
        elif won := [at for at in own.samples if closest[at] == own.closeness] if own else []:
            for at in won:
                rows[at].append(row)
        else:
            lost[row] = Exclusion(name, NO_FILE if cell else "its row has no id")
    if padded := sum(match.likeness == Likeness.NUMBER for match in matches.values()):
        reading.notes.append(later("{ids} matched a file by number, as 7 matches 007.png.", ids=counted(padded, "id")))
    several = any(len(match.samples) > 1 and not match.ambiguous for match in found.values())
    return Named(table, column, rows, lost, column if several else None)


def _settled(
    reading: Reading, table: Table, row: int, column: str, match: Match, part: str | None, is_group: bool
) -> Match:
    """Of files that share a name, the one in the table's part of the split, or in a folder that the row names."""
    if not match.ambiguous:
        return match
    samples = [at for at in match.samples if part and reading.samples[at].part == part] or list(match.samples)
    if match.likeness > Likeness.CASE:
        for name in (folded(cells[row]) for heading, cells in table.columns.items() if heading != column):
            samples = [at for at in samples if name in map(folded, reading.samples[at].folders)] or samples
    # With the id as the group or the case, the user says that namesakes are of one patient.
    return Match(samples, match.likeness, match.depth, len(samples) > 1 and not is_group, match.moved)


def _require_few_namesakes(reading: Reading, table: Table, column: str, found: dict[int, Match]) -> None:
    ambiguous = [match for match in found.values() if match.ambiguous]
    if 2 * len(ambiguous) <= len(found):
        return
    samples = [reading.samples[at] for at in ambiguous[0].samples]
    folders = samples[0].folders[: ambiguous[0].depth // 2 - 1] if not ambiguous[0].likeness else samples[0].folders
    one_folder = f"To use one folder, give {typed(Path(reading.name, *folders).as_posix())} as the data. "
    raise Undecided(
        f"{table.name}: {len(ambiguous):,} of its ids name a file in each of several places, such as "
        f"{listed((it.id for it in samples), 3)}. If these are views of one case, add "
        f"{choose.column_flag('case', column)} --view folder. "
        f"{one_folder * bool(folders)}Otherwise put the paths in the table.",
        "a guess that the files of one name are views of one case",
        case=column,
        view="folder",
    )
