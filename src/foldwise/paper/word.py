"""A manuscript as a Word document."""

import io
import re
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
from docx.document import Document
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_COLOR_INDEX
from docx.oxml import parse_xml
from docx.shared import Inches, Length, Pt
from docx.text.paragraph import Paragraph
from jinja2 import Environment, PackageLoader, Template

from foldwise.arrays import Floats
from foldwise.data.names import printable
from foldwise.paper.parts import Code, Draft, Exhibit, Heading, Part, breadth
from foldwise.paper.word_styles import TEXT_WIDTH, new_document, to_bytes
from foldwise.report.blocks import Bullets, Chart, Table, Text
from foldwise.words import paragraph, tr, translated

TO_FILL_IN = re.compile(r"(\[[^\]\d][^\]]*\])")  # a citation's brackets start with a digit
ESTIMATE = re.compile(r"^([-+\d.,]+) (\([-+\d].*\))$")
ROWS_KEPT_TOGETHER = 25
LETTERS_ACROSS = 124
TALLEST = 7.5  # inches


def word_document(parts: Sequence[Part], pictures: Mapping[str, bytes]) -> bytes:
    """`pictures` has each chart's PNG by its name. The first part is the title."""
    assert isinstance(parts[0], Heading)
    document = new_document(parts[0].text)
    for part in parts:
        match part:
            case Heading(text, level, new_page):
                heading = _write(document, f"Heading{level}" if level else "Title", text)
                heading.paragraph_format.page_break_before = new_page
            case Draft(text):
                _draft(document, text)
            case Text(text, tone):
                _write(document, "Note" if tone == "aside" else "Normal", text)
            case Code(text):
                for line in text.splitlines():
                    _write(document, "Code", line)
            case Bullets(items, numbered):
                for item in items:
                    _write(document, "ListNumber" if numbered else "ListBullet", item)
            case Table():
                _table(document, part, "")
            case Exhibit(block=Table() as table):
                _caption(document, part, "").paragraph_format.keep_with_next = True
                _table(document, table, part.note)
            case Exhibit(block=Chart() as chart):
                _picture(document, chart, pictures[chart.name])
                _caption(document, part, part.note).paragraph_format.space_after = Pt(14)
    return to_bytes(document)


def _safe(text: str) -> str:
    """XML cannot hold control characters. The rest helps lines to break in the right places."""
    return re.sub("、(?=[!-~])", "、 ", printable(translated(text)).replace(" %", "\u00a0%"))


def _write(document: Document, style: str, text: str = "") -> Paragraph:
    written = document.add_paragraph(_safe(text))
    written._p.style = style  # by its id: finding a style by its name takes milliseconds
    return written


def _draft(document: Document, text: str) -> None:
    written = document.add_paragraph()
    for number, piece in enumerate(TO_FILL_IN.split(_safe(text))):
        written.add_run(piece).font.highlight_color = WD_COLOR_INDEX.YELLOW if number % 2 else None


def _caption(document: Document, exhibit: Exhibit, note: str) -> Paragraph:
    caption = _write(document, "Caption")
    caption.add_run(tr("{label}. ", label=exhibit.label)).bold = True
    caption.add_run(_safe(paragraph([exhibit.title, note]).strip()))
    return caption


def _picture(document: Document, chart: Chart, png: bytes) -> None:
    width, height = chart.figure.get_size_inches()
    holder = document.add_paragraph()
    holder.alignment, holder.paragraph_format.keep_with_next = WD_ALIGN_PARAGRAPH.CENTER, True
    shown = Length(min(TEXT_WIDTH, Inches(width * min(0.9, TALLEST / height))))
    holder.add_run().add_picture(io.BytesIO(png), width=shown)


def _table(document: Document, table: Table, note: str) -> None:
    rows = _fitted([list(map(_safe, it)) for it in (table.header, *table.rows)])
    is_short = len(rows) <= ROWS_KEPT_TOGETHER
    xml = _table_template().render(rows=rows, widths=_widths(rows), is_short=is_short, has_note=bool(note))
    _write(document, "Note", note)._p.addprevious(parse_xml(xml))


@cache
def _table_template() -> Template:
    return Environment(loader=PackageLoader("foldwise.paper"), autoescape=True).get_template("table.xml")


def _fitted(rows: list[list[str]]) -> list[list[str]]:
    """In a table that is too wide, each interval goes under its estimate."""
    if _needs(rows).sum() <= LETTERS_ACROSS:
        return rows
    return [[ESTIMATE.sub(r"\1\n\2", cell) for cell in row] for row in rows]


def _needs(rows: list[list[str]]) -> Floats:
    """Each column's width, in letters. A long heading may take three lines."""

    def needed(header: str, *cells: str) -> float:
        lines = (line for cell in cells for line in cell.splitlines())
        return 2 + max(min(breadth(header) + 2, 14), breadth(header) / 2.5, *map(breadth, lines))

    return np.array([needed(*column) for column in zip(*rows, strict=True)])


def _widths(rows: list[list[str]]) -> list[int]:
    """In twips. Narrow columns get all that they need, and the wide ones share the rest."""
    needs = _needs(rows)
    limit = max((it for it in range(1, LETTERS_ACROSS) if np.minimum(needs, it).sum() <= LETTERS_ACROSS), default=1)
    shares = np.minimum(needs, limit)
    return [int(TEXT_WIDTH.twips * it / shares.sum()) for it in shares]
