"""How much less a sample is worth when it shares a patient with others."""

import numpy as np

from foldwise.arrays import Floats, Ints

FEWEST_UNITS_TO_ESTIMATE = 9


def design_effect(values: Floats, units: Ints) -> float:
    """How many of these samples say as much about a quantile of `values` as one independent sample (1 or more)."""
    _, unit_of, sizes = np.unique(units, return_inverse=True, return_counts=True)
    if len(sizes) == len(values):
        return 1.0
    if_alike = float((sizes**2).sum() / sizes.sum())
    ordered = np.sort(values)
    ranks = (ordered.searchsorted(values) + ordered.searchsorted(values, "right") - len(values)) / 2
    if len(sizes) < FEWEST_UNITS_TO_ESTIMATE or not ranks.any():
        return if_alike
    # Centring hides part of each unit's offset, and most of a dominant unit's: the divisor gives it back.
    totals = np.bincount(unit_of, ranks) / (1 - sizes / sizes.sum())
    return float(np.clip((totals**2).sum() / (ranks**2).sum(), 1, if_alike))
