"""TIFF of any depth. Several pages of one size are a volume, in the order of the pages."""

import logging
import math
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, TiffFile

from foldwise.arrays import Array
from foldwise.data.dataset import Header
from foldwise.data.formats import pictures
from foldwise.data.formats.stored import StoredFile, channels_of, is_eight_bit
from foldwise.data.limits import check_shape, check_unpacked
from foldwise.errors import UnreadableSample

MILLIMETRES = {"m": 1000.0, "cm": 10.0, "mm": 1.0, "nm": 1e-6}
MILLIMETRES |= dict.fromkeys(("um", "µm", "\\u00B5m", "micron", "microns"), 0.001)
ORIENTATION_TAG = 274

logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_file(path: Path) -> StoredFile:
    with TiffFile(path) as tiff:
        page: Any = tiff.series[0].keyframe
        sides, colours = _layout(tiff)
        check_shape(sides)
        check_unpacked(math.prod(sides) * colours * page.dtype.itemsize)
        plain = page.photometric in (
            PHOTOMETRIC.MINISWHITE,
            PHOTOMETRIC.MINISBLACK,
            PHOTOMETRIC.RGB,
            PHOTOMETRIC.PALETTE,
        )
        if not plain and len(sides) == 2:
            return pictures.open_file(path)  # Pillow knows CMYK, YCbCr and Lab.
        if not plain and page.compression != tifffile.COMPRESSION.JPEG:
            raise UnreadableSample(f"its pages are {page.photometric.name}; save them as grey or RGB")
        if _orientation(page) > 4:
            sides = (*sides[:-2], sides[-1], sides[-2])
        palette = page.photometric == PHOTOMETRIC.PALETTE
        eight_bit = palette or is_eight_bit(page.dtype)
        if len(sides) == 3:
            header = Header("volume", sides, 1, "TIFF", eight_bit, _spacing(tiff))
        else:
            header = Header("image", sides, 3 if palette else channels_of(colours), "TIFF", eight_bit)
    return StoredFile(header, path, partial(_decode, volume=len(sides) == 3))


def _stacked_series(tiff: Any) -> list[Any]:
    """Pages that were appended one by one are each a series. A thumbnail has another size."""
    first = tiff.series[0]
    if set(first.axes) - set("YXS"):
        return [first]
    return [series for series in tiff.series if (series.shape, series.dtype) == (first.shape, first.dtype)]


def _axes(series: Any) -> str:
    # ImageJ and OME store colour as channels.
    colour = "C" in series.axes and "S" not in series.axes and series.shape[series.axes.index("C")] == 3
    return str(series.axes.replace("C", "S") if colour else series.axes)


def _layout(tiff: Any) -> tuple[tuple[int, ...], int]:
    series = _stacked_series(tiff)
    sizes = list(zip(_axes(series[0]), series[0].shape, strict=True))
    named = dict(sizes)
    stacked = [side for side in (len(series), *(side for axis, side in sizes if axis not in "YXS")) if side > 1]
    if len(stacked) > 1 or named.get("S", 1) > 4:
        sides = " × ".join(map(str, series[0].shape))
        raise UnreadableSample(f"it is not one picture or volume ({sides}); save each time point or channel by itself")
    return (*stacked, named["Y"], named["X"]), named.get("S", 1)


def _decode(path: Path, volume: bool) -> Array:
    with TiffFile(path) as tiff:
        series, page = _stacked_series(tiff), tiff.series[0].keyframe
        if any(frame is None for each in series for frame in each.pages):
            raise UnreadableSample("some of its pages are missing")
        axes = _axes(series[0])
        values = (
            series[0].asarray(maxworkers=1)[None] if len(series) == 1 else np.stack([it.asarray() for it in series])
        )
        values = np.moveaxis(values, 1 + axes.index("S"), -1) if "S" in axes else values[..., None]
        values = np.moveaxis(_as_shown(values.reshape(-1, *values.shape[-3:]), page), 0, 2)
        values = pictures.upright(values, _orientation(page))
    if not volume:
        return values[:, :, 0]
    return np.moveaxis(values[..., 0] if values.shape[-1] == 1 else values, 2, 0)


def _as_shown(values: Array, page: Any) -> Array:
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        return palette.astype(np.uint8)[values[..., 0].astype(np.uint16)]
    if page.extrasamples and page.extrasamples[-1] == tifffile.EXTRASAMPLE.UNSPECIFIED and values.shape[-1] in (2, 4):
        values = values[..., :-1]
    white = 2**page.bitspersample - 1
    if page.bitspersample < 8:
        values, white = values.astype(np.uint8) * np.uint8(255 // white), 255
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return (white if values.dtype.kind == "u" else values.max() + values.min()) - values
    return values


def _orientation(page: Any) -> int:
    return int(page.tags.valueof(ORIENTATION_TAG, 1))


def _spacing(tiff: Any) -> tuple[float, ...] | None:
    spacing: tuple[float, ...] = (0.0,)
    if tiff.is_ome:
        pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
        stated = {} if pixels is None else pixels.attrib
        spacing = tuple(
            float(stated.get(f"PhysicalSize{axis}", 0))
            * MILLIMETRES.get(stated.get(f"PhysicalSize{axis}Unit", "µm"), 0)
            for axis in "ZYX"
        )
    elif (imagej := tiff.imagej_metadata) and imagej.get("unit") in MILLIMETRES:
        across, down = tiff.pages.first.get_resolution()
        spacing = tuple(
            MILLIMETRES[imagej["unit"]] * it for it in (abs(imagej.get("spacing", 1)), 1 / down, 1 / across)
        )
    return tuple(float(f"{step:.5g}") for step in spacing) if min(spacing) > 0 else None
