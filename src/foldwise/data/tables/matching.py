"""Which samples each cell and each row of a table names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from foldwise.data.dataset import Exclusion
from foldwise.data.exclusions import NO_FILE
from foldwise.data.sample import Reading, Sample, Undecided
from foldwise.data.tables.cells import TextTable
from foldwise.data.tables.columns import ambiguity, column_flag, find_column, headed_by
from foldwise.data.tables.headings import ATTRIBUTE_WORDS, FILE_WORDS, ID_WORDS, LABEL_WORDS, MASK_WORDS, names_group
from foldwise.errors import FoldwiseError
from foldwise.names import (
    PART_WORDS,
    flag,
    folded,
    has_word,
    heading_key,
    listed,
    plain,
    printable,
    quoted,
    spelling_key,
    stem,
    typed,
)
from foldwise.options.data import DataOptions
from foldwise.words import counted, later

DATE = re.compile(r"\d{4}/\d\d?/\d\d?|\d\d?/\d\d?/\d{2,4}")  # not the file 31.png in the folder 2024/01

# Annotation tools put a random prefix before an upload's name.
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(?:(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12})?[-_]")
EXPORTED = re.compile(r"://|\?d=|%[0-9A-Fa-f]{2}")

# Chinese needs no separator beside a number.
BREAK = re.compile(r"[-_ .]+|(?<=[0-9])(?=[一-鿿])|(?<=[一-鿿])(?=[0-9])")
NUMBER_AFTER_A_NAME = re.compile(r"(?<=[一-鿿])[-_ ]?([0-9]{5,})")

MOST_NAMESAKES = 20

Index = dict[str, list[int]]


class Likeness(IntEnum):
    CASE = 0  # the cell names a folder or a patient, and so all of its samples
    NUMBER = 1  # 7 for 007.png, since spreadsheets drop zeros
    STEM = 2  # x.jpg for x.png
    NAME = 3  # x or x.png for x.png


@dataclass(frozen=True, slots=True)
class Match:
    samples: Sequence[int]
    likeness: Likeness
    depth: int  # how many parts of the path agree, or how deep the folder is
    ambiguous: bool = False  # it could mean any one of `samples`
    moved: bool = False  # the path starts in folders that the data is not in

    @property
    def closeness(self) -> tuple[int, int]:
        """Of the rows that name a sample, only the closest count. An inner folder is closer than an outer one."""
        return self.likeness, self.depth if self.likeness == Likeness.CASE else not self.moved


def _parts(name: str) -> list[str]:
    return [part for part in re.split(r"[/\\]", folded(printable(name))) if part not in ("", ".", "..")]


def _endings(parts: list[str]) -> list[str]:
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _without_zeros(name: str) -> str:
    number = plain(name)
    return (number.lstrip("0") or "0") if number.isdecimal() else name


def _start_key(name: str) -> str:
    return _without_zeros(folded(name))


def _likeness(given: str, actual: str) -> Likeness:
    given, actual = folded(given), folded(actual)
    if given in (actual, stem(actual)):
        return Likeness.NAME
    return Likeness.STEM if stem(given) == stem(actual) else Likeness.NUMBER


class Matcher:
    """Names may lack the extension or leading folders, or have more of them, and may use backslashes."""

    def __init__(self, samples: list[Sample], folder_name: str, by_start: bool = False) -> None:
        self.samples, self._takes_starts = samples, by_start
        self._top = _parts(folder_name)
        self._by_stem: Index = defaultdict(list)
        self._pieces: Index = defaultdict(list)  # of a DICOM file that holds several samples, as a.dcm#water
        for at, sample in enumerate(samples):
            if "#" in sample.id and sample.header_ids and not sample.slices:
                self._pieces[sample.id.partition("#")[0]].append(at)
        whole = {sample.id for sample in samples}
        files = [(pieces[0], name) for name, pieces in self._pieces.items() if name not in whole]
        for at, path in (*enumerate(sample.id for sample in samples), *files):
            *folders, name = self._top + _parts(path)
            for ending in _endings([*folders, _without_zeros(stem(name))]):
                self._by_stem[ending].append(at)

    def names_sample(self, cell: str) -> bool:
        return bool(self._file(cell) or self._case(cell))

    def match_column(self, cells: list[str]) -> dict[str, Match]:
        distinct = set(cells)
        files = {cell: match for cell in distinct if (match := self._file(cell))}
        cases = {cell: match for cell in distinct if (match := self._case(cell))}
        # In a column of file names, the row of a lost file "1" must not claim the class folder "1".
        if cases and len(cases) >= sum(not match.ambiguous for match in files.values()):
            covered = {at for case in cases.values() for at in case.samples}
            files = cases | {cell: it for cell, it in files.items() if self._outranks(it, cases.get(cell), covered)}
        # Where some paths fit in full, the others are of files elsewhere: test/1.png is not train/1.png.
        if any(not match.moved and match.likeness > Likeness.CASE and match.depth > 1 for match in files.values()):
            return {cell: match for cell, match in files.items() if not match.moved}
        return files

    def _outranks(self, file: Match, case: Match | None, covered: set[int]) -> bool:
        """In a column of folders, whether a cell means one file after all: `p1/p1.png`, or `p1#2`."""
        at = file.samples[0]
        is_series = bool(self.samples[at].slices)
        if case is None:
            return is_series or at not in covered
        return not file.ambiguous and not is_series and at in case.samples

    def _file(self, cell: str) -> Match | None:
        match = self._named_file(cell) or self._exported_file(cell)
        if match and not match.ambiguous and "#" not in cell:
            file, is_piece, _ = self.samples[match.samples[0]].id.partition("#")
            if is_piece and file in self._pieces:
                return replace(match, samples=self._pieces[file], likeness=Likeness.STEM)
        return match

    def _exported_file(self, cell: str) -> Match | None:
        """A URL, or an upload's name, whose folders are those of a server."""
        is_address = bool(EXPORTED.search(cell))
        path = unquote(re.split(r"[?#&]", cell.rpartition("?d=")[2])[0]) if is_address else cell
        *folders, name = re.split(r"[/\\]", path)
        if not is_address and not UPLOAD_PREFIX.match(name):
            return None
        for each in dict.fromkeys([name, UPLOAD_PREFIX.sub("", name)]):
            if match := self._named_file("/".join([*folders, each])) or self._named_file(each):
                return replace(match, moved=False, depth=1)
        found = self._by_upload_name.get(folded(UPLOAD_PREFIX.sub("", name)))
        return Match(found, Likeness.STEM, 1, ambiguous=len(found) > 1) if found else None

    @cached_property
    def _by_upload_name(self) -> Index:
        """A server turns spaces into underscores, and drops brackets."""
        index: Index = defaultdict(list)
        for at, sample in enumerate(self.samples):
            index[re.sub(r"[^-\w.]", "", _parts(sample.id)[-1].replace(" ", "_"))].append(at)
        return index

    def _named_file(self, cell: str) -> Match | None:
        parts = _parts(cell)
        if not parts or DATE.fullmatch(cell):
            return None
        for ending in _endings([*parts[:-1], _without_zeros(stem(parts[-1]))]):
            found, depth = self._by_stem.get(ending, []), ending.count("/") + 1
            if depth < len(parts):
                found = [at for at in found if self.samples[at].id.count("/") < depth]
            if found:
                return self._closest(cell, found, depth, whole=depth == len(parts))
        return None

    def _closest(self, cell: str, found: list[int], depth: int, whole: bool) -> Match:
        given = re.split(r"[/\\]", cell)[-1]

        def rank(at: int) -> tuple[Likeness, bool, bool]:
            name = self.samples[at].id
            actual = name.rpartition("/")[2]
            return _likeness(given, actual), name.count("/") + 1 == depth > 1, stem(given) == stem(actual)

        # So many namesakes are ambiguous, and ranking them all for every row would take minutes.
        ranks = {at: rank(at) for at in found[:MOST_NAMESAKES]}
        best = max(ranks.values())
        closest = [at for at in ranks if ranks[at] == best] + found[MOST_NAMESAKES:][:2]
        moved = not whole and depth <= self.samples[closest[0]].id.count("/") + 1
        return Match(closest, best[0], depth, ambiguous=len(closest) > 1, moved=moved)

    def _case(self, cell: str) -> Match | None:
        parts = _parts(cell)
        for ending in _endings([*parts[:-1], _without_zeros(parts[-1])]) if parts else ():
            depth = ending.count("/") + 1
            folders = {
                path: inside
                for path, inside in self._by_folder.get(ending, {}).items()
                if depth == len(parts) or depth >= len(path)
            }
            exact = {path: inside for path, inside in folders.items() if path[-1] == parts[-1]}
            if folders := exact or folders:
                inside = [at for each in folders.values() for at in each]
                # Half a level more for the very name, so that the row "007" takes the folder 007 from the row "7".
                level = 2 * max(map(len, folders)) + bool(exact)
                return Match(inside, Likeness.CASE, level, ambiguous=len(folders) > 1)
        named = self._by_header.get(folded(cell)) or (self._takes_starts and self._by_start.get(_start_key(cell)))
        return Match(named, Likeness.CASE, 0) if named else None

    @cached_property
    def _by_folder(self) -> dict[str, dict[tuple[str, ...], list[int]]]:
        inside: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for at, sample in enumerate(self.samples):
            folders = _parts("/".join(sample.folders))
            for depth in range(1, len(folders) + 1):
                inside[tuple(folders[:depth])].append(at)
        index: dict[str, dict[tuple[str, ...], list[int]]] = defaultdict(dict)
        for path, samples in inside.items():
            for ending in _endings([*path[:-1], _without_zeros(path[-1])]):
                index[ending][path] = samples
        return index

    @cached_property
    def _by_start(self) -> Index:
        """P1 is the start of P1_baseline and of P1-t2.nii, but not of P10. A record number may follow a name."""
        index: Index = defaultdict(list)
        for at, sample in enumerate(self.samples):
            names = [stem(it) for it in _parts(sample.id)]
            starts = [it[: cut.start()] for it in names for cut in BREAK.finditer(it)]
            starts += [number for it in names for number in NUMBER_AFTER_A_NAME.findall(it)]
            for start in set(map(_start_key, starts)) - {""}:
                index[start].append(at)
        return index

    @cached_property
    def _by_header(self) -> Index:
        index: Index = defaultdict(list)
        for at, sample in enumerate(self.samples):
            for name in {folded(name) for name in sample.header_ids} - {""}:
                index[name].append(at)
        return index


class NoRowFits(FoldwiseError):
    """No row of a table names any sample."""


@dataclass(frozen=True)
class MatchedTable:
    """A table, with each sample's rows in it."""

    table: TextTable
    id_column: str | None
    rows: dict[int, list[int]]  # by the sample's position
    lost: dict[int, Exclusion] = field(default_factory=dict)  # the rows that name no sample
    case_column: str | None = None  # the id column, if one of its cells names several samples
    covered: dict[str, set[int]] = field(
        default_factory=dict
    )  # of joined tables: the samples that each column is about


def naming_sheet(
    reading: Reading, sheets: list[TextTable], matchers: list[Matcher], given: str | None
) -> tuple[TextTable, str] | FoldwiseError:
    """The one sheet that names the samples, with its id column, or else what to say if no other table helps."""
    found, errors = [], []
    for table in sheets:
        try:
            named = [it for each in matchers if (it := find_id_column(table, each, given))]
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
    column = find_column(table, given, "id")
    return NoRowFits(
        f"{start} ({quoted(column)} holds {listed(table.columns[column][:2])}). Check that the table is for this data."
    )


def name_rows(
    reading: Reading, table: TextTable, column: str, matches: dict[str, Match], part: str | None, options: DataOptions
) -> MatchedTable:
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
    return MatchedTable(table, column, rows, lost, column if several else None)


def _settled(
    reading: Reading, table: TextTable, row: int, column: str, match: Match, part: str | None, is_group: bool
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


def _require_few_namesakes(reading: Reading, table: TextTable, column: str, found: dict[int, Match]) -> None:
    ambiguous = [match for match in found.values() if match.ambiguous]
    if 2 * len(ambiguous) <= len(found):
        return
    samples = [reading.samples[at] for at in ambiguous[0].samples]
    folders = samples[0].folders[: ambiguous[0].depth // 2 - 1] if not ambiguous[0].likeness else samples[0].folders
    one_folder = f"To use one folder, give {typed(Path(reading.name, *folders).as_posix())} as the data. "
    raise Undecided(
        f"{table.name}: {len(ambiguous):,} of its ids name a file in each of several places, such as "
        f"{listed((it.id for it in samples), 3)}. If these are views of one case, add "
        f"{column_flag('case', column)} --view folder. "
        f"{one_folder * bool(folders)}Otherwise put the paths in the table.",
        "a guess that the files of one name are views of one case",
        case=column,
        view="folder",
    )


def find_id_column(table: TextTable, matcher: Matcher, given: str | None) -> tuple[str, dict[str, Match]] | None:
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
        rivals = headed_by(rivals, FILE_WORDS) or headed_by(rivals, ID_WORDS) or rivals
        if len(rivals) > 1:
            raise ambiguity(table, rivals, "file name", "id")
    return rivals[0], matches[rivals[0]]


def _may_be_id(table: TextTable, column: str, matches: dict[str, Match]) -> bool:
    """A label or a split can pass for a folder's name, and an age or a row number for that of 17.png."""
    if all(match.likeness == Likeness.CASE for match in matches.values()) and (
        headed_by([column], LABEL_WORDS | {"view", "plane", "side"})
        or all(spelling_key(cell) in PART_WORDS for cell in matches)
    ):
        return False
    if not all(spelling_key(cell).isdecimal() for cell in matches):
        return True
    if headed_by([column], FILE_WORDS):
        return True
    if headed_by(table.columns, FILE_WORDS) and not names_group(column):
        return False
    headed = [it for it in table.columns if has_word(it, ID_WORDS) or names_group(it)]
    return column in (headed or list(table.columns)[:1]) and (
        names_group(column) or not has_word(column, ATTRIBUTE_WORDS)
    )
