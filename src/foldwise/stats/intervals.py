"""95 % intervals, from resampling whole units."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import stats

from foldwise.core.arrays import Floats, Ints
from foldwise.stats.metrics import Predictions, metric_values

RESAMPLES = 1000
# Out-of-fold predictions share training data, which resampling them cannot see.
CROSS_VALIDATION_STRETCH = 1.25
ROUGH_BELOW_UNITS = 30


@dataclass(frozen=True)
class Estimate:
    """None stands for what could not be measured."""

    value: float | None
    low: float | None
    high: float | None


def estimate_metrics(predictions: Predictions, *, cross_validated: bool = True, seed: int = 0) -> dict[str, Estimate]:
    """Every metric of `metric_values`. `cross_validated` is False for one fixed model on a test set."""
    values = metric_values(predictions)
    draws = _resample(lambda weights: metric_values(predictions, weights), predictions.units, seed)
    stretch = _stretch(predictions.units, cross_validated)
    return {
        name: _interval(values[name][0], draws[name], stretch, 0, np.inf if name in ("log_loss", "brier") else 1)
        for name in values
    }


def estimate_differences(
    first: Predictions, second: Predictions, *, cross_validated: bool = True, seed: int = 0
) -> dict[str, Estimate]:
    """Each metric of `first` less that of `second`, on the same samples, with paired intervals."""

    def differences(weights: Floats | None) -> dict[str, Floats]:
        theirs = metric_values(second, weights)
        return {name: ours - theirs[name] for name, ours in metric_values(first, weights).items()}

    draws, stretch = _resample(differences, first.units, seed), _stretch(first.units, cross_validated)
    return {name: _interval(it[0], draws[name], stretch, -np.inf, np.inf) for name, it in differences(None).items()}


def _weightings(units: Ints, seed: int) -> Iterator[Floats]:
    distinct, unit_of = np.unique(units, return_inverse=True)
    random = np.random.default_rng(seed)
    at_once = max(1, 2_000_000 // len(units))
    for start in range(0, RESAMPLES, at_once):
        drawn = random.integers(len(distinct), size=(min(at_once, RESAMPLES - start), len(distinct)))
        yield np.stack([np.bincount(row, minlength=len(distinct)) for row in drawn]).astype(np.float64)[:, unit_of]


def _resample(measure: Callable[[Floats], dict[str, Floats]], units: Ints, seed: int) -> dict[str, Floats]:
    batches = [measure(weights) for weights in _weightings(units, seed)]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _stretch(units: Ints, cross_validated: bool) -> float:
    """NaN for a single unit, which has no spread to measure."""
    small_sample = stats.t.ppf(0.975, len(np.unique(units)) - 1) / stats.norm.ppf(0.975)
    return float(small_sample * (CROSS_VALIDATION_STRETCH if cross_validated else 1))


def _interval(value: float, draws: Floats, stretch: float, floor: float, ceiling: float) -> Estimate:
    if np.isnan(value):
        return Estimate(None, None, None)
    if np.isnan(stretch):
        return Estimate(float(value), None, None)
    low, high = np.nanquantile(draws, [0.025, 0.975])
    low, high = value - stretch * max(value - low, 0), value + stretch * max(high - value, 0)
    return Estimate(float(value), float(max(low, floor)), float(min(high, ceiling)))
