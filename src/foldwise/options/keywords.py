"""Keyword arguments, sorted into the settings that they belong to."""

import typing
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal, TypeVar

from foldwise.errors import FoldwiseError
from foldwise.options.common import JobOptions

Settings = TypeVar("Settings")


class Options:
    """`options[DataOptions]` is the DataOptions among the keywords."""

    def __init__(self, given: Mapping[str, Any], *kinds: type[Any]) -> None:
        known = {field.name for kind in kinds for field in fields(kind)}
        if unknown := sorted(set(given) - known):
            raise TypeError(f"Unknown option {unknown[0]!r}. The options are {', '.join(sorted(known))}.")
        self._settings = {
            kind: kind(**{it.name: _tidy(it.name, it.type, given[it.name]) for it in fields(kind) if it.name in given})
            for kind in kinds
        }
        if JobOptions in kinds and not 0 <= self[JobOptions].seed < 2**31:
            raise FoldwiseError(f"--seed {self[JobOptions].seed} is out of range. Choose from 0 to {2**31 - 1}.")

    def __getitem__(self, kind: type[Settings]) -> Settings:
        return typing.cast(Settings, self._settings[kind])

    def paths(self) -> list[Path]:
        """The files and folders that the settings name."""
        values = (getattr(each, it.name) for each in self._settings.values() for it in fields(each))
        return [
            it for value in values for it in (value if isinstance(value, tuple) else [value]) if isinstance(it, Path)
        ]

    def to_json(self) -> dict[str, Any]:
        """The settings that decide a result. What is not plain, such as an array of labels, appears by its type."""
        values = {it.name: getattr(each, it.name) for each in self._settings.values() for it in fields(each)}
        return {name: _plain(it) for name, it in values.items() if name not in ("overwrite", "ray")}


def _tidy(name: str, annotation: Any, value: Any) -> Any:
    """Accept from Python what the command line accepts: "a,b" for a list, and text for a path."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Literal and value not in arguments:
        raise FoldwiseError(f'{name} cannot be "{value}". Choose from {", ".join(map(str, arguments))}.')
    if annotation == tuple[Path, ...]:
        # A table in memory, or a label for each sample, stands where the paths would.
        paths = [] if value is None else value if isinstance(value, list | tuple) else [value]
        are_files = all(
            isinstance(it, Path) or (isinstance(it, str) and Path(it).expanduser().is_file()) for it in paths
        )
        return tuple(map(Path, paths)) if are_files or isinstance(value, str) else value
    if origin is tuple:
        items = [it.strip() for it in value.split(",") if it.strip()] if isinstance(value, str) else value
        return tuple(map(arguments[0], () if items is None else [items] if isinstance(items, int | float) else items))
    return Path(value) if Path in arguments and isinstance(value, str) else value


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return value.name
    if isinstance(value, tuple):
        return list(map(_plain, value))
    return value if isinstance(value, str | int | float | None) else type(value).__name__
