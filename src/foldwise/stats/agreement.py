"""How far two readers agree beyond chance."""

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.stats.estimate import Estimate
from foldwise.stats.intervals import effective_units, estimate
from foldwise.stats.metrics import mean, ratio
from foldwise.stats.scales import Correlation


def agreement(one: Floats, other: Floats, units: Ints, seed: int = 0) -> Estimate:
    """One less the squared distance between two readings of a sample, over that between readings of any two.

    For one-hot rows this is Cohen's kappa, for ranks the quadratic kappa, and for measurements Lin's concordance.
    """
    apart, lengths = np.square(one - other).sum(axis=1), (np.square(one) + np.square(other)).sum(axis=1)

    def measure(weights: Floats) -> dict[str, Floats]:
        shares = weights / weights.sum(axis=1, keepdims=True)
        by_chance = mean(lengths, weights) - 2 * ((shares @ one) * (shares @ other)).sum(axis=1)
        return {"": 1 - ratio(mean(apart, weights), by_chance * (by_chance > 1e-9))}

    scale = Correlation(1 / effective_units(units))
    return estimate(measure, lambda _: scale, units, cross_validated=False, seed=seed)[""]
