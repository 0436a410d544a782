"""95 % intervals, from resampling whole units.

Resampling gives each metric's variance. Its percentiles alone would not do: they shrink to a point at a perfect score,
miss the long upper tail of a loss, and never reach down to the zero error of a well calibrated model.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import optimize, stats

from foldwise.arrays import Floats, Ints
from foldwise.stats.estimate import Estimate
from foldwise.stats.metrics import CALIBRATION_BINS, Predictions, metric_values, reliability

RESAMPLES = 1000
# Out-of-fold predictions share training data, which resampling them cannot see.
CROSS_VALIDATION_STRETCH = 1.25
ROUGH_BELOW_UNITS = 30
EDGE = 1e-12


def estimate_metrics(predictions: Predictions, *, cross_validated: bool = True, seed: int = 0) -> dict[str, Estimate]:
    """Every metric of `metric_values`. `cross_validated` is False for one fixed model on a test set."""
    draws = _resample(lambda weights: metric_values(predictions, weights), predictions.units, seed)
    reach = _reach(predictions.units, cross_validated)

    def estimate(name: str, value: float) -> Estimate:
        if np.isnan(value) or np.isnan(reach):
            return Estimate(None if np.isnan(value) else value, None, None)
        error = float(np.nanstd(draws[name]))
        if name == "calibration_error":
            low, high = max(value - _calibration_noise(predictions, seed), 0), min(value + reach * error, 1)
        elif name in ("log_loss", "brier"):
            factor = np.exp(reach * error / max(value, EDGE))
            worst = np.inf if name == "log_loss" else 1 if predictions.probabilities.shape[1] == 2 else 2
            low, high = value / factor, min(value * factor, worst)
        else:
            low, high = _score_interval(value, error, reach, *_independent_variance(name, predictions))
        return Estimate(value, float(low), float(high))

    return {name: estimate(name, float(value[0])) for name, value in metric_values(predictions).items()}


def estimate_differences(
    first: Predictions, second: Predictions, *, cross_validated: bool = True, seed: int = 0
) -> dict[str, Estimate]:
    """Each metric of `first` less that of `second`, on the same samples, with paired intervals."""

    def differences(weights: Floats | None) -> dict[str, Floats]:
        theirs = metric_values(second, weights)
        return {name: ours - theirs[name] for name, ours in metric_values(first, weights).items()}

    draws, reach = _resample(differences, first.units, seed), _reach(first.units, cross_validated)
    return {name: _symmetric(float(it[0]), draws[name], reach) for name, it in differences(None).items()}


def estimate_statistic(
    measure: Callable[[Floats], Floats],
    units: Ints,
    *,
    cross_validated: bool = True,
    seed: int = 0,
    floor: float = 0.0,
    ceiling: float = 1.0,
) -> Estimate:
    """Any other statistic. `measure` gives one value for each row of weights (weightings, samples)."""
    value, reach = float(measure(np.ones((1, len(units))))[0]), _reach(units, cross_validated)
    draws = _resample(lambda weights: {"value": measure(weights)}, units, seed)["value"]
    plain = _symmetric(value, draws, reach)
    if plain.low is None or plain.high is None:
        return plain
    if (floor, ceiling) != (0, 1):
        return Estimate(value, max(plain.low, floor), min(plain.high, ceiling))
    # A share gets Wilson's interval, so that a perfect score is not taken for a certain one.
    per_unit = len(units) / len(np.unique(units))
    low, high = _score_interval(value, float(np.nanstd(draws)), reach, lambda it: it * (1 - it) / len(units), per_unit)
    return Estimate(value, float(low), float(high))


def _symmetric(value: float, draws: Floats, reach: float) -> Estimate:
    if np.isnan(value) or np.isnan(reach):
        return Estimate(None if np.isnan(value) else value, None, None)
    half = reach * float(np.nanstd(draws))
    return Estimate(value, value - half, value + half)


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


def _reach(units: Ints, cross_validated: bool) -> float:
    """The interval's half width in standard errors. NaN for a single unit, which has no spread to measure."""
    sizes = np.unique(units, return_counts=True)[1].astype(np.float64)
    if len(sizes) < 2:
        return np.nan
    # Kish's effective count: a few large units say less about the spread than their number suggests.
    freedom = max(sizes.sum() ** 2 / (sizes @ sizes) - 1, 1)
    return float(stats.t.ppf(0.975, freedom) * (CROSS_VALIDATION_STRETCH if cross_validated else 1))


def _independent_variance(name: str, predictions: Predictions) -> tuple[Callable[[float], float], float]:
    """A share's variance as a function of its true value, were samples independent, and its samples per unit."""
    metric, _, code = name.partition("/")
    labels = predictions.labels
    classes = [int(code)] if code else np.unique(labels).tolist()
    if metric == "accuracy":
        counted = [np.ones(len(labels), dtype=bool)]
    elif metric == "specificity":
        counted = [labels != classes[0]]
    else:
        counted = [(predictions.predicted if metric == "precision" else labels) == it for it in classes]
    sizes = np.array([rows.sum() for rows in counted], dtype=np.float64)
    per_unit = float(np.mean(sizes / [len(np.unique(predictions.units[rows])) for rows in counted]))
    if metric != "auc":
        return lambda share: share * (1 - share) * float((1 / sizes).mean()) / len(sizes), per_unit

    # Hanley and McNeil's variance, made symmetric by Newcombe. Two classes have just one AUC between them.
    weight = float((1 / (sizes * (len(labels) - sizes))).mean()) / (len(sizes) if len(sizes) > 2 else 1)
    others = len(labels) / 2 - 1
    return lambda it: weight * it * (1 - it) * (1 + others * ((1 - it) / (2 - it) + it / (1 + it))), per_unit


def _score_interval(
    value: float, error: float, reach: float, variance: Callable[[float], float], per_unit: float
) -> tuple[float, float]:
    """Wilson's interval, with the variance raised by as much as resampling shows that units are alike inside."""
    value = min(max(value, 0), 1)
    inside = min(max(value, EDGE), 1 - EDGE)
    # With few mistakes resampling cannot show that, so the factor starts from the worst case, where a unit's samples
    # all stand or fall together, and moves to the measured one as mistakes are seen.
    mistakes = (inside * (1 - inside)) ** 2 / variance(inside)
    inflation = (mistakes * max(error**2 / variance(inside), 1) + per_unit) / (mistakes + 1)

    def excess(truth: float) -> float:
        return abs(truth - inside) - reach * np.sqrt(inflation * variance(truth))

    low = optimize.brentq(excess, 0, inside) if value > EDGE else 0
    high = optimize.brentq(excess, inside, 1) if value < 1 - EDGE else 1
    return low, high


def _calibration_noise(predictions: Predictions, seed: int) -> float:
    """How much calibration error chance alone can add: noise in any bin's gap, either way, counts as error."""
    confidence, came_true, bins = reliability(predictions.probabilities, predictions.labels)
    gaps = np.eye(CALIBRATION_BINS)[bins] * (came_true - confidence)[:, None]

    def noise(weights: Floats) -> dict[str, Floats]:
        return {"noise": np.abs(weights @ gaps / weights.sum(axis=1, keepdims=True) - gaps.mean(axis=0)).sum(axis=1)}

    return float(np.quantile(_resample(noise, predictions.units, seed)["noise"], 0.975))
