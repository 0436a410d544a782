"""A transformer's weights for another size of picture or of patch, as timm works them out.

int8 turns a difference in the last bit into one as large as its own rounding. So positions are rounded step by step
as torch rounds them on x86, where most stored models were trained.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from foldwise.arrays import Floats

LANES = 4  # torch adds rounded products in fours, and fuses the multiplication into the sum for the rest


def resize_positions(positions: Floats, grid: tuple[int, ...]) -> Floats:
    """From (places of a square, channels) to (places of `grid`, channels)."""
    side = math.isqrt(len(positions))
    square = positions.astype(np.float32).reshape(side, side, -1)
    narrower = _resize(square.swapaxes(0, 1), grid[1]).swapaxes(0, 1)
    return _resize(narrower, grid[0]).reshape(-1, positions.shape[1])


def resize_filters(filters: Floats, side: int) -> Floats:
    """(…, side, side) filters that answer a resized patch as the old ones answered the patch itself."""
    if side == filters.shape[-1]:
        return filters
    back = np.linalg.pinv(_resize(np.eye(filters.shape[-1]), side))
    return np.asarray(back.T @ filters @ back)


def _resize(rows: Floats, count: int) -> Floats:
    """Bicubic along the first axis, with the kernel widened when shrinking so that nothing aliases."""
    scale = np.float32(len(rows) / count)
    reach, resized = max(scale, np.float32(1)), []
    for centre in _fused(scale, np.arange(count) + 0.5, 0):
        first, end = max(int(centre - 2 * reach + 0.5), 0), min(int(centre + 2 * reach + 0.5), len(rows))
        offsets = np.arange(first, end, dtype=np.float32) - centre
        weights = _cubic(np.abs(_fused(offsets.astype(float) + 0.5, 1 / reach, 0)))
        resized.append(_weighted_sum(weights / np.cumsum(weights)[-1], rows[first:end]))
    return np.array(resized, dtype=rows.dtype)


def _cubic(distance: Floats) -> Floats:
    """Keys's kernel."""
    near = _fused(_fused(1.5, distance, -2.5) * distance, distance, 1)
    far = _fused(_fused(_fused(-0.5, distance, 2.5), distance, -4), distance, 2)
    return np.select([distance < 1, distance < 2], [near, far], np.float32(0))


def _weighted_sum(weights: Floats, rows: Floats) -> Floats:
    total, in_lanes = weights[0] * rows[0], (len(rows) - 1) // LANES * LANES
    for at in range(1, len(rows)):
        total = total + weights[at] * rows[at] if at <= in_lanes else _fused(weights[at], rows[at], total)
    return np.asarray(total)


def _fused(factor: ArrayLike, other: ArrayLike, term: ArrayLike) -> Floats:
    """factor × other + term, rounded to float32 only once."""
    return np.asarray(np.add(np.multiply(factor, other, dtype=np.float64), term), dtype=np.float32)
