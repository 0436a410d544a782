"""Which samples a cell names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from foldwise.data.labels import plain
from foldwise.data.names import folded, printable, stem
from foldwise.data.sample import Sample

Index = dict[str, list[int]]


@dataclass(frozen=True, slots=True)
class Match:
    samples: Sequence[int]
    closeness: tuple[int, int]  # of the rows that name a sample, only the closest count
    ambiguous: bool = False  # it could mean any one of `samples`
    moved: bool = False  # the path starts in folders that the data is not in
    whole_case: bool = False  # it names a folder or a patient, and so all of `samples`


def _parts(name: str) -> list[str]:
    return [part for part in re.split(r"[/\\]", folded(printable(name))) if part not in ("", ".", "..")]


def _endings(parts: list[str]) -> list[str]:
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _without_zeros(name: str) -> str:
    number = plain(name)
    return (number.lstrip("0") or "0") if number.isdecimal() else name


class Matcher:
    """Names may lack the extension or leading folders, or have more of them, and may use backslashes."""

    def __init__(self, samples: list[Sample], folder_name: str) -> None:
        self.samples = samples
        self._top = _parts(folder_name)
        self._by_stem: Index = defaultdict(list)
        for at, sample in enumerate(samples):
            *folders, name = self._top + _parts(sample.id)
            for ending in _endings([*folders, _without_zeros(stem(name))]):
                self._by_stem[ending].append(at)

    def names_sample(self, cell: str) -> bool:
        return bool(self._file(cell) or self._case(cell))

    def match_column(self, cells: list[str]) -> dict[str, Match]:
        distinct = set(cells)
        files = {cell: match for cell in distinct if (match := self._file(cell))}
        cases = {cell: match for cell in distinct if (match := self._case(cell))}
        # In a column of file names, the row of a lost file "1" must not claim the class folder "1".
        if len(cases) >= len(files):
            files |= {cell: case for cell, case in cases.items() if cell not in files or self._is_series(files[cell])}
        # Where some paths fit in full, the others are of files elsewhere: test/1.png is not train/1.png.
        if any(not match.moved and match.closeness[0] > 1 for match in files.values()):
            return {cell: match for cell, match in files.items() if not match.moved}
        return files

    def _is_series(self, match: Match) -> bool:
        return all(self.samples[at].slices for at in match.samples)

    def _file(self, cell: str) -> Match | None:
        parts = _parts(cell)
        if not parts:
            return None
        for ending in _endings([*parts[:-1], _without_zeros(stem(parts[-1]))]):
            found, depth = self._by_stem.get(ending, []), ending.count("/") + 1
            if depth < len(parts):
                found = [at for at in found if self.samples[at].id.count("/") < depth]
            if found:
                likeness = {at: self._likeness(cell, at) for at in found[:50]}
                best = max(likeness.values())
                closest = [at for at in likeness if likeness[at] == best] + found[50:52]
                whole = [at for at in closest if self.samples[at].id.count("/") + 1 == depth]
                closest = whole if depth > 1 and whole else closest
                moved = depth < len(parts) and depth <= self.samples[closest[0]].id.count("/") + 1
                return Match(closest, (depth, best), ambiguous=len(closest) > 1, moved=moved)
        return None

    def _likeness(self, cell: str, at: int) -> int:
        """From 5 for the very name down to 1 for the same number without its leading zeros."""
        given, actual = re.split(r"[/\\]", cell)[-1], self.samples[at].id.rpartition("/")[2]
        tests = given == actual, folded(given) == folded(actual), stem(given) == stem(actual)
        return 5 - (*tests, folded(stem(given)) == folded(stem(actual)), True).index(True)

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
                closeness = 0, 2 * max(map(len, folders)) + bool(exact)
                return Match(inside, closeness, ambiguous=len(folders) > 1, whole_case=True)
        named = self._by_header.get(folded(cell))
        return Match(named, (0, 0), whole_case=True) if named else None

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
    def _by_header(self) -> Index:
        index: Index = defaultdict(list)
        for at, sample in enumerate(self.samples):
            for name in {folded(name) for name in sample.header_ids} - {""}:
                index[name].append(at)
        return index
