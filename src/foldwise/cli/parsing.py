"""From words to a call of the Python API."""

import argparse
import inspect
import re
import types
import typing
from collections.abc import Callable
from dataclasses import MISSING, Field, fields
from pathlib import Path
from typing import Any, Literal, NoReturn

import docstring_parser

import foldwise
from foldwise.cli.verbs import VERBS, Verb
from foldwise.errors import FoldwiseError


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # so that --window -1000,400 is a value, not a flag

    def error(self, message: str) -> NoReturn:
        raise FoldwiseError(f"{message}. See {self.prog} --help.")


def dispatch(words: list[str]) -> None:
    given = vars(build_parser(words[:1]).parse_args(words or ["--help"]))
    name = given.pop("verb")
    positional = [given.pop(f"{argument} ") for argument in VERBS[name].arguments]
    print(getattr(foldwise, name)(*positional, **given))


def build_parser(verbs: list[str]) -> argparse.ArgumentParser:
    """Only the named verbs get their flags, since reading their help takes time."""
    parser = _Parser(prog="foldwise", description=foldwise.__doc__, epilog="For research. Not a medical device.")
    parser.add_argument("--version", action="version", version=f"foldwise {foldwise.__version__}")
    commands = parser.add_subparsers(dest="verb", required=True, metavar="VERB")
    for name, verb in VERBS.items():
        command = commands.add_parser(name, help=verb.summary, description=verb.summary, allow_abbrev=False)
        if name in verbs:
            _add_flags(command, verb)
    return parser


def _add_flags(command: argparse.ArgumentParser, verb: Verb) -> None:
    for name, meaning in verb.arguments.items():
        command.add_argument(f"{name} ", metavar=name.upper(), help=meaning)  # the space keeps it apart from a flag
    for settings in verb.settings:
        group, helps = command.add_argument_group(heading(settings)), flag_helps(settings)
        for field in fields(settings):
            group.add_argument(
                flag_name(field.name),
                help=helps[field.name].replace("%", "%%"),
                required=field.default is MISSING,
                default=argparse.SUPPRESS,
                **_reading(field),
            )


def heading(settings: type[Any]) -> str:
    return (inspect.getdoc(settings) or "").split(".")[0]


def flag_name(field_name: str) -> str:
    return f"--{field_name.replace('_', '-')}"


def flag_helps(settings: type[Any]) -> dict[str, str]:
    """Each field's docstring, with its default."""
    helps = {
        it.arg_name: " ".join((it.description or "").split())
        for it in docstring_parser.parse_from_object(settings).params
    }
    for field in fields(settings):
        if field.default not in (MISSING, None, ()) and not isinstance(field.default, bool):
            helps[field.name] += f" Default: {field.default}."
    return helps


def _reading(field: Field[Any]) -> dict[str, Any]:
    kind: Any = field.type
    if typing.get_origin(kind) in (types.UnionType, typing.Union):
        kind = typing.get_args(kind)[0]
    if kind is bool:
        return {"action": "store_true" if field.default is False else argparse.BooleanOptionalAction}
    if typing.get_origin(kind) is Literal:
        return {"choices": typing.get_args(kind)}
    if kind == tuple[Path, ...]:  # a path may hold a comma
        return {"action": "append", "type": Path, "metavar": "PATH"}
    if typing.get_origin(kind) is tuple:
        return {"type": _separated(typing.get_args(kind)[0]), "metavar": "A,B"}
    return {"type": kind, "metavar": {"int": "N", "float": "X", "Path": "PATH"}.get(kind.__name__, "TEXT")}


def _separated(kind: Callable[[str], Any]) -> Callable[[str], tuple[Any, ...]]:
    def comma_separated(text: str) -> tuple[Any, ...]:
        return tuple(kind(item.strip()) for item in text.split(",") if item.strip())

    return comma_separated
