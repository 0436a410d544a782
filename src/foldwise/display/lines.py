"""A verdict's lines, and which of them are shown."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum

from foldwise.display.blocks import Block, Bullets, Text
from foldwise.words import listed, paragraph, tr, tr_n

MOST_LINES = 5
MOST_NAMED = 8


class Rank(IntEnum):
    HEADLINE = 0
    CAVEAT = 1  # changes how the headline reads, so it is never folded away
    ANSWER = 2  # to something that the user asked; never folded away either
    NEWS = 3  # shown while there is room
    DETAIL = 4


@dataclass(frozen=True)
class Line:
    rank: Rank
    text: str
    warns: bool = False


def fold(lines: Iterable[Line]) -> tuple[list[Line], list[Line]]:
    """At most five lines to show, and the rest. Where more must be shown, lines of one rank are run together."""
    ordered = sorted(lines, key=lambda it: it.rank)
    shown = [it for it in ordered if it.rank < Rank.NEWS]
    news = [it for it in ordered if it.rank == Rank.NEWS][: max(MOST_LINES - len(shown), 0)]
    rest = ordered[len(shown) + len(news) :]
    while len(shown) > MOST_LINES:
        alike = [at for at in range(len(shown) - 1) if shown[at].rank == shown[at + 1].rank]
        at = min(alike, key=lambda at: (shown[at].rank, len(shown[at].text) + len(shown[at + 1].text)))
        first, second = shown[at], shown.pop(at + 1)
        shown[at] = replace(first, text=paragraph([first.text, second.text]), warns=first.warns or second.warns)
    return shown + news, rest


def verdict_blocks(shown: Iterable[Line], folded: list[Line]) -> list[Block]:
    blocks: list[Block] = [Text(it.text, "warning" if it.warns else "plain") for it in shown]
    heading = tr_n(len(folded), "{number} more note", "{number} more notes")
    return blocks + [Bullets([it.text for it in folded], folded_under=heading)] * bool(folded)


def some(items: list[str]) -> str:
    if len(items) <= MOST_NAMED:
        return listed(items)
    return tr("{items} and {number} more", items=listed(items[:MOST_NAMED]), number=len(items) - MOST_NAMED)
