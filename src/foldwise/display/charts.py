"""One look for every chart, and charts with a panel for each question."""

import io
import warnings
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Polygon, Rectangle
from matplotlib.text import Text
from matplotlib.transforms import Bbox, BboxTransform, Transform

from foldwise.display.fonts import EAST_ASIAN, families_for
from foldwise.stats.intervals import Curve
from foldwise.words import translated

# Okabe and Ito's palette, which stays distinct under the common colour blindnesses.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C8C8C")
DASHES = ("-", "--", ":", "-.")
GREY = "#8C8C8C"

Span = tuple[float, float]
MOST_COLUMNS = 4
# In inches: a small panel, what lies left of it and below it, and the figure's own margin for the axes' names.
SIDE, LEFT, BELOW, ABOVE, MARGIN = 1.7, 0.5, 0.28, 0.3, 0.32
LEGEND = 0.35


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
    """Text stays text, so the reader's own fonts draw any script."""
    return _saved(figure, "svg", dpi=150, metadata={"Date": None, "Creator": None}).decode()


def to_png(figure: Figure) -> bytes:
    """For print."""
    return _saved(figure, "png", dpi=300, metadata={"Software": None}, pil_kwargs={"compress_level": 2})


def _saved(figure: Figure, kind: str, **settings: Any) -> bytes:
    for text in figure.findobj(Text):
        if EAST_ASIAN.search(text.get_text()):
            text.set(fontfamily=families_for(text.get_text()), fontweight="normal")  # such fonts often have no bold
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "foldwise"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from font")
        figure.savefig(content := io.BytesIO(), format=kind, **settings)
    figure.set_layout_engine(None)  # laying out takes longer than drawing, and once is enough
    return content.getvalue()


@dataclass(frozen=True)
class Panel:
    axes: Any
    transform: Transform
    frame: Any  # what the drawing is cut to
    is_small: bool

    def line(self, x: Any, y: Any, **look: Any) -> None:
        (line,) = self.axes.plot(x, y, transform=self.transform, scalex=False, scaley=False, **look)
        line.set(clip_path=self.frame, clip_on=look.get("linestyle") != "")

    def guide(self, x: Any, y: Any, **look: Any) -> None:
        self.line(x, y, **{"color": GREY, "linewidth": 0.9, "linestyle": ":"} | look)

    def curve(self, curve: Curve, label: str, scale: float = 1) -> None:
        outline = np.column_stack([curve.x + curve.x[::-1], scale * np.array(curve.low + curve.high[::-1])])
        band = Polygon(outline, transform=self.transform, facecolor=colour(0), alpha=0.18, linewidth=0)
        self.axes.add_artist(band).set_clip_path(self.frame)
        self.line(curve.x, scale * np.array(curve.value), color=colour(0), linewidth=1.7, label=label)

    def note(self, text: str, x: float, y: float, **look: Any) -> None:
        self.axes.text(x, y, text, transform=self.transform, fontsize=8, **look)


class Panels:
    """Small panels share one pair of hidden axes, since laying out and drawing real ones takes ten times as long."""

    def __init__(self, count: int, x_name: str, y_name: str) -> None:
        self.count, self.made = count, 0
        if count == 1:
            self.figure, self.axes = new_chart(4.6, 4.3)
            self.axes.set(xlabel=x_name, ylabel=y_name)
            return
        self.columns = min(count, MOST_COLUMNS)
        self.width = MARGIN + self.columns * (LEFT + SIDE) + 0.15
        self.height = MARGIN + -(-count // self.columns) * (ABOVE + SIDE + BELOW) + LEGEND
        self.figure = Figure(figsize=(self.width, self.height))
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, self.width), ylim=(0, self.height))
        self.axes.set_axis_off()
        self.axes.text((self.width + MARGIN + LEFT) / 2, 0.1, x_name, ha="center")
        self.axes.text(0.2, self.height / 2, y_name, ha="center", va="center", rotation=90)

    def add(self, title: str, x: Span = (0, 1), y: Span = (0, 1)) -> Panel:
        if self.count == 1:
            self.axes.set(xlim=x, ylim=(y[0], y[1] + 0.01 * (y[1] - y[0])))
            return Panel(self.axes, self.axes.transData, self.axes.patch, False)
        (row, column), axes = divmod(self.made, self.columns), self.axes
        self.made += 1
        left = MARGIN + LEFT + column * (LEFT + SIDE)
        bottom = self.height - LEGEND - row * (ABOVE + SIDE + BELOW) - ABOVE - SIDE
        frame = axes.add_artist(Rectangle((left, bottom), SIDE, SIDE, fill=False, linewidth=0.6, edgecolor=GREY))
        inside = BboxTransform(Bbox(np.transpose([x, y])), Bbox.from_bounds(left, bottom, SIDE, SIDE))
        axes.text(left + SIDE / 2, bottom + SIDE + 0.06, title, ha="center", fontsize=9)
        for share in (0, 0.5, 1):
            across, up = inside.transform((share * x[1], share * y[1]))
            axes.text(across, bottom - 0.16, f"{share * x[1]:g}", ha="center", fontsize=8)
            axes.text(left - 0.05, up - 0.04, f"{share * y[1]:g}", ha="right", fontsize=8)
        return Panel(axes, inside + axes.transData, frame, True)

    def finish(self, legend_at: str) -> Figure:
        """With each label once."""
        handles, labels = self.axes.get_legend_handles_labels()
        once = dict(zip(labels, handles, strict=True))
        place = {"loc": legend_at} if self.count == 1 else {"loc": "upper center", "ncols": len(once), "borderpad": 0}
        if once:
            self.axes.legend(once.values(), once, frameon=False, fontsize=9, **place)
        return self.figure
