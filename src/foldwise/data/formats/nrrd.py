"""NRRD, with an attached or a detached header."""

import bz2
import gzip
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.data.formats.gridded import companion, gridded_file
from foldwise.data.formats.stored import StoredFile
from foldwise.data.masks.schema import Mark
from foldwise.data.masks.values import outline_of
from foldwise.data.regions import Outline, Segments
from foldwise.data.sample import decoding
from foldwise.data.scan import Header, check_unpacked
from foldwise.errors import UnreadableSample

EIGHT_BIT = ("uchar", "unsigned char", "uint8", "uint8_t")
SPATIAL_KINDS = ("domain", "space", "???", "none")
TO_PATIENT_AXES = {
    **dict.fromkeys(("right-anterior-superior", "right-anterior-superior-time", "ras", "rast"), (-1, -1, 1)),
    **dict.fromkeys(("left-anterior-superior", "left-anterior-superior-time", "las", "last"), (1, -1, 1)),
}
MILLIMETRES = {"m": 1000.0, "cm": 10.0, "um": 0.001, "micron": 0.001, "microns": 0.001}
UNPACKERS: dict[str, Any] = {"gzip": gzip.open, "gz": gzip.open, "bzip2": bz2.open, "bz2": bz2.open}
WIDEST_VALUE = 8  # bytes


def open_file(path: Path) -> StoredFile:
    with path.open("rb") as file:
        header = nrrd.read_header(file)
        header_end = file.tell()
    detached = header.get("data file") or header.get("datafile")
    payload = (companion(path, detached), 0) if detached else (path, header_end)
    sizes = [int(side) for side in header["sizes"]]
    spatial = _spatial_axes(header, len(sizes))
    colours = math.prod(side for axis, side in enumerate(sizes) if axis not in spatial)
    kinds = {kind.lower() for kind in header.get("kinds", ())}
    segments = _segment_fields(path, header_end)
    layers, colours = (colours, 1) if segments else (1, colours)
    if colours > 1 and not any("color" in kind or kind == "vector" for kind in kinds):
        spatial, colours = list(range(len(sizes))), 1
    # A single time point is an axis of one.
    spare = [axis for axis in spatial if sizes[axis] == 1][::-1][: max(0, len(spatial) - 3)]
    spatial = [axis for axis in spatial if axis not in spare]

    def read() -> Array:
        _check_payload(*payload, header["encoding"], WIDEST_VALUE * math.prod(sizes))
        return np.moveaxis(nrrd.read(str(path))[0], spatial, range(len(spatial)))

    with_steps = partial(
        gridded_file,
        path,
        "NRRD",
        read=read,
        shape=tuple(sizes[axis] for axis in spatial),
        origin=_in_patient_axes(header, np.resize(header.get("space origin", 0.0), 3)),
        eight_bit=header["type"] in EIGHT_BIT,
        colours=colours,
        alpha="rgba-color" in kinds,
        oriented="space directions" in header,
        companions=payload[:1] if detached else (),
    )
    steps = _steps(header, spatial) if len(spatial) <= 3 else None
    if segments:
        return _segmentation(partial(with_steps, steps=steps), read, segments, layers)
    return replace(with_steps(steps=steps), earlier=with_steps(steps=None) if spare else None)


def _segment_fields(path: Path, header_end: int) -> list[dict[str, str]]:
    """Slicer's. They are read here because pynrrd drops every letter that is not ASCII."""
    with path.open("rb") as file:
        text = file.read(header_end).decode(errors="replace")
    fields: dict[str, dict[str, str]] = defaultdict(dict)
    for number, name, value in re.findall(r"^Segment(\d+)_(\w+):=(.*)$", text, re.MULTILINE):
        fields[number][name] = value.strip()
    return [{"Layer": number, "Name": f"Segment_{int(number) + 1}"} | it for number, it in fields.items()]


def _segmentation(
    gridded: Callable[..., StoredFile], read: Callable[[], Array], segments: list[dict[str, str]], layers: int
) -> StoredFile:
    """Segments that overlap are in several layers. Early versions gave each its own, and stated no value."""
    values = [int(it.get("LabelValue", 0)) for it in segments]

    def draw(_: Header, wanted: Collection[int]) -> Iterator[tuple[int, Outline | None, Header]]:
        with decoding("NRRD"):
            stack = read().reshape(-1, layers)
            for at in wanted:
                layer = stack[:, int(segments[at]["Layer"]) if layers > 1 else 0]
                scan = gridded(read=partial(np.asarray, layer == values[at] if values[at] else layer > 0)).load()
                yield at, outline_of(scan.values.reshape(scan.header.shape) > 0), scan.header

    marks = (
        Mark(value if layers == 1 and value else None, it["Name"]) for it, value in zip(segments, values, strict=True)
    )
    stored = gridded() if layers == 1 else gridded(read=lambda: read().reshape(-1, layers).max(axis=1))
    return replace(stored, segments=Segments(tuple(marks), draw, is_all=layers > 1))


def _spatial_axes(header: dict[str, Any], rank: int) -> list[int]:
    if "space directions" in header:
        return [axis for axis, step in enumerate(header["space directions"]) if np.isfinite(step).all()]
    return [axis for axis, kind in enumerate(header.get("kinds", ["domain"] * rank)) if kind in SPATIAL_KINDS]


def _steps(header: dict[str, Any], spatial: list[int]) -> Floats | None:
    if "space directions" in header:
        steps = np.array([header["space directions"][axis][:3] for axis in spatial], dtype=float)
    elif "spacings" in header and np.isfinite(header["spacings"][spatial]).all():
        steps = np.diag(header["spacings"][spatial])
    else:
        return None
    return _in_patient_axes(header, steps)


def _in_patient_axes(header: dict[str, Any], steps: Floats) -> Floats:
    unit = next((it for it in header.get("space units") or header.get("units") or () if it in MILLIMETRES), "mm")
    signs = TO_PATIENT_AXES.get(header.get("space", "").lower(), (1, 1, 1))
    return steps * signs[: steps.shape[-1]] * MILLIMETRES.get(unit, 1.0)


def _check_payload(path: Path, start: int, encoding: str, most: int) -> None:
    """pynrrd unpacks the whole stream before it compares the size with the header's."""
    if encoding not in UNPACKERS:
        check_unpacked(path.stat().st_size)
        return
    with path.open("rb") as file:
        file.seek(start)
        with UNPACKERS[encoding](file) as stream:
            size = 0
            while block := stream.read(2**22):
                size += len(block)
                check_unpacked(size)
                if size > most + 2**20:
                    raise UnreadableSample("it unpacks to far more than its header states")
