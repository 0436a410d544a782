"""Measure splitters against the truth: the same models' scores on data that was set aside before splitting."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.errors import FoldwiseError
from foldwise.evaluation.cross_validation import Task
from foldwise.jobs.tensors import State
from foldwise.splitters.folds import Folds, Round
from foldwise.stats.intervals import Estimate
from foldwise.stats.metrics import mean_of_defined
from foldwise.targets.contract import Target
from foldwise.targets.predictions import Predictions

POOLED = "pooled"

MOST_SET_ASIDE = 2000
GROUPS_PER_FOLD = 4
TRIAL_COLUMNS = ("draw", "splitter", "fold", "metric", "score", "truth")

Split = Callable[[int, Ints], Folds]  # from a seed and the drawn rows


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


@dataclass(frozen=True)
class Draw:
    number: int
    seed: int
    rows: Ints  # to be split
    aside: Ints  # from other units


@dataclass(frozen=True)
class Trial:
    """One splitter on one draw."""

    # A row for each fold and metric, with the fold's `score` and its model's set-aside score, `truth`.
    # The fold "pooled" scores all test folds together, against the mean of their models' set-aside scores.
    table: pd.DataFrame
    tested: Predictions
    folds: list[str]  # the name of each
    aside: Sequence[Predictions] = ()  # each fold model's, which are not stored

    def state(self) -> State:
        return {"table": self.table.to_dict("list"), "folds": self.folds}, dict(vars(self.tested))

    @classmethod
    def from_state(cls, settings: dict[str, Any], tensors: dict[str, Array]) -> "Trial":
        return cls(pd.DataFrame(settings["table"]), Predictions(**tensors), settings["folds"])


def make_draws(units: Ints, count: int, size: int, folds: int, seed: int) -> Iterator[Draw]:
    """Draws of `size` rows in whole units. Where units are large, more of them are drawn and then thinned."""
    units = np.unique(units, return_inverse=True)[1]
    sizes = np.bincount(units)
    fewest = min(GROUPS_PER_FOLD * folds, len(sizes) * 3 // 5)
    if fewest < folds:
        raise FoldwiseError(
            f"{len(sizes)} groups are too few to set some aside and still fill {folds} folds. "
            "Use fewer --folds, or add samples from other patients."
        )
    for number in range(count):
        random = np.random.default_rng([seed, number])
        order = random.permutation(len(sizes))
        enough = int(np.searchsorted(np.cumsum(sizes[order]), size)) + 1
        inside = np.isin(units, order[: min(max(enough, fewest), len(sizes) - 1)])
        rows = np.flatnonzero(inside) if enough >= fewest else _thin(np.flatnonzero(inside), units, size, random)
        aside = np.sort(random.permutation(np.flatnonzero(~inside))[:MOST_SET_ASIDE])
        yield Draw(number, int(random.integers(2**31)), rows, aside)


def _thin(rows: Ints, units: Ints, size: int, random: np.random.Generator) -> Ints:
    """A random `size` of the rows, with at least one from each unit."""
    shuffled = random.permutation(rows)
    spare = np.ones(len(rows), dtype=bool)
    spare[np.unique(units[shuffled], return_index=True)[1]] = False
    return np.sort(shuffled[np.argsort(spare, kind="stable")[: max(size, (~spare).sum())]])


def trial_metrics(target: Target) -> tuple[str, ...]:
    return tuple(dict.fromkeys((target.main, *target.headline)))[:2]


def try_splitter(draw: Draw, name: str, split: Split, task: Task, *, validation_fold: bool = False) -> Trial:
    rounds = split(draw.seed, draw.rows).rounds()
    records, tested, truths = [], [], []
    for fold, (it, following) in enumerate(zip(rounds, rounds[1:] + rounds[:1], strict=True)):
        train = draw.rows[it.train]
        predictor = task.train(it.name, train, draw.rows[following.test] if validation_fold else None)
        tested.append(task.test(predictor, Round(it.name, train, draw.rows[it.test]), fold))
        truths.append(task.test(predictor, Round(it.name, train, draw.aside)))
        records += [(it.name, *each) for each in _against_truth(task.target, tested[-1], truths[-1:])]
    pooled = Predictions.joined(tested)
    records += [(POOLED, *each) for each in _against_truth(task.target, pooled, truths)]
    table = pd.DataFrame([(draw.number, name, *it) for it in records], columns=TRIAL_COLUMNS)
    return Trial(table, pooled, [it.name for it in rounds], truths)


def _against_truth(target: Target, tested: Predictions, aside: list[Predictions]) -> list[tuple[str, float, float]]:
    def measured(these: Predictions, counted: Flags) -> dict[str, Floats]:
        return target.measure(these, counted[None].astype(np.float64))

    # A fold's AUC covers only the classes or findings that it holds enough of, so the truth must cover the same ones.
    own, rows = measured(tested, np.ones(len(tested), dtype=bool)), []
    shared = target.learnt(aside[0].truth, tested.truth)
    for metric in trial_metrics(target):
        parts = [name for name, it in own.items() if name.startswith(f"{metric}/") and np.isfinite(it[0])] or [metric]
        truths = [measured(it, shared | (metric != target.main)) for it in aside]
        truth = np.mean([mean_of_defined([it[name] for name in parts]) for it in truths])
        rows.append((metric, float(own[metric][0]), float(truth)))
    return rows
