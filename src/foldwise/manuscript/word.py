"""A manuscript as a Word document, in a journal's plain style."""

import io
import re
import zipfile
from collections.abc import Mapping, Sequence
from functools import cache

import docx
import numpy as np
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_COLOR_INDEX
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Inches, Length, Mm, Pt, RGBColor
from docx.text.paragraph import Paragraph
from jinja2 import Environment, PackageLoader, Template

from foldwise.arrays import Floats
from foldwise.display.blocks import Bullets, Chart, Table, Text
from foldwise.manuscript.parts import Code, Draft, Exhibit, Heading, Part, breadth
from foldwise.names import printable
from foldwise.words import language, paragraph, tr, translated

TEXT_WIDTH = Mm(166)
SERIF, CHINESE = "Times New Roman", "SimSun"
# Points of size, space before and space after; and whether it is bold.
STYLES = {
    "Normal": (11, 0, 8, False),
    "Title": (18, 0, 10, True),
    "Heading 1": (14, 16, 6, True),
    "Heading 2": (11.5, 12, 4, True),
    "Caption": (10, 8, 4, False),
    "Table Text": (8.5, 2, 2, False),
    "Note": (9, 3, 12, False),
    "Code": (9, 0, 8, False),
}

TO_FILL_IN = re.compile(r"(\[[^\]\d][^\]]*\])")  # a citation's brackets start with a digit
MINUS = re.compile(r"(?<![^\s(（：～为至])-(?=\d)")  # after a hyphen a line may break, and the number lose its sign
ESTIMATE = re.compile(r"^([−+\d.,]+) (\([−+\d].*\))$")
ROWS_KEPT_TOGETHER = 25
LETTERS_ACROSS, WIDEST_STUB = 124, 24  # a longer first column may wrap
TALLEST = 7.5  # inches


def new_document(title: str) -> Document:
    document = docx.Document()
    properties, page = document.core_properties, document.sections[0]
    properties.title, properties.author, properties.comments = title, "", ""
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(22)
    for name, (size, before, after, bold) in STYLES.items():
        styles = document.styles
        style = styles[name] if name in styles else styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.element.get_or_add_rPr().clear()  # the theme's fonts and colours would win over ours
        style.font.name = "Courier New" if name == "Code" else SERIF
        style.font.size, style.font.bold, style.font.color.rgb = Pt(size), bold, RGBColor(0, 0, 0)
        style.element.rPr.rFonts.set(qn("w:eastAsia"), CHINESE)
        style.element.rPr.append(parse_xml(f'<w:lang {nsdecls("w")} w:val="en-GB" w:eastAsia="zh-CN"/>'))
        spacing = style.paragraph_format
        spacing.space_before, spacing.space_after = Pt(before), Pt(after)
        spacing.line_spacing = (1.15 if language() == "en" else 1.3) if name == "Normal" else 1
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer._p.append(parse_xml(f'<w:fldSimple {nsdecls("w")} w:instr="PAGE"><w:r><w:t>1</w:t></w:r></w:fldSimple>'))
    return document


def to_bytes(document: Document) -> bytes:
    """Without the time of writing, so that the same run gives the same file."""
    document.save(dated := io.BytesIO())
    with zipfile.ZipFile(dated) as old, zipfile.ZipFile(undated := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(zipfile.ZipInfo(name), old.read(name), zipfile.ZIP_DEFLATED, compresslevel=1)
    return undated.getvalue()


def word_document(parts: Sequence[Part], pictures: Mapping[str, bytes]) -> bytes:
    """`pictures` has each chart's PNG by its name."""
    document = new_document(tr("Manuscript"))
    for part in parts:
        match part:
            case Heading(text, level, new_page):
                heading = _write(document, f"Heading{level}" if level else "Title", text)
                heading.runs[0].font.highlight_color = WD_COLOR_INDEX.YELLOW if TO_FILL_IN.match(text) else None
                heading.paragraph_format.page_break_before = new_page
            case Draft(text, lead):
                _draft(document, text, lead)
            case Text(text, tone):
                _write(document, "Note" if tone == "aside" else "Normal", text)
            case Code(text):
                for line in text.splitlines():
                    _write(document, "Code").add_run(printable(line))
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
    text = re.sub("(?<=[）”]) (?=和)|(?<=和) (?=[\u4e00-\u9fff])", "", printable(translated(text)))
    return MINUS.sub("−", re.sub("、(?=[!-~])", "、 ", re.sub(r"(?<=\d) %", "%", text)))


def _write(document: Document, style: str, text: str = "") -> Paragraph:
    written = document.add_paragraph(_safe(text))
    written._p.style = style  # by its id: finding a style by its name takes milliseconds
    return written


def _draft(document: Document, text: str, lead: str) -> None:
    written = document.add_paragraph()
    if lead:
        written.add_run(tr("{cohort}:", cohort=lead) + " " * (language() == "en")).bold = True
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
    shown = Length(min(TEXT_WIDTH, Inches(width * min(1, TALLEST / height))))
    holder.add_run().add_picture(io.BytesIO(png), width=shown)


def _table(document: Document, table: Table, note: str) -> None:
    rows = _fitted([list(map(_safe, it)) for it in (table.header, *table.rows)])
    is_short = len(rows) <= ROWS_KEPT_TOGETHER
    xml = _table_template().render(
        rows=rows, widths=_widths(_without_headings(rows)), is_short=is_short, has_note=bool(note)
    )
    _write(document, "Note", note)._p.addprevious(parse_xml(xml))


@cache
def _table_template() -> Template:
    return Environment(loader=PackageLoader("foldwise.manuscript"), autoescape=True).get_template("table.xml")


def _without_headings(rows: list[list[str]]) -> list[list[str]]:
    """A row with only its first cell spans the table."""
    return [it for it in rows if any(it[1:])]


def _fitted(rows: list[list[str]]) -> list[list[str]]:
    """In a table that is too wide, each interval goes under its estimate."""
    first, *others = _needs(_without_headings(rows))
    if min(first, WIDEST_STUB) + sum(others) <= LETTERS_ACROSS:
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
