"""From stored values to the 0 to 255 that a model sees."""

import math

import numpy as np

from foldwise.arrays import Array, Pixels
from foldwise.data.dataset import Scan
from foldwise.data.preprocessing import Preprocessing, Window

PERCENTILES = (0.5, 99.5)
VALUES_TO_INSPECT = 250_000
VALUES_AT_ONCE = 2**22
USUAL_WHITES = (255.0, 4095.0, 65535.0)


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
