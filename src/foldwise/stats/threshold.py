"""The threshold that reaches a wanted sensitivity on new patients.

The lowest few positives alone would give a threshold that jumps from one data set to the next. So a line is fitted to
the positives around the wanted quantile, on a normal quantile plot, and followed down as far as its own error asks.
"""

from functools import cache

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.stats.clustering import design_effect

CONFIDENCE = 0.95
FEWEST_POSITIVES = 5
FITTED_POSITIVES = 20
SIMULATIONS = 4000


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
