"""Plots as plain data, which can be stored and set side by side, and their drawing.

Nothing here makes Matplotlib axes: laying out and drawing those takes ten times as long as what is on them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from foldwise.display.blocks import Chart
from foldwise.stats.intervals import Estimate
from foldwise.words import paragraph

if TYPE_CHECKING:
    from matplotlib.transforms import Transform

Kind = Literal["line", "dashed", "guide", "band", "dots", "marks", "ticks"]
LOOKS: dict[Kind, dict[str, Any]] = {
    "line": {"linewidth": 1.4},
    "dashed": {"linewidth": 1.1, "linestyle": "--"},
    "guide": {"linewidth": 0.8, "linestyle": ":"},
    "dots": {"linestyle": "", "marker": "o", "markersize": 3, "markeredgewidth": 0, "alpha": 0.55},
    "marks": {"linestyle": "", "marker": "o", "markersize": 5, "markeredgecolor": "white", "markeredgewidth": 0.5},
    "ticks": {"linestyle": "", "marker": "|", "markersize": 4, "markeredgewidth": 0.6},
}
THIN: dict[str, Any] = {"color": "black", "linewidth": 0.7}
BLACK, GREY = 6, 7  # of the palette
MOST_DOTS = 2000
# In inches: the margins of a panel, and a line of text.
LEFT, RIGHT, ABOVE, BELOW, LINE = 0.62, 0.18, 0.28, 0.48, 0.16
SMALL, USUAL = 8, 9  # points


@dataclass(frozen=True)
class Series:
    kind: Kind
    x: list[float | None]  # None breaks a line
    y: list[float | None]
    label: str = ""
    ink: int = 0  # its place in the palette

    @classmethod
    def of(cls, kind: Kind, x: Any, y: Any, label: str = "", ink: int = 0) -> "Series":
        step = -(-len(x) // MOST_DOTS) or 1 if kind in ("dots", "ticks") else 1
        x, y = (np.asarray(it, dtype=np.float64)[::step].tolist() for it in (x, y))
        x, y = ([float(f"{it:.5g}") if math.isfinite(it) else None for it in each] for each in (x, y))
        return cls(kind, x, y, label, ink)


@dataclass(frozen=True)
class Axis:
    name: str
    low: float
    high: float
    ticks: list[tuple[float, str]]

    @classmethod
    def of(cls, name: str, low: float = 0, high: float = 1) -> "Axis":
        """With about five round ticks."""
        high = high if high > low else low + 1
        power = 10.0 ** math.floor(math.log10((high - low) / 5.5))
        step = power * next(it for it in (1, 2, 5, 10) if (high - low) / (it * power) <= 5.5)
        places = (step * it for it in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1))
        return cls(name, float(low), float(high), [(it, f"{it:z,.8g}".replace("-", "−")) for it in places])

    @classmethod
    def around(cls, name: str, *values: Any) -> "Axis":
        every = np.concatenate([np.ravel(it) for it in values])
        low, high = np.nanmin(every), np.nanmax(every)
        return cls.of(name, low - 0.06 * (high - low), high + 0.06 * (high - low))


@dataclass(frozen=True)
class Plot:
    name: str  # of its file
    caption: str  # true of every cohort's, so it holds no result
    x: Axis
    y: Axis
    series: list[Series]
    notes: list[str] = field(default_factory=list)  # under the legend
    counts: list[tuple[str, int, list[str]]] = field(default_factory=list)  # a title and an ink; a cell at each tick

    @property
    def lines_below(self) -> int:
        titles = sum(bool(title) for title, _, _ in self.counts)
        return len(self.counts) + titles + sum(bool(it.label) for it in self.series) + len(self.notes)


class Canvas:
    """A figure, drawn on in inches from its top left corner."""

    def __init__(self, width: float, height: float) -> None:
        from matplotlib.figure import Figure  # slow to load, and `predict` needs none of it
        from matplotlib.transforms import Affine2D

        self.figure = Figure(figsize=(width, height))
        self.inches = Affine2D().scale(1 / width, -1 / height).translate(0, 1) + self.figure.transFigure

    def text(self, x: float, y: float, text: str, ha: str = "center", size: float = SMALL, **look: Any) -> None:
        self.figure.text(x, y, text, transform=self.inches, ha=ha, va="center", size=size, parse_math=False, **look)

    def line(self, x: Any, y: Any, transform: "Transform | None" = None, **look: Any) -> Any:
        from matplotlib.lines import Line2D

        x, y = (np.array(it, dtype=np.float64) for it in (x, y))
        return self.figure.add_artist(Line2D(x, y, transform=transform or self.inches, **THIN | look))

    def area(self, x: Any, y: Any, transform: "Transform | None" = None, **look: Any) -> Any:
        from matplotlib.patches import Polygon

        corners = np.array([x, y], dtype=np.float64).T
        return self.figure.add_artist(Polygon(corners, transform=transform or self.inches, linewidth=0, **look))

    def picture(self, pixels: Any, left: float, top: float, width: float, height: float) -> None:
        from matplotlib.image import BboxImage

        image = BboxImage(self.box(left, top, width, height), interpolation="bilinear")
        image.set_data(pixels)
        self.figure.add_artist(image)

    def box(self, left: float, top: float, width: float, height: float) -> Any:
        from matplotlib.transforms import Bbox, TransformedBbox

        return TransformedBbox(Bbox.from_bounds(left, top, width, height), self.inches)

    def scale(self, axis: Axis, left: float, y: float, width: float) -> list[float]:
        """A horizontal one. Returns where its ticks lie."""
        places = [left + width * (it - axis.low) / (axis.high - axis.low) for it, _ in axis.ticks]
        across = [left, left + width, *(it for x in places for it in (None, x, x))]
        self.line(across, [y, y, *[None, y, y + 0.04] * len(places)])
        for x, (_, tick) in zip(places, axis.ticks, strict=True):
            self.text(x, y + 0.13, tick)
        self.text(left + width / 2, y + 0.32, axis.name, size=USUAL)
        return places


def plot_chart(plots: Sequence[Plot], titles: Sequence[str] = ()) -> Chart:
    """A panel for each plot, with a letter if there are several. The chart takes the first one's name."""
    columns = 2 if len(plots) == 4 else min(len(plots), 3)
    side = {1: 3.0, 2: 2.5}.get(len(plots), 2.1)
    below = BELOW + LINE * max(it.lines_below for it in plots) + 0.08
    across, down = LEFT + side + RIGHT, ABOVE + side + below
    canvas = Canvas(columns * across, -(-len(plots) // columns) * down)
    for at, plot in enumerate(plots):
        left, top = at % columns * across + LEFT, at // columns * down + ABOVE
        if plots[1:]:
            canvas.text(left - LEFT + 0.05, top - 0.14, ascii_uppercase[at], "left", 11, weight="bold")
        if titles:
            canvas.text(left + side / 2, top - 0.14, titles[at], size=USUAL)
        _panel(canvas, plot, left, top, side)
    captions = [plots[0].caption]
    if plots[-1].name != plots[0].name:
        captions = [f"({letter}) {it.caption}" for letter, it in zip(ascii_uppercase, plots, strict=False)]
    return Chart(plots[0].name, canvas.figure, paragraph(captions))


def _panel(canvas: Canvas, plot: Plot, left: float, top: float, side: float) -> None:
    from matplotlib.transforms import Bbox, BboxTransformFrom, BboxTransformTo

    from foldwise.display.charts import colour

    (x, y), bottom = (plot.x, plot.y), top + side
    span = BboxTransformFrom(Bbox.from_extents(x.low, y.low, x.high, y.high))
    inside = span + BboxTransformTo(canvas.box(left, top, side, side))
    frame = canvas.box(left - 0.03, top - 0.04, side + 0.07, side + 0.07)
    for it in plot.series:
        if it.kind == "band":
            canvas.area(it.x, it.y, inside, facecolor=colour(it.ink), alpha=0.15).set_clip_box(frame)
        else:
            canvas.line(it.x, it.y, inside, color=colour(it.ink), **LOOKS[it.kind]).set_clip_box(frame)

    heights = [bottom - side * (it - y.low) / (y.high - y.low) for it, _ in y.ticks]
    upwards = [top, bottom, *(it for height in heights for it in (None, height, height))]
    canvas.line([left, left, *[None, left, left - 0.04] * len(heights)], upwards)
    for height, (_, tick) in zip(heights, y.ticks, strict=True):
        canvas.text(left - 0.07, height, tick, "right")
    canvas.text(left - LEFT + 0.09, top + side / 2, y.name, size=USUAL, rotation=90)
    places = canvas.scale(x, left, bottom, side)

    lines, start = iter(bottom + BELOW + LINE * (0.5 + np.arange(plot.lines_below))), left - LEFT + 0.2
    for title, ink, cells in plot.counts:
        if title:
            canvas.text(start, next(lines), title, "left")
        height = next(lines)
        for place, cell in zip(places, cells, strict=True):
            canvas.text(place, height, cell, color=colour(ink))
    for it in (it for it in plot.series if it.label):
        ends, height = [start, start + 0.22] if "marker" not in LOOKS[it.kind] else [start + 0.11], next(lines)
        canvas.line(ends, [height] * len(ends), color=colour(it.ink), **LOOKS[it.kind])
        canvas.text(start + 0.28, height, it.label, "left")
    for note, height in zip(plot.notes, lines, strict=True):
        canvas.text(start, height, note, "left")


@dataclass(frozen=True)
class ForestRow:
    name: str
    count: str = ""
    estimate: Estimate | None = None  # a heading has none
    told: str = ""  # the estimate in figures
    is_whole: bool = False  # the indented rows under it are its parts


def forest(name: str, rows: Sequence[ForestRow], header: tuple[str, str], caption: str) -> Chart:
    """`header` names the counts and the estimates."""
    from foldwise.display.charts import colour

    left, width, step = 2.75, 2.1, 0.22
    known = [value for it in rows if it.estimate for value in vars(it.estimate).values() if value is not None]
    axis, bottom = Axis.around(header[1], known or [0, 1]), step * (len(rows) + 1.3)
    canvas = Canvas(6.5, bottom + BELOW)
    canvas.text(left - 0.15, step / 2, header[0], "right", weight="bold")
    canvas.text(6.45, step / 2, header[1], "right", weight="bold")
    canvas.scale(axis, left, bottom, width)
    for at, row in enumerate(rows, 1):
        height, is_part = step * (at + 0.6), bool(row.estimate) and not row.is_whole
        canvas.text(0.05 + 0.15 * is_part, height, row.name, "left", weight="normal" if is_part else "bold")
        canvas.text(left - 0.15, height, row.count, "right")
        canvas.text(6.45, height, row.told, "right")
        if row.estimate:
            shares = (np.array(list(vars(row.estimate).values()), dtype=np.float64) - axis.low) / (axis.high - axis.low)
            value, *ends = left + width * shares
            marker, ink = ("D", "black") if row.is_whole else ("s", colour(0))
            canvas.line(ends, [height] * 2, color=ink, linewidth=1.2)
            canvas.line([value], [height], markersize=4.5, marker=marker, color=ink)
    return Chart(name, canvas.figure, caption)


def short(text: str, most: int = 22) -> str:
    """Users' text, where room is scarce."""
    return text if len(text) <= most else f"{text[: most - 1]}…"


def diagonal(low: float = 0, high: float = 1) -> Series:
    return Series.of("guide", [low, high], [low, high], ink=GREY)


def band(x: Sequence[float], low: Sequence[float], high: Sequence[float], ink: int = 0) -> Series:
    return Series.of("band", [*x, *x[::-1]], [*low, *high[::-1]], ink=ink)


def round_limit(reached: float) -> float:
    """The end of an axis of shares."""
    return next((it for it in (0.05, 0.1, 0.2, 0.4, 0.6) if reached <= it), 1)
