"""What a manuscript is made of, beside the report's own blocks."""

import re
import unicodedata
from dataclasses import dataclass

from foldwise.display.blocks import Bullets, Chart, Table, Text
from foldwise.words import paragraph, translated

INDENT, NOTHING = "\u2003", "–"
END_OF_SENTENCE = re.compile(r"(?<=\.) (?=[A-Z\"]|\w+\.(?:csv|json))|(?<=。)")
FOR_THE_USER = re.compile(r"(?<![\w(（-])--[a-z]|\w\.(csv|json)(?![a-z])")
FLAG_IN_PASSING = re.compile(r" ?[(（]--[a-z-]+[)）]")


def breadth(text: str) -> float:
    """In Latin letters of average width."""
    return sum(2.3 if unicodedata.east_asian_width(it) in "WF" else 1 for it in text)


def for_readers(text: str) -> list[str]:
    """Its sentences, less those that point to a flag or a file, which a journal's readers do not have."""
    sentences = END_OF_SENTENCE.split(FLAG_IN_PASSING.sub("", translated(text)))
    return [it for it in sentences if it and not FOR_THE_USER.search(it)]


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1  # 0 is the title
    new_page: bool = False


@dataclass(frozen=True)
class Draft:
    """A paragraph in which square brackets hold what the authors must fill in."""

    text: str
    lead: str = ""  # a heading that is run in


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Exhibit:
    """A numbered table or figure."""

    label: str  # "Table S2"
    number: str  # "S2"
    block: Table | Chart

    @property
    def title(self) -> str:
        return self._sentences[0]

    @property
    def note(self) -> str:
        return paragraph(self._sentences[1:])

    @property
    def _sentences(self) -> list[str]:
        return END_OF_SENTENCE.split(translated(self.block.caption))


Part = Heading | Draft | Code | Exhibit | Text | Bullets | Table
