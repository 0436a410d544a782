"""The files of paper/."""

from pathlib import Path

from foldwise.jobs.files import atomic, write_text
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
from foldwise.report.style import to_png, to_svg


def write_paper(account: Account, page: Page, origin: Origin, folder: Path) -> None:
    """`folder` is the job's, and already holds the report's figures. Only reproduce.txt ever names a path."""
    paper, card = folder / "paper", model_card(account)
    parts = manuscript(account, visible(page, pictures=False), card, reproduction(account, origin, paths=False))
    exhibits, pictures = [it for it in parts if isinstance(it, Exhibit)], {}
    for exhibit in exhibits:
        if isinstance(chart := exhibit.block, Chart):
            drawn, stem = folder / "figures" / f"{chart.name}.svg", f"figure-{exhibit.number}-{chart.name}"
            write_text(
                paper / "figures" / f"{stem}.svg", drawn.read_text("utf-8") if drawn.exists() else to_svg(chart.figure)
            )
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
