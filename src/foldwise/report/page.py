"""A page as one HTML file that needs no network."""

from dataclasses import replace
from pathlib import Path

from foldwise.jobs.files import write_text
from foldwise.report.blocks import Block, Chart, Gallery, Page, Private
from foldwise.report.html import render


def visible(page: Page, *, pictures: bool) -> Page:
    def shown(block: Block) -> list[Block]:
        if isinstance(block, Private):
            return [block.block] * pictures
        return [block] * (not isinstance(block, Gallery) or (pictures and bool(block.cards)))

    sections = [replace(it, blocks=[each for block in it.blocks for each in shown(block)]) for it in page.sections]
    return replace(page, sections=[section for section in sections if section.blocks])


def write_page(page: Page, folder: Path, *, pictures: bool) -> Path:
    """Write report.html, and each chart as figures/<name>.svg."""
    page = visible(page, pictures=pictures)
    blocks = [block for section in page.sections for block in section.blocks]
    charts = {block.name: block.svg for block in blocks if isinstance(block, Chart)}
    for name, svg in charts.items():
        write_text(folder / "figures" / f"{name}.svg", svg)
    html = render(
        "page.html",
        page=page,
        charts={name: svg.encode() for name, svg in charts.items()},
        has_pictures=any(isinstance(block, Gallery) for block in blocks),
    )
    write_text(folder / "report.html", html)
    return folder / "report.html"
