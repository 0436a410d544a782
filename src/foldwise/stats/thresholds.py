"""Thresholds that hold on new patients: for a wanted sensitivity, and for conformal prediction."""

from functools import cache

import numpy as np

from foldwise.arrays import Flags, Floats, Ints

FEWEST_UNITS_TO_ESTIMATE = 9

COVERAGE = 0.9
ROUNDING = 1e-9

CONFIDENCE = 0.95
FEWEST_POSITIVES = 5
FITTED_POSITIVES = 20
SIMULATIONS = 4000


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


# The threshold that reaches a wanted sensitivity on new patients.
#
# The lowest few positives alone would give a threshold that jumps from one data set to the next. So a line is fitted to
# the positives around the wanted quantile, on a normal quantile plot, and followed down as far as its own error asks.


def sensitivity_threshold(scores: Floats, units: Ints, sensitivity: float, confidence: float = CONFIDENCE) -> float:
    """From the positives' held-out scores: new positives score at least this much, that often, with that confidence."""
    cases = max(round(len(scores) / design_effect(scores, units)), FEWEST_POSITIVES)
    ranks, depth = _tolerance(cases, sensitivity, confidence)
    level, slope = _line(np.quantile(scores, (ranks + 0.5) / cases, method="hazen"), ranks, cases)
    return float(level + slope * depth)


def _line(ordered: Floats, ranks: Ints, cases: int) -> tuple[Floats, Floats]:
    from scipy.special import ndtri

    level, slope = np.polynomial.polynomial.polyfit(ndtri((ranks + 0.625) / (cases + 0.25)), ordered, 1)
    return level, slope


@cache
def _tolerance(cases: int, sensitivity: float, confidence: float) -> tuple[Ints, float]:
    """The ranks to fit, and how far down the line is low enough for that share of normal samples."""
    from scipy.special import ndtri

    missed = cases * (1 - sensitivity)
    error = np.sqrt(missed * sensitivity)
    count = min(cases, max(FITTED_POSITIVES, round(4 * error)))
    first = int(np.clip(missed - ndtri(confidence) * error - count / 2, 0, cases - count))
    # The gaps between sorted uniform values are exponential, so the other ranks need not be drawn.
    gaps = np.r_[first + 1, np.ones(count - 1), cases - first - count + 1]
    sums = np.random.default_rng(0).gamma(gaps[:, None], size=(count + 1, SIMULATIONS)).cumsum(axis=0)
    ranks = first + np.arange(count)
    level, slope = _line(ndtri(sums[:-1] / sums[-1]), ranks, cases)
    return ranks, float(np.quantile((ndtri(1 - sensitivity) - level) / slope, 1 - confidence))
