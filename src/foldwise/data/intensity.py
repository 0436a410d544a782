"""From stored values to the 0 to 255 that a model sees."""

import math

import numpy as np

from foldwise.arrays import Array, Pixels
from foldwise.data.dataset import Scan
from foldwise.data.preprocessing import Preprocessing

PERCENTILES = (0.5, 99.5)
VALUES_TO_INSPECT = 250_000
VALUES_AT_ONCE = 2**22


def levels(scan: Scan, preprocessing: Preprocessing) -> Pixels:
    values, window = scan.values, preprocessing.window
    if preprocessing.intensity == "percentiles":
        return windowed(values, own_range(values))
    if preprocessing.deep and window:
        # An 8-bit export was windowed when it was saved. A window of thousands would turn it black.
        return values if scan.header.eight_bit else windowed(values, window)
    shown = values if scan.header.eight_bit else windowed(values, _display_range(scan))
    return windowed(shown, window) if window else shown


def windowed(values: Array, window: tuple[float, float]) -> Pixels:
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


def own_range(values: Array) -> tuple[float, float]:
    low, high = np.percentile(thinned(values).astype(np.float32), PERCENTILES)
    # A small object on a flat background lies wholly outside the percentiles.
    return (float(low), float(high)) if high > low else (float(values.min()), float(values.max()))


def _display_range(scan: Scan) -> tuple[float, float]:
    """How a deep file would most likely have been saved in 8 bits."""
    if scan.header.display:
        return scan.header.display
    low, high = float(scan.values.min()), float(scan.values.max())
    whites = (1, 255, 4095, 65535) if scan.values.dtype.kind == "f" else (255, 4095, 65535)
    white = next((white for white in whites if high <= white), None)
    return (0, white) if white and low >= 0 else own_range(scan.values)
