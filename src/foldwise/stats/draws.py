"""One set of resamples of whole units, shared by many measures and by every point of a curve."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.arrays import Array, Floats, Ints
from foldwise.stats.estimate import Estimate
from foldwise.stats.intervals import RESAMPLES, reach, weightings, with_limits
from foldwise.stats.scales import Scale

# Only the spread of the resamples is used, and 200 give that within 5 %.
FEWEST_RESAMPLES, MOST_WEIGHTS = 200, 400_000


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
        count = int(np.clip(MOST_WEIGHTS // len(units), FEWEST_RESAMPLES, RESAMPLES))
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
