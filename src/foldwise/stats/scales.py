"""From a metric's resampled error to its limits.

Percentiles of the resamples would not do: they shrink to a point at a perfect score, miss the long upper tail of a
loss, and never reach down to the zero error of a well calibrated model.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from foldwise.arrays import Flags, Ints

EDGE = 1e-12
FEW_EVENTS = 10


class Scale(Protocol):
    @property
    def step(self) -> float:
        """About how far one more unit's mistake would move the metric."""

    @property
    def span(self) -> float:
        """From the lowest value that the metric can take to the highest."""

    def limits(self, value: float, error: float, reach: float) -> tuple[float, float]:
        """`reach` is the interval's half width in standard errors."""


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
class Correlation:
    """From -1 to 1, so the interval is even on Fisher's scale."""

    step: float
    span = 2.0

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

    def limits(self, value: float, error: float, reach: float) -> tuple[float, float]:
        return max(value - self.noise(), 0), min(value + reach * error, 1)
