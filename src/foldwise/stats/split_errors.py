"""How far a splitter's scores fall from the truth, over repeated draws."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from foldwise.stats.estimate import Estimate

POOLED = "pooled"


@dataclass(frozen=True)
class SplitErrors:
    """For one splitter and one metric, on the metric's own scale."""

    bias: Estimate  # a fold's score less its model's set-aside score
    pooled_bias: Estimate
    fold_error: Estimate  # root mean square
    pooled_error: Estimate
    fold_variance: Estimate
    truth: Estimate  # the fold models' mean set-aside score


def split_errors(trials: pd.DataFrame, level: float = 0.95) -> SplitErrors:
    """From rows of `draw`, `fold`, `score` and `truth`. Folds of a draw share data, so intervals count draws."""
    trials = trials.assign(error=trials["score"] - trials["truth"])
    trials = trials.assign(squared=trials["error"] ** 2)
    pooled, folds = trials[trials["fold"] == POOLED], trials[trials["fold"] != POOLED].groupby("draw")
    return SplitErrors(
        bias=_mean(folds["error"].mean(), level),
        pooled_bias=_mean(pooled["error"], level),
        fold_error=_power(_mean(folds["squared"].mean(), level), 0.5),
        pooled_error=_power(_mean(pooled["squared"], level), 0.5),
        fold_variance=_power(_mean(folds["score"].var(), level), 1),
        truth=_mean(pooled["truth"], level),
    )


def by_draw(trials: pd.DataFrame) -> pd.DataFrame:
    """A row for each draw: the `variance` of its folds' scores, their mean `score`, and their mean `truth`."""
    folds = trials[trials["fold"] != POOLED].groupby("draw")
    return folds.agg(variance=("score", "var"), score=("score", "mean"), truth=("truth", "mean"))


def _mean(values: pd.Series, level: float) -> Estimate:
    values = values.dropna()
    if len(values) < 2:
        return Estimate(float(values.iloc[0]) if len(values) else None, None, None)
    mean, half = float(values.mean()), float(stats.t.ppf((1 + level) / 2, len(values) - 1) * values.sem())
    return Estimate(mean, mean - half, mean + half)


def _power(squares: Estimate, power: float) -> Estimate:
    """A mean of squares, or its root. Its interval is moved to the log scale, since it is positive and skewed."""
    if not squares.value or squares.high is None:
        return Estimate(squares.value and squares.value**power, squares.low, squares.high)
    factor = float(np.exp(squares.high / squares.value - 1))
    return Estimate(squares.value**power, (squares.value / factor) ** power, (squares.value * factor) ** power)
