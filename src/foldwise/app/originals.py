"""Where a run's data is now, and the images behind its ids. A sample is asked for by its row, never by a path."""

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from foldwise.app.once import once
from foldwise.data import read_dataset
from foldwise.data.dataset import Dataset, Member
from foldwise.data.reading.finding import find_in_path
from foldwise.data.tables.merging import tables_in
from foldwise.errors import FoldwiseError
from foldwise.jobs.files import checksum
from foldwise.jobs.result import Result
from foldwise.names import quoted
from foldwise.options.data import DataOptions
from foldwise.options.verbs import Review
from foldwise.report.trail import Trail, digest_of
from foldwise.targets import target_of
from foldwise.words import tr

PLACED = ("masks", "boxes", "backbone", "recipe", "weights", "corrections", "folds_from")  # settings that may be paths

PROBES = 8
PAUSE = 0.001  # seconds between two files of the sweep, in which the reviewer's requests go first


@dataclass(frozen=True)
class DataLocation:
    data: Any
    settings: dict[str, Any]  # the run's keywords, with paths as they are now
    lacks: tuple[str, ...]  # keywords that cannot be given again: a lost table, or an array
    table_changed: bool

    @property
    def root(self) -> Path | None:
        return self.data if isinstance(self.data, Path) else None


def find_origin(request: Review, result: Result, trail: Trail | None) -> DataLocation:
    data = _data(request.data, result, trail)
    moves = [(trail.folder, result.folder), (trail.data, data)] if trail else []
    moves = [(then, now) for then, now in moves if then and isinstance(now, Path)]
    settings = dict(trail.settings if trail else result.plan["options"])
    if (target := target_of(result.summary)).is_drawn:  # it may have been inferred
        settings["target"] = target.kind
    lacks = set(trail.in_memory if trail else ())
    for name in PLACED:
        if isinstance(place := settings.get(name), str) and Path(place).is_absolute():
            settings[name] = str(next(present(place, moves), place))

    named = settings.get("labels") or []
    tables = [_table(it, moves, data) for it in ([named] if isinstance(named, str) else named)]
    if request.labels is not None and len(request.labels):
        tables, lacks = request.labels, lacks - {"labels"}
    elif not all(tables):
        tables, lacks = [], lacks | {"labels"}
    settings |= {"labels": tables if len(tables) else None, "backbone": request.backbone or settings.get("backbone")}
    paths = [it for it in tables_in(tuple(tables)) if isinstance(it, Path)] if isinstance(tables, list | tuple) else []
    changed = bool(trail and paths and [checksum(it.expanduser()) for it in paths] != trail.tables)
    return DataLocation(data, settings, tuple(sorted(lacks)), changed)


def _data(given: Any, result: Result, trail: Trail | None) -> Any:
    if isinstance(given, str | os.PathLike):
        if not (path := Path(given).expanduser().absolute()).exists():
            raise FoldwiseError(f"{given}: there is no such file or folder. Check the path after --data.")
        return path
    if given is not None:
        return given
    if trail is None or trail.data is None:
        raise FoldwiseError(f"{result.folder}: this run does not say where its images are. Name them with --data.")
    if found := next(present(trail.data, [(trail.folder, result.folder)]), None):
        return found
    raise FoldwiseError(f"{trail.data}: the run's images are no longer here. Say where they are with --data.")


def _table(stored: str, moves: list[tuple[Any, Path]], data: Any) -> Path | None:
    """An earlier foldwise kept only the table's name."""
    beside = [it / Path(stored).name for it in (data, data.parent)] if isinstance(data, Path) else []
    return next((it for it in (*present(stored, moves), *beside) if it.is_file()), None)


def present(stored: str, moves: list[tuple[Any, Path]]) -> Iterator[Path]:
    """Where it was, or where it would be had it moved with one of `moves`, each a place then and now."""
    places = [Path(stored).absolute()]
    for then, now in moves:
        if Path(then).anchor == Path(stored).anchor:
            places.append(Path(os.path.abspath(now / os.path.relpath(stored, then))))  # noqa: PTH100
    return (it for it in places if it.exists())


class Originals:
    def __init__(self, ids: list[str], origin: DataLocation, digests: dict[str, str]) -> None:
        self.ids, self._origin, self._digests = ids, origin, digests
        self.changed: set[int] = set()  # or missing
        self.swept = False
        self.dataset = once(self._read)
        self._rows = once(lambda: {name: row for row, name in enumerate(self.dataset().ids)})

    def members(self, row: int) -> tuple[Member, ...]:
        name = self.ids[row]
        if alone := self._opened_alone(name):
            self.changed.discard(row)
            return alone
        if name not in self._rows():
            self.changed.add(row)
            raise FoldwiseError(tr("This sample's file is missing from the data, or can no longer be read."))
        members = self.dataset().members(self._rows()[name])
        if name in self._digests and digest_of(members) != self._digests[name]:
            self.changed.add(row)
        return members

    def require_some(self) -> None:
        for row in range(0, len(self.ids), 1 + len(self.ids) // PROBES):
            if self._opened_alone(self.ids[row]) or self.ids[row] in self._rows():
                return
        raise FoldwiseError(
            f"{self._origin.root or 'The data'}: this does not hold the run's samples, such as {quoted(self.ids[0])}. "
            "Give --data the folder that the run was given."
        )

    def sweep(self, stop: threading.Event) -> None:
        """Compare every sample with what the run read."""
        for row in range(len(self.ids)):
            if stop.wait(PAUSE):
                return
            try:
                self.members(row)
            except FoldwiseError:
                if row not in self.changed:  # the data cannot be read at all, and need not be tried for each row
                    self.changed.add(row)
                    break
        self.swept = True

    def _opened_alone(self, name: str) -> tuple[Member, ...] | None:
        """Reading a large folder takes seconds, and one file that still has the run's content needs none of it."""
        if (root := self._origin.root) is None or name not in self._digests or not (root / name).is_file():
            return None
        with suppress(FoldwiseError):
            found = tuple(Member(name, it.source, name) for it in find_in_path(root / name, None).samples if it.source)
            if digest_of(found) == self._digests[name]:
                return found
        return None

    def _read(self) -> Dataset:
        origin = self._origin
        known = {it.name: origin.settings[it.name] for it in fields(DataOptions) if it.name in origin.settings}
        labelled = False if "labels" in origin.lacks else None
        # A run from before masks had a schema counted slices by position, and judged each file by itself.
        options = replace(DataOptions(**known), slice_order=known.get("slice_order", "positions"))
        try:
            dataset = read_dataset(origin.data, options, labelled=labelled)
        except FoldwiseError as error:
            raise FoldwiseError(
                tr(
                    "The data cannot be read as the run read it. Check --data and --labels. {cause}",
                    cause=error,
                )
            ) from error
        if "slice_order" not in known and dataset.held:
            held = (
                tuple(replace(it, region=it.region and replace(it.region, schema=None)) for it in own)
                for own in dataset.held
            )
            dataset = replace(dataset, held=tuple(held))
        return dataset.by_case()
