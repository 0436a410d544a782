"""Volumes at one physical scale, as planes or as a grid."""

import numpy as np

from foldwise.arrays import Floats, Pixels
from foldwise.data.preprocessing import Preprocessing

WIDEST_GAP = 4  # voxels between neighbouring cuts, so that all pass through a small finding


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
