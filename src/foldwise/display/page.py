"""From blocks, through an escaping template, to one HTML file that needs no network."""

import base64
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from foldwise.display.blocks import Block, Chart, Gallery, Page, Private
from foldwise.jobs.files import write_text
from foldwise.words import language, tr, translated

LANGUAGE_TAGS = {"en": "en", "zh": "zh-Hans"}


def render(template: str, **content: Any) -> str:
    templates = Environment(
        loader=PackageLoader("foldwise.display"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        finalize=translated,
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    templates.filters["runs"] = lambda blocks: groupby(blocks, key=lambda block: type(block).__name__)
    return templates.get_template(template).render(tr=tr, language=LANGUAGE_TAGS[language()], **content)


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
