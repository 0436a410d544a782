"""95 % intervals, from resampling whole units."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.stats.estimate import Estimate
from foldwise.stats.metrics import mean
from foldwise.stats.scales import Scale, Share

RESAMPLES = 1000
# Each sample is tested once and trains the other folds' models, which resampling the answers cannot see. On noise the
# two roles add equally to a score's variance, so its error is √2 times the resampled one.
CROSS_VALIDATION_STRETCH = 1.4
ROUGH_BELOW_UNITS = 30

Measure = Callable[[Floats], dict[str, Floats]]  # each metric's value for each row of weights


def estimate(
    measure: Measure, scale: Callable[[str], Scale], units: Ints, *, cross_validated: bool, seed: int = 0
) -> dict[str, Estimate]:
    """`cross_validated` is False for one fixed model on a test set."""
    draws, half = _resample(measure, units, seed), reach(units, cross_validated)
    values = measure(np.ones((1, len(units))))
    return {name: with_limits(float(it[0]), draws[name], partial(scale, name), half) for name, it in values.items()}


def with_limits(value: float, draws: Floats, scale: Callable[[], Scale], half: float) -> Estimate:
    """`half` is the interval's half width in standard errors."""
    if np.isnan(value) or np.isnan(half) or np.isnan(draws).all():
        return Estimate(None if np.isnan(value) else value, None, None)
    low, high = scale().limits(value, float(np.nanstd(draws)), half)
    return Estimate(value, float(low), float(high))


def estimate_statistic(
    measure: Callable[[Floats], Floats], units: Ints, *, cross_validated: bool = True, seed: int = 0
) -> Estimate:
    """Any one share."""
    scale = Share.among(np.ones(len(units), dtype=bool), units)
    return estimate(lambda it: {"": measure(it)}, lambda _: scale, units, cross_validated=cross_validated, seed=seed)[
        ""
    ]


def effective_units(units: Ints) -> float:
    """Kish's count: a few large units say less than their number suggests."""
    sizes = np.unique(units, return_counts=True)[1].astype(np.float64)
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def chance_gap(gaps: Floats, units: Ints) -> float:
    """How much chance alone can add to the summed sizes of the columns' means: noise either way counts."""

    def noise(weights: Floats) -> dict[str, Floats]:
        return {"": np.sum([np.abs(mean(it, weights) - it.mean()) for it in gaps.T], axis=0)}

    return float(np.quantile(_resample(noise, units, 0)[""], 0.975))


def weightings(units: Ints, seed: int, count: int = RESAMPLES) -> Iterator[Floats]:
    distinct, unit_of = np.unique(units, return_inverse=True)
    random = np.random.default_rng(seed)
    at_once = max(1, 2_000_000 // len(units))
    for start in range(0, count, at_once):
        drawn = random.integers(len(distinct), size=(min(at_once, count - start), len(distinct)))
        yield np.stack([np.bincount(row, minlength=len(distinct)) for row in drawn]).astype(np.float64)[:, unit_of]


def _resample(measure: Measure, units: Ints, seed: int) -> dict[str, Floats]:
    batches = [measure(weights) for weights in weightings(units, seed)]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def reach(units: Ints, cross_validated: bool) -> float:
    """The interval's half width in standard errors. NaN for a single unit, which has no spread to measure."""
    return np.nan if len(np.unique(units)) < 2 else reach_of(effective_units(units), cross_validated)


def reach_of(count: float, cross_validated: bool) -> float:
    """For so many effective units."""
    from scipy.special import stdtrit

    return float(stdtrit(max(count - 1, 1), 0.975) * (CROSS_VALIDATION_STRETCH if cross_validated else 1))
