"""The only way in which a file reaches a user's folder.

A record holds the checksum of each file that foldwise put there. A file is replaced or deleted only if it still has
that checksum, and is no input of the job.
"""

import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from foldwise.errors import FoldwiseError
from foldwise.jobs.files import checksum, checksums, move, require_closed, scratch_name, write_text
from foldwise.jobs.formats import FORMAT
from foldwise.jobs.migrations import upgrade_record
from foldwise.jobs.progress import say

SET_ASIDE = "earlier-result"


@dataclass(frozen=True)
class Inputs:
    paths: frozenset[Path] = frozenset()  # with links resolved

    def hold(self, path: Path) -> bool:
        """Whether `path` is an input, or lies inside one."""
        real = path.resolve()
        return not self.paths.isdisjoint((real, *real.parents))


def find_inputs(out: Path, *given: Any) -> Inputs:
    """Each of `given` is a path, a list or table that may name files, or anything else, which is passed over."""
    out = out.resolve()
    return Inputs(frozenset(path for it in given for path in _paths(it, out)))


def _paths(given: Any, out: Path) -> Iterator[Path]:
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        # Unlike Path.resolve, this bears a link that leads in a circle.
        yield from (Path(os.path.realpath(it)) for it in (path, *_links(path)))
    elif isinstance(given, pd.DataFrame):
        yield from _named_inside(given.to_numpy().ravel(), out)
    elif isinstance(given, list | tuple | pd.Series) or getattr(given, "ndim", None) == 1:
        yield from _named_inside(given, out)


def _links(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        yield from filter(Path.is_symlink, (Path(parent, name) for name in (*folders, *files)))


def _named_inside(cells: Iterable[Any], out: Path) -> Iterator[Path]:
    """A cell such as "test" may be a label that is spelt like `out` itself, so only what lies inside counts."""
    for cell in {it for it in cells if isinstance(it, str | os.PathLike)}:
        # Unlike Path.exists, this takes any text.
        if os.path.exists(cell) and out in (path := Path(cell).resolve()).parents:  # noqa: PTH110
            yield path


@dataclass(frozen=True)
class LedgerRecord:
    key: str = ""  # of the request whose result this is
    files: dict[str, str] = field(default_factory=dict)  # each file's checksum
    folders: list[str] = field(default_factory=list)
    presumed: bool = False  # the files are only thought to be ours, so they are set aside and never deleted
    format: int = FORMAT


class Ledger:
    """Files are named by their paths relative to `folder`. The record is kept in the file `path`."""

    def __init__(self, folder: Path, path: Path, inputs: Inputs) -> None:
        self.folder, self._path, self._inputs = folder, path, inputs
        try:
            self.record = LedgerRecord(**upgrade_record(json.loads(path.read_text(encoding="utf-8")), folder, path))
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            self.record = LedgerRecord()  # with no readable record, nothing is ours

    @classmethod
    def beside(cls, path: Path, inputs: Inputs) -> "Ledger":
        """For the one file `path`, and what is written with it."""
        return cls(path.parent, path.with_name(f".{path.name}.foldwise"), inputs)

    def missing(self) -> list[str]:
        return [name for name in self.record.files if self._is_vacant(name)]

    def changed(self) -> list[str]:
        return [name for name in self.record.files if not self._is_vacant(name) and not self._is_ours(name)]

    def require_room(self, names: Iterable[str], leaving: Collection[str] = ()) -> None:
        """Refuse unless `names` can be written. Those in `leaving` will stay as they are."""
        for name in sorted(set(names).difference(leaving)):
            path = self.folder / name
            if self._inputs.hold(path):
                raise FoldwiseError(f"{path}: writing this would change the job's own input. Choose another --out.")
            if name not in self.record.files and not self._is_vacant(name):
                raise _in_the_way(path, "foldwise has no record of writing this file")
            if blocking := next((it for it in path.parents if it.is_file()), None):
                raise _in_the_way(blocking, "this file has the name of a folder that is needed")
        # Left among the new files, one of these would pass for a part of the new result.
        changed = self.changed()
        for name in changed:
            if name not in leaving and not self._inputs.hold(self.folder / name):
                raise _in_the_way(self.folder / name, "this file has changed since foldwise wrote it")
        # One that cannot be deleted would leave half of the old result.
        for name in sorted(self.record.files.keys() - {*changed, *self.missing()}):
            if not self._inputs.hold(self.folder / name):
                require_closed(self.folder / name)

    def differing(self, new: dict[str, str]) -> set[str]:
        """Those of the `new` checksums' files that the folder does not hold already."""
        return {name for name, it in new.items() if checksum(self.folder / name) != it}

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A scratch folder to publish from."""
        folder = self._path.with_name(scratch_name())
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def publish(self, staging: Path, *, last: str, key: str = "", leaving: Collection[str] = ()) -> None:
        """Move the files of `staging` in, in place of the recorded ones. It can be repeated after a kill.

        The file `last` marks a whole result, so it is the first to go and the last to come.
        """
        new = checksums(staging)
        folders = [it.relative_to(staging).as_posix() for it in staging.rglob("*") if it.is_dir()]
        self.require_room(new, {*leaving, *(new.keys() - self.differing(new))})
        self._clear(sorted(self.record.files, key=lambda name: name != last), folders)
        self.record = LedgerRecord(key, new, folders)
        write_text(self._path, json.dumps(asdict(self.record)))
        for name in folders:
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        for name in sorted(self.differing(new).difference(leaving), key=lambda name: (name == last, name)):
            move(staging / name, self.folder / name)

    def _clear(self, names: list[str], needed_folders: list[str]) -> None:
        ours = [name for name in names if self._is_ours(name) and not self._inputs.hold(self.folder / name)]
        if ours and self.record.presumed:
            self._set_aside(ours)
        for name in ours:
            (self.folder / name).unlink(missing_ok=True)
        for name in sorted(set(self.record.folders).difference(needed_folders), reverse=True):
            if not self._inputs.hold(self.folder / name):
                with suppress(OSError):  # it holds something of the user's
                    (self.folder / name).rmdir()

    def _set_aside(self, names: list[str]) -> None:
        place = next(it for number in count(1) if not (it := self.folder / f"{SET_ASIDE}-{number}").exists())
        say(f"An earlier foldwise kept no checksums of its files, so they are moved to {place}, not deleted.")
        for name in names:
            (place / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).rename(place / name)

    def _is_ours(self, name: str) -> bool:
        path = self.folder / name
        # What a link leads to is not where we put it.
        in_place = path.resolve() == self.folder.resolve() / name
        return in_place and checksum(path) == self.record.files[name]

    def _is_vacant(self, name: str) -> bool:
        """An empty file has nothing to lose. A crash leaves such files, and so does asking for a temporary name."""
        path = self.folder / name
        return not os.path.lexists(path) or (path.is_file() and not path.is_symlink() and not path.stat().st_size)


def _in_the_way(path: Path, cause: str) -> FoldwiseError:
    return FoldwiseError(
        f"{path}: {cause}, so it is never replaced, even with --overwrite. Move or delete it, or choose another --out."
    )
