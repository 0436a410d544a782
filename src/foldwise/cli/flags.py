"""A request's fields, as a person reads them."""

import ast
import inspect
import sys
from dataclasses import MISSING, Field, dataclass, fields, is_dataclass
from functools import cache
from itertools import pairwise
from typing import Any

# Shown first, since most people need no others.
USUAL = ("out", "labels", "label", "target", "group", "effort", "explain")


@dataclass(frozen=True)
class Flag:
    field: Field[Any]
    heading: str
    meaning: str

    @property
    def name(self) -> str:
        return f"--{self.field.name.replace('_', '-')}" if self.field.kw_only else self.field.name.upper()

    @property
    def help(self) -> str:
        default = self.field.default
        is_telling = default not in (MISSING, None, ()) and not isinstance(default, bool)
        return self.meaning + f" Default: {default}." * is_telling


def flags_of(request: type[Any]) -> list[Flag]:
    """Arguments in their order, and then the flags group by group."""
    own = {it.name: it for it in fields(request)}
    found: dict[str, Flag] = {}
    for group in filter(is_dataclass, request.__mro__):
        heading = (group.__doc__ or "").split(".")[0]
        found |= {name: Flag(own[name], heading, it) for name, it in _docstrings(group).items() if name not in found}
    return [
        *(found[name] for name, it in own.items() if not it.kw_only),
        *(it for it in found.values() if it.field.kw_only),
    ]


@cache
def _docstrings(group: type[Any]) -> dict[str, str]:
    """The text under each field."""
    (definition,) = (it for it in _parsed(group.__module__).body if getattr(it, "name", None) == group.__name__)
    return {
        ast.unparse(field.target): " ".join(ast.literal_eval(text.value).split())
        for field, text in pairwise(getattr(definition, "body", ()))
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


@cache
def _parsed(module: str) -> ast.Module:
    return ast.parse(inspect.getsource(sys.modules[module]))
