"""The files of paper/: the document, its figures, its tables as a workbook, and its parts as plain text."""

import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from pathlib import Path

from xlsxwriter import Workbook

from foldwise.display.blocks import Bullets, Chart, Page, Table, Text
from foldwise.display.charts import to_png
from foldwise.display.page import visible
from foldwise.jobs.files import atomic, write_text
from foldwise.names import printable
from foldwise.paper.disclosure import publishable
from foldwise.paper.manuscript import CARD, manuscript
from foldwise.paper.model_card import model_card
from foldwise.paper.parts import Code, Draft, Exhibit, Heading, Part
from foldwise.paper.reproducing import Origin, reproduction
from foldwise.paper.word import word_document
from foldwise.report.report import result_sections
from foldwise.report.result import RunResult
from foldwise.words import translated

# Brackets are inert unless a link follows, and an underscore within a word is too.
MARKUP = re.compile(r"[\\`*<>|&$~]|(?<=\])[(:\[]|(?<![^\W_])_|_(?![^\W_])|^[#+-]")

NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,2}(?:,\d{3})*)(\.\d+)?")
HEADER_ROW, WIDEST = 2, 420  # pixels
UNDATED = datetime(2000, 1, 1)  # so that the same run gives the same bytes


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


def workbook(exhibits: Iterable[Exhibit]) -> bytes:
    """A sheet for each table. Text is always written as text, so it is never a formula or a link."""
    book = Workbook(content := io.BytesIO(), {"in_memory": True})
    book.set_properties({"created": UNDATED})
    bold, header = book.add_format({"bold": True}), book.add_format({"bold": True, "bottom": 1})
    words = book.add_format({"text_wrap": True, "valign": "top"})
    figures = cache(lambda form: book.add_format({"num_format": form, "align": "left", "valign": "top"}))
    for exhibit in exhibits:
        if not isinstance(table := exhibit.block, Table):
            continue
        sheet = book.add_worksheet(exhibit.label)
        for row, cells in enumerate((table.header, *table.rows), HEADER_ROW):
            for column, cell in enumerate(printable(translated(it)) for it in cells):
                if row > HEADER_ROW and column and (number := NUMBER.fullmatch(cell)):
                    form = "#,##0" + re.sub(r"\d", "0", number[1] or "")
                    sheet.write_number(row, column, float(cell.replace(",", "")), figures(form))
                else:
                    sheet.write_string(row, column, cell, words if row > HEADER_ROW else header)
        sheet.autofit(WIDEST)
        sheet.write_string(0, 0, printable(exhibit.title), bold)
        sheet.write_string(HEADER_ROW + len(table.rows) + 2, 0, printable(exhibit.note))
    book.close()
    return content.getvalue()


def write_paper(result: RunResult, page: Page, origin: Origin, folder: Path) -> None:
    """`folder` is the job's, and `page` its report. Only reproduce.txt ever names a path."""
    if (shown := publishable(result)) is not result:
        results, rest = result_sections(result := shown)
        supplement = [it for it in page.sections if it.in_paper == "supplement"]
        page = replace(page, sections=[*results, *rest, *supplement])
    paper, card = folder / "paper", model_card(result)
    parts = manuscript(result, visible(page, pictures=False), card, reproduction(result, origin, paths=False))
    exhibits, pictures = [it for it in parts if isinstance(it, Exhibit)], {}
    for exhibit in exhibits:
        if isinstance(chart := exhibit.block, Chart):
            stem = f"figure-{exhibit.number}-{chart.name}"
            write_text(paper / "figures" / f"{stem}.svg", chart.svg)
            pictures[chart.name] = to_png(chart.figure)
            _write_bytes(paper / "figures" / f"{stem}.png", pictures[chart.name])
    _write_bytes(paper / "paper.docx", word_document(parts, pictures))
    _write_bytes(paper / "tables.xlsx", workbook(exhibits))
    with_paths = reproduction(result, origin, paths=result.plan.options["pictures"])
    write_text(paper / "reproduce.txt", plain_text(with_paths))
    for home in (paper, folder / "model") if result.verb == "run" else (paper,):
        write_text(home / "model-card.md", markdown([Heading(CARD), *card]))


def _write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)
