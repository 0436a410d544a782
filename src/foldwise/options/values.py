"""The kinds of value that a setting takes, and how each is checked."""

import os
import types
import typing
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from foldwise.errors import FoldwiseError

Given = TypeVar("Given")
Kept = TypeVar("Kept")
Item = TypeVar("Item")
NAMES = {bool: "True or False", int: "a whole number", float: "a number", str: "text", Path: "a path"}


class Converted(Generic[Given, Kept]):
    """A field that is given in any handy form and read in one. Type checkers and editors see both."""

    default: Any = None

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.annotation = name, owner.__annotations__[name]

    def __get__(self, instance: object, owner: type) -> Kept:
        return typing.cast(Kept, self.default if instance is None else vars(instance)[self.name])

    def __set__(self, instance: object, value: Given) -> None:
        vars(instance)[self.name] = self.default if value is None else self.convert(value)

    def convert(self, value: Any) -> Any:
        raise NotImplementedError


class Listed(Converted[str | Item | Iterable[Item] | None, tuple[Item, ...]]):
    """A sequence, one item, or "a,b"."""

    default = ()

    def convert(self, value: Any) -> tuple[Any, ...]:
        (kind,) = typing.get_args(self.annotation)
        if isinstance(value, str):
            return tuple(parsed(self.name, kind, it.strip()) for it in value.split(",") if it.strip())
        return tuple(checked(self.name, kind, it) for it in (value if isinstance(value, Iterable) else [value]))


class File(Converted[str | os.PathLike[str] | None, Path | None]):
    def convert(self, value: Any) -> Path:
        return Path(checked(self.name, Path, value))


class Tables(Converted[Any, Any]):
    """The paths of tables, as a tuple. A table in memory, or a label for each sample, stays as it is."""

    def convert(self, value: Any) -> Any:
        if isinstance(value, str | os.PathLike):
            return (Path(value),)
        is_listed = isinstance(value, list | tuple) and len(value) > 0
        return tuple(map(Path, value)) if is_listed and all(map(_is_file, value)) else value


def _is_file(value: Any) -> bool:
    # Unlike Path.is_file, this takes any text.
    return isinstance(value, os.PathLike) or (isinstance(value, str) and os.path.isfile(os.path.expanduser(value)))  # noqa: PTH111, PTH113


def choices(annotation: Any) -> tuple[Any, ...]:
    """The members of a union. The command line takes the first."""
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    return typing.get_args(annotation) if is_union else (annotation,)


def parsed(name: str, kind: type, text: str) -> Any:
    try:
        return kind(text)
    except ValueError:
        raise FoldwiseError(f'{name} cannot hold "{text}". Give {NAMES[kind]}.') from None


def checked(name: str, annotation: Any, value: Any) -> Any:
    """`value` as plain Python, or else an error that says what the setting takes."""
    if getattr(value, "shape", None) == () and hasattr(value, "item"):  # one of NumPy's scalars
        value = value.item()
    kinds = choices(annotation)
    for kind in kinds:
        if typing.get_origin(kind) is Literal:
            if isinstance(value, str) and value in typing.get_args(kind):
                return value
        elif kind is Any or type(value) is kind or (kind is float and type(value) is int):
            return value
        elif kind is Path and isinstance(value, os.PathLike | str):
            return Path(value)
        elif kind is str and isinstance(value, str | int):  # a class or a column may be called 1
            return str(value)
    wanted = typing.get_args(kinds[0]) or [NAMES[kinds[0]]]
    raise FoldwiseError(f"{name} cannot be {repr(value)[:60]}. Give {' or '.join(wanted)}.")
