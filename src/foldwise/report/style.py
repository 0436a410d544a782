"""One look for every chart."""

import io
import warnings
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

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
    short = text if len(text) <= 28 else f"{text[:27]}…"
    return ("\u200b" if short.startswith("_") else "") + short.replace("$", r"\$")


def new_chart(width: float = 4.6, height: float = 3.8, columns: int = 1) -> tuple[Figure, Any]:
    """A figure and its axes (an array of them when `columns` is above 1). Sizes are in inches."""
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots(1, columns)
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
        each.tick_params(labelsize=9, length=3)
    return figure, axes


def to_svg(figure: Figure) -> str:
    """Text stays text, so the reader's own fonts draw any script."""
    svg = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "foldwise"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from font")
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return svg.getvalue()
