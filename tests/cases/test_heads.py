"""The heads of cases, on features with a planted answer."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score

from foldwise.models.contract import TrainingPart
from foldwise.models.heads.fallback import FallbackLearner
from foldwise.models.heads.multiple_instance import InstanceLearner
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.models.heads.table import TableLearner
from foldwise.targets import TARGETS

TWO = TARGETS["classes"](("no", "yes"))


def fitted(learner, block, truth, count):
    rows = np.arange(count)
    return learner.fit(block, TrainingPart("0", rows, truth[rows], rows, TWO))


def auc(head, block, truth, start):
    return roc_auc_score(truth[start:], head.scores(block[start:])[:, 1])


@pytest.mark.parametrize("telling", [2, 12])
def test_columns_alone_do_as_well_as_tuned_logistic_regression(telling):
    gaps = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        table = random.normal(size=(3000, 12)).astype(np.float32)
        truth = (table[:, :telling].sum(axis=1) * 2 / telling**0.5 + random.logistic(size=3000) > 1).astype(int)
        peer = LogisticRegressionCV(scoring="neg_log_loss", l1_ratios=(0,), use_legacy_attributes=False)
        theirs = roc_auc_score(truth[200:], peer.fit(table[:200], truth[:200]).decision_function(table[200:]))
        gaps.append(auc(fitted(TableLearner(), table, truth, 200).head, table, truth, 200) - theirs)
    assert np.mean(gaps) > -0.005


def test_weighing_many_columns_of_noise_leaves_held_out_scores_at_chance():
    random = np.random.default_rng(0)
    table, truth = random.normal(size=(100, 200)).astype(np.float32), np.arange(100) % 2
    assert roc_auc_score(truth, fitted(TableLearner(), table, truth, 100).held_out_scores[:, 1]) < 0.62


@pytest.mark.parametrize("odd_class", [0, 1])
def test_one_odd_instance_in_twenty_is_found_where_the_mean_misses_it(odd_class):
    random = np.random.default_rng(0)
    instances, truth = random.normal(size=(200, 20, 16)).astype(np.float32), np.arange(200) % 2
    instances[truth == odd_class, 7, :4] += 2.5
    bags = np.empty(200, dtype=object)
    bags[:] = list(instances)
    assert auc(fitted(InstanceLearner(), bags, truth, 100).head, bags, truth, 100) > 0.93
    means = instances.mean(axis=1)
    assert auc(fitted(RidgeLearner(), means, truth, 100).head, means, truth, 100) < 0.85


def test_a_missing_view_is_answered_from_the_others_though_training_never_lacked_it():
    random, truth = np.random.default_rng(0), np.arange(200) % 2
    block = (random.normal(size=(200, 8)) + truth[:, None]).astype(np.float32)
    head = fitted(FallbackLearner(RidgeLearner(), RidgeLearner(), (4,)), block, truth, 100).head
    block[100:, :4] = np.nan
    assert auc(head, block, truth, 100) > 0.85
    assert not head.scores(np.full((1, 8), np.nan, np.float32)).any()
