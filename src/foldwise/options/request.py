"""One call of a verb. Its fields are the function's arguments, the command's flags and the manual's reference."""

import difflib
import functools
import inspect
import os
import types
import typing
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Generic, Literal, ParamSpec, TypeVar

from foldwise.errors import FoldwiseError
from foldwise.words import speaking

Given = TypeVar("Given")
Kept = TypeVar("Kept")
Item = TypeVar("Item")
NAMES = {bool: "True or False", int: "a whole number", float: "a number", str: "text", Path: "a path"}

Arguments = ParamSpec("Arguments")
Settings = TypeVar("Settings")
Answer = TypeVar("Answer")
NOT_OF_THE_RESULT = ("out", "overwrite", "ray")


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


@dataclass
class Request:
    """A verb's request inherits this, and the groups of settings that the verb takes."""

    def __post_init__(self) -> None:
        for field in fields(self):
            if not isinstance(inspect.getattr_static(type(self), field.name, None), Converted):
                vars(self)[field.name] = checked(field.name, field.type, getattr(self, field.name))

    def __getitem__(self, group: type[Settings]) -> Settings:
        return group(**{it.name: getattr(self, it.name) for it in fields(group)})  # type: ignore[arg-type]

    def inputs(self) -> list[Any]:
        """All that may name a file which the job reads."""
        values = {it.name: getattr(self, it.name) for it in fields(self) if it.name != "out"}
        items = (it for value in values.values() for it in (value if isinstance(value, tuple) else [value]))
        return [values.get("data"), [values.get("backbone")], *(it for it in items if isinstance(it, Path))]

    def to_json(self) -> dict[str, Any]:
        """The settings that decide a result. What is not plain, such as an array of labels, appears by its type."""
        own = (it.name for it in fields(self) if it.kw_only and it.name not in NOT_OF_THE_RESULT)
        return {name: _plain(getattr(self, name)) for name in sorted(own)}


def verb(
    request: Callable[Arguments, Settings],
) -> Callable[[Callable[[Settings], Answer]], Callable[Arguments, Answer]]:
    """Turn a function of a request into one that takes the request's fields as its own arguments."""

    def decorate(work: Callable[[Settings], Answer]) -> Callable[Arguments, Answer]:
        signature = inspect.signature(request).replace(return_annotation=work.__annotations__["return"])

        @functools.wraps(work)
        def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Answer:
            for name in keywords.keys() - signature.parameters.keys():
                near = "".join(
                    f" Did you mean {it!r}?" for it in difflib.get_close_matches(name, signature.parameters, 1)
                )
                raise TypeError(f"Unknown option {name!r} of {work.__name__}.{near}")
            asked = request(*arguments, **keywords)
            with speaking(getattr(asked, "language", "en")):
                return work(asked)

        hints = {name: it.annotation for name, it in signature.parameters.items()}
        call.__annotations__ = hints | {"return": signature.return_annotation}
        vars(call)["__signature__"] = signature
        return call

    return decorate


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return value.name
    if isinstance(value, tuple):
        return list(map(_plain, value))
    return value if isinstance(value, str | int | float | None) else type(value).__name__
