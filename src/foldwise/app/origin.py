"""Where a run's data and tables are now."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foldwise.data.tables.gathering import tables_in
from foldwise.errors import FoldwiseError
from foldwise.jobs.files import checksum
from foldwise.jobs.result import Result
from foldwise.options.verbs import Review
from foldwise.report.trail import Trail

PLACED = ("masks", "boxes", "backbone", "recipe", "weights", "corrections", "folds_from")  # settings that may be paths


@dataclass(frozen=True)
class Origin:
    data: Any
    settings: dict[str, Any]  # the run's keywords, with paths as they are now
    lacks: tuple[str, ...]  # keywords that cannot be given again: a lost table, or an array
    table_changed: bool

    @property
    def root(self) -> Path | None:
        return self.data if isinstance(self.data, Path) else None


def find_origin(request: Review, result: Result, trail: Trail | None) -> Origin:
    data = _data(request.data, result, trail)
    moves = [(trail.folder, result.folder), (trail.data, data)] if trail else []
    moves = [(then, now) for then, now in moves if then and isinstance(now, Path)]
    settings = dict(trail.settings if trail else result.plan["options"])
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
    return Origin(data, settings, tuple(sorted(lacks)), changed)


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
