"""What a score of part of the data counts, and what is said of it."""

from dataclasses import astuple
from types import SimpleNamespace as Table

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from stats.answers import TWO, answered

from foldwise.corrections.quality import estimate_label_error
from foldwise.corrections.settling import Corrections
from foldwise.data.dataset import Dataset
from foldwise.evaluation.auditing import within_sources
from foldwise.evaluation.scoring import Scorer
from foldwise.evaluation.subgroups import contrasts
from foldwise.report.sections.subgroups import subgroups_line
from foldwise.stats.intervals import Draws
from foldwise.targets import Findings, Values
from foldwise.targets.predictions import Predictions


def test_a_false_alarm_is_a_mistake_and_an_unknown_finding_is_none():
    truth, called = np.array([[0, 0], [0, 0], [1, 0], [1, np.nan]]), np.array([[0, 0], [0, 1], [0, 0], [1, 1]]) == 1
    tested = Predictions(1.0 * called, called, 0.1 + 0.8 * called, called, called).tested(truth, np.arange(4))
    assert (Findings(("a", "b")).errors(tested) > 0).tolist() == [False, True, True, False]


@pytest.mark.parametrize("signal", [0.0, 1.5, 20.0])
def test_a_subgroups_auc_counts_the_folds_in_which_it_has_one_class(signal):
    """Each fold's model has its own offset, and the subgroup's sick and well never share a fold."""
    random, rows = np.random.default_rng(0), np.arange(2000)
    labels, folds = rows % 2, rows // 400
    scores = signal * labels + random.normal(size=len(rows))
    shifted = np.outer(scores + 50 * folds % 100, [-1, 1])
    tested, members = answered(labels, expit(shifted), scores=shifted, folds=folds), labels == folds % 2
    scorer, truth = Scorer(TWO, True, 0), pytest.approx(roc_auc_score(labels[members], scores[members]), abs=0.025)
    assert scorer.by_value(tested, members)["True"].metrics["auc"].value == truth
    draws = Draws.of(rows, cross_validated=True)
    assert contrasts(TWO, tested, [], draws, members, apart=False)["auc"].own.value == truth
    assert within_sources(tested, members, scorer).value == pytest.approx(roc_auc_score(labels, scores), abs=0.025)
    assert Scorer(TWO, True, 0, tuple("abcde")).by_value(tested, members)["True"].metrics["auc"].value is None


@pytest.mark.parametrize(
    ("bias", "women", "said"),
    [(12, 80, "is F, the model answers too low"), (0, 80, "No subgroup is clearly"), (12, 4, "1 of the 2 gaps")],
)
def test_opposite_biases_with_equal_errors_are_named_unless_too_few_patients_show_them(bias, women, said):
    target, sex = Values(("size",)), pd.Series(["F", "M"] * 80)
    truth = np.random.default_rng(0).normal(100, 20, 160)
    predicted = truth + np.where(sex == "F", -bias, bias) + np.tile([3, 3, -3, -3], 40)
    answers = Predictions(predicted[:, None], predicted, truth[:, None], np.c_[truth, truth], predicted[:, None])
    tested, draws = answers.tested(truth, np.arange(160)), Draws.of(np.arange(160), cross_validated=True)
    gaps = {it: contrasts(target, tested, [], draws, (sex == it).to_numpy(), apart=False) for it in "FM"}
    sizes = {"sex": {"F": Table(groups=women), "M": Table(groups=80)}}
    card = Table(subgroups=sizes, subgroup_gaps={"sex": gaps}, clinical_use={})
    (line,) = subgroups_line(Table(dataset=Table(target=target)), card)
    assert said in line.text


@pytest.mark.parametrize(("second", "expected"), [("aaabbb", (0.3, 0, 0.6)), ("cccaaa", (0.3, 0.3, 0.3))])
def test_two_reviewers_who_each_reject_three_labels_in_ten_do_so_together(tmp_path, second, expected):
    ids = tuple("ABCDEFGHIJ")
    data = Dataset(ids, ids, ("a",) * 10, label_names=("a", "b", "c"))
    table = pd.DataFrame({"id": ids * 2, "label": list(f"bbbaaaaaaa{second}aaaa"), "reviewer": sorted("xy" * 10)})
    table.assign(queue="random", pool=10).to_csv(file := tmp_path / "corrections.csv")
    assert astuple(estimate_label_error(Corrections.read(file, data), 10).share) == pytest.approx(expected)
