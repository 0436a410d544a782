"""From a request's fields to flags, and from typed words to a call of the Python API."""

import argparse
import ast
import gc
import inspect
import re
import sys
import typing
from dataclasses import MISSING, Field, dataclass, fields, is_dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NoReturn

import foldwise
from foldwise.errors import FoldwiseError
from foldwise.options.request import File, Listed, Tables, choices
from foldwise.options.verbs import COMMANDS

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


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # so that --window -1000,400 is a value, not a flag

    def error(self, message: str) -> NoReturn:
        raise FoldwiseError(f"{message}. See {self.prog} --help.")


def dispatch(words: list[str]) -> None:
    given = vars(build_parser(words[:1]).parse_args(words or ["--help"]))
    name = given.pop("verb")
    positional = [given.pop(it.name) for it in fields(COMMANDS[name]) if not it.kw_only]
    _import(name)
    print(getattr(foldwise, name)(*positional, **given))


@cache
def _import(verb: str) -> None:
    """Out of the garbage collector's sight, which would search the libraries as they load and again at the exit."""
    gc.disable()
    try:
        getattr(foldwise, verb)
    finally:
        gc.freeze()
        gc.enable()


def build_parser(verbs: list[str]) -> argparse.ArgumentParser:
    """Only the named verbs get their flags, since reading their help takes time."""
    parser = _Parser(prog="foldwise", description=foldwise.__doc__, epilog="For research. Not a medical device.")
    parser.add_argument("--version", action="version", version=f"foldwise {foldwise.__version__}")
    commands = parser.add_subparsers(dest="verb", required=True, metavar="VERB")
    for name, request in COMMANDS.items():
        command = commands.add_parser(name, help=request.__doc__, description=request.__doc__, allow_abbrev=False)
        if name in verbs:
            _add_flags(command, flags_of(request))
    return parser


def _add_flags(command: argparse.ArgumentParser, flags: list[Flag]) -> None:
    needed = [it for it in flags if it.field.default is MISSING]
    command.usage = " ".join(["%(prog)s", *(it.name + " PATH" * bool(it.field.kw_only) for it in needed), "[flags]"])
    group = cache(command.add_argument_group)
    for flag in sorted(flags, key=lambda it: USUAL.index(it.field.name) if it.field.name in USUAL else len(USUAL)):
        field, meaning = flag.field, flag.help.replace("%", "%%")
        if not field.kw_only:
            command.add_argument(field.name, metavar=flag.name, help=meaning, nargs=None if flag in needed else "?")
            continue
        group("Most people need only these" if field.name in USUAL else flag.heading).add_argument(
            flag.name, help=meaning, required=flag in needed, default=argparse.SUPPRESS, **_reading(field)
        )


def _reading(field: Field[Any]) -> dict[str, Any]:
    kind = choices(field.type)[0]
    if kind is bool:
        return {"action": "store_true" if field.default is False else argparse.BooleanOptionalAction}
    if typing.get_origin(kind) is Literal:
        return {"choices": typing.get_args(kind)}
    if kind is Tables:  # a path may hold a comma
        return {"action": "append", "type": Path, "metavar": "PATH"}
    if typing.get_origin(kind) in (Listed, tuple):
        return {"metavar": "A,B"}
    kind = Path if kind is File else kind
    return {"type": kind, "metavar": {int: "N", float: "X", Path: "PATH"}.get(kind, "TEXT")}
