"""The files of paper/: the document, its figures, its tables as a workbook, and its parts as plain text."""

import io
import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from pathlib import Path

from xlsxwriter import Workbook

from foldwise.display.blocks import Bullets, Chart, Table, Text
from foldwise.display.charts import to_png
from foldwise.jobs.files import atomic, write_text
from foldwise.manuscript.document import CARD, Manuscript, reproduction_parts
from foldwise.manuscript.figures import examples_chart
from foldwise.manuscript.model_card import model_card
from foldwise.manuscript.parts import Code, Draft, Exhibit, Heading, Part
from foldwise.manuscript.recording import studies_of
from foldwise.manuscript.reproducing import Origin, reproduction
from foldwise.manuscript.sentences import default_names
from foldwise.manuscript.study import EXAMPLES, write_studies
from foldwise.manuscript.word import word_document
from foldwise.names import printable
from foldwise.report.result import RunResult
from foldwise.report.sections.outlines import typical_outlines
from foldwise.targets.contract import Rule
from foldwise.words import language, translated

DOCUMENT, CARD_FILE = "paper.docx", "model-card.md"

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


def write_paper(result: RunResult, rule: Rule, origin: Origin, folder: Path) -> None:
    """A job's own paper, and what `foldwise paper` needs of the job. Only reproduce.txt ever names a path."""
    result = replace(result, examples=result.examples or typical_outlines(result))
    studies, options = studies_of(result, rule, origin), result.plan.options
    write_studies(studies, folder)
    study = studies[language()]
    for example, card in zip(study.examples, result.examples.values(), strict=True):
        for name, picture in zip(example.files, card.pictures, strict=True):
            _write_bytes(folder / EXAMPLES / name, picture)
    (name,) = default_names([study])
    examples = examples_chart(study, folder, name) if options["examples"] and study.examples else None
    commands = {name: reproduction(result, origin, paths=options["pictures"])}
    write_manuscript(Manuscript({name: study}, examples), commands, folder / "paper")
    if not study.is_external:
        shutil.copyfile(folder / "paper" / CARD_FILE, folder / "model" / CARD_FILE)


def write_manuscript(manuscript: Manuscript, commands: dict[str, list[tuple[str, str]]], folder: Path) -> list[Exhibit]:
    parts = manuscript.parts()
    exhibits, pictures = [it for it in parts if isinstance(it, Exhibit)], {}
    for exhibit in exhibits:
        if isinstance(chart := exhibit.block, Chart):
            stem = f"figure-{exhibit.number}-{chart.name}"
            write_text(folder / "figures" / f"{stem}.svg", chart.svg)
            pictures[chart.name] = to_png(chart.figure)
            _write_bytes(folder / "figures" / f"{stem}.png", pictures[chart.name])
    _write_bytes(folder / DOCUMENT, word_document(parts, pictures))
    _write_bytes(folder / "tables.xlsx", workbook(exhibits))
    write_text(folder / "reproduce.txt", plain_text(reproduction_parts(commands)))
    write_text(folder / CARD_FILE, markdown([Heading(CARD), *model_card(manuscript.studies)]))
    return exhibits


def _write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)
