import numpy as np
from sklearn.metrics import roc_auc_score

from foldwise.targets import Findings
from foldwise.targets.contract import HeldOut
from foldwise.targets.policy import Policy

TARGET = Findings(("a", "b", "never seen"))


def new_samples_auc(noise):
    """Two findings that mostly go together. The second one's AUC on new samples, alone and through the stored rule."""
    random = np.random.default_rng(0)
    first = random.random(4000) < 0.3
    truth = np.column_stack([first, first ^ (random.random(4000) < 0.1), np.zeros(4000)])
    scores = (truth + random.normal(0, noise, truth.shape)) * [100, 1, 0]
    rule = TARGET.fit_rule(HeldOut(scores[:2000], truth[:2000], np.arange(2000), truth[:2000]), Policy()).rule
    shared = TARGET.load_rule(rule.to_json()).answer(scores[2000:]).scores
    assert np.abs(shared[:, 2]).max() == 0
    return [roc_auc_score(truth[2000:, 1], it[:, 1]) for it in (scores[2000:], shared)]


def test_weak_scores_gain_from_a_finding_that_goes_with_theirs():
    alone, shared = new_samples_auc(noise=1.5)
    assert shared > alone + 0.03


def test_clear_scores_are_left_alone():
    alone, shared = new_samples_auc(noise=0.25)
    assert shared == alone
