"""From a template to one HTML file that needs no network, not even for a font."""

import base64
from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from foldwise.report.fonts import font_face
from foldwise.words import language, tr, translated

LANGUAGE_TAGS = {"en": "en", "zh": "zh-Hans"}


def render(template: str, **content: Any) -> str:
    templates = Environment(
        loader=PackageLoader("foldwise.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        finalize=translated,
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    templates.filters["runs"] = lambda blocks: groupby(blocks, key=lambda block: type(block).__name__)
    html = templates.get_template(template).render(tr=tr, language=LANGUAGE_TAGS[language()], **content)
    return html.replace("<style>", f"<style>{font_face(html)}", 1)
