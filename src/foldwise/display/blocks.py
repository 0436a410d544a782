"""What a page is made of. Every string is plain text: the template escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Text:
    text: str
    tone: Literal["plain", "lead", "warning", "aside", "quote"] = "plain"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    numbered: bool = False
    folded_under: str = ""  # a heading that the reader opens to see them


@dataclass(frozen=True)
class Figures:
    """Headline numbers, each as (name, value, small print)."""

    items: Sequence[tuple[str, str, str]]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


@dataclass(frozen=True)
class Chart:
    """Also saved as figures/<name>.svg, so `name` is ours, never the user's."""

    name: str
    figure: "Figure"
    caption: str

    @cached_property
    def svg(self) -> str:
        from foldwise.display.charts import to_svg  # Matplotlib is slow to load

        return to_svg(self.figure)


@dataclass(frozen=True)
class Card:
    pictures: Sequence[bytes]  # JPEG
    caption: str
    ids: Sequence[str] = ()


@dataclass(frozen=True)
class Gallery:
    """Patients' pictures and ids: --no-pictures drops it."""

    title: str
    cards: Sequence[Card]


@dataclass(frozen=True)
class Private:
    """A block that names a file, a folder or a patient: --no-pictures drops it."""

    block: Text | Bullets | Table | Chart


Block = Text | Bullets | Figures | Table | Chart | Gallery | Private


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    folded: bool = False


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    sections: Sequence[Section]
