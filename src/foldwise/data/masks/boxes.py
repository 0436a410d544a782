"""A table of boxes: as each image's region, or with each box a sample."""

import re
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldwise.arrays import Floats
from foldwise.data.formats.annotations import turned
from foldwise.data.regions import Box, Boxes, Cropped, LastOpened, clipped, grown, sides
from foldwise.data.sample import Reading, Sample
from foldwise.data.scan import Header
from foldwise.data.tables.cells import TextTable
from foldwise.data.tables.matching import MatchedTable
from foldwise.errors import FoldwiseError
from foldwise.names import heading_key, listed, quoted
from foldwise.targets.scales import measurements

STARTS = {
    "x": ("xmin", "minx", "x1", "x0", "left"),
    "y": ("ymin", "miny", "y1", "y0", "top"),
    "z": ("zmin", "z1", "z0"),
}
STOPS = {"x": ("xmax", "maxx", "x2", "right"), "y": ("ymax", "maxy", "y2", "bottom"), "z": ("zmax", "z2")}
SIZES = {"x": ("w", "width"), "y": ("h", "height"), "z": ("d", "depth")}
FRAMES = ("original", "orig", "image", "img", "")  # before "width", these name the picture's own
UNIT = re.compile(r"(?:px|pixels?|percent|pct|norm|normali[sz]ed)$")
FAR_MORE_THAN_100, FEWEST_TO_DOUBT = 150, 5
SURROUNDINGS = 1.0  # of a box's side, on each side: what stands for the whole image when the box is the sample


def give_boxes(reading: Reading, named: MatchedTable) -> None:
    spans = _Spans.of(named, reading.samples)
    for at, rows in named.rows.items():
        if (sample := reading.samples[at]).source and sample.problem is None:
            boxes = {box for row in rows if (box := spans.box(sample, sample.source.header, row))}
            sample.region = Boxes(sample.source.header, tuple(sorted(boxes))) if boxes else None


def with_boxes_as_samples(reading: Reading, named: MatchedTable) -> MatchedTable:
    """Each sample gives way to its boxes, which are numbered by their place and not by the order of the rows."""
    spans, samples, rows = _Spans.of(named, reading.samples), [], {}
    sources = {at: it.source for at, it in enumerate(reading.samples) if it.source}
    opened = LastOpened()
    for at, sample in enumerate(reading.samples):
        by_box: dict[Box, list[int]] = {}
        for row in named.rows.get(at, ()) if sample.source else ():
            if box := spans.box(sample, sources[at].header, row):
                by_box.setdefault(box, []).append(row)
        if not by_box or sample.problem:
            sample.exclude("it has no box")
            samples.append(sample)
            continue
        source = sources[at]
        for number, box in enumerate(sorted(by_box), 1):
            around = grown(box, SURROUNDINGS * np.array(sides(box)), source.header.shape)
            crop = Cropped(source.header, around, source.digest, partial(opened, source))
            inside = tuple((start - it, stop - it) for (start, stop), (it, _) in zip(box, around, strict=True))
            rows[len(samples)] = by_box[box]
            region, name = Boxes(crop.header, (inside,)), f"{sample.id}#box-{number}"
            samples.append(replace(sample, id=name, source=crop, region=region, picture=sample.id, slices=()))
    reading.samples = samples
    return replace(named, rows=rows, covered={})


def box_columns(table: TextTable) -> set[str]:
    spans = {name for axis in "xyz" for name in _axis_columns(table, axis)[0]}
    return spans | set(_frame_columns(table)) | {it for it in table.columns if heading_key(it) == "rotation"}


def _key(heading: str) -> str:
    return UNIT.sub("", heading_key(heading).removeprefix("bbox").removeprefix("box"))


def _axis_columns(table: TextTable, axis: str) -> tuple[tuple[str, ...], Floats]:
    """Two columns, and the matrix that turns their numbers into a start and a stop."""
    keys = {_key(name): name for name in sorted(table.columns, key=lambda it: "box" in it.lower())}
    centres = (f"c{axis}", f"{axis}c", f"{axis}center", f"{axis}centre", f"center{axis}", f"centre{axis}")
    for firsts, seconds, matrix in (
        ((f"{axis}0",), (f"{axis}1",), [[1, 0], [0, 1]]),
        (STARTS[axis], STOPS[axis], [[1, 0], [0, 1]]),
        (centres, SIZES[axis], [[1, -0.5], [1, 0.5]]),
        ((*STARTS[axis], axis), SIZES[axis], [[1, 0], [1, 1]]),
    ):
        pair = [next((keys[it] for it in names if it in keys), "") for names in (firsts, seconds)]
        if all(pair):
            return tuple(pair), np.array(matrix)
    return (), np.eye(2)


def _frame_columns(table: TextTable) -> tuple[str, ...]:
    """The width and the height of the picture that the boxes were drawn on, if the table states them."""
    taken = {name for axis in "xy" for name in _axis_columns(table, axis)[0]}
    keys = {heading_key(name): name for name in table.columns if name not in taken}
    pairs = (
        (f"{it}{across}", f"{it}{down}") for it in FRAMES for across, down in zip(SIZES["x"], SIZES["y"], strict=True)
    )
    return next((tuple(map(keys.__getitem__, it)) for it in pairs if set(it) <= set(keys)), ())


def _numbers(named: MatchedTable, columns: list[str]) -> dict[str, Floats]:
    """NaN for a blank, and in a row of totals or any other that names no sample. All share one decimal mark."""
    table, rows = named.table, {row for own in named.rows.values() for row in own}
    cells = {name: [cell * (row in rows) for row, cell in enumerate(table.columns[name])] for name in columns}
    subject = f"{table.name}: one of {listed(columns)}"
    numbers = measurements((it for own in cells.values() for it in own), subject, may_relabel=False)
    return {name: np.array([float(numbers[it] or "nan") for it in own]) for name, own in cells.items()}


@dataclass(frozen=True)
class _Spans:
    """A table's boxes. What their numbers count is decided once, from all the rows."""

    spans: Floats  # (rows, the file's axes x, y and perhaps z, start and stop). NaN where a row has no box
    whole: float | None  # what stands for a whole side, unless they count pixels
    frames: Floats  # (rows, x and y): the stated size of the picture, or NaN
    degrees: Floats  # clockwise about the top left corner

    @classmethod
    def of(cls, named: MatchedTable, samples: list[Sample]) -> "_Spans":
        table = named.table
        axes, stated = [_axis_columns(table, it) for it in "xyz"], _frame_columns(table)
        if not (axes[0][0] and axes[1][0]):
            raise FoldwiseError(
                f"{table.name}: no columns give the boxes (it has {listed(table.columns)}). "
                "Head them xmin, ymin, xmax and ymax, or x, y, width and height, and for volumes add zmin and zmax."
            )
        turns = [it for it in table.columns if heading_key(it) == "rotation"]
        numbers = _numbers(named, [*(it for columns, _ in axes for it in columns), *stated, *turns])
        spans = np.stack([(matrix @ [numbers[it] for it in columns]).T for columns, matrix in axes if columns], axis=1)
        if np.isnan(spans).all():
            raise FoldwiseError(f"{table.name}: the boxes are empty. Give them in pixels from the top left.")
        lengths = [min(it.header.shape[-2:]) for at in named.rows if (it := samples[at].source)]
        whole = _whole(table, spans, float(np.median(lengths or [0])))
        unknown = np.full((len(table), 2), np.nan)
        frames = np.column_stack([numbers[it] for it in stated]) if stated else unknown
        # A bare "width" beside xmin and xmax may as well be the box's.
        if stated and heading_key(stated[0]) in SIZES["x"] and (whole or np.mean(spans[:, :2, 1] > frames) > 0.1):
            frames = unknown
        return cls(spans, whole, frames, np.nan_to_num(numbers[turns[0]]) if turns else np.zeros(len(table)))

    def box(self, sample: Sample, header: Header, row: int) -> Box | None:
        span, frame, own = self.spans[row], self.frames[row], np.array(header.shape[::-1])
        if np.isnan(span).all():
            return None
        if len(span) != len(header.shape):
            raise FoldwiseError(
                f"The boxes have {len(span)} axes, and {quoted(sample.id)} has {len(header.shape)}. "
                "Give zmin and zmax for volumes, and only for them."
            )
        if header.kind == "image":
            frame = frame if (frame > 0).all() else own
            span = span * frame[:, None] / self.whole if self.whole else span
            if self.degrees[row]:
                corners = np.array(turned(span[:, 0], np.diff(span).ravel(), self.degrees[row]))
                span = np.column_stack([corners.min(axis=0), corners.max(axis=0)])
            # Sets are shared shrunk, and even squeezed square. Swapped sides mean that the picture was turned.
            if own[0] != own[1] and (frame == own[::-1]).all():
                sample.exclude("its box was drawn on the picture turned on its side")
                return None
            span = (span * (own / frame)[:, None]).round(3)
        span = header.place.from_file(span, header.shape) if header.place else span[::-1]
        if not np.isfinite(span).all() or (box := clipped(span[:, 0], span[:, 1], header.shape)) is None:
            sample.exclude("its box is incomplete, empty or outside the image")
            return None
        return box


def _whole(table: TextTable, spans: Floats, usual_side: float) -> float | None:
    """1 for fractions of the picture, 100 for percentages, and None for pixels."""
    columns = [name for axis in "xy" for name in _axis_columns(table, axis)[0]]
    units = {match[0] for it in columns if (match := UNIT.search(heading_key(it)))}
    known, whole = spans[~np.isnan(spans).all(axis=(1, 2))], None
    # One row with a slip must not change what all the others mean.
    reach = np.sort(np.nanmax(known, axis=(1, 2)))[-1 - (len(known) + 15) // 20]
    has_decimals = bool((known % 1 > 0).any())
    are_marked = any("%" in it for name in columns for it in (name, *table.columns[name]))
    if units & {"px", "pixel", "pixels"}:
        return None
    if are_marked or units & {"percent", "pct"}:
        whole = 100.0
    elif reach < 1.5:
        whole = 1.0
    elif reach < 101 and spans.shape[1] == 2:
        # Label Studio gives percentages, with the picture's original_width beside them.
        if has_decimals and "originalwidth" in map(heading_key, table.columns):
            whole = 100.0
        elif usual_side > FAR_MORE_THAN_100 and (len(known) >= FEWEST_TO_DOUBT or has_decimals):
            raise FoldwiseError(
                f"{table.name}: the boxes stay below 100, in pictures of about {usual_side:.0f} pixels, so they may "
                f"be percentages. Say which in the heading: rename {quoted(columns[0])} to "
                f"{quoted(f'{columns[0]} %')} or {quoted(f'{columns[0]} px')}."
            )
    if whole and spans.shape[1] > 2:
        raise FoldwiseError(f"{table.name}: the boxes are shares of the image. For volumes, give them in voxels.")
    return whole
