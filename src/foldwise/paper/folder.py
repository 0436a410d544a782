"""The files of paper/."""

from dataclasses import replace
from pathlib import Path

from foldwise.jobs.files import atomic, write_text
from foldwise.paper.disclosure import publishable
from foldwise.paper.manuscript import CARD, manuscript
from foldwise.paper.model_card import model_card
from foldwise.paper.parts import Exhibit, Heading
from foldwise.paper.plain import markdown, plain_text
from foldwise.paper.reproducing import Origin, reproduction
from foldwise.paper.word import word_document
from foldwise.paper.workbook import workbook
from foldwise.report.account import Account
from foldwise.report.blocks import Chart, Page
from foldwise.report.page import visible
from foldwise.report.report import result_sections
from foldwise.report.style import to_png


def write_paper(account: Account, page: Page, origin: Origin, folder: Path) -> None:
    """`folder` is the job's, and `page` its report. Only reproduce.txt ever names a path."""
    if (shown := publishable(account)) is not account:
        results, rest = result_sections(account := shown)
        supplement = [it for it in page.sections if it.in_paper == "supplement"]
        page = replace(page, sections=[*results, *rest, *supplement])
    paper, card = folder / "paper", model_card(account)
    parts = manuscript(account, visible(page, pictures=False), card, reproduction(account, origin, paths=False))
    exhibits, pictures = [it for it in parts if isinstance(it, Exhibit)], {}
    for exhibit in exhibits:
        if isinstance(chart := exhibit.block, Chart):
            stem = f"figure-{exhibit.number}-{chart.name}"
            write_text(paper / "figures" / f"{stem}.svg", chart.svg)
            pictures[chart.name] = to_png(chart.figure)
            _write_bytes(paper / "figures" / f"{stem}.png", pictures[chart.name])
    _write_bytes(paper / "paper.docx", word_document(parts, pictures))
    _write_bytes(paper / "tables.xlsx", workbook(exhibits))
    with_paths = reproduction(account, origin, paths=account.plan.options["pictures"])
    write_text(paper / "reproduce.txt", plain_text(with_paths))
    for home in (paper, folder / "model") if account.verb == "run" else (paper,):
        write_text(home / "model-card.md", markdown([Heading(CARD), *card]))


def _write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)
