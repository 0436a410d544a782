"""Parts as Markdown, or as plain text."""

import re
from collections.abc import Iterable, Sequence

from foldwise.data.names import printable
from foldwise.paper.parts import Code, Draft, Heading, Part
from foldwise.report.blocks import Bullets, Table, Text
from foldwise.words import translated

# Brackets are inert unless a link follows, and an underscore within a word is too.
MARKUP = re.compile(r"[\\`*<>|&$~]|(?<=\])[(:\[]|(?<![^\W_])_|_(?![^\W_])|^[#+-]")


def markdown(parts: Iterable[Part]) -> str:
    return "\n\n".join(map(_marked_up, parts)) + "\n"


def plain_text(parts: Iterable[Part]) -> str:
    return "\n\n".join(it.text for it in parts if isinstance(it, Text | Code)) + "\n"


def _marked_up(part: Part) -> str:
    match part:
        case Heading(text, level):
            return f"{'#' * level} {_escaped(text)}"
        case Bullets(items):
            return "\n".join(f"- {_escaped(it)}" for it in items)
        case Table(header, rows):
            return "\n".join([_row(header), "|" + "---|" * len(header), *map(_row, rows)])
        case Text(text) | Draft(text):
            return _escaped(text)
    raise NotImplementedError(part)


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(_escaped, cells))} |"


def _escaped(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", printable(translated(text)))
