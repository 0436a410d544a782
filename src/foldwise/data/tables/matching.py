"""Which samples a cell names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from urllib.parse import unquote

from foldwise.data.labels import plain
from foldwise.data.names import folded, printable, stem
from foldwise.data.sample import Sample

DATE = re.compile(r"\d{4}/\d\d?/\d\d?|\d\d?/\d\d?/\d{2,4}")  # not the file 31.png in the folder 2024/01

# Annotation tools put a random prefix before an upload's name.
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(?:(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12})?[-_]")
EXPORTED = re.compile(r"://|\?d=|%[0-9A-Fa-f]{2}")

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
        """P1 is the start of P1_baseline and of P1-t2.nii, but not of P10."""
        index: Index = defaultdict(list)
        for at, sample in enumerate(self.samples):
            names = (stem(it) for it in _parts(sample.id))
            for start in {_start_key(it[: cut.start()]) for it in names for cut in re.finditer(r"[-_ .]+", it)} - {""}:
                index[start].append(at)
        return index

    @cached_property
    def _by_header(self) -> Index:
        index: Index = defaultdict(list)
        for at, sample in enumerate(self.samples):
            for name in {folded(name) for name in sample.header_ids} - {""}:
                index[name].append(at)
        return index
