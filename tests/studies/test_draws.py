"""The study that settles DML-GMM's claims."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import accuracy_score, mean_squared_error, roc_auc_score
from sklearn.preprocessing import scale

import foldwise
from foldwise.evaluation.splitter_trials import TRIAL_COLUMNS, make_draws
from foldwise.splitters import RandomKFold
from foldwise.stats.intervals import Estimate
from foldwise.studies import dml_gmm_draws
from foldwise.studies.dml_gmm_draws import GAMMA, PENALTIES, SamplePool, try_arms


def test_a_draw_is_scored_as_scikit_learn_would():
    y, units = np.arange(200) % 2 == 1, np.arange(200)
    X = scale(np.random.default_rng(0).normal(size=(200, 6)) + 0.7 * y[:, None])
    (draw,) = make_draws(units, 1, 100, 5, seed=0)
    table = try_arms(SamplePool.of(X, y, units, ("random",), 1), draw).set_index(["fold", "metric"])
    folds = RandomKFold(random_state=draw.seed).assign(X[draw.rows], y[draw.rows], draw.rows)
    for fold in range(5):
        test, validation = draw.rows[folds == fold], draw.rows[folds == (fold + 1) % 5]
        train = np.setdiff1d(draw.rows, np.r_[test, validation])
        models = [KernelRidge(it, kernel="rbf", gamma=GAMMA / 6).fit(X[train], 2 * y[train] - 1) for it in PENALTIES]
        scores = min(
            (it.predict(X) for it in models), key=lambda it: mean_squared_error(2 * y[validation] - 1, it[validation])
        )
        for column, rows in (("score", test), ("truth", draw.aside)):
            found = table.loc[str(fold), column]
            assert found["auc"] == pytest.approx(roc_auc_score(y[rows], scores[rows]), abs=1e-3)
            assert found["accuracy"] == pytest.approx(accuracy_score(y[rows], scores[rows] > 0))


def test_a_planted_claim_holds_and_the_others_do_not():
    random = np.random.default_rng(0)
    spreads = dict.fromkeys(dml_gmm_draws.ARMS, 0.02) | {"random": 0.03}
    rows = [
        (draw, arm, str(fold), "accuracy", random.normal(0.8, spread), random.normal(0.8, 0.01))
        for draw in range(900)
        for arm, spread in spreads.items()
        for fold in range(5)
    ]
    outcomes = {
        it.statement: it.outcome for it in dml_gmm_draws.claims({"set": pd.DataFrame(rows, columns=TRIAL_COLUMNS)})
    }
    assert outcomes.pop("SBSS beats random, in variance between folds") == "held"
    assert list(outcomes.values()) == ["did not hold"] * 11


def test_a_wide_interval_settles_nothing():
    scorer = partial(dml_gmm_draws.settle, neutral=1, worthwhile=0.8)
    intervals = [(0.7, 0.99), (0.7, 1.1), (0.85, 1.1), (1.2, 1.5), (None, None)]
    outcomes = ["held", "within noise", "did not hold", "did not hold", "within noise"]
    assert [scorer(Estimate(1, *it)) for it in intervals] == outcomes


def test_the_study_goes_on_after_an_interruption(real_data, tmp_path, monkeypatch):
    tried = []

    def stop_in_the_second_draw(pool, draw):
        tried.append(draw.number)
        if len(tried) == 2:
            raise KeyboardInterrupt
        return try_arms(pool, draw)

    monkeypatch.setattr(dml_gmm_draws, "try_arms", stop_in_the_second_draw)
    monkeypatch.setattr(dml_gmm_draws, "embed", partial(foldwise.embed, backbone="pixels"))
    options = {"data": real_data, "sets": "ham10000", "out": tmp_path, "samples": 100, "epochs": 2, "draws": 2}
    with pytest.raises(KeyboardInterrupt):
        foldwise.reproduce("dml-gmm-draws", **options)
    result = foldwise.reproduce("dml-gmm-draws", **options)
    assert tried == [0, 1, 1]
    folds = result.table("trials").query("metric == 'accuracy' and fold != 'pooled'")
    variance = folds.groupby(["splitter", "draw"])["score"].var().groupby("splitter").mean()
    assert set(variance.index) == set(dml_gmm_draws.ARMS)
    ratio = variance["dml-gmm:centre"] / variance["sbss:centre"]
    assert result.summary["claims"][0]["ours"].startswith(f"{ratio:.2f}×")
    assert "HAM10000: 2 draws of 50 samples in place of the whole set." in result.summary["reductions"]
