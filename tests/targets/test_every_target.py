"""What every kind of label must do."""

import ast
import json
import re
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sksurv import metrics as censored
from sksurv.util import Surv

import foldwise
from foldwise.evaluation.cross_validation import Task, cross_validate
from foldwise.graphs import Graph, open_session
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.models.predictor import Predictor
from foldwise.options.data import DataOptions
from foldwise.splitters.folds import Folds, Round
from foldwise.targets import TARGETS

OF_HEADS = [kind for kind, it in TARGETS.items() if not it.is_drawn]  # test_outlines.py has the rest
NAMES = {
    "classes": tuple("abc"),
    "findings": tuple("xyz"),
    "grades": tuple("0123"),
    "values": ("size",),
    "survival": ("died",),
}
SETTINGS = {"survival": {"horizons": (0.5, 1.5)}}


def planted(kind, patients=150, signal=2.0, seed=0):
    """Two samples a patient. The first three features show the label."""
    random = np.random.default_rng(seed)
    units, hidden = np.arange(2 * patients) // 2, random.normal(size=(patients, 3))
    truth = {
        "classes": hidden.argmax(axis=1),
        "findings": np.where(random.random(hidden.shape) < 0.1, np.nan, hidden > [0, 0.5, 0.8]),
        "grades": np.digitize(hidden[:, 0], [-0.5, 0.3, 1.1]),
        "values": 200 + 30 * hidden[:, 0],
        "survival": followed_up(hidden[:, 0], np.random.default_rng(seed + 1)),
    }[kind]
    features = random.normal(size=(patients, 12))[units] + 0.5 * random.normal(size=(len(units), 12))
    features[:, :3] += signal * hidden[units]
    inputs = {"block": features.astype(np.float32)}
    return Task(
        {"block": RidgeLearner()}, inputs, TARGETS[kind](NAMES[kind], **SETTINGS.get(kind, {})), truth[units], units
    )


def followed_up(risks, random):
    """To one decimal, so that many times are tied."""
    death, end = random.exponential(np.exp(-3 * risks)).round(1), random.uniform(0, 4, len(risks)).round(1)
    return np.column_stack([np.minimum(death, end), death <= end])


def by_scikit_survival(target, tested, weights):
    """A weight is so many copies of the sample."""
    tested = tested.take(np.repeat(np.arange(len(tested)), weights.astype(int)))
    known, risks = Surv.from_arrays(tested.truth[:, 1] == 1, tested.truth[:, 0]), tested.scores[:, 0]
    folds = [(known[it], risks[it]) for it in (tested.folds == fold for fold in range(5))]
    aucs = np.mean([censored.cumulative_dynamic_auc(known, *it, target.horizons)[0] for it in folds], axis=0)
    briers = censored.brier_score(known, known, tested.probabilities, target.horizons)[1]
    return {
        "c_index": np.mean([censored.concordance_index_censored(y["event"], y["time"], it)[0] for y, it in folds]),
        "uno_c": np.mean([censored.concordance_index_ipcw(known, *it, target.horizons[-1])[0] for it in folds]),
        **dict(zip(("auc_0.5", "auc_1.5", "brier_0.5", "brier_1.5"), (*aucs, *briers), strict=True)),
    }


def validated(task):
    return cross_validate(task, Folds((task.units % 5).astype(str), "random")).predictions


@pytest.fixture(scope="module", params=OF_HEADS)
def study(request):
    task = planted(request.param)
    return task, validated(task)


def by_scikit_learn(target, tested, weights):
    if (kind := target.kind) == "survival":
        return by_scikit_survival(target, tested, weights)
    truth, predicted, weighted = tested.truth, tested.predicted, {"sample_weight": weights}

    def auc(positive, scores, known=True):
        folds = [(tested.folds == it) & known for it in range(5)]
        return np.mean([metrics.roc_auc_score(positive[it], scores[it], sample_weight=weights[it]) for it in folds])

    if kind == "values":
        return {
            "mae": metrics.mean_absolute_error(truth, predicted, **weighted),
            "rmse": metrics.root_mean_squared_error(truth, predicted, **weighted),
            "r2": metrics.r2_score(truth, predicted, **weighted),
        }
    if kind == "findings":
        known, present = np.isfinite(truth).T, (truth == 1).T
        precisions = [
            metrics.average_precision_score(own[it], stated[it], sample_weight=weights[it])
            for own, stated, it in zip(present, tested.probabilities.T, known, strict=True)
        ]
        return {
            "auc": np.mean(list(map(auc, present, tested.scores.T, known))),
            "average_precision": np.mean(precisions),
            "sensitivity/2": metrics.recall_score(present[2], predicted[:, 2], **weighted),
        }
    shared = {
        "accuracy": metrics.accuracy_score(truth, predicted, **weighted),
        "sensitivity/1": metrics.recall_score(truth == 1, predicted == 1, **weighted),
        "specificity/1": metrics.recall_score(truth != 1, predicted != 1, **weighted),
        "precision/1": metrics.precision_score(truth == 1, predicted == 1, **weighted),
    }
    if kind == "grades":
        return shared | {
            "kappa": metrics.cohen_kappa_score(truth, predicted, weights="quadratic", **weighted),
            "mae": metrics.mean_absolute_error(truth, predicted, **weighted),
            "within_one": np.average(abs(truth - predicted) < 2, weights=weights),
            "auc_at_least/2": auc(truth >= 2, tested.scores[:, 0]),
        }
    return shared | {
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted, **weighted),
        "auc": np.mean([auc(truth == it, tested.scores[:, it]) for it in range(3)]),
        "log_loss": metrics.log_loss(truth, tested.probabilities, **weighted),
        "brier": metrics.brier_score_loss(truth, tested.probabilities, **weighted),
    }


def test_weighted_metrics_are_those_of_scikit_learn(study):
    task, tested = study
    weights = np.random.default_rng(1).integers(4, size=len(tested)).astype(float)
    ours, expected = task.target.measure(tested, weights[None]), by_scikit_learn(task.target, tested, weights)
    assert {name: ours[name][0] for name in expected} == pytest.approx(expected)
    assert set(task.target.headline) <= expected.keys()


def test_a_planted_signal_is_learnt_and_every_interval_holds_its_value(study):
    task, tested = study
    found = task.target.estimate(tested)
    assert found[task.target.main].low > task.target.metrics[task.target.main].chance + 0.25
    assert all(found[it].low <= found[it].value <= found[it].high for it in task.target.metrics)


@pytest.mark.parametrize("kind", OF_HEADS)
def test_labels_that_leave_no_trace_score_at_chance(kind):
    tasks = [planted(kind, signal=0, seed=it) for it in range(8)]
    target = tasks[0].target
    scores = [target.measure(validated(it), np.ones((1, 300)))[target.main][0] for it in tasks]
    assert np.mean(scores) == pytest.approx(target.metrics[target.main].chance, abs=0.08)


def test_the_app_finds_in_the_table_what_the_run_found(study):
    task, tested = study
    target = task.target
    table = {"label": target.spell(tested.truth)} | target.columns(tested) | target.score_columns(tested)
    answers, truth = target.read_columns(pd.DataFrame(table))
    again = answers.tested(truth, tested.units)
    assert (target.misses(again) == target.misses(tested)).all() and 0 < target.misses(again).mean() < 0.7
    for slider in target.sliders(again, truth):
        assert metrics.roc_auc_score(slider.present, slider.probabilities) > 0.7
    if (strata := target.answer_strata(again, truth)) is not None:
        codes, names = target.strata(truth)
        assert (strata == codes).mean() > 2 / len(names)
    if (errors := target.distances(again).get("error")) is not None:
        assert errors[target.misses(again)].mean() > np.nanmean(errors[~target.misses(again)])


def test_a_stored_rule_and_its_graph_answer_alike(study):
    task, _ = study
    predictor = task.train("0", np.arange(200))
    answers, (settings, tensors) = predictor.answer(task.inputs), predictor.state()
    expected = predictor.rule.outputs(answers)
    reopened = Predictor.from_state(json.loads(json.dumps(settings, allow_nan=False)), tensors)
    graph = Graph("rule")
    values = reopened.rule.add_to_graph(graph, graph.input("scores", [None, None]))
    integers = [name for name, it in expected.items() if it.dtype.kind == "i"]
    model = graph.model({name: (it, None) for name, it in values.items()}, integers)
    found = open_session(model.SerializeToString()).run(list(expected), {"scores": answers.scores.astype(np.float32)})
    for name, ours in zip(expected, found, strict=True):
        np.testing.assert_allclose(ours, expected[name], rtol=1e-4, atol=1e-5)
        np.testing.assert_array_equal(reopened.rule.outputs(reopened.answer(task.inputs))[name], expected[name])


@pytest.mark.parametrize("kind", [it for it in OF_HEADS if TARGETS[it].demo.has_wrong_labels])
def test_planted_wrong_labels_are_doubted(kind):
    task = planted(kind, signal=4)
    clear = np.argsort(task.inputs["block"][:, 0])[[-1, -3, -5]]
    task.truth[clear] = {"classes": 1, "findings": [0, np.nan, np.nan], "grades": 0, "values": 140}[kind]
    doubts = task.target.doubts(validated(task))
    assert doubts.doubtful[clear].all()
    assert doubts.doubtful.mean() < 0.1
    assert (doubts.score[clear] > np.nanquantile(doubts.score, 0.9)).all()


@pytest.mark.parametrize("kind", OF_HEADS)
def test_a_handful_of_patients_gives_finite_answers(kind):
    task = planted(kind, patients=6, seed=3)
    tested = task.test(task.train("0", np.arange(8)), Round("0", np.arange(8), np.arange(8, 12)))
    assert all(np.isfinite(it).all() for it in (tested.scores, tested.probabilities, tested.candidates))
    assert set(task.target.metrics) <= task.target.estimate(tested).keys()


def test_grades_have_ordered_probabilities_and_runs_of_candidates():
    tested = validated(planted("grades", signal=1))
    one = tested.take(tested.folds == 0)
    at_most = one.probabilities[np.argsort(one.scores[:, 0])].cumsum(axis=1)
    assert (np.diff(at_most, axis=0) <= 1e-12).all()
    assert (tested.probabilities >= 0).all()
    assert ((np.diff(tested.candidates.astype(int), prepend=0) == 1).sum(axis=1) == 1).all()
    assert tested.candidates[np.arange(300), tested.truth].mean() > 0.88


def test_prediction_intervals_hold_nine_new_patients_in_ten():
    new, held = planted("values", patients=2000, seed=99), []
    for seed in range(8):
        low, high = planted("values", seed=seed).train("0", np.arange(300)).answer(new.inputs).candidates.T
        held.append(np.mean((low <= new.truth) & (new.truth <= high)))
    assert 0.88 < np.mean(held) < 0.93


def test_an_unknown_finding_is_left_out_of_that_finding_alone():
    task = planted("findings", patients=1000)  # enough for the components to span every feature
    known, lesson = np.flatnonzero(np.isfinite(task.truth[:, 0])), RidgeLearner(quick=True)
    task.inputs["block"][:] = np.sign(task.inputs["block"])  # so that the scaling barely depends on the rows
    whole, alone = (
        Task({"block": lesson}, task.inputs, task.target, task.truth, task.units).train("0", rows).answer(task.inputs)
        for rows in (np.arange(len(task.units)), known)
    )
    np.testing.assert_allclose(whole.scores[:, 0], alone.scores[:, 0], atol=0.01)
    assert np.abs(whole.scores[:, 1] - alone.scores[:, 1]).max() > 0.1


def test_a_rare_finding_is_not_measured_and_stays_out_of_the_mean():
    task = planted("findings")
    task.truth[:, 2] = np.arange(300) < 6
    tested = validated(task)
    found = task.target.estimate(tested)
    assert found["auc/2"].value is None
    assert found["auc"].value == pytest.approx((found["auc/0"].value + found["auc/1"].value) / 2)


def test_grades_are_counted_in_their_order_and_apart_from_their_numbers():
    assert TARGETS["grades"](("0", "1")).describe(np.array([1, 0, 1])) == "in 2 grades (0: 1, 1: 2)"


def test_no_module_outside_the_targets_names_a_kind_or_asks_for_one():
    source, found = Path(foldwise.__file__).parent, []
    for path in source.rglob("*.py"):
        name = path.relative_to(source).as_posix()
        if name.startswith("targets/") or name == "jobs/migrations.py":
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            text = ast.unparse(node) if isinstance(node, ast.Compare | ast.Subscript | ast.ImportFrom) else ""
            sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
            is_of_a_kind = any(re.search(r"(target(\.kind)?|label_kind)$", ast.unparse(it)) for it in sides)
            asks = is_of_a_kind and any(repr(kind) in text for kind in TARGETS)
            asks |= any(ast.unparse(it).endswith("form.entry") for it in sides)
            looks_up = re.fullmatch(r"(?!TARGETS)\w+\[[\w.]*(target\.kind|label_kind)\]", text)
            imports = re.match(rf"from foldwise\.targets\.({'|'.join(TARGETS)})\b", text)
            # The modules that exist only for outlines may know their target.
            if asks or looks_up or (imports and not re.search("outlin|segmentation", name)):
                found.append(f"{name}: {text}")
    assert not found


def test_the_flag_offers_every_kind():
    assert set(get_args(get_args(get_type_hints(DataOptions)["target"])[0])) == set(TARGETS)
