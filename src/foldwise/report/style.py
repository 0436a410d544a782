"""One look for every chart."""

import io
import warnings
from functools import cache
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text

from foldwise.report.fonts import EAST_ASIAN, FAMILY, font_face, font_file
from foldwise.words import translated

# Okabe and Ito's palette, which stays distinct under the common colour blindnesses.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C8C8C")
DASHES = ("-", "--", ":", "-.")
GREY = "#8C8C8C"


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def line_style(index: int) -> dict[str, Any]:
    return {"color": colour(index), "linestyle": DASHES[index // len(COLOURS) % len(DASHES)], "linewidth": 1.6}


def literal(text: str) -> str:
    """Users' text as a chart's label: never mathematics, never hidden from a legend, never too long to fit."""
    text = translated(text)
    short = text if len(text) <= 28 else f"{text[:27]}…"
    return ("\u200b" if short.startswith("_") else "") + short.replace("$", r"\$")


def new_chart(width: float = 4.6, height: float = 3.8, columns: int = 1, rows: int = 1) -> tuple[Figure, Any]:
    """A figure and its axes (an array of them when there are several). Sizes are in inches."""
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots(rows, columns)
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
        each.tick_params(labelsize=9, length=3)
    return figure, axes


def to_svg(figure: Figure) -> str:
    """Text stays text, so the reader's own fonts draw any script. Chinese brings its font along."""
    svg = _saved(figure, "svg", dpi=150, metadata={"Date": None, "Creator": None}).decode()
    face = font_face(svg, '"DejaVu Sans", Arial')
    return svg.replace('<style type="text/css">', f'<style type="text/css">{face}', 1)


def to_png(figure: Figure) -> bytes:
    """For print."""
    return _saved(figure, "png", dpi=300, metadata={"Software": None}, pil_kwargs={"compress_level": 2})


def _saved(figure: Figure, kind: str, **settings: Any) -> bytes:
    for text in figure.findobj(Text):
        if EAST_ASIAN.search(text.get_text()):
            text.set_fontfamily(_with_chinese())
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "foldwise"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from font")
        figure.savefig(content := io.BytesIO(), format=kind, **settings)
    figure.set_layout_engine(None)  # laying out takes longer than drawing, and once is enough
    return content.getvalue()


@cache
def _with_chinese() -> list[str]:
    fontManager.addfont(font_file())
    return ["sans-serif", FAMILY]
