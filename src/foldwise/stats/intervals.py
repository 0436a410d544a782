"""95 % intervals: resampling whole units, and the scales on which limits are drawn."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.stats.metrics import mean

EDGE = 1e-12
FEW_EVENTS = 10

RESAMPLES = 1000
# Each sample is tested once and trains the other folds' models, which resampling the answers cannot see. On noise the
# two roles add equally to a score's variance, so its error is √2 times the resampled one.
CROSS_VALIDATION_STRETCH = 1.4
ROUGH_BELOW_UNITS = 30

Measure = Callable[[Floats], dict[str, Floats]]  # each metric's value for each row of weights

# Only the spread of the resamples is used, and 200 give that within 5 %.
FEWEST_RESAMPLES, MOST_WEIGHTS, MOST_WEIGHTS_FOR_SCORES = 200, 400_000, 10_000_000


@dataclass(frozen=True)
class Estimate:
    """None stands for what could not be measured."""

    value: float | None
    low: float | None
    high: float | None


# From a metric's resampled error to its limits.
#
# Percentiles of the resamples would not do: they shrink to a point at a perfect score, miss the long upper tail of a
# loss, and never reach down to the zero error of a well calibrated model.


class Scale(Protocol):
    @property
    def step(self) -> float:
        """About how far one more unit's mistake would move the metric."""

    @property
    def span(self) -> float:
        """From the lowest value that the metric can take to the highest."""

    def limits(self, value: float, error: float, reach: float) -> tuple[float, float]:
        """`reach` is the interval's half width in standard errors."""

    def grown(self, times: float) -> "Scale":
        """That of so many times the units."""


@dataclass(frozen=True)
class Share:
    """Wilson's interval, with the variance raised by as much as resampling shows that units are alike inside."""

    variance: Callable[[float], float]  # at a true value, were the samples independent
    per_unit: float
    span = 1.0

    @classmethod
    def among(cls, counted: Flags, units: Ints) -> "Share":
        count = int(counted.sum())
        return cls(lambda share: share * (1 - share) / count, count / len(np.unique(units[counted])))

    @classmethod
    def of_auc(cls, positive: Flags, units: Ints, folds: Ints) -> "Share":
        """Hanley and McNeil's variance, made symmetric by Newcombe, for a mean over folds."""
        high, sizes = np.bincount(folds, positive), np.bincount(folds)
        both = (high > 0) & (high < sizes)
        weights = 1 / (high * (sizes - high))[both] / both.sum() ** 2
        alone, shared = weights.sum(), weights @ (sizes[both] / 2 - 1)
        return cls(
            lambda it: it * (1 - it) * (alone + shared * ((1 - it) / (2 - it) + it / (1 + it))),
            cls.among(positive, units).per_unit,
        )

    @classmethod
    def of_mean(cls, parts: Sequence["Share"], distinct: int | None = None) -> "Share":
        """Of these shares, of which only `distinct` are different things."""
        parts = [it for it in parts if it.variance(0.5)]
        divisor, per_unit = len(parts) * (distinct or len(parts)), float(np.mean([it.per_unit for it in parts]))
        return cls(lambda share: sum(it.variance(share) for it in parts) / divisor, per_unit)

    @property
    def step(self) -> float:
        return 4 * self.variance(0.5) * self.per_unit

    def grown(self, times: float) -> "Share":
        return replace(self, variance=lambda it: self.variance(it) / times)

    def limits(self, value: float, error: float, reach: float) -> tuple[float, float]:
        from scipy.optimize import brentq
        from scipy.special import gammaincinv, ndtr

        value = min(max(value, 0), 1)
        inside = min(max(value, EDGE), 1 - EDGE)
        # With few mistakes resampling cannot show how alike a unit's samples are, so the factor starts from the worst
        # case, where they all stand or fall together, and moves to the measured one as mistakes are seen.
        mistakes = (inside * (1 - inside)) ** 2 / self.variance(inside)
        inflation = (mistakes * max(error**2 / self.variance(inside), 1) + self.per_unit) / (mistakes + 1)

        def excess(truth: float) -> float:
            return abs(truth - inside) - reach * np.sqrt(inflation * self.variance(truth))

        low = brentq(excess, 0, inside) if value > EDGE else 0
        high = brentq(excess, inside, 1) if value < 1 - EDGE else 1
        # Wilson's limit stops short where the edge is only a few events away (Brown, Cai and DasGupta).
        near = min(inside, 1 - inside)
        if (events := near**2 / (inflation * self.variance(inside))) < FEW_EVENTS:
            room = near * gammaincinv(events, ndtr(-reach)) / events  # the lower limit of a Poisson count
            return (min(low, room), high) if inside < 0.5 else (low, max(high, 1 - room))
        return low, high


@dataclass(frozen=True)
class Loss:
    """Positive, with a long upper tail, so the upper limit is on the log scale."""

    span: float = np.inf
    step: float = 0.0

    def grown(self, times: float) -> "Loss":
        return replace(self, step=self.step / times)

    def limits(self, value: float, error: float, reach: float) -> tuple[float, float]:
        factor = np.exp(min(reach * error / max(value, EDGE), 10))
        return max(value - reach * error, 0), min(max(value * factor, value + reach**2 * self.step), self.span)


@dataclass(frozen=True)
class Explained(Loss):
    """One less a loss, as R² is."""

    def limits(self, value: float, error: float, reach: float) -> tuple[float, float]:
        low, high = super().limits(1 - value, error, reach)
        return 1 - high, 1 - low


@dataclass(frozen=True)
class Bounded:
    """A mean of scores from 0 to 1, such as Dice. A few failures weigh much, and a small sample may hold none."""

    units: float
    span = 1.0

    @classmethod
    def of(cls, units: Ints) -> "Bounded":
        return cls(len(np.unique(units)))

    @property
    def step(self) -> float:
        return 0.5 / self.units

    def grown(self, times: float) -> "Bounded":
        return replace(self, units=self.units * times)

    def limits(self, value: float, error: float, reach: float) -> tuple[float, float]:
        # Wilson's limits, for as many coin tosses as would have this error.
        pull = (reach * error) ** 2 / max(value * (1 - value), EDGE)
        half = math.sqrt((reach * error) ** 2 + pull**2 / 4)
        low, high = ((value + pull / 2 + it) / (1 + pull) for it in (-half, half))
        unseen = _unseen(self.units)
        return max(value - math.hypot(value - low, value * unseen), 0), max(high, value + (1 - value) * unseen / 3)


@dataclass(frozen=True)
class Penalised:
    """A mean of distances, in which each failure counts as `span`."""

    units: float
    span: float
    step = 0.0

    def grown(self, times: float) -> "Penalised":
        return replace(self, units=self.units * times)

    def limits(self, value: float, error: float, reach: float) -> tuple[float, float]:
        unseen = self.span * _unseen(self.units)
        return max(value - reach * error, 0), max(min(value + reach * error + unseen, self.span), value)


def _unseen(units: float) -> float:
    """The rule of three: what none of n units showed may still befall 3 in n."""
    return min(3 / units, 1)


@dataclass(frozen=True)
class Correlation:
    """From -1 to 1, so the interval is even on Fisher's scale."""

    step: float
    span = 2.0

    def grown(self, times: float) -> "Correlation":
        return replace(self, step=self.step / times)

    def limits(self, value: float, error: float, reach: float) -> tuple[float, float]:
        inside = np.clip(value, EDGE - 1, 1 - EDGE)
        low, high = np.tanh(np.arctanh(inside) + np.array([-1, 1]) * reach * error / (1 - inside**2))
        return max(min(low, value - reach**2 * self.step), -1), max(high, value)


@dataclass(frozen=True)
class Signed:
    step: float = 0.0
    most: float = np.inf
    least: float = -np.inf

    @classmethod
    def difference(cls, of: Scale) -> "Signed":
        return cls(of.step, of.span, -of.span)

    @property
    def span(self) -> float:
        return self.most - self.least

    def grown(self, times: float) -> "Signed":
        return replace(self, step=self.step / times)

    def limits(self, value: float, error: float, reach: float) -> tuple[float, float]:
        # Bonett and Price's one more difference each way: two models that never disagreed here still may.
        half = reach * np.sqrt(error**2 + 2 * self.step**2)
        return max(value - half, self.least), min(value + half, self.most)


@dataclass(frozen=True)
class Gap:
    """An error that chance can only add to."""

    noise: Callable[[], float]
    step: float = 0.0
    span = 1.0

    def grown(self, times: float) -> "Gap":
        return replace(self, noise=lambda: self.noise() / times**0.5)

    def limits(self, value: float, error: float, reach: float) -> tuple[float, float]:
        return max(value - self.noise(), 0), min(value + reach * error, 1)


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


def resample_count(samples: int, most_weights: int = MOST_WEIGHTS_FOR_SCORES) -> int:
    return int(np.clip(most_weights // samples, FEWEST_RESAMPLES, RESAMPLES))


def weightings(units: Ints, seed: int, count: int) -> Iterator[Floats]:
    distinct, unit_of = np.unique(units, return_inverse=True)
    random = np.random.default_rng(seed)
    at_once = max(1, 2_000_000 // len(units))
    for start in range(0, count, at_once):
        drawn = random.integers(len(distinct), size=(min(at_once, count - start), len(distinct)))
        yield np.stack([np.bincount(row, minlength=len(distinct)) for row in drawn]).astype(np.float64)[:, unit_of]


def _resample(measure: Measure, units: Ints, seed: int) -> dict[str, Floats]:
    batches = [measure(weights) for weights in weightings(units, seed, resample_count(len(units)))]
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def reach(units: Ints, cross_validated: bool) -> float:
    """The interval's half width in standard errors. NaN for a single unit, which has no spread to measure."""
    return np.nan if len(np.unique(units)) < 2 else reach_of(effective_units(units), cross_validated)


def reach_of(count: float, cross_validated: bool) -> float:
    """For so many effective units."""
    from scipy.special import stdtrit

    return float(stdtrit(max(count - 1, 1), 0.975) * (CROSS_VALIDATION_STRETCH if cross_validated else 1))


@dataclass(frozen=True)
class Curve:
    """With pointwise 95 % limits."""

    x: list[float]
    value: list[float]
    low: list[float]
    high: list[float]

    @classmethod
    def of(cls, *columns: Array) -> "Curve":
        return cls(*([float(f"{it:.6g}") for it in column] for column in columns))


@dataclass(frozen=True)
class Draws:
    weights: Floats  # (1 + resamples, samples): the first row is the data as it is
    units: Ints
    cross_validated: bool

    @classmethod
    def of(cls, units: Ints, *, cross_validated: bool, seed: int = 0) -> "Draws":
        count = resample_count(len(units), MOST_WEIGHTS)
        return cls(np.vstack([np.ones(len(units)), *weightings(units, seed, count)]), units, cross_validated)

    def take(self, rows: Ints) -> "Draws":
        """`rows` are in rising order."""
        if len(rows) == len(self.units):
            return self
        return replace(self, weights=self.weights[:, rows], units=self.units[rows])

    @cached_property
    def reach(self) -> float:
        return reach(self.units, self.cross_validated)

    def estimate(self, measured: Floats, scale: Callable[[], Scale]) -> Estimate:
        """`measured` has a value for each row of weights."""
        return with_limits(float(measured[0]), measured[1:], scale, self.reach)

    def curve(self, x: Floats, measured: Floats, scale: Scale) -> Curve | None:
        """`measured` has a column for each of `x`."""
        if np.isnan(self.reach) or np.isnan(measured[0]).any():
            return None
        errors = np.nanstd(measured, axis=0)
        limits = [scale.limits(*it, self.reach) for it in zip(measured[0].tolist(), errors.tolist(), strict=True)]
        return Curve.of(x, measured[0], *np.transpose(limits))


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
