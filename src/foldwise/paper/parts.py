"""What a manuscript is made of, beside the report's own blocks."""

import re
from dataclasses import dataclass

from foldwise.report.blocks import Bullets, Chart, Table, Text
from foldwise.words import translated

END_OF_SENTENCE = re.compile(r"(?<=\.) (?=[A-Z\"])|(?<=。)")


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1  # 0 is the title
    new_page: bool = False


@dataclass(frozen=True)
class Draft:
    """A paragraph in which square brackets hold what the authors must fill in."""

    text: str


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Exhibit:
    """A numbered table or figure."""

    label: str  # "Table S2"
    number: str  # "S2"
    block: Table | Chart
    topic: str  # the title of one that has no caption

    @property
    def title(self) -> str:
        return self._sentences[0]

    @property
    def note(self) -> str:
        return "".join(self._sentences[1:])

    @property
    def _sentences(self) -> list[str]:
        return END_OF_SENTENCE.split(translated(self.block.caption or self.topic), maxsplit=1)


Part = Heading | Draft | Code | Exhibit | Text | Bullets | Table
