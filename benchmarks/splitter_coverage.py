"""Whether `run`'s 95 % intervals hold the same models' score on data that was set aside."""

import numpy as np
import pandas as pd

from foldwise.targets.contract import Target
from foldwise.targets.predictions import Predictions

RESAMPLES = 60


def coverage(target: Target, tested: Predictions, aside: list[Predictions], seed: int) -> pd.DataFrame:
    """A row for each metric. `aside` has each fold model's predictions for the set-aside data.

    The set-aside score has noise of its own, which `covered` adds to each half of the interval in quadrature.
    """
    distinct, unit_of = np.unique(aside[0].units, return_inverse=True)
    drawn = np.random.default_rng(seed).multinomial(len(distinct), np.ones(len(distinct)) / len(distinct), RESAMPLES)
    weights = np.vstack([np.ones(len(distinct)), drawn])[:, unit_of]
    by_model = [target.measure(it, weights) for it in aside]
    rows = []
    for name, found in target.estimate(tested, seed=seed).items():
        truths = pd.DataFrame([it[name] for it in by_model]).mean()
        truth, noise = truths[0], 1.96 * truths[1:].std()
        if found.value is None or found.low is None or found.high is None or np.isnan(truth):
            continue
        half = found.high - found.value if truth > found.value else found.value - found.low
        miss = abs(truth - found.value)
        rows.append((name, miss <= np.hypot(half, noise), miss <= half, found.high - found.low))
    return pd.DataFrame(rows, columns=["metric", "covered", "covered strictly", "width"])
