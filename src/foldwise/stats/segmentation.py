"""How well an outline agrees with a drawn one, by the measures that Metrics Reloaded advises."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy  # its parts load on first use, which `predict` on a plain picture never comes to

from foldwise.arrays import Flags, Floats, Ints

POOR_DICE = 0.7  # an outline below this is counted as wrong
LEAST_OVERLAP = 0.1  # intersection over union, for a lesion to count as found
SPECK = 10  # pixels: a smaller piece beside a larger one is no lesion


class Agreement(NamedTuple):
    """Of one structure in one image. The first three are NaN where neither mask has it."""

    dice: float
    surface_dice: float
    hd95: float
    lesions: int
    lesions_found: int
    false_lesions: int
    diagonal: float  # of the image, which is the worst HD95


def dice(first: Flags, second: Flags) -> float:
    both = np.count_nonzero(first) + np.count_nonzero(second)
    return 2 * np.count_nonzero(first & second) / both if both else np.nan


def agreement(drawn: Flags, predicted: Flags, spacing: Sequence[float], tolerance: float) -> Agreement:
    """`tolerance` is in the unit of `spacing`. A structure that only one mask has scores the worst that it could."""
    step = np.array(spacing)[np.array(drawn.shape) > 1]  # a lone slice has no surface above or below
    drawn, predicted = drawn.squeeze(), predicted.squeeze()
    diagonal = float(np.linalg.norm(step * drawn.shape))
    if not (boxes := scipy.ndimage.find_objects((drawn | predicted).view(np.uint8))):
        return Agreement(np.nan, np.nan, np.nan, 0, 0, 0, diagonal)
    drawn, predicted = drawn[boxes[0]], predicted[boxes[0]]
    lesions = _lesions(drawn, predicted)
    if not (drawn.any() and predicted.any()):
        return Agreement(0, 0, diagonal, *lesions, diagonal)
    first, second = _surface(drawn) * step, _surface(predicted) * step
    distances = _to_nearest(first, second), _to_nearest(second, first)
    near = float(np.mean(np.concatenate(distances) <= tolerance * (1 + 1e-6)))
    hd95 = max(float(np.percentile(it, 95)) for it in distances)
    return Agreement(dice(drawn, predicted), near, hd95, *lesions, diagonal)


def _surface(inside: Flags) -> Ints:
    return np.argwhere(inside & ~scipy.ndimage.binary_erosion(inside))


def _to_nearest(points: Floats, others: Floats) -> Floats:
    distances: Floats = scipy.spatial.KDTree(others, balanced_tree=False, compact_nodes=False).query(points)[0]
    return distances


def _lesions(drawn: Flags, predicted: Flags) -> tuple[int, int, int]:
    """How many were drawn, how many of those were found, and how many predicted ones match none."""
    (ours, our_sizes), (theirs, their_sizes) = _pieces(drawn), _pieces(predicted)
    shared = drawn & predicted
    pairs, overlaps = np.unique(ours[shared].astype(np.int64) * len(their_sizes) + theirs[shared], return_counts=True)
    own, other = np.divmod(pairs, len(their_sizes))
    shares = overlaps / (our_sizes[own] + their_sizes[other] - overlaps)
    matched: dict[int, int] = {}
    for at in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares >= LEAST_OVERLAP)]:
        if own[at] not in matched and other[at] not in matched.values():
            matched[own[at]] = other[at]
    lesions, marked = _no_specks(our_sizes), _no_specks(their_sizes)
    return len(lesions), len(lesions.intersection(matched)), len(marked.difference(matched.values()))


def _pieces(inside: Flags) -> tuple[Ints, Ints]:
    """Each pixel's piece, and each piece's size. The background is a piece of no size."""
    pieces = scipy.ndimage.label(inside, np.ones((3,) * inside.ndim))[0]
    return pieces, np.bincount(pieces[inside], minlength=1)


def _no_specks(sizes: Ints) -> set[int]:
    return set(np.flatnonzero(sizes >= np.clip(sizes.max(), 1, SPECK)).tolist())
