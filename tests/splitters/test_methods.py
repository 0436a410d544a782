"""What sets each splitter apart, against a planted answer or a slow, plain computation."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.preprocessing import OneHotEncoder

from foldwise import splitters
from foldwise.errors import FoldwiseError
from foldwise.splitters import balanced
from foldwise.splitters.clusters import FUZZIFIER, fuzzy_memberships, neyman_quotas
from foldwise.splitters.dml_gmm import mixture_strata
from foldwise.splitters.problem import Problem
from foldwise.splitters.sampling import farthest_pairs


def spread(folds, values):
    """The largest difference between two folds in the count of any value."""
    return np.ptp(pd.crosstab(folds, np.asarray(values)).to_numpy(), axis=0).max()


@pytest.mark.parametrize("name", ["balanced", "sbss", "kmeans", "fuzzy-cmeans", "dml-gmm"])
def test_hidden_regions_are_shared_out(name):
    X, region = make_blobs([150, 75, 50, 25], 10, random_state=0)
    y = np.arange(300) % 2
    assert spread(splitters.ClassStratifiedKFold().assign(X, y), region) >= 7
    assert spread(splitters.SPLITTERS[name]().assign(X, y), region) <= 4


def test_systematic_takes_every_kth():
    position = np.random.default_rng(0).permutation(40)
    folds = splitters.SystematicKFold(4).assign(position[:, None], np.zeros(40))[np.argsort(position)]
    assert sorted(folds[:4]) == [0, 1, 2, 3]
    assert (folds == np.tile(folds[:4], 10)).all()


def test_trial_and_error_beats_nearly_all_random_splits():
    X = np.random.default_rng(0).exponential(size=(200, 1))

    def distance(splitter):
        return sum(ks_2samp(X[test, 0], X[:, 0]).statistic for _, test in splitter.split(X))

    chance = [distance(splitters.RandomKFold(random_state=seed)) for seed in range(100, 140)]
    assert distance(splitters.TrialAndErrorKFold()) < np.quantile(chance, 0.1)


def test_duplex_pairs_are_those_of_a_plain_search():
    points = np.random.default_rng(0).normal(size=(31, 3))
    left, expected = set(range(31)), []
    while len(left) > 1:
        expected.append(
            max(combinations(sorted(left), 2), key=lambda it: np.linalg.norm(points[it[0]] - points[it[1]]))
        )
        left -= set(expected[-1])
    assert list(farthest_pairs(points)) == [*expected, tuple(left)]


def test_duplex_gives_pairs_to_each_part_in_turn():
    folds = splitters.DuplexKFold(3).assign(np.arange(12.0)[:, None])
    assert (folds == folds[::-1]).all()
    assert sorted(folds[:3]) == [0, 1, 2]
    assert (folds[:3] == folds[3:6]).all()


def test_duplex_states_its_limit():
    with pytest.raises(FoldwiseError, match="at most 10,000 groups"):
        splitters.DuplexKFold().assign(np.arange(10_001.0)[:, None])


def test_neyman_quotas_follow_size_times_spread_until_a_stratum_runs_out():
    shares = np.array([0.8, 0.2])
    assert neyman_quotas(np.array([100, 100]), np.array([1.0, 3.0]), shares)[1] == pytest.approx([10, 30])
    assert neyman_quotas(np.array([195, 5]), np.array([1.0, 99.0]), shares)[1] == pytest.approx([35, 5])


def test_sbss_tests_more_where_the_data_varies_more():
    X, wide = make_blobs(400, 2, centers=[[0, 0], [10, 10]], cluster_std=[0.2, 2], random_state=0)
    parts = splitters.SbssKFold().assign(X, wide * 0, ratios=(8, 2))
    assert wide[parts == 1].mean() > 0.65


def test_fuzzy_memberships_are_a_fixed_point_of_bezdeks_equations():
    points = np.random.default_rng(0).normal(size=(80, 2))
    memberships = fuzzy_memberships(points, 3, seed=0)
    centres = np.array([np.average(points, axis=0, weights=it**FUZZIFIER) for it in memberships.T])
    distances = np.linalg.norm(points[:, None] - centres, axis=2)
    expected = 1 / ((distances[:, :, None] / distances[:, None, :]) ** (2 / (FUZZIFIER - 1))).sum(axis=2)
    assert memberships == pytest.approx(expected, abs=1e-3)


def test_mixture_strata_are_shells_of_a_component():
    points, planted = make_blobs(600, 2, centers=[[0, 0], [20, 0]], random_state=0)
    radius = np.linalg.norm(points - np.array([[0, 0], [20, 0]])[planted], axis=1)
    strata = pd.DataFrame({"planted": planted, "radius": radius}).groupby(mixture_strata(points, 5, seed=0))
    assert strata["planted"].nunique().tolist() == [1] * 10
    assert (np.diff(strata["radius"].mean().to_numpy().reshape(2, 5)) < -0.2).all()


@pytest.mark.parametrize("most_rows", [3000, 40])
def test_the_pilot_never_sees_a_rows_own_group(most_rows, monkeypatch):
    monkeypatch.setattr(balanced, "MOST_TRAINING_ROWS", most_rows)
    monkeypatch.setattr(balanced, "LEAST_EVIDENCE", -np.inf)
    monkeypatch.setattr("foldwise.splitters.problem.ROWS_AT_ONCE", 25)
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(15), 4)
    problem = Problem(random.normal(size=(60, 5)), groups % 2, groups, np.ones(2) / 2, random, None)
    sample = balanced._training_rows(problem)
    monkeypatch.setattr(balanced, "_training_rows", lambda _: sample)
    X, y, scores = problem.features(np.arange(60)), problem.labels, balanced.pilot_scores(problem)
    weights = len(sample) / (2 * np.bincount(y[sample]))
    for group in range(15):
        rows = sample[groups[sample] != group]
        model = KernelRidge(alpha=balanced.PENALTY, kernel="rbf", gamma=balanced.GAMMA / 5)
        model.fit(X[rows], np.eye(2)[y[rows]] - 0.5, sample_weight=weights[y[rows]])
        assert scores[groups == group] == pytest.approx(model.predict(X[groups == group]), abs=1e-4)


@pytest.mark.parametrize("splitter", [splitters.BalancedKFold, splitters.DmlGmmKFold])
def test_only_a_pilot_that_has_learnt_something_steers_the_split(splitter, monkeypatch):
    def splits(signal):
        noises = (np.random.default_rng(seed).normal(size=(100, 10)) for seed in range(10))
        return np.array([splitter().assign(it + signal * y[:, None], y) for it in noises])

    y = np.arange(100) % 2
    on_noise, on_signal = splits(0), splits(0.6)
    monkeypatch.setattr(balanced, "LEAST_EVIDENCE", np.inf)
    assert (on_noise == splits(0)).all(axis=1).sum() >= 9
    assert not (on_signal == splits(0.6)).all(axis=1).any()


def lesions(seed, signal):
    """Pairs of near copies, so that a leak would show."""
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(75), 2)
    y = random.permutation(np.arange(75) % 2)[groups]
    return random.normal(size=(75, 10))[groups] + 0.3 * random.normal(size=(150, 10)) + signal * y[:, None], y, groups


def fold_aucs(splitter, X, y, groups):
    return [
        roc_auc_score(y[test], RidgeClassifier(alpha=30).fit(X[train], y[train]).decision_function(X[test]))
        for train, test in splitter.split(X, y, groups)
    ]


by_difficulty = pytest.mark.parametrize("levelling", [splitters.BalancedKFold, splitters.DmlGmmKFold])


@by_difficulty
def test_folds_agree_under_a_model_that_is_not_the_pilot(levelling):
    ours, theirs = (
        np.mean([np.var(fold_aucs(splitter, *lesions(seed, 0.6))) for seed in range(12)])
        for splitter in (levelling(), StratifiedGroupKFold())
    )
    assert ours < 0.5 * theirs


@by_difficulty
def test_level_folds_find_nothing_in_noise(levelling):
    means = [np.mean(fold_aucs(levelling(), *lesions(seed, 0))) for seed in range(50)]
    assert np.mean(means) == pytest.approx(0.5, abs=0.035)


def test_an_embedder_makes_any_table_usable():
    table = pd.DataFrame({"site": ["arm", "leg", "back"] * 20})
    y = np.arange(60) % 2
    with pytest.raises(FoldwiseError, match="not all numbers"):
        splitters.KMeansKFold().assign(table, y)
    embedder = make_column_transformer((OneHotEncoder(), ["site"]))
    assert spread(splitters.KMeansKFold(embedder=embedder).assign(table, y), table["site"]) == 0


def test_splitters_that_read_no_features_take_file_names():
    names, y = np.array([f"{it}.png" for it in range(20)]), np.arange(20) % 2
    folds = splitters.ClassStratifiedKFold().assign(names.tolist(), y)
    assert spread(folds, y) == 0
    assert (splitters.ClassStratifiedKFold().assign(names[::-1].tolist(), y[::-1]) == folds[::-1]).all()
