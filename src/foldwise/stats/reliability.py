"""Whether stated probabilities, or predicted values, mean what they say."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Flags, Floats, Ints
from foldwise.stats.calibration import logistic
from foldwise.stats.intervals import Curve, Draws, Estimate
from foldwise.stats.metrics import CALIBRATION_BINS, reliability

FEWEST_UNITS = 5  # with each answer
MANY_EVENTS = 100  # from which the spline has a fourth knot
POINTS = 30
SIMULATIONS = 200
SUREST = 1e-6
UNKNOWN = Estimate(None, None, None)


@dataclass(frozen=True)
class Reliability:
    slope: Estimate = UNKNOWN  # 1 is perfect; below it, the model says too much
    intercept: Estimate = UNKNOWN  # 0 is perfect; above it, the model says too little on the whole
    curve: Curve | None = None  # observed against stated


@dataclass(frozen=True)
class ChanceError:
    """The calibration error of a model whose probabilities are exactly right, on this many samples."""

    mean: float
    high: float  # which it stays under 95 times in 100


def of_probabilities(present: Flags, stated: Floats, draws: Draws) -> Reliability:
    logits = log_odds(stated)
    events = min(len(np.unique(draws.units[it])) for it in (present, ~present))
    if events < FEWEST_UNITS:
        return Reliability()
    ones, truth = np.ones((len(logits), 1)), present.astype(np.float64)
    intercept = _Fit.logistic(ones, truth, logits, draws).estimate(np.ones(1))
    # Where one threshold parts the two answers, the likeliest slope is infinite.
    if logits[present].min() >= logits[~present].max() or logits[present].max() <= logits[~present].min():
        return Reliability(intercept=intercept)
    slope = _Fit.logistic(np.column_stack([ones, logits]), truth, 0 * logits, draws).estimate(np.array([0, 1]))
    knots, x = _knots(logits, events), _span(stated)
    smooth = _Fit.logistic(spline(logits, knots), truth, 0 * logits, draws)
    return Reliability(slope, intercept, Curve.of(x, *logistic(smooth.limits(spline(log_odds(x), knots)))))


def of_values(measured: Floats, predicted: Floats, draws: Draws) -> Reliability:
    """Without the intercept, which is minus the bias."""
    if len(np.unique(draws.units)) < 2 * FEWEST_UNITS or not np.ptp(predicted):
        return Reliability()
    ones, knots, x = np.ones((len(measured), 1)), _knots(predicted, len(measured)), _span(predicted)
    centre, size = predicted.mean(), predicted.std()
    line = _Fit.linear(np.column_stack([ones, (predicted - centre) / size]), measured, draws)
    smooth = _Fit.linear(spline(predicted, knots), measured, draws)
    return Reliability(
        line.estimate(np.array([0, 1 / size])),
        curve=Curve.of(x, *smooth.limits(spline(x, knots))),
    )


def chance_error(probabilities: Floats, labels: Ints, units: Ints, seed: int = 0) -> ChanceError:
    """Labels are drawn from the probabilities themselves. Samples that share a unit and a label share their luck."""
    stated, _, bins = reliability(probabilities, labels)
    together = np.unique(units * (labels.max() + 1) + labels, return_inverse=True)[1]
    luck = np.random.default_rng(seed).random((SIMULATIONS, together.max() + 1), dtype=np.float32)[:, together]
    errors = np.abs(((luck < stated) - stated) @ np.eye(CALIBRATION_BINS)[bins]).sum(axis=1) / len(labels)
    return ChanceError(float(errors.mean()), float(np.quantile(errors, 0.95)))


def log_odds(probabilities: Floats) -> Floats:
    inside = np.clip(np.asarray(probabilities, dtype=np.float64), SUREST, 1 - SUREST)
    return np.log(inside / (1 - inside))


def spline(x: Floats, knots: Floats) -> Floats:
    """The columns of a natural cubic spline, which is straight beyond its outer knots."""
    size = np.ptp(knots) or 1
    x, knots = (x - knots[0]) / size, (knots - knots[0]) / size
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    bends = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.column_stack([np.ones(len(x)), x, bends[:, :-1] - bends[:, -1:]])


def _knots(x: Floats, events: int) -> Floats:
    """At Harrell's quantiles."""
    return np.unique(np.quantile(x, [0.1, 0.5, 0.9] if events < MANY_EVENTS else [0.05, 0.35, 0.65, 0.95]))


def _span(x: Floats) -> Floats:
    low, high = np.quantile(x, [0.01, 0.99]).tolist()
    return np.linspace(low, high, POINTS)


@dataclass(frozen=True)
class _Fit:
    """A regression. A resample moves it by one Newton step, which saves fitting each of them."""

    coefficients: Floats
    moves: Floats  # (resamples, coefficients)
    covariance: Floats  # were the samples independent
    reach: float

    @classmethod
    def linear(cls, columns: Floats, truth: Floats, draws: Draws) -> "_Fit":
        inverse = np.linalg.pinv(columns.T @ columns)
        coefficients = inverse @ columns.T @ truth
        off = truth - columns @ coefficients
        moves = draws.weights[1:] @ (off[:, None] * columns) @ inverse
        return cls(coefficients, moves, inverse * off.var(), draws.reach)

    @classmethod
    def logistic(cls, columns: Floats, truth: Floats, offset: Floats, draws: Draws) -> "_Fit":
        from scipy.optimize import minimize

        def loss(coefficients: Floats) -> tuple[float, Floats]:
            logits = columns @ coefficients + offset
            return (np.logaddexp(0, logits) - truth * logits).sum(), (logistic(logits) - truth) @ columns

        def curvature(coefficients: Floats) -> Floats:
            fitted = logistic(columns @ coefficients + offset)
            return (columns.T * (fitted * (1 - fitted))) @ columns + 1e-9 * np.eye(columns.shape[1])

        best = minimize(loss, np.zeros(columns.shape[1]), jac=True, hess=curvature, method="trust-exact").x
        inverse, off = np.linalg.inv(curvature(best)), truth - logistic(columns @ best + offset)
        return cls(best, draws.weights[1:] @ (off[:, None] * columns) @ inverse, inverse, draws.reach)

    def limits(self, at: Floats) -> Floats:
        """The value, low and high for each row. Few events make resamples too alike, so theory sets a floor."""
        errors = np.maximum((self.moves @ at.T).var(axis=0), ((at @ self.covariance) * at).sum(axis=1)) ** 0.5
        return at @ self.coefficients + np.outer([0, -1, 1], self.reach * errors)

    def estimate(self, at: Floats) -> Estimate:
        return Estimate(*self.limits(at[None])[:, 0].tolist())
