"""Lay one thumbnail over another, under flips, turns and crops, and measure how well their detail agrees.

Points are (y, x, 1), with the picture spanning -1 to 1. A warp is a 3×3 matrix from the fixed picture to the moved one.
"""

from functools import cache
from itertools import product

import numpy as np
from scipy.sparse import csr_array

from foldwise.arrays import Flags, Floats, Ints, Pixels
from foldwise.checks.texture import SIDE, band, bilinear, contours, detail, resampling
from foldwise.stats.projection import blocks, unit_length

RADIUS = 0.9  # only a central disc is compared: corners are what turning and cropping change
SEARCH_SIDE = 24
STAGES = ((40, 0.6), (SIDE, 0.72))  # each side, and the fit so far that makes it worth trying
SEARCH_RADIUS = 0.72
ANGLES = 36
ZOOMS = (0.83, 0.91, 1.0, 1.1, 1.2)
SHIFTS = (-0.12, -0.06, 0.0, 0.06, 0.12)
STARTS = 3
MOST_STRETCH = 1.5
MOST_SHIFT = 0.35
FLAT, QUIET_SHARE = 0.5, 0.25  # grey levels; and the share of all that is not flat


def agreement(squares: Pixels, a: Ints, b: Ints) -> tuple[Floats, Floats, Floats]:
    """Three correlations for each pair of rows, once aligned: of all texture, of the strong edges, and far from those.

    All are 0 for a pair that plainly does not align.
    """
    texture, edges, inside = np.zeros((3, len(a)), dtype=np.float32)
    for pairs in blocks(len(a), 32):
        live = np.arange(len(a))[pairs]
        warps, fits = _first_guess(detail(squares[a[live]], SEARCH_SIDE), detail(squares[b[live]], SEARCH_SIDE))
        for side, least_fit in STAGES:
            live, warps = live[fits >= least_fit], warps[fits >= least_fit]
            warps, fits = _refine(detail(squares[a[live]], side), detail(squares[b[live]], side), warps, steps=3)
        stretch = np.linalg.svd(warps[:, :2, :2], compute_uv=False)
        plausible = (stretch[:, 0] < MOST_STRETCH) & (stretch[:, 1] > 1 / MOST_STRETCH)
        plausible &= np.abs(warps[:, :2, 2]).max(axis=1) < MOST_SHIFT
        texture[live] = fits * plausible
        edges[live] = _refine(band(squares[a[live]], SIDE), band(squares[b[live]], SIDE), warps, steps=1)[1] * plausible
        inside[live] = _quiet_fit(squares[a[live]], squares[b[live]], warps) * plausible
    return texture.clip(0, 1), edges.clip(0, 1), inside.clip(0, 1)


def detailed_share(squares: Pixels) -> Floats:
    """About how much of each picture's compared part has any detail: little, for an outline on a flat ground."""
    return (detail(squares, SIDE)[:, _disc(SIDE, RADIUS)[0]] ** 2).mean(axis=1)


def _quiet_fit(moved: Pixels, fixed: Pixels, warps: Floats) -> Floats:
    """Strangers share a skull's outline, or a scanner's fan and lettering, but not the faint tissue between."""
    disc, points = _disc(SIDE, RADIUS)
    (seen, overlap), (seen_edges, _) = (_resample(it, warps[:, :2] @ points) for it in contours(moved))
    target, target_edges = (it[:, disc] for it in contours(fixed))
    edges = np.maximum(seen_edges, target_edges)
    edges[~overlap | (edges <= FLAT)] = np.inf
    rank = (QUIET_SHARE * np.isfinite(edges).sum(axis=1, keepdims=True)).astype(np.intp)
    weights = (edges <= np.take_along_axis(np.sort(edges, axis=1), rank, axis=1)) / edges
    return (unit_length(seen * weights) * unit_length(target * weights)).sum(axis=1)


def _first_guess(moved: Floats, fixed: Floats) -> tuple[Floats, Floats]:
    warps, fits = _refine(moved.repeat(STARTS, axis=0), fixed.repeat(STARTS, axis=0), _search(moved, fixed), steps=3)
    best = np.arange(len(moved)) * STARTS + fits.reshape(-1, STARTS).argmax(axis=1)
    return warps[best], fits[best]


def _search(moved: Floats, fixed: Floats) -> Floats:
    """The best few of every flip, turn, zoom and shift: (pairs × STARTS, 3, 3)."""
    turns, turn_views, shifts, shift_views = _views()
    n = len(moved)
    turned = unit_length((moved.reshape(n, -1) @ turn_views).reshape(n, len(turns), -1))
    shifted = unit_length((fixed.reshape(n, -1) @ shift_views).reshape(n, len(shifts), -1))
    fits = (turned @ shifted.transpose(0, 2, 1)).reshape(n, 2 * ANGLES, -1)
    # One start for each flip and turn, or all would be the same guess.
    pose = np.argsort(-fits.max(axis=2), axis=1)[:, :STARTS]
    zoom, shift = np.divmod(np.take_along_axis(fits.argmax(axis=2), pose, axis=1), len(shifts))
    return (turns[pose * len(ZOOMS) + zoom] @ np.linalg.inv(shifts)[shift]).reshape(-1, 3, 3)


@cache
def _views() -> tuple[Floats, csr_array, Floats, csr_array]:
    """The warps that the search tries, each set with the matrix that resamples a picture under all of them."""
    turns = [
        [
            [zoom * np.cos(angle), -zoom * flip * np.sin(angle), 0],
            [zoom * np.sin(angle), zoom * flip * np.cos(angle), 0],
            [0, 0, 1],
        ]
        for flip, angle, zoom in product((1, -1), np.arange(ANGLES) * 2 * np.pi / ANGLES, ZOOMS)
    ]
    shifts = [[[1, 0, y], [0, 1, x], [0, 0, 1]] for y, x in product(SHIFTS, SHIFTS)]
    points = _disc(14, SEARCH_RADIUS)[1]

    turn_warps, shift_warps = np.array(turns, dtype=np.float32), np.array(shifts, dtype=np.float32)
    turn_views, shift_views = (resampling(warps[:, :2] @ points, SEARCH_SIDE) for warps in (turn_warps, shift_warps))
    return turn_warps, turn_views, shift_warps, shift_views


def _refine(moved: Floats, fixed: Floats, warps: Floats, steps: int) -> tuple[Floats, Floats]:
    """Inverse compositional Lucas-Kanade. Returns the better warps and their correlations."""
    n, side = fixed.shape[:2]
    disc, points = _disc(side, SEARCH_RADIUS if side == SEARCH_SIDE else RADIUS)
    target = fixed[:, disc]
    slopes = np.stack([np.gradient(fixed, 2 / side, axis=axis)[:, disc] for axis in (1, 2)], axis=1)
    jacobian = (slopes[:, :, None] * points).reshape(n, 6, points.shape[1])
    solver = np.linalg.inv(jacobian @ jacobian.transpose(0, 2, 1) + np.eye(6, dtype=np.float32))
    for _ in range(steps):
        seen, inside = _resample(moved, warps[:, :2] @ points)
        step = np.tile(np.eye(3, dtype=np.float32), (n, 1, 1))
        change = solver @ (jacobian @ ((seen - target) * inside)[:, :, None])
        step[:, :2] += change.reshape(n, 2, 3).clip(-0.1, 0.1)
        warps = warps @ np.linalg.inv(step)
    seen, inside = _resample(moved, warps[:, :2] @ points)
    return warps, (unit_length(seen * inside) * unit_length(target * inside)).sum(axis=1)


def _resample(pictures: Floats, places: Floats) -> tuple[Floats, Flags]:
    n, side = pictures.shape[:2]
    corners, weights = bilinear(places, side)
    inside = (np.abs(places[:, 0]) <= RADIUS) & (np.abs(places[:, 1]) <= RADIUS)
    first = np.arange(n)[:, None] * side**2
    seen = [pictures.take(first + corner) * weight for corner, weight in zip(corners, weights, strict=True)]
    return seen[0] + seen[1] + seen[2] + seen[3], inside


@cache
def _disc(side: int, radius: float) -> tuple[Flags, Floats]:
    y, x = (np.indices((side, side), dtype=np.float32) + 0.5) * (2 / side) - 1
    disc = np.hypot(y, x) <= radius
    return disc, np.stack([y[disc], x[disc], np.ones_like(x[disc])])
