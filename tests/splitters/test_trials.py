"""Measuring splitters against data that was set aside."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from stats.answers import TWO

from foldwise.errors import FoldwiseError
from foldwise.evaluation.cross_validation import Task
from foldwise.evaluation.splitter_trials import make_draws, split_errors, try_splitter
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.splitters.sampling import REFERENCES, reference_folds
from foldwise.targets.findings import Findings


@pytest.mark.parametrize(("groups", "each"), [(200, 3), (20, 100)])
def test_a_draw_shares_no_group_with_what_is_set_aside(groups, each):
    units = np.repeat(np.arange(groups), each)
    draws = list(make_draws(units, 5, 150, 5, seed=0))
    assert len({tuple(it.rows) for it in draws}) == 5
    for draw in draws:
        assert len(draw.rows) == 150
        assert len(set(units[draw.rows])) >= 12
        assert set(units[draw.rows]) == set(units) - set(units[draw.aside])


def test_too_few_groups_to_set_any_aside():
    with pytest.raises(FoldwiseError, match="fewer --folds"):
        next(make_draws(np.arange(60) % 6, 5, 30, 5, seed=0))


def test_a_planted_leak_shows_as_bias():
    random = np.random.default_rng(0)
    units = np.repeat(np.arange(900), 3)
    features, labels = random.normal(size=(900, 200))[units], random.integers(2, size=900)[units]

    task = Task({"block": RidgeLearner(quick=True)}, {"block": features.astype(np.float32)}, TWO, labels, units)
    splitters = {name: partial(reference_folds, name, labels, units, 5) for name in REFERENCES}
    draws = make_draws(units, 20, 150, 5, seed=0)
    trials = pd.concat(try_splitter(draw, *it, task).table for draw in draws for it in splitters.items())
    for metric in ("auc", "accuracy"):
        grouped, leaky = (
            split_errors(trials[(trials.metric == metric) & (trials.splitter == it)]) for it in REFERENCES
        )
        assert grouped.bias.value == pytest.approx(0, abs=0.06)
        assert leaky.bias.low > 0.4
        assert leaky.truth.value == pytest.approx(0.5, abs=0.04)


def test_a_finding_too_rare_to_measure_in_a_fold_is_left_out_of_its_truth():
    units = np.arange(600)
    truth = np.column_stack([units % 2, units % 15 == 0]).astype(float)
    features = np.column_stack([truth[:, 0], np.random.default_rng(0).normal(size=600)]).astype(np.float32)
    task = Task({"block": RidgeLearner(quick=True)}, {"block": features}, Findings(("plain", "rare")), truth, units)
    split, (draw,) = partial(reference_folds, "scikit-learn", units % 2, units, 5), make_draws(units, 1, 200, 5, seed=0)
    folds = try_splitter(draw, "any", split, task).table.query("metric == 'auc' and fold != 'pooled'")
    assert folds[["score", "truth"]].to_numpy() == pytest.approx(1, abs=0.01)


def test_each_fold_validates_once_and_never_for_its_own_test(monkeypatch):
    units, labels, given = np.arange(200), np.arange(200) % 2, []

    task, train = (
        Task({"block": RidgeLearner(quick=True)}, {"block": np.eye(2)[labels]}, TWO, labels, units),
        Task.train,
    )
    monkeypatch.setattr(Task, "train", lambda *it: (given.append(tuple(map(set, it[2:]))), train(*it))[1])
    split, (draw,) = partial(reference_folds, "scikit-learn", labels, units, 5), make_draws(units, 1, 100, 5, seed=0)
    trial = try_splitter(draw, "any", split, task, validation_fold=True)
    tests = [set(trial.tested.rows[trial.tested.folds == it]) for it in range(5)]
    assert [validation for _, validation in given] == tests[1:] + tests[:1]
    assert [rows for rows, _ in given] == [set(draw.rows) - it for it in tests]


def test_planted_errors_are_recovered():
    random = np.random.default_rng(0)
    scores = 0.82 + random.normal(0, 0.03, (2000, 1)) + random.normal(0, 0.04, (2000, 4))
    table = pd.DataFrame(scores).assign(pooled=scores.mean(axis=1)).rename_axis("draw").reset_index()
    found = split_errors(table.melt("draw", var_name="fold", value_name="score").assign(truth=0.8), level=0.999)
    expected = {
        "bias": 0.02,
        "fold_error": np.sqrt(0.02**2 + 0.03**2 + 0.04**2),
        "pooled_error": np.sqrt(0.02**2 + 0.03**2 + 0.04**2 / 4),
        "fold_variance": 0.04**2,
    }
    for name, value in expected.items():
        estimate = getattr(found, name)
        assert 0.75 * value < estimate.low < value < estimate.high < 1.25 * value, name
