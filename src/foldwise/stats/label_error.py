"""The share of wrong labels in a whole set, from a random draw out of each of its strata."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from foldwise.stats.estimate import Estimate

FEWEST_CHECKED = 5  # of a stratum


class Stratum(NamedTuple):
    size: int
    checked: int
    wrong: int


def label_error(strata: Sequence[Stratum]) -> Estimate:
    """The limits come from the count among the unchecked, which is beta-binomial under Jeffreys' prior."""
    from scipy.stats import betabinom

    strata = [it for it in strata if it.size]
    if not strata or any(it.checked < min(it.size, FEWEST_CHECKED) for it in strata):
        return Estimate(None, None, None)
    total, found = sum(it.size for it in strata), sum(it.wrong for it in strata)
    value = sum(it.size * it.wrong / it.checked for it in strata) / total
    hidden = (
        betabinom.pmf(np.arange(size - checked + 1), size - checked, wrong + 0.5, checked - wrong + 0.5)
        for size, checked, wrong in strata
    )
    low, high = (found + np.searchsorted(reduce(np.convolve, hidden).cumsum(), [0.025, 0.975])) / total
    return Estimate(value, min(float(low), value), max(float(high), value))
