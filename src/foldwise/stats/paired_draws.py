"""Two methods on the same draws. Each argument has an array for each data set, with a figure for each draw."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from foldwise.arrays import Floats
from foldwise.stats.estimate import Estimate


def paired_difference(ours: Sequence[Floats], theirs: Sequence[Floats], level: float = 0.95) -> Estimate:
    """The mean over the data sets of the difference between the methods' means."""
    return _mean_of_means([it[0] - it[1] for it in _pairs(ours, theirs)], level)


def paired_ratio(ours: Sequence[Floats], theirs: Sequence[Floats], level: float = 0.95) -> Estimate:
    """The geometric mean over the data sets of the ratio between the methods' means, by the delta method."""
    pairs = _pairs(ours, theirs)
    if not all(len(a) and a.mean() > 0 and b.mean() > 0 for a, b in pairs):
        return Estimate(None, None, None)
    logs = _mean_of_means([np.log(a.mean() / b.mean()) + a / a.mean() - b / b.mean() for a, b in pairs], level)
    return Estimate(*(None if it is None else float(np.exp(it)) for it in (logs.value, logs.low, logs.high)))


def _pairs(ours: Sequence[Floats], theirs: Sequence[Floats]) -> list[Floats]:
    """Without the draws in which either figure is undefined."""
    return [it[:, np.isfinite(it).all(axis=0)] for it in map(np.array, zip(ours, theirs, strict=True))]


def _mean_of_means(sets: list[Floats], level: float) -> Estimate:
    fewest = min(map(len, sets))
    value = float(np.mean([it.mean() for it in sets])) if fewest else None
    if value is None or fewest < 2:
        return Estimate(value, None, None)
    error = np.sqrt(sum(it.var(ddof=1) / len(it) for it in sets)) / len(sets)
    half = float(stats.t.ppf((1 + level) / 2, fewest - 1) * error)
    return Estimate(value, value - half, value + half)
