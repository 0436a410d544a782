"""Is there enough data: for an interval of a wanted width, and for the model to have stopped gaining?"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np
from scipy import linalg

from foldwise.arrays import Floats, Ints
from foldwise.errors import FoldwiseError
from foldwise.splitters.folds import Folds, Round
from foldwise.stats.intervals import (
    ROUGH_BELOW_UNITS,
    Draws,
    Estimate,
    Scale,
    Signed,
    effective_units,
    reach_of,
)
from foldwise.stats.projection import Scaling, distances, rbf, some_rows
from foldwise.targets.contract import Target
from foldwise.targets.predictions import Predictions

WIDTHS = (0.2, 0.1, 0.05)  # of a score; and of an error, as a share of it
MOST_GROUPS = 10**15
SHARES = (1 / 8, 1 / 4, 1 / 2, 1)
FEWEST_TRAINED, MOST_TRAINED, MOST_TESTED = 8, 3000, 2000
MOST_COLUMNS = 768
GAMMA, PENALTY = 0.5, 0.3
LEAST_PENALTY = 0.01  # on a very rare class; with less, copies can break a single-precision factor


@dataclass(frozen=True)
class _CutFolds(Folds):
    cut: tuple[Round, ...] = ()

    def rounds(self) -> list[Round]:
        return list(self.cut)


def with_training_size(folds: Folds, size: int, labels: Ints, units: Ints, seed: int) -> Folds:
    """The same folds, each trained on `size` samples. A given validation part is kept whole, and not counted."""

    def cut(split: Round) -> Round:
        pool = _pool(split)
        chosen = pool[growth_order(labels[pool], units[pool], seed)[:size]]
        return replace(split, train=np.union1d(chosen, np.setdiff1d(split.train, pool)))

    return _CutFolds(**{it.name: getattr(folds, it.name) for it in fields(Folds)}, cut=tuple(map(cut, folds.rounds())))


def growth_order(labels: Ints, units: Ints, seed: int) -> Ints:
    """Positions in an order whose every start has each class's share, and gains patients as a real collection does."""
    distinct, unit_of = np.unique(units, return_inverse=True)
    random = np.random.default_rng(seed)
    by_unit = np.lexsort([random.permutation(len(units)), random.permutation(len(distinct))[unit_of]])
    progress = np.empty(len(labels))
    for code in np.unique(labels):
        members = by_unit[labels[by_unit] == code]
        progress[members] = np.arange(len(members)) / len(members)
    return np.argsort(progress, kind="stable")


def settle_sizes(sizes: Sequence[int], folds: Folds, n_classes: int) -> list[int]:
    """In rising order. A lone size is set beside the most that the folds allow."""
    if not sizes:
        return []
    fewest, most = 2 * n_classes, min(len(_pool(it)) for it in folds.rounds())
    for size in sizes:
        if not fewest <= size <= most:
            raise FoldwiseError(
                f"--sizes: {size} is out of range. A training part needs two samples a class, and the smallest one "
                f"holds {most}. Choose from {fewest} to {most}."
            )
    return sorted(set(sizes) if len(set(sizes)) > 1 else {*sizes, most})


def _pool(split: Round) -> Ints:
    return split.train if split.validation is None else np.setdiff1d(split.train, split.validation)


@dataclass(frozen=True)
class Needed:
    width: float  # of the 95 % interval now
    groups: dict[str, int]  # tested, for each wanted width


@dataclass(frozen=True)
class Growth:
    """A quick kernel ridge on the pictures alone, trained on ever more of each fold's training part."""

    metric: str  # one of the target's, or "auc" or "mean_auc"
    sizes: list[int]
    scores: list[Estimate]
    last_gain: Estimate  # from the size before the last, which is half of it
    available: int  # in a training part: more than the last size, in a large data set


def groups_needed(
    estimate: Estimate, measured: Floats, scale: Scale, draws: Draws, wanted: tuple[float, ...]
) -> Needed | None:
    """The fewest groups whose interval, built as this one was, has each width. `measured` is over the `draws`.

    Fewer groups would train a worse model, whose interval is wider still, so cross-validation never asks for fewer.
    """
    if estimate.low is None or estimate.high is None or not (width := estimate.high - estimate.low):
        return None
    groups, error = len(np.unique(draws.units)), float(np.nanstd(measured[1:]))
    fewest, worth = groups if draws.cross_validated else min(groups, ROUGH_BELOW_UNITS), effective_units(draws.units)

    def width_of(count: int) -> float:
        grown = count / groups
        reach = reach_of(grown * worth, draws.cross_validated)
        low, high = scale.grown(grown).limits(measured[0], error / grown**0.5, reach)
        return high - low

    def needed(narrowed: float) -> int:
        most = narrowed * width_of(groups)
        count = bisect_left(range(MOST_GROUPS), True, fewest, key=lambda it: width_of(it) <= most)
        return count if count == groups else _round_up(count)

    return Needed(width, {f"{it:.3g}": needed(it / width) for it in sorted(wanted)[::-1] if it})


def _round_up(count: float) -> int:
    step = 10 ** max(math.floor(math.log10(max(count, 1))) - 1, 0)
    return int(math.ceil(count / step) * step)


def growth(
    target: Target,
    features: Floats,
    tested: Predictions,
    truth: Floats,
    units: Ints,
    rounds: list[Round],
    draws: Draws,
    seed: int,
) -> Growth | None:
    """`features`, `truth` and `units` cover the data set; `draws` is of `tested`."""
    available = min(len(it.train) for it in rounds)
    sizes = [size for it in SHARES if (size := int(it * min(available, MOST_TRAINED))) >= FEWEST_TRAINED]
    if len(sizes) < 2:
        return None
    strata, columns = target.strata(truth)[0], some_rows(features.shape[1], MOST_COLUMNS)
    places, scores = [], []
    for split in rounds[: max(1, MOST_TRAINED**3 // sizes[-1] ** 3)]:
        train = split.train[growth_order(strata[split.train], units[split.train], seed)[: sizes[-1]]]
        own = np.flatnonzero(np.isin(tested.rows, split.test))
        places.append(own[some_rows(len(own), MOST_TESTED, seed)])
        taught, asked = (features[it][:, columns] for it in (train, tested.rows[places[-1]]))
        scores.append(_nested_scores(taught, asked, *target.design(truth[train]), sizes))
    at = np.concatenate(places)
    order = np.argsort(at)
    each = [replace(tested.take(at[order]), scores=it[order]) for it in np.concatenate(scores, axis=1)]
    return _scored(target, each, draws.take(at[order]), sizes, available) if len(at) else None


def _scored(target: Target, each: list[Predictions], draws: Draws, sizes: list[int], available: int) -> Growth | None:
    ranked = [it for own in each if (it := target.ranking(own, draws.weights))]
    if not ranked:
        return None
    (metric, (_, scale)), measured = ranked[0], [it for _, (it, _) in ranked]
    if np.isnan(measured[-1][0]):
        return None
    gain = draws.estimate(measured[-1] - measured[-2], lambda: Signed.difference(scale()))
    return Growth(metric, sizes, [draws.estimate(it, scale) for it in measured], gain, available)


def _nested_scores(train: Floats, test: Floats, targets: Floats, weights: Floats, sizes: list[int]) -> Floats:
    """(sizes, test, outputs). A Cholesky factor holds that of every leading block, so one serves all sizes."""
    scaling = Scaling.of(train)
    train, test = scaling(train), scaling(test)
    kernel = rbf(distances(train, train), GAMMA)
    kernel[np.diag_indices(len(train))] += np.maximum(PENALTY / weights, LEAST_PENALTY)
    factor = linalg.cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
    solve = partial(linalg.solve_triangular, factor, lower=True, check_finite=False)
    halfway, across = solve(np.nan_to_num(targets).astype(np.float32)), rbf(distances(test, train), GAMMA)
    return np.stack([across @ solve(halfway * (np.arange(len(train)) < it)[:, None], trans="T") for it in sizes])
