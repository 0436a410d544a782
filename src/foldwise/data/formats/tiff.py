"""TIFF of any depth. Several pages of one size are a volume, in the order of the pages, unless they are channels."""

import logging
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile

from foldwise.arrays import Array
from foldwise.data.formats import pictures
from foldwise.data.formats.arrays import has_channels_last
from foldwise.data.formats.stored import StoredFile, channels_of, is_eight_bit, kept_channels
from foldwise.data.scan import MAX_PIXELS, PYRAMID, Header, check_shape, check_unpacked
from foldwise.errors import UnreadableSample
from foldwise.words import later

MILLIMETRES = {"m": 1000.0, "cm": 10.0, "mm": 1.0, "nm": 1e-6}
MILLIMETRES |= dict.fromkeys(("um", "µm", "\\u00B5m", "micron", "microns"), 0.001)
ORIENTATION_TAG = 274
PLAIN = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)

logging.getLogger("tifffile").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class PageLayout:
    series: tuple[int, ...]  # which of the file's series hold the image
    axes: str  # of each, in tifffile's letters, with S for every axis of channels
    separate: bool  # the channels are not grey or colour with alpha
    kept: int | None = None  # how many channels are used, if not all
    level: int = 0  # of a pyramid


def open_file(path: Path) -> StoredFile:
    with TiffFile(path) as tiff:
        layout = _layout(tiff)
        if math.prod(full := _sides(tiff.series[layout.series[0]])) > MAX_PIXELS:
            return _smaller_level(path, tiff, layout, full)
        stored = _stored(path, tiff, layout)
        if layout.separate and (earlier := _earlier_layout(tiff, layout)):
            with suppress(UnreadableSample):
                stored = replace(stored, earlier=_stored(path, tiff, earlier))
        return stored


def _sides(series: Any) -> tuple[int, int]:
    return series.keyframe.imagelength, series.keyframe.imagewidth


def _smaller_level(path: Path, tiff: Any, layout: PageLayout, full: tuple[int, int]) -> StoredFile:
    """The finest level of a pyramid that is within the limit. A slide's label and overview have other proportions."""
    levels = {
        (full[1] / sides[1], at, level)
        for at, series in enumerate(tiff.series)
        for level, sides in enumerate(map(_sides, series.levels))
        if math.prod(sides) <= MAX_PIXELS and math.isclose(sides[0] * full[1], sides[1] * full[0], rel_tol=0.01)
        if series.levels[level].keyframe.is_tiled or level
    }
    if not levels:
        check_shape(full)
    factor, at, level = min(levels)
    stored = _stored(path, tiff, replace(layout, series=(at,), level=level))
    spacing = stored.header.spacing and (
        *stored.header.spacing[:-2],
        *(it * factor for it in stored.header.spacing[-2:]),
    )
    remark = later(
        "too many pixels, and so only the pyramid's level of 1/{factor} of the full width was read (for more detail, "
        "cut whole slides into tiles with a tool such as QuPath)",
        factor=round(factor),
    )
    return replace(stored, header=replace(stored.header, file_type=PYRAMID, spacing=spacing), remark=remark)


def _stored(path: Path, tiff: Any, layout: PageLayout) -> StoredFile:
    first = tiff.series[layout.series[0]].levels[layout.level]
    page, sizes = first.keyframe, list(zip(layout.axes, first.shape, strict=True))
    stacked = [side for side in (len(layout.series), *(side for axis, side in sizes if axis not in "YXS")) if side > 1]
    if len(stacked) > 1:
        shape = " × ".join(map(str, first.shape))
        raise UnreadableSample(f"it is not one picture or volume ({shape}); save each time point by itself")
    sides = (*stacked, *(dict(sizes)[axis] for axis in ("XY" if _orientation(page) > 4 else "YX")))
    count, volume = math.prod(side for axis, side in sizes if axis == "S"), bool(stacked)
    check_shape(sides)
    check_unpacked(math.prod(sides) * count * page.dtype.itemsize)
    if page.photometric not in PLAIN and not volume and page.index == 0 and not layout.level:
        return pictures.open_file(path)  # Pillow knows CMYK, YCbCr and Lab.
    if page.photometric not in PLAIN and page.compression != tifffile.COMPRESSION.JPEG:
        raise UnreadableSample(f"its pages are {page.photometric.name}; save them as grey or RGB")
    palette = page.photometric == PHOTOMETRIC.PALETTE and not layout.separate
    eight_bit = palette or is_eight_bit(page.dtype)
    if layout.separate:
        channels = count if "C" in first.axes else kept_channels(count, volume, eight_bit)
    else:
        channels = 1 if volume else 3 if palette else channels_of(count)
    spacing = _spacing(tiff, "ZYX" if volume else "XY" if _orientation(page) > 4 else "YX")
    header = Header("volume" if volume else "image", sides, channels, "TIFF", eight_bit, spacing)
    return StoredFile(header, path, partial(_decode, layout=layout, volume=volume))


def _layout(tiff: Any) -> PageLayout:
    """The largest image: a file may also hold a thumbnail, before or after it."""
    areas = [math.prod(_sides(series)) for series in tiff.series]
    at = areas.index(max(areas))
    first = tiff.series[at]
    if tiff.is_ome and (scenes := sum(2 * area > max(areas) for area in areas)) > 1:
        raise UnreadableSample(f"it holds {scenes} scenes; save each as a file of its own")
    axes = str(first.axes).replace("C", "S")
    # Saving an array whose channels come last makes a page of each row.
    if first.kind == "shaped" and axes in ("QYX", "QQYX") and has_channels_last(first.shape):
        axes = "ZYXS"[-len(axes) :]
    # Pages that were appended one by one are each a series.
    alike = [at for at, it in enumerate(tiff.series) if (it.shape, it.dtype) == (first.shape, first.dtype)]
    separate = axes != first.axes or ("S" in axes and not _is_for_display(first))
    return PageLayout((at,) if set(first.axes) - set("YXS") else tuple(alike), axes, separate)


def _is_for_display(series: Any) -> bool:
    """Whether a pixel's samples are grey or colour, perhaps with transparency."""
    page = series.keyframe
    if not is_eight_bit(page.dtype) or not page.extrasamples:
        return is_eight_bit(page.dtype) and page.photometric > PHOTOMETRIC.MINISBLACK
    # Scientific writers call a fourth channel alpha merely because it is the fourth.
    scientific = series.kind in ("shaped", "ome", "imagej")
    return len(page.extrasamples) == 1 and page.extrasamples[0] != EXTRASAMPLE.UNSPECIFIED and not scientific


def _earlier_layout(tiff: Any, layout: PageLayout) -> PageLayout | None:
    """Channels were slices unless there were three, and an extra sample of no stated meaning was dropped."""
    first = tiff.series[layout.series[0]]
    page = first.keyframe
    if "S" not in first.axes:
        return None if first.sizes.get("channel") == 3 else PageLayout(layout.series, first.axes, False)
    dropped = page.extrasamples[-1:] == (EXTRASAMPLE.UNSPECIFIED,) and page.samplesperpixel in (2, 4)
    return PageLayout(layout.series, first.axes, False, page.samplesperpixel - 1) if dropped else None


def _decode(path: Path, layout: PageLayout, volume: bool) -> Array:
    with TiffFile(path) as tiff:
        series: list[Any] = [tiff.series[at].levels[layout.level] for at in layout.series]
        if any(frame is None for each in series for frame in each.pages):
            raise UnreadableSample("some of its pages are missing")
        arrays = [each.asarray(maxworkers=1) for each in series]
        values, page = arrays[0][None] if len(arrays) == 1 else np.stack(arrays), series[0].keyframe
        height, width = (values.shape[1 + layout.axes.index(axis)] for axis in "YX")
        channel_axes = [1 + at for at, axis in enumerate(layout.axes) if axis == "S"]
        count = math.prod(values.shape[axis] for axis in channel_axes)
        values = np.moveaxis(values, channel_axes, range(-len(channel_axes), 0)).reshape(-1, height, width, count)
        values = np.moveaxis(_as_shown(values[..., : layout.kept], page), 0, 2)
        values = pictures.upright(values, _orientation(page))
    if not volume:
        return values[:, :, 0]
    return np.moveaxis(values[..., 0] if values.shape[-1] == 1 else values, 2, 0)


def _as_shown(values: Array, page: Any) -> Array:
    if page.photometric == PHOTOMETRIC.PALETTE and values.shape[-1] == 1:
        palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        return palette.astype(np.uint8)[values[..., 0].astype(np.uint16)]
    white = 2**page.bitspersample - 1
    if page.bitspersample < 8:
        values, white = values.astype(np.uint8) * np.uint8(255 // white), 255
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return (white if values.dtype.kind == "u" else values.max() + values.min()) - values
    return values


def _orientation(page: Any) -> int:
    return int(page.tags.valueof(ORIENTATION_TAG, 1))


def _spacing(tiff: Any, axes: str) -> tuple[float, ...] | None:
    """Plain TIFF's dots per inch are a printer's, and are not used."""
    spacing: tuple[float, ...] = (0.0,)
    if tiff.is_ome:
        pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
        stated = {} if pixels is None else pixels.attrib
        spacing = tuple(
            float(stated.get(f"PhysicalSize{axis}", 0))
            * MILLIMETRES.get(stated.get(f"PhysicalSize{axis}Unit", "µm"), 0)
            for axis in axes
        )
    elif (imagej := tiff.imagej_metadata) and imagej.get("unit") in MILLIMETRES:
        across, down = tiff.pages.first.get_resolution()
        steps = {"Z": abs(imagej.get("spacing", 1)), "Y": 1 / down, "X": 1 / across}
        spacing = tuple(MILLIMETRES[imagej["unit"]] * steps[axis] for axis in axes)
    return tuple(float(f"{step:.5g}") for step in spacing) if min(spacing) > 0 else None
