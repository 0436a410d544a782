"""An empty Word document in a journal's plain style, and its bytes once it is filled."""

import io
import uuid
import zipfile

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Mm, Pt, RGBColor

from foldwise.report.fonts import CARRIED, EAST_ASIAN, font_for
from foldwise.words import language

TEXT_WIDTH = Mm(166)
SERIF, CHINESE = "Times New Roman", "SimSun"
FONT_KEY = uuid.UUID("5f0c1d7e-3b52-4c8a-9e61-7a24d0b3c9f5")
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
        style.element.rPr.rFonts.set(qn("w:eastAsia"), CARRIED)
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
    if EAST_ASIAN.search(text := "".join(document.element.itertext())):
        _carry_font(document, font_for(text))
    document.save(dated := io.BytesIO())
    with zipfile.ZipFile(dated) as old, zipfile.ZipFile(undated := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(zipfile.ZipInfo(name), old.read(name), zipfile.ZIP_DEFLATED, compresslevel=1)
    return undated.getvalue()


def _carry_font(document: Document, font: bytes) -> None:
    """For a machine with no Chinese font. ECMA-376 has an embedded font's first 32 bytes masked by its key."""
    masked = bytes(a ^ b for a, b in zip(font, FONT_KEY.bytes[::-1] * 2, strict=False)) + font[32:]
    kind = "application/vnd.openxmlformats-officedocument.obfuscatedFont"
    package, old = document.part.package, document.part.part_related_by(RELATIONSHIP_TYPE.FONT_TABLE)
    link = old.relate_to(Part(PackURI("/word/fonts/font1.odttf"), kind, masked, package), RELATIONSHIP_TYPE.FONT)
    old._blob = (
        f'<w:fonts {nsdecls("w", "r")}><w:font w:name="{CARRIED}"><w:altName w:val="{CHINESE}"/><w:charset w:val="86"/>'
        f'<w:embedRegular r:id="{link}" w:fontKey="{{{str(FONT_KEY).upper()}}}" w:subsetted="1"/></w:font></w:fonts>'
    ).encode()
