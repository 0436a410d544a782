"""Lay one thumbnail over another, flipped, turned or cropped, and judge whether they agree as only copies do."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from foldwise.arrays import Flags, Floats, Ints, Pixels
from foldwise.checks.duplicates.chains import chains
from foldwise.data.thumbnails import Preview
from foldwise.embeddings.texture import (
    COMPARED_RADIUS,
    SIDE,
    band,
    bilinear,
    central_disc,
    contours,
    detail,
    detailed_share,
    is_tiny,
    resampling,
)
from foldwise.stats.neighbours import Neighbours
from foldwise.stats.projection import blocks, unit_length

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

DECOYS = 4
FIRST_DECOY = 24  # among a sample's neighbours: far enough down not to be one more copy

SAME_TEXTURE = 0.75
SIMILAR_TEXTURE, SAME_EDGES = 0.6, 0.95  # for pictures such as cells, whose inside is mostly JPEG noise
SAME_EDGES_WHEN_TINY = 0.975
MOST_MISFIT = 0.4  # of a good decoy's
MOST_MISFIT_WHEN_TINY = 0.25
SURE_MISFIT, SURE_DETAIL = 0.08, 0.68  # strangers do not agree so well over so much of a picture
COPY_MISFIT, COPY_EDGES = 0.033, 0.98  # either will do. Two chest films of one patient fall just short of both
COPY_INSIDE = 0.8
EDITED_MISFIT, EDITED_INSIDE = 0.06, 0.92  # turning and cropping blur the edges more than what lies between
ENOUGH_DETAIL, BLAND_MISFIT = 0.45, 0.1  # with less detail, noise keeps an edited copy further from its original
LEAST_EVEN, EVEN_THROUGHOUT = 0.5, 0.9  # below the first, two pictures share an outline and no more
SPECK_SHARE, SPECK_MISFIT = 0.17, 0.02  # any two small blobs on an empty ground can be laid over each other
RIVALS, RIVAL_MISFIT = 6, 0.5  # a sample's nearest neighbours, and a share of the third best one's misfit


# Lay one thumbnail over another, under flips, turns and crops, and measure how well their detail agrees.
#
# Points are (y, x, 1), with the picture spanning -1 to 1. A warp is a 3×3 matrix from the fixed picture to the other.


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


def _quiet_fit(moved: Pixels, fixed: Pixels, warps: Floats) -> Floats:
    """Strangers share a skull's outline, or a scanner's fan and lettering, but not the faint tissue between."""
    disc, points = central_disc(SIDE, COMPARED_RADIUS)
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
    points = central_disc(14, SEARCH_RADIUS)[1]

    turn_warps, shift_warps = np.array(turns, dtype=np.float32), np.array(shifts, dtype=np.float32)
    turn_views, shift_views = (resampling(warps[:, :2] @ points, SEARCH_SIDE) for warps in (turn_warps, shift_warps))
    return turn_warps, turn_views, shift_warps, shift_views


def _refine(moved: Floats, fixed: Floats, warps: Floats, steps: int) -> tuple[Floats, Floats]:
    """Inverse compositional Lucas-Kanade. Returns the better warps and their correlations."""
    n, side = fixed.shape[:2]
    disc, points = central_disc(side, SEARCH_RADIUS if side == SEARCH_SIDE else COMPARED_RADIUS)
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
    inside = (np.abs(places[:, 0]) <= COMPARED_RADIUS) & (np.abs(places[:, 1]) <= COMPARED_RADIUS)
    first = np.arange(n)[:, None] * side**2
    seen = [pictures.take(first + corner) * weight for corner, weight in zip(corners, weights, strict=True)]
    return seen[0] + seen[1] + seen[2] + seen[3], inside


class PairMatcher:
    """Aligns each proposed pair once. `pairs` has a row for each, with a < b, and these columns:

    texture, misfit   how well the fine detail agrees, and how ill detail and edges do, each from 0 to 1
    detail            the share of the picture that has detail which agrees
    even              how well the faint parts agree, as a share of `texture`: low if only an outline is shared
    alike             they agree as copies do
    sure              so well, and in so much detail, that no comparison is needed
    confirmed         sure, or alike and far more so than the sample's other look-alikes
    unrivalled        they agree as an edited copy does, and far better than either sample's very nearest do
    same              they are one picture: the agreement is nearly perfect, and is no mere outline that others share
    """

    def __init__(self, previews: Sequence[Preview], squares: Pixels, neighbours: Neighbours) -> None:
        self.n, self.previews, self.squares = len(squares), previews, squares
        first = min(FIRST_DECOY, max(self.n // 4, 3))
        # Not the very best of either, which may be copies too.
        self.decoys = _Yardstick(squares, neighbours.rows[:, first : first + DECOYS], place=1)
        self.rivals = _Yardstick(squares, neighbours.rows[:, :RIVALS], place=2)
        self.pairs = self._judge(*np.empty((2, 0), dtype=np.int64))

    @property
    def numbers(self) -> Ints:
        return numbered(self.pairs["a"].to_numpy(), self.pairs["b"].to_numpy(), self.n)

    def chains(self, which: Flags | pd.Series) -> Ints:
        return chains(self.n, self.pairs["a"].to_numpy()[which], self.pairs["b"].to_numpy()[which])

    def untried(self, queue: Ints) -> Flags:
        return ~np.isin(queue, self.numbers)

    def try_pairs(self, queue: Ints) -> pd.DataFrame:
        verdicts = self._judge(*np.divmod(queue, self.n))
        self.pairs = pd.concat([self.pairs, verdicts], ignore_index=True)
        return verdicts

    def work_through(self, queue: Ints, runs_dry: Callable[[pd.DataFrame], bool]) -> None:
        """Aligning is the slow step, so pass over pairs that are linked already, and stop where the queue runs dry."""
        queue, batch = queue[self.untried(queue)], int(np.clip(self.n // 4, 16, 1000))
        while True:
            linked = self.chains(self.pairs["confirmed"])
            queue = queue[linked[queue // self.n] != linked[queue % self.n]]
            if not len(queue) or runs_dry(self.try_pairs(queue[:batch])):
                return
            queue = queue[batch:]

    def _judge(self, a: Ints, b: Ints) -> pd.DataFrame:
        texture, edges, inside = agreement(self.squares, a, b)
        misfit, detail = _misfit(texture, edges), np.zeros(len(a))
        tiny = np.zeros(len(a), dtype=bool)
        aligned = np.flatnonzero(texture >= SIMILAR_TEXTURE)
        for some in (aligned[it] for it in blocks(len(aligned), 256)):
            shares = detailed_share(self.squares[a[some]]), detailed_share(self.squares[b[some]])
            detail[some] = texture[some] * np.minimum(*shares)
            tiny[some] = [is_tiny(self.previews[a[it]]) and is_tiny(self.previews[b[it]]) for it in some]
        even = inside / np.maximum(texture, SIMILAR_TEXTURE)
        sure = (misfit <= SURE_MISFIT) & (detail >= SURE_DETAIL) & (even >= EVEN_THROUGHOUT)
        same_edges = (texture >= SIMILAR_TEXTURE) & (edges >= np.where(tiny, SAME_EDGES_WHEN_TINY, SAME_EDGES))
        alike = same_edges | ((texture >= SAME_TEXTURE) & ~tiny)
        alike &= (detail >= SPECK_SHARE * texture) | (misfit <= SPECK_MISFIT)
        # Any two handwritten ones align well. A copy aligns far better than the sample's other look-alikes do.
        allowed = np.where(tiny, MOST_MISFIT_WHEN_TINY, MOST_MISFIT)
        confirmed = sure | self.decoys.beaten(b, misfit / allowed, among=alike & ~sure)
        perfect = (misfit <= COPY_MISFIT) | (edges >= COPY_EDGES)
        close = perfect | (misfit <= EDITED_MISFIT)
        needed = np.where(misfit <= COPY_MISFIT, COPY_INSIDE, EDITED_INSIDE)
        same = close & (inside >= needed) & (detail >= ENOUGH_DETAIL)
        bland = (detail < ENOUGH_DETAIL) & (misfit <= BLAND_MISFIT) & (even >= LEAST_EVEN)
        unrivalled = (close | bland) & confirmed & ~same
        for rows in (a, b):
            unrivalled = self.rivals.beaten(rows, misfit / RIVAL_MISFIT, among=unrivalled)
        same |= perfect & unrivalled
        measures = {"a": a, "b": b, "texture": texture, "misfit": misfit, "detail": detail, "even": even}
        verdicts = {"alike": alike, "sure": sure, "confirmed": confirmed, "unrivalled": unrivalled, "same": same}
        return pd.DataFrame(measures | verdicts)


class _Yardstick:
    """How well each sample aligns with some `others`: the misfit in this `place` from the best, found when needed."""

    def __init__(self, squares: Pixels, others: Ints, place: int) -> None:
        self.squares, self.others, self.place = squares, others, place
        self.misfit = np.full(len(squares), np.nan)

    def beaten(self, rows: Ints, misfit: Floats, among: Flags) -> Flags:
        new = np.unique(rows[among & np.isnan(self.misfit[rows])])
        others = self.others[new]
        texture, edges, _ = agreement(self.squares, others.ravel(), new.repeat(others.shape[1]))
        padded = np.hstack([_misfit(texture, edges).reshape(others.shape), np.ones((len(new), self.place + 1))])
        self.misfit[new] = np.sort(padded, axis=1)[:, self.place]
        return among & (misfit < self.misfit[rows])


def numbered(a: Ints, b: Ints, n: int) -> Ints:
    """One number for each pair, which `divmod` by n undoes."""
    return np.minimum(a, b) * n + np.maximum(a, b)


def _misfit(texture: Floats, edges: Floats) -> Floats:
    return np.sqrt((1.001 - texture) * (1.001 - edges))
