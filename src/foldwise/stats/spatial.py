"""A linear ridge on features that keep their place, through a few weightings of the places that it learns.

A weighting may pick out a region, or add a place to its mirror image, or take one from its neighbour. Those that carry
the most of the label, against their own spread, count the most.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from foldwise.arrays import Array, Floats, Ints
from foldwise.stats.projection import blocks, some_rows
from foldwise.stats.quadratic import CLIP
from foldwise.stats.ridge import Lesson, solve_known
from foldwise.stats.spatial_ridge import PlacedRidge

WEIGHTINGS, LEAST_SHARE = 12, 0.04  # a fainter one would cost as much time as any, and change nothing
EVENNESS = 2.0  # added to each place's variance, so that a weighting cannot gain by cancelling nearly everything
PENALTIES: tuple[float, ...] = (1.5, 0.4, 5.0)  # against a kernel whose diagonal is about 1; the usual one first
FEW_SAMPLES = 600  # below this, half of them would give poor weightings, and more fits cost little
MOST_SAMPLES = 4000  # in one exact fit
VALUES_FOR_SCALING = 5_000_000
VALUES_AT_ONCE, VALUES_KEPT = 1_000_000, 50_000_000


@dataclass(frozen=True)
class PlacedFit:
    model: PlacedRidge
    held_out_scores: Floats
    penalty: float


def fit_placed(cells: Array, lesson: Lesson, seed: int, goes_on: Callable[[Ints, Floats], bool]) -> PlacedFit | None:
    """`cells` is (samples, …places, channels), and is read a few rows at a time.

    The weightings come from labels, so leaving a unit out of the ridge alone would flatter its score. The units are
    split into parts, and each part is scored through weightings that were learnt without it. The model is the mean of
    the parts' fits. In a large lesson, `goes_on` sees the first part's positions and held-out scores, and may stop it.
    """
    random = np.random.default_rng(seed)
    unit_of = np.unique(lesson.units, return_inverse=True)[1]
    is_small = len(unit_of) < FEW_SAMPLES
    count = 4 if is_small else 2
    part_of = random.permutation(unit_of.max() + 1)[unit_of] % count
    targets, weights = lesson.design(lesson.truth)
    blank, spread = _scaling(cells, lesson.rows, seed)
    pulls = np.hstack([_pull(targets, weights, part_of != part) for part in range(count)])
    kept = list(_standard(blank, cells, lesson.rows)) if len(unit_of) * blank.mean.size <= VALUES_KEPT else None
    moments = sum(pulls[at].T @ it.reshape(len(it), -1) for at, it in kept or _standard(blank, cells, lesson.rows))
    held_out, models, penalties = np.zeros(targets.shape), [], PENALTIES
    for part, own in enumerate(np.reshape(moments, (count, -1, *blank.mean.shape))):
        weighting, some = _weightings(own, spread), _whole_units(unit_of, MOST_SAMPLES, random)
        lots = kept if kept and len(some) == len(unit_of) else _standard(blank, cells, lesson.rows[some])
        pooled = np.concatenate([weighting @ it for _, it in lots])
        terms = pooled.reshape(len(some), -1)
        fits, is_tested = _ridges(terms, targets[some], weights[some], unit_of[some], penalties), part_of[some] == part
        first = next(fits)
        if part == 0 and not is_small and not goes_on(some[is_tested], first.left_out[is_tested]):
            return None
        penalty, dual, left_out = _best([first, *fits], lesson.take(some))
        slopes = np.tensordot(weighting.T, (terms.T @ dual).reshape(*pooled.shape[1:], -1), 1)
        models.append(replace(blank, slopes=slopes, offsets=dual.sum(axis=0)))
        penalties = (penalty,)
        held_out[some[is_tested]] = left_out[is_tested]
        unseen = np.setdiff1d(np.flatnonzero(part_of == part), some)
        for at in blocks(len(unseen), max(1, VALUES_AT_ONCE // blank.mean.size)):
            held_out[unseen[at]] = models[-1].scores(cells[lesson.rows[unseen[at]]])
    means = {name: np.mean([getattr(it, name) for it in models], axis=0) for name in ("slopes", "offsets")}
    return PlacedFit(replace(blank, **means), np.where(np.isfinite(targets), held_out, 0), penalty)


def _scaling(cells: Array, rows: Ints, seed: int) -> tuple[PlacedRidge, Floats]:
    """A model that only standardises, and the covariance of the places."""
    sample = cells[rows[some_rows(len(rows), max(100, VALUES_FOR_SCALING // cells[0].size), seed)]]
    sample = sample.reshape(len(sample), -1, cells.shape[-1]).astype(np.float32)
    mean = sample.mean(axis=0)
    sample -= mean
    variance = np.einsum("spc,spc->pc", sample, sample) / len(sample)
    scale = np.sqrt(variance + 1e-3 * variance.mean() + 1e-12)
    blank = PlacedRidge(mean, scale, np.empty(0), np.empty(0))
    by_place = np.divide(sample.swapaxes(0, 1), scale[:, None], order="C").reshape(len(scale), -1)
    by_place.clip(-CLIP, CLIP, out=by_place)
    return blank, (by_place @ by_place.T).astype(np.float64) / by_place.shape[1]


def _standard(blank: PlacedRidge, cells: Array, rows: Ints) -> Iterator[tuple[slice, Floats]]:
    for at in blocks(len(rows), max(1, VALUES_AT_ONCE // blank.mean.size)):
        yield at, blank.standardise(cells[rows[at]])


def _pull(targets: Floats, weights: Floats, seen: Array) -> Floats:
    """The seen samples' weighted targets, centred, with a sum of squares of 1. A rare output is not drowned."""
    known = (np.isfinite(targets) & seen[:, None]) * weights[:, None]
    targets = np.nan_to_num(targets)
    pull = known * (targets - (known * targets).sum(axis=0) / (known.sum(axis=0) + 1e-12))
    pull /= np.square(pull).sum(axis=0) ** 0.25 + 1e-6
    return np.asarray(pull / (np.linalg.norm(pull) + 1e-12), dtype=np.float32)


def _weightings(moments: Floats, spread: Floats) -> Floats:
    """(weightings, places), from each output's moments (outputs, places, channels). By chance they equal `spread`."""
    places, channels = moments.shape[1:]
    beyond_chance = np.sum(moments @ moments.transpose(0, 2, 1), axis=0) / channels - spread
    best = max(0, places - WEIGHTINGS), places - 1
    gains, directions = linalg.eigh(beyond_chance, spread + EVENNESS * np.eye(places), subset_by_index=best)
    weightings = (directions * np.sqrt(gains.clip(min=1e-6))).T
    variances = np.diag(weightings @ spread @ weightings.T) * channels
    kept = variances >= LEAST_SHARE * variances.sum()
    return np.asarray(weightings[kept] / np.sqrt(variances[kept].sum() + 1e-12), dtype=np.float32)


def _whole_units(unit_of: Ints, limit: int, random: np.random.Generator) -> Ints:
    """About `limit` samples."""
    order = random.permutation(unit_of.max() + 1)
    sizes = np.bincount(unit_of)[order]
    return np.flatnonzero(np.isin(unit_of, order[np.cumsum(sizes) - sizes < limit]))


class _Ridge(NamedTuple):
    penalty: float
    dual: Floats
    left_out: Floats  # the scores with each unit left out


def _ridges(
    terms: Floats, targets: Floats, weights: Floats, units: Ints, penalties: tuple[float, ...]
) -> Iterator[_Ridge]:
    kernel = terms @ terms.T + 1  # without an offset, centring would hand each unit a trace of its own label
    return (_Ridge(it, *solve_known(kernel.copy(), targets, it / weights, units)) for it in penalties)


def _best(fits: list[_Ridge], lesson: Lesson) -> _Ridge:
    return min(fits, key=lambda it: lesson.loss(it.left_out, lesson.truth)) if len(fits) > 1 else fits[0]
