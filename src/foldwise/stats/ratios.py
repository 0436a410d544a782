"""Ratios and differences, whose limits follow from those of their two parts."""

import math

import numpy as np

from foldwise.arrays import Floats
from foldwise.stats.estimate import Estimate


def difference(first: Estimate, second: Estimate, correlated: float) -> Estimate:
    """Newcombe's limits, which stay within what is possible however small one side is."""
    if first.value is None or second.value is None:
        return Estimate(None, None, None)
    value = first.value - second.value
    if first.low is None or first.high is None or second.low is None or second.high is None:
        return Estimate(value, None, None)

    def reach(a: float, b: float) -> float:
        return math.sqrt(max(a**2 + b**2 - 2 * correlated * a * b, 0))

    down, up = (
        (first.value - first.low, second.high - second.value),
        (first.high - first.value, second.value - second.low),
    )
    return Estimate(value, value - reach(*down), value + reach(*up))


def correlation(first: Floats, second: Floats) -> float:
    """Over the resamples. It is 0 unless patients have samples on both sides."""
    both = np.column_stack([first, second])
    both = both[np.isfinite(both).all(axis=1)]
    return float(np.corrcoef(both.T)[0, 1]) if len(both) > 2 and (both.std(axis=0) > 1e-12).all() else 0.0


def likelihood_ratios(sensitivity: Estimate, specificity: Estimate) -> dict[str, Estimate]:
    return {
        "positive_likelihood_ratio": _ratio(sensitivity, _rest(specificity)),
        "negative_likelihood_ratio": _ratio(_rest(sensitivity), specificity),
    }


def _rest(share: Estimate) -> Estimate:
    return Estimate(*(None if it is None else 1 - it for it in (share.value, share.high, share.low)))


def _ratio(top: Estimate, bottom: Estimate) -> Estimate:
    """Donner and Zou's limits, which hold with an empty cell too. None also stands for infinity."""
    if top.value is None or bottom.value is None or top.value == bottom.value == 0:
        return Estimate(None, None, None)
    value = top.value / bottom.value if bottom.value else None
    if top.low is None or top.high is None or bottom.low is None or bottom.high is None:
        return Estimate(value, None, None)
    inverse = _lowest(bottom.value, bottom.low, top.value, top.high)
    return Estimate(value, _lowest(top.value, top.low, bottom.value, bottom.high), 1 / inverse if inverse else None)


def _lowest(top: float, top_low: float, bottom: float, bottom_high: float) -> float:
    if not (reach := top_low * (2 * top - top_low)):
        return 0.0
    both = top * bottom
    return reach / (both + math.sqrt(max(both**2 - reach * bottom_high * (2 * bottom - bottom_high), 0)))
