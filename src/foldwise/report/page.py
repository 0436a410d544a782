"""A page as one HTML file that needs no network."""

import base64
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from foldwise.jobs.files import write_text
from foldwise.report.blocks import Block, Chart, Gallery, Page, Private
from foldwise.report.style import to_svg


def write_page(page: Page, folder: Path, *, pictures: bool) -> Path:
    """Write report.html, and each chart as figures/<name>.svg."""

    def shown(block: Block) -> list[Block]:
        if isinstance(block, Private):
            return [block.block] * pictures
        return [block] * (not isinstance(block, Gallery) or (pictures and bool(block.cards)))

    sections = [replace(it, blocks=[each for block in it.blocks for each in shown(block)]) for it in page.sections]
    sections = [section for section in sections if section.blocks]
    blocks = [block for section in sections for block in section.blocks]
    charts = {block.name: to_svg(block.figure) for block in blocks if isinstance(block, Chart)}
    for name, svg in charts.items():
        write_text(folder / "figures" / f"{name}.svg", svg)
    templates = Environment(
        loader=PackageLoader("foldwise.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    templates.filters["runs"] = lambda blocks: groupby(blocks, key=lambda block: type(block).__name__)
    html = templates.get_template("page.html").render(
        page=replace(page, sections=sections),
        charts={name: svg.encode() for name, svg in charts.items()},
        has_pictures=any(isinstance(block, Gallery) for block in blocks),
    )
    write_text(folder / "report.html", html)
    return folder / "report.html"
