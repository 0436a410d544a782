"""The one path from a scan to a model's input: channels, intensity and resampling, in training and in prediction."""

import colorsys
import math
from dataclasses import replace

import numpy as np
from PIL import Image

from foldwise.arrays import Array, Floats, Pixels
from foldwise.data.formats.stored import as_scan, channels_of
from foldwise.data.preprocessing import Preprocessing, Window
from foldwise.data.scan import Header, Scan
from foldwise.errors import UnreadableSample
from foldwise.words import counted

PERCENTILES = (0.5, 99.5)
VALUES_TO_INSPECT = 250_000
VALUES_AT_ONCE = 2**22
USUAL_WHITES = (255.0, 4095.0, 65535.0)

WIDEST_GAP = 4  # voxels between neighbouring cuts, so that all pass through a small finding


def separate_channels(header: Header) -> int:
    """How many, or 0 for a grey sample or a colour picture."""
    return 0 if header.channels == 1 or (header.kind, header.channels) == ("image", 3) else header.channels


def ends_in_filler(values: Array) -> bool:
    """Whether this is grey or RGB with an alpha channel that hides nothing, as libraries often hand pictures over."""
    return values.shape[-1] in (2, 4) and bool(0 < values[..., -1].min() == values[..., -1].max())


def as_planned(scan: Scan, preprocessing: Preprocessing) -> Scan:
    """The scan in the form that the model was trained on."""
    if preprocessing.revision == 1 and scan.earlier:
        scan = scan.earlier()
    header, wanted = scan.header, preprocessing.separate_channels
    if header.kind != preprocessing.kind:
        found, taken = ("volume", "pictures") if header.kind == "volume" else ("picture", "volumes")
        raise UnreadableSample(f"it is a {found}, and the model takes {taken}")
    if separate_channels(header) == wanted:
        return scan
    if not wanted and (header.channels <= 4 if preprocessing.revision == 1 else ends_in_filler(scan.values)):
        channels = channels_of(header.channels) if header.kind == "image" else 1
        return as_scan(scan.values, replace(header, channels=channels))
    raise UnreadableSample(
        f"it has {counted(header.channels, 'channel')}, and the model takes {wanted or 'grey or colour'}"
    )


def channel_views(channels: list[Pixels], colours: int) -> Pixels:
    """A blend in which each channel has its own hue, then each channel in grey.

    A model averages over views. The grey ones show it each channel undisturbed, and the blend tells it which is which.
    """
    hues = np.array([colorsys.hsv_to_rgb(at / len(channels), 1, 1) for at in range(len(channels))], np.float32)
    weights = hues if colours == 3 else np.ones((len(channels), 1), np.float32)
    blend = np.rint(np.concatenate(channels, axis=-1) @ (weights / weights.sum(axis=0))).astype(np.uint8)
    return np.concatenate([np.repeat(views, colours // views.shape[-1], axis=-1) for views in (blend, *channels)])


def levels(scan: Scan, preprocessing: Preprocessing) -> Pixels:
    values, rule, window = scan.values, preprocessing.intensity, preprocessing.window
    if scan.viewed and rule in ("8-bit", "viewer") and preprocessing.revision > 1:
        return scan.viewed()
    if rule == "percentiles":
        return windowed(values, own_range(values))
    if not preprocessing.deep:
        shown = values if scan.header.eight_bit else windowed(values, _display_range(scan, preprocessing))
        return windowed(shown, window) if window else shown
    # An 8-bit export was windowed when it was saved. A window of thousands would turn it black.
    if scan.header.eight_bit:
        return values
    if rule == "channels":
        channels = zip(np.moveaxis(values, -1, 0), preprocessing.channel_windows, strict=True)
        return np.stack([windowed(channel, own or own_range(channel)) for channel, own in channels], axis=-1)
    return windowed(values, window or own_range(values))


def windowed(values: Array, window: Window) -> Pixels:
    low, high = window
    scale = np.float32(255 / (high - low) if high > low else 0)
    result = np.empty(values.shape, np.uint8)
    step = max(1, VALUES_AT_ONCE * len(values) // values.size)
    for start in range(0, len(values), step):
        block = np.clip(values[start : start + step].astype(np.float32), low, high)
        result[start : start + step] = np.rint((block - np.float32(low)) * scale)
    return result


def thinned(values: Array, most: int = VALUES_TO_INSPECT) -> Array:
    """About `most` of the values or fewer, evenly spread."""
    axes = [side > 4 for side in values.shape]
    step = math.ceil((values.size / most) ** (1 / max(1, sum(axes))))
    return values[tuple(slice(None, None, step if long else 1) for long in axes)]


def own_range(values: Array) -> Window:
    low, high = np.percentile(thinned(values).astype(np.float32), PERCENTILES)
    # A small object on a flat background lies wholly outside the percentiles.
    return (float(low), float(high)) if high > low else (float(values.min()), float(values.max()))


def plain_white(values: Array) -> float | None:
    """White for what is only an 8-bit picture in another type: floats up to 1, or other numbers up to 255."""
    if values.dtype.str[1:] == "u2" or values.min() < 0 or (high := values.max()) > 255:
        return None
    return 1.0 if values.dtype.kind == "f" and high <= 1 else 255.0


def _display_range(scan: Scan, preprocessing: Preprocessing) -> Window:
    """How a deep file would have been saved in 8 bits."""
    values = scan.values
    if scan.header.display:
        return scan.header.display
    # The first revision gave each file the smallest scale that held it, which brightens a dark one.
    whites = USUAL_WHITES if preprocessing.revision == 1 else (preprocessing.deep_white or 0,)
    white = plain_white(values) or next((white for white in whites if values.max() <= white), None)
    return (0, white) if white and values.min() >= 0 else own_range(values)


def volume_views(volume: Pixels, spacing: tuple[float, ...] | None, preprocessing: Preprocessing) -> Pixels:
    """The volume stands in the middle of the field of view, on black."""
    extent = np.array(volume.shape) * voxel_size(spacing, preprocessing.spacing)
    share = extent / np.array(preprocessing.field_of_view or [extent.max()] * 3)
    # A volume that overflows is shrunk, since a crop could cut off the finding.
    share /= max(1.0, share.max())
    if len(preprocessing.size) == 3:
        depth, rows, columns = map(_weights, volume.shape, share, preprocessing.size)
        views = [np.tensordot(depth, np.stack([rows @ plane @ columns.T for plane in volume]), 1)]
    else:
        views = []
        for axis, count in enumerate(preprocessing.planes):
            rows, columns = map(_weights, np.delete(volume.shape, axis), np.delete(share, axis), preprocessing.size)
            views += [rows @ plane @ columns.T for plane in planes(volume, axis, count, preprocessing.slabs)]
    return np.rint(np.stack(views)).clip(0, 255).astype(np.uint8)


def voxel_size(spacing: tuple[float, ...] | None, typical: tuple[float, ...] | None) -> Floats:
    """A scan that states no spacing has the typical one. A model that knows no millimetres counts voxels."""
    return np.array((spacing or typical) if typical else (1.0, 1.0, 1.0))


def planes(volume: Pixels, axis: int, count: int = 1, slabs: bool = False) -> list[Floats]:
    """Planes across an axis, as a radiologist views them: the head at the top."""
    stack = np.moveaxis(volume if axis == 0 else volume[::-1], axis, 0)
    if slabs:
        # Each is the mean of its share of the volume, so that nothing falls between two planes.
        edges = np.linspace(0, len(stack), count + 1)[:, None] - np.arange(len(stack))
        weights = np.diff(edges.clip(0, 1), axis=0).astype(np.float32) * np.float32(count / len(stack))
    else:
        gap = min(len(stack) / (count + 1), WIDEST_GAP)
        centres = (len(stack) - 1) / 2 + gap * (np.arange(count) - (count - 1) / 2)
        weights = _triangles(centres.clip(0, len(stack) - 1), len(stack), 1.0)
    return [np.asarray(sum(row[at] * stack[at] for at in np.flatnonzero(row))) for row in weights]


def _weights(voxels: int, share: float, pixels: int) -> Floats:
    """(pixels, voxels): linear resampling, smoothed where it shrinks, into the middle `share` of the pixels."""
    step = voxels / (share * pixels)
    centres = (np.arange(pixels) + 0.5 - pixels / 2) * step + voxels / 2
    covered = (np.minimum(centres + step / 2, voxels) - np.maximum(centres - step / 2, 0)).clip(0) / step
    inside = _triangles((centres - 0.5).clip(0, voxels - 1), voxels, max(step, 1.0))
    return inside * covered[:, None].astype(np.float32)


def _triangles(centres: Floats, voxels: int, radius: float) -> Floats:
    weights = (1 - np.abs(np.arange(voxels) - centres[:, None]) / radius).clip(0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def prepare(scan: Scan, preprocessing: Preprocessing) -> Pixels:
    """uint8 of shape (views, *size, channels). It depends on this scan alone."""
    scan = as_planned(scan, preprocessing)
    shown, spacing = levels(scan, preprocessing), scan.header.spacing
    if preprocessing.separate_channels:
        channels = [_views(channel, spacing, preprocessing) for channel in np.moveaxis(shown, -1, 0)]
        return channel_views(channels, preprocessing.channels)
    views = _views(shown, spacing, preprocessing)
    return np.repeat(views, preprocessing.channels // views.shape[-1], axis=-1)


def _views(shown: Pixels, spacing: tuple[float, ...] | None, preprocessing: Preprocessing) -> Pixels:
    if preprocessing.kind == "volume":
        return volume_views(shown, spacing, preprocessing)[..., None]
    height, width = preprocessing.size
    picture = as_picture(np.atleast_3d(shown))
    if preprocessing.channels == 1:
        picture = picture.convert("L")
    return np.asarray(picture.resize((width, height), Image.Resampling.BICUBIC)).reshape(1, height, width, -1)


def as_picture(pixels: Pixels) -> Image.Image:
    return Image.fromarray(np.ascontiguousarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels))
