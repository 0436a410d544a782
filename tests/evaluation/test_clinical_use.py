"""Each figure against another library."""

from dataclasses import astuple, replace

import numpy as np
import pandas as pd
import pauc
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from dcurves import dca
from scipy.special import expit, logit
from sklearn import metrics
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint
from workbench import table_of

from foldwise.evaluation.clinical_use import use_of
from foldwise.evaluation.readers import against_reader, readings_of
from foldwise.evaluation.sample_size import groups_needed, growth
from foldwise.evaluation.subgroups import contrasts
from foldwise.splitters.folds import Round
from foldwise.stats.intervals import Draws, Estimate, Share, likelihood_ratios
from foldwise.stats.metrics import THRESHOLDS, benefit_of_treating_all, mean
from foldwise.stats.reliability import chance_error, of_probabilities, of_values
from foldwise.targets import Classes, Findings, Grades
from foldwise.targets.predictions import Predictions

TWO = Classes(("healthy", "sick"))
COUNT = 400


def predictions(stated, truth, units=None):
    both = np.column_stack([1 - stated, stated])
    answers = Predictions(both, 1 * (stated > 0.3), both, both > 0, both - [0.7, 0.3])
    return answers.tested(1 * truth, np.arange(len(truth)) if units is None else units)


def draws_of(tested):
    return Draws.of(tested.units, cross_validated=False)


@pytest.fixture(scope="module")
def tested():
    """An overconfident model."""
    random = np.random.default_rng(0)
    logits = random.normal(-1, 1.5, COUNT)
    return predictions(expit(1.4 * logits + 0.3), random.random(COUNT) < expit(logits))


@pytest.fixture(scope="module")
def use(tested):
    return use_of(TWO.questions(tested, 1)[0], draws_of(tested), {}, apart=False)


def test_rates_are_scikit_learns_and_their_limits_wilsons(tested, use):
    truth, called, stated = tested.truth, tested.predicted, tested.probabilities[:, 1]
    ratios = metrics.class_likelihood_ratios(truth, called)
    expected = {
        "sensitivity": metrics.recall_score(truth, called),
        "specificity": metrics.recall_score(truth, called, pos_label=0),
        "precision": metrics.precision_score(truth, called),
        "negative_predictive_value": metrics.precision_score(truth, called, pos_label=0),
        "f1": metrics.f1_score(truth, called),
        "average_precision": metrics.average_precision_score(truth, stated),
        "auc": metrics.roc_auc_score(truth, stated),
        "positive_likelihood_ratio": ratios[0],
        "negative_likelihood_ratio": ratios[1],
    }
    assert {name: it.value for name, it in use.metrics.items()} == pytest.approx(expected)
    cleared, false, missed, found = metrics.confusion_matrix(truth, called).ravel()
    assert list(use.counts.values()) == [found, false, missed, cleared]
    limits = proportion_confint(cleared, cleared + missed, method="wilson")
    assert astuple(use.metrics["negative_predictive_value"])[1:] == pytest.approx(limits, abs=0.005)
    for name, (a, b) in {"positive": (found, false), "negative": (missed, cleared)}.items():
        limits = confint_proportions_2indep(a, found + missed, b, false + cleared, method="score", compare="ratio")
        assert astuple(use.metrics[f"{name}_likelihood_ratio"])[1:] == pytest.approx(limits, rel=0.04)


def test_a_likelihood_ratio_with_an_empty_cell_keeps_the_limit_that_it_has():
    found = likelihood_ratios(Estimate(1, 0.84, 1), Estimate(1, 0.9, 1))
    assert found["positive_likelihood_ratio"] == Estimate(None, pytest.approx(9.87, abs=0.01), None)
    assert found["negative_likelihood_ratio"] == Estimate(0, 0, pytest.approx(0.16, abs=0.01))


def test_the_decision_curve_is_that_of_dcurves(tested, use):
    table = pd.DataFrame({"sick": tested.truth, "stated": tested.probabilities[:, 1]})
    theirs = dca(table, "sick", ["stated"], thresholds=THRESHOLDS).groupby("model")["net_benefit"].agg(list)
    assert use.net_benefit.value == pytest.approx(theirs["stated"], abs=1e-5)
    assert benefit_of_treating_all(use.prevalence) == pytest.approx(theirs["all"])
    gain = np.subtract(theirs["stated"], np.maximum(theirs["all"], 0))
    assert use.net_benefit_gain.value == pytest.approx(gain, abs=1e-5)


def test_the_curves_are_scikit_learns(tested, use):
    false_rates, found, _ = metrics.roc_curve(tested.truth, tested.scores[:, 1], drop_intermediate=False)
    assert use.roc.value == pytest.approx([found[false_rates <= it + 1e-9].max() for it in use.roc.x], abs=1e-5)
    precision, recall, _ = metrics.precision_recall_curve(tested.truth, tested.scores[:, 1])
    expected = [precision[recall >= it - 1e-9][-1] for it in use.precision_recall["recall"]]
    assert use.precision_recall["precision"] == pytest.approx(expected)


def test_the_roc_band_is_as_wide_as_a_plain_bootstrap(tested, use):
    rows, at = np.random.default_rng(1).integers(COUNT, size=(200, COUNT)), use.roc.x.index(0.2)
    found = [np.interp(0.2, *metrics.roc_curve(tested.truth[it], tested.scores[it, 1])[:2]) for it in rows]
    assert [use.roc.low[at], use.roc.high[at]] == pytest.approx(np.quantile(found, [0.025, 0.975]), abs=0.03)


@pytest.mark.parametrize("each", [1, 3])
def test_calibration_is_that_of_statsmodels_with_patients_as_clusters(tested, each):
    units = np.repeat(np.arange(COUNT), each)
    table = pd.DataFrame({"sick": tested.truth[units], "x": logit(tested.probabilities[units, 1])})
    found = of_probabilities(
        table.sick.to_numpy() == 1, expit(table.x.to_numpy()), Draws.of(units, cross_validated=False)
    )

    def fit(formula, **more):
        model = smf.glm(formula, table, family=sm.families.Binomial(), **more)
        return model.fit(cov_type="cluster", cov_kwds={"groups": units})

    for ours, theirs in ((found.slope, fit("sick ~ x")), (found.intercept, fit("sick ~ 1", offset=table.x))):
        assert ours.value == pytest.approx(theirs.params.iloc[-1], abs=1e-5)
        assert [ours.low, ours.high] == pytest.approx(theirs.conf_int().iloc[-1].tolist(), abs=0.03)
    assert found.slope.high < 1
    low, *inner, high = np.quantile(table.x, [0.05, 0.35, 0.65, 0.95]).tolist()
    smooth = fit(f"sick ~ cr(x, knots={inner}, lower_bound={low}, upper_bound={high}) - 1")
    curve = smooth.get_prediction(pd.DataFrame({"x": logit(found.curve.x)})).summary_frame()
    assert found.curve.value == pytest.approx(curve["mean"].tolist(), abs=1e-4)
    assert found.curve.low == pytest.approx(curve["mean_ci_lower"].tolist(), abs=0.03)


def test_answers_that_one_threshold_parts_have_no_slope():
    stated = np.linspace(0.1, 0.9, 40)
    found = of_probabilities(stated > 0.5, stated, Draws.of(np.arange(40), cross_validated=False))
    assert (found.slope.value, found.curve) == (None, None)
    assert found.intercept.value == pytest.approx(0, abs=1e-6)


def test_the_calibration_of_values_is_least_squares():
    random = np.random.default_rng(0)
    predicted = random.normal(100, 10, COUNT)
    measured = 25 + 0.8 * predicted + random.normal(0, 5, COUNT)
    found = of_values(measured, predicted, Draws.of(np.arange(COUNT), cross_validated=False))
    theirs = sm.OLS(measured, sm.add_constant(predicted)).fit()
    assert astuple(found.slope) == pytest.approx((theirs.params[1], *theirs.conf_int()[1]), abs=0.006)


def test_a_perfect_model_shows_a_calibration_error_of_013_on_50_samples():
    random, stated = np.random.default_rng(0), np.linspace(0.01, 0.99, 50)
    both, truths = np.column_stack([1 - stated, stated]), random.random((300, 50)) < stated
    seen = [TWO.measure(predictions(stated, it), np.ones((1, 50)))["calibration_error"][0] for it in truths]
    found = chance_error(both, 1 * truths[0], np.arange(50))
    assert found.mean == pytest.approx(np.mean(seen), abs=0.01)
    assert found.mean == pytest.approx(0.13, abs=0.02)
    thrice = np.repeat(np.arange(50), 3)
    assert chance_error(both[thrice], 1 * truths[0][thrice], thrice).mean == pytest.approx(found.mean)


def against(tested, cells, target=TWO, asked="reader"):
    (reading,) = readings_of(table_of({"reader": cells}), [asked], target)
    positive = 1 if target == TWO else None
    return against_reader(
        reading, target, tested, lambda it: target.questions(it, positive), draws_of(tested), apart=False
    )


def test_the_difference_from_a_rating_is_delongs(tested):
    rank = np.digitize(2.2 * tested.truth + np.random.default_rng(2).normal(size=COUNT), [-0.5, 0.3, 1, 1.7, 2.5])
    cells = np.array(["BI-RADS 2", "3", "4a", "BI-RADS 4B", "4c", "5"], dtype=object)[rank]
    cells[:30], cells[30:40] = "", "N/A"
    found, read = against(tested, cells), slice(40, None)
    ours, theirs = (pauc.ROC(tested.truth[read], it[read]) for it in (tested.scores[:, 1], rank))
    error = np.sqrt(pauc.var(ours) + pauc.var(theirs) - 2 * pauc.cov(ours, theirs))
    paired = found.metrics["auc"]
    assert (found.samples, found.unread) == (COUNT - 40, 40)
    assert (paired.model.value, paired.reader.value) == pytest.approx((ours.auc, theirs.auc))
    assert astuple(paired.model_minus_reader) == pytest.approx(
        ours.auc - theirs.auc + 1.96 * error * np.array([0, -1, 1]), abs=0.005
    )
    point = found.points["sick"][2]
    assert (point.level, point.sensitivity) == ("BI-RADS 4B", metrics.recall_score(tested.truth[read], rank[read] >= 3))


@pytest.mark.parametrize("words", [("Healthy", "sick "), ("0", "1"), ("no", "YES"), ("阴性", "阳性")])
def test_a_plain_call_is_compared_at_the_threshold(tested, words):
    called = 1 * (np.random.default_rng(3).random(COUNT) < np.where(tested.truth, 0.8, 0.1))
    found = against(tested, np.array(words)[called]).metrics
    assert next(iter(found)) == "balanced_accuracy"
    assert found["balanced_accuracy"].reader.value == pytest.approx(
        metrics.balanced_accuracy_score(tested.truth, called)
    )
    gap = metrics.recall_score(tested.truth, tested.predicted) - metrics.recall_score(tested.truth, called)
    assert found["sensitivity"].model_minus_reader.value == pytest.approx(gap)


def test_a_gap_is_newcombes(tested):
    young = np.arange(COUNT) < 120
    found = contrasts(TWO, tested, TWO.questions(tested, 1), draws_of(tested), young, apart=False)
    sides = [tested.predicted[it & (tested.truth == 1)] for it in (young, ~young)]
    limits = confint_proportions_2indep(sides[0].sum(), len(sides[0]), sides[1].sum(), len(sides[1]), method="newcomb")
    assert astuple(found["sensitivity"].minus_others) == pytest.approx(
        (sides[0].mean() - sides[1].mean(), *limits), abs=0.015
    )
    aucs = [metrics.roc_auc_score(tested.truth[it], tested.scores[it, 1]) for it in (young, ~young)]
    assert found["auc"].minus_others.value == pytest.approx(aucs[0] - aucs[1])


def test_a_gap_in_a_mean_leaves_out_the_findings_that_one_side_lacks():
    young, easy = np.arange(200) < 100, np.arange(200) % 2
    truth = np.column_stack([easy, easy * ~young]).astype(float)
    scores = np.column_stack([easy, -truth[:, 1]]) - 0.5
    tested = Predictions(scores, scores > 0, expit(scores), scores[:, :0], scores).tested(truth, np.arange(200))
    target = Findings(("easy", "hard"))
    found = contrasts(target, tested, target.questions(tested), draws_of(tested), young, apart=False)
    assert found["auc"].minus_others.value == found["sensitivity"].minus_others.value == 0


def test_grades_are_asked_about_from_each_grade_up_and_a_readers_have_kappa():
    random, target = np.random.default_rng(0), Grades(("0", "1", "2"))
    truth = random.integers(3, size=COUNT)
    ours, theirs = (np.clip(truth + random.integers(-1, 2, COUNT), 0, 2) for _ in range(2))
    stated = 0.1 + 0.7 * np.eye(3)[ours]
    tested = Predictions(1.0 * ours[:, None], ours, stated, stated > 0, ours[:, None] - np.array([0.5, 1.5]))
    tested = tested.tested(truth, np.arange(COUNT))
    use = use_of(target.questions(tested)[0], draws_of(tested), {}, apart=False)
    assert use.metrics["precision"].value == pytest.approx(metrics.precision_score(truth >= 1, ours >= 1))
    kappa = metrics.cohen_kappa_score(truth, theirs, weights="quadratic")
    assert against(tested, theirs, target).metrics["kappa"].reader.value == pytest.approx(kappa)


def patients_needed(right, count, width, cross_validated=False):
    hits, draws = np.arange(count) < right, Draws.of(np.arange(count), cross_validated=cross_validated)
    measured, scale = mean(hits, draws.weights), Share.among(np.ones(count, dtype=bool), draws.units)
    return groups_needed(draws.estimate(measured, lambda: scale), measured, scale, draws, (width,)).groups[f"{width}"]


@pytest.mark.parametrize(
    ("right", "count", "width"), [(160, 200, 0.05), (6, 12, 0.1), (1960, 2000, 0.1), (6, 7, 0.05), (49, 50, 0.02)]
)
def test_the_patients_needed_give_that_width_by_statsmodels(right, count, width):
    needed = patients_needed(right, count, width)
    assert 0.85 * width < np.ptp(proportion_confint(needed * right / count, needed, method="wilson")) < 1.02 * width


def test_cross_validation_never_asks_for_fewer_patients_than_it_trained_on():
    assert patients_needed(1600, 2000, 0.2) < 100 < patients_needed(1600, 2000, 0.2, cross_validated=True) == 2000


@pytest.mark.parametrize(("columns", "signal", "rises"), [(600, 3, True), (4, 9, False)])
def test_the_learning_curve_rises_only_where_more_data_helps(columns, signal, rises):
    random, rows = np.random.default_rng(0), np.arange(600)
    truth, features = rows % 2, random.normal(size=(600, columns))
    features += np.outer(truth, np.full(columns, signal / np.sqrt(columns)))
    tested = replace(predictions(np.full(600, 0.5), truth), folds=rows // 120)
    rounds = [Round(str(it), rows[tested.folds != it], rows[tested.folds == it]) for it in range(5)]
    curve = growth(TWO, features, tested, truth, rows, rounds, draws_of(tested), 0)
    assert curve.sizes == [60, 120, 240, 480]
    assert curve.last_gain.low > 0 if rises else curve.last_gain.high < 0.01
    shuffled = random.permutation(truth)
    chance = growth(TWO, features, replace(tested, truth=shuffled), shuffled, rows, rounds, draws_of(tested), 0)
    assert chance.scores[-1].value == pytest.approx(0.5, abs=0.08)
