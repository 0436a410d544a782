"""The files and folders that a job reads, and so must leave alone."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd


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
