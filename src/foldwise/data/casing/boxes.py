"""A table of boxes: as each image's region, or with each box a sample."""

from dataclasses import replace
from functools import partial

import numpy as np

from foldwise.arrays import Floats
from foldwise.data.names import listed, quoted
from foldwise.data.regions import Box, Boxes, Cropped, LastOpened, clipped, grown, sides
from foldwise.data.sample import Reading, Sample
from foldwise.data.scales import measurements
from foldwise.data.scan import Header
from foldwise.data.tables.cells import Table
from foldwise.data.tables.headings import heading_key
from foldwise.data.tables.naming import Named
from foldwise.errors import FoldwiseError

STARTS = {
    "x": ("xmin", "minx", "x1", "x0", "left"),
    "y": ("ymin", "miny", "y1", "y0", "top"),
    "z": ("zmin", "z1", "z0"),
}
STOPS = {"x": ("xmax", "maxx", "x2", "right"), "y": ("ymax", "maxy", "y2", "bottom"), "z": ("zmax", "z2")}
SIZES = {"x": ("w", "width"), "y": ("h", "height"), "z": ("d", "depth")}
SURROUNDINGS = 1.0  # of a box's side, on each side: what stands for the whole image when the box is the sample


def give_boxes(reading: Reading, named: Named) -> None:
    spans = _spans(named.table)
    for at, rows in named.rows.items():
        if (sample := reading.samples[at]).source and sample.problem is None:
            boxes = {box for row in rows if (box := _box(sample, sample.source.header, spans[row]))}
            sample.region = Boxes(sample.source.header, tuple(sorted(boxes))) if boxes else None


def with_boxes_as_samples(reading: Reading, named: Named) -> Named:
    """Each sample gives way to its boxes, which are numbered by their place and not by the order of the rows."""
    spans, samples, rows = _spans(named.table), [], {}
    sources = {at: it.source for at, it in enumerate(reading.samples) if it.source}
    opened = LastOpened()
    for at, sample in enumerate(reading.samples):
        by_box: dict[Box, list[int]] = {}
        for row in named.rows.get(at, ()) if sample.source else ():
            if box := _box(sample, sources[at].header, spans[row]):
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


def box_columns(table: Table) -> set[str]:
    return {name for axis in "xyz" for name in _axis_columns(table, axis)[0]}


def _axis_columns(table: Table, axis: str) -> tuple[tuple[str, ...], Floats]:
    """Two columns, and the matrix that turns their numbers into a start and a stop."""
    keys = {heading_key(name).removeprefix("bbox").removeprefix("box"): name for name in table.columns}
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


def _spans(table: Table) -> Floats:
    """(rows, the file's axes x, y and perhaps z, start and stop). NaN where a row has no box."""
    spans = []
    for axis in "xyz":
        columns, matrix = _axis_columns(table, axis)
        if not columns and axis != "z":
            raise FoldwiseError(
                f"{table.name}: no columns give the boxes (it has {listed(table.columns)}). "
                "Head them xmin, ymin, xmax and ymax, or x, y, width and height, and for volumes add zmin and zmax."
            )
        if columns:
            cells = [table.columns[it] for it in columns]
            numbers = measurements([*cells[0], *cells[1]], f"{table.name}: {listed(columns)}")
            spans.append((matrix @ [[float(numbers[it] or "nan") for it in own] for own in cells]).T)
    found = np.stack(spans, axis=1)
    if np.isnan(found).all() or np.nanmax(found) < 1.5:
        raise FoldwiseError(
            f"{table.name}: the boxes are empty, or are fractions of the image. Give them in pixels from the top left."
        )
    return found


def _box(sample: Sample, header: Header, span: Floats) -> Box | None:
    if np.isnan(span).all():
        return None
    if len(span) != len(header.shape):
        raise FoldwiseError(
            f"The boxes have {len(span)} axes, and {quoted(sample.id)} has {len(header.shape)}. "
            "Give zmin and zmax for volumes, and only for them."
        )
    turned = header.place.from_file(span, header.shape) if header.place else span[::-1]
    if not np.isfinite(turned).all() or (box := clipped(turned[:, 0], turned[:, 1], header.shape)) is None:
        sample.exclude("its box is incomplete, empty or outside the image")
        return None
    return box
