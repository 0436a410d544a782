"""Likelihood ratios, whose limits follow from those of sensitivity and specificity."""

import math

from foldwise.stats.estimate import Estimate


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
