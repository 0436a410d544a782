"""Sets of classes that hold the true one at a stated rate, for each class (Mondrian conformal prediction)."""

import numpy as np

from foldwise.arrays import Flags, Floats, Ints
from foldwise.stats.clustering import design_effect

COVERAGE = 0.9
ROUNDING = 1e-9


def conformal_thresholds(probabilities: Floats, labels: Ints, units: Ints, coverage: float = COVERAGE) -> Floats:
    """The least probability that makes each class a candidate, from held-out probabilities.

    A class with too few units to calibrate gets 0, so it is always a candidate. Rows of NaN are ignored.
    """
    thresholds = np.zeros(probabilities.shape[1])
    for code in range(len(thresholds)):
        rows = (labels == code) & np.isfinite(probabilities[:, code])
        own = probabilities[rows, code]
        if (len(np.unique(units[rows])) + 1) * (1 - coverage) + ROUNDING < 1:
            continue
        # The usual rule keeps room for one unseen sample to be missed. Here a whole unseen patient may be.
        unseen = design_effect(own, units[rows])
        misses = int(np.floor((1 - coverage) * (len(own) + unseen) - unseen + ROUNDING))
        if misses >= 0:
            thresholds[code] = np.sort(own)[misses]
    return thresholds


def candidates(probabilities: Floats, thresholds: Floats, predicted: Ints | None = None) -> Flags:
    """(samples, classes). Given `predicted`, each set holds that class too, so that none is empty."""
    sets = probabilities >= thresholds
    if predicted is not None:
        sets[np.arange(len(sets)), predicted] = True
    return sets
