"""Answers that hold the truth at a stated rate (conformal prediction)."""

import numpy as np

from foldwise.arrays import Flags, Floats, Ints
from foldwise.stats.clustering import design_effect

COVERAGE = 0.9
ROUNDING = 1e-9


def conformal_floor(fits: Floats, units: Ints) -> float | None:
    """What a new patient's fit reaches at the stated rate, given held-out ones. None with too few units to tell."""
    if (len(np.unique(units)) + 1) * (1 - COVERAGE) + ROUNDING < 1:
        return None
    # The usual rule keeps room for one unseen sample to be missed. Here a whole unseen patient may be.
    unseen = design_effect(fits, units)
    misses = int(np.floor((1 - COVERAGE) * (len(fits) + unseen) - unseen + ROUNDING))
    return float(np.sort(fits)[misses]) if misses >= 0 else None


def conformal_thresholds(probabilities: Floats, labels: Ints, units: Ints) -> Floats:
    """The least probability that makes each class a candidate. A class with too few units is always one."""
    classes = range(probabilities.shape[1])
    return np.array([conformal_floor(probabilities[labels == k, k], units[labels == k]) or 0.0 for k in classes])


def candidates(probabilities: Floats, thresholds: Floats, predicted: Ints | None = None) -> Flags:
    """(samples, classes). Given `predicted`, each set holds that class too, so that none is empty."""
    sets = probabilities >= thresholds
    if predicted is not None:
        sets[np.arange(len(sets)), predicted] = True
    return sets
