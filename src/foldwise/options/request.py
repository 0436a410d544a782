"""One call of a verb. Its fields are the function's arguments, the command's flags and the manual's reference."""

import difflib
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from foldwise.options.values import Converted, checked
from foldwise.words import speaking

Arguments = ParamSpec("Arguments")
Settings = TypeVar("Settings")
Answer = TypeVar("Answer")
NOT_OF_THE_RESULT = ("out", "overwrite", "ray")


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
