"""Adapting on planted moves, for every kind of label that heads learn."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from targets.test_every_target import OF_HEADS, planted

from foldwise import FoldwiseError
from foldwise.cases.pooling import Pool
from foldwise.cases.reader import CLINICAL
from foldwise.embeddings.blocks import MAIN
from foldwise.embeddings.rarity import score_rarity
from foldwise.evaluation.cross_validation import cross_validate
from foldwise.evaluation.scorecard import Scorecard
from foldwise.evaluation.scoring import Scorer
from foldwise.evaluation.transfer import AdaptingTask, compare_with_development, figures_of
from foldwise.graphs import Graph, open_session
from foldwise.models.familiarity import Familiarity
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.models.predictor import Predictor
from foldwise.splitters.folds import Folds
from foldwise.targets import TARGETS
from foldwise.targets.policy import Policy

LOCAL, REST = np.arange(160), np.arange(160, 1000)


@cache
def developed(kind):
    task = planted(kind)
    task = replace(task, learners={MAIN: RidgeLearner()}, inputs={MAIN: task.inputs["block"]})
    return task.train("final", np.arange(len(task.truth)))


def elsewhere(kind, move=lambda it: it):
    task = planted(kind, patients=500, seed=1)
    inputs = {MAIN: move(task.inputs["block"]).astype(np.float32)}
    return AdaptingTask({}, inputs, task.target, task.truth, task.units, stored=developed(kind), seed=0)


def signs_move(features):
    """Most of what shows the label now lies in other features."""
    return 0.3 * features + 0.7 * np.roll(features, 3, axis=1)


def measured(task, predictor, rows=REST):
    tested = predictor.answer(task.inputs, rows).tested(task.truth[rows], task.units[rows])
    return {name: it[0] for name, it in task.target.measure(tested, np.ones((1, len(rows)))).items()}


@pytest.mark.parametrize("kind", OF_HEADS)
def test_lost_discrimination_is_refitted_and_the_stored_and_exported_model_answer_alike(kind):
    task = elsewhere(kind, signs_move)
    adapted, main = task.train("final", LOCAL), task.target.main
    assert adapted.record.chosen["adaptation"] == "refitted"
    assert measured(task, adapted)[main] > measured(task, task.stored)[main] + 0.03

    answers = adapted.answer(task.inputs)
    np.testing.assert_array_equal(Predictor.from_state(*adapted.state()).answer(task.inputs).scores, answers.scores)
    graph = Graph("adapted")
    scores = adapted.blend.add_to_graph(graph, {MAIN: graph.input("x", ["n", 12])})
    session = open_session(graph.model({"scores": (scores, ["n", len(task.target.outputs)])}).SerializeToString())
    np.testing.assert_allclose(
        session.run(None, {"x": task.inputs[MAIN]})[0], adapted.blend.scores(task.inputs), atol=1e-3
    )


@pytest.mark.parametrize("kind", OF_HEADS)
def test_where_nothing_moved_little_is_lost(kind):
    task = elsewhere(kind)
    main = task.target.main
    assert measured(task, task.train("final", LOCAL))[main] > measured(task, task.stored)[main] - 0.02


def test_a_shifted_score_gets_its_sensitivity_back():
    usual, task = elsewhere("classes"), elsewhere("classes", lambda it: it - 3 * np.eye(12)[0])
    developed_to = measured(usual, usual.stored)["balanced_accuracy"]  # the three classes are equally hard
    assert measured(task, task.stored)["sensitivity/0"] < developed_to - 0.3
    assert measured(task, task.train("final", LOCAL))["sensitivity/0"] == pytest.approx(developed_to, abs=0.1)


def test_a_label_that_the_local_cases_lack_is_still_found():
    task = elsewhere("classes")
    adapted = task.train("final", LOCAL[task.truth[LOCAL] != 2])
    assert measured(task, adapted)["sensitivity/2"] > 0.6
    assert "too few patients" in adapted.record.warnings[0]


def test_a_sensitivity_that_cannot_be_set_is_refused():
    task = replace(elsewhere("findings"), policy=Policy(sensitivity=0.9))
    with pytest.raises(FoldwiseError, match="--sensitivity"):
        task.train("final", LOCAL[task.truth[LOCAL, 2] != 1])


def test_the_weights_hold_nothing_of_patients_with_a_rare_label():
    task = elsewhere("classes", signs_move)
    rare = LOCAL[task.truth[LOCAL] == 2][:6]
    rows = np.union1d(LOCAL[task.truth[LOCAL] != 2], rare)
    other = task.inputs[MAIN].copy()
    other[rare] += 0.1
    first, second = (it.train("final", rows).blend for it in (task, replace(task, inputs={MAIN: other})))
    assert len(first.heads) == 2
    for name, it in first.state()[1].items():
        np.testing.assert_array_equal(it, second.state()[1][name])


def test_too_few_events_are_not_refitted_on():
    task = elsewhere("survival", signs_move)
    has_event = task.truth[:, 1] == 1
    rows = np.union1d(np.flatnonzero(has_event)[:16], np.flatnonzero(~has_event)[:100])
    assert len(task.train("final", rows).blend.heads) == 1


def test_labels_shuffled_between_patients_score_at_chance():
    task = elsewhere("classes")
    truth = np.random.default_rng(0).permutation(task.truth[::2]).repeat(2)
    wide = np.random.default_rng(1).normal(size=(500, 200)).repeat(2, axis=0)  # enough to learn each patient by heart
    task = replace(task, truth=truth, inputs={MAIN: np.hstack([task.inputs[MAIN], wide]).astype(np.float32)})
    tested = cross_validate(task, Folds((task.units % 3).astype(str), "random")).predictions
    assert task.target.measure(tested, np.ones((1, len(tested))))["auc"][0] == pytest.approx(0.5, abs=0.05)


def test_a_measurement_with_a_scale_is_corrected_in_proportion_to_it():
    def hospital(seed, move):
        task = planted("values", patients=500, seed=seed)
        scale = np.random.default_rng(seed).uniform(0.5, 3, 500).repeat(2)
        inputs = {MAIN: move(task.inputs["block"]), CLINICAL: scale[:, None].astype(np.float32)}
        learners = {MAIN: RidgeLearner(), CLINICAL: RidgeLearner()}
        return replace(task, learners=learners, inputs=inputs, truth=task.truth * scale)

    stored = hospital(0, lambda it: it).train("final", np.arange(400))
    assert stored.blend.covariate and stored.target == TARGETS["values"](("size",))
    task = AdaptingTask(**vars(hospital(1, signs_move)), stored=stored, seed=0)
    assert measured(task, task.train("final", LOCAL))["mae"] < 0.85 * measured(task, stored)["mae"]


@pytest.mark.parametrize("block", [CLINICAL, "region: backbone"])
def test_a_column_or_a_region_that_matters_only_here_is_learnt_though_some_cases_lack_it(block):
    task, pool = elsewhere("classes"), Pool("region: backbone", "region", MAIN, (12,), stand_in=12)
    telling, noise = task.inputs[MAIN].copy(), np.random.default_rng(0).normal(size=(1000, 12)).astype(np.float32)
    telling[::7] = np.nan
    inputs = {MAIN: noise, block: telling if block == CLINICAL else np.hstack([telling, noise])}
    task = replace(task, inputs=inputs, pools=() if block == CLINICAL else (pool,))
    adapted = Predictor.from_state(*task.train("final", LOCAL).state())
    answers = adapted.answer(inputs, REST).tested(task.truth[REST], task.units[REST])
    assert task.target.measure(answers, np.ones((1, len(REST))))["auc"][0] > 0.7

    graph, names = Graph("adapted"), {MAIN: "x", block: "y"}
    nodes = {it: graph.input(names[it], ["n", own.shape[1]]) for it, own in inputs.items()}
    model = graph.model({"scores": (adapted.blend.add_to_graph(graph, nodes), ["n", 3])})
    found = open_session(model.SerializeToString()).run(None, {names[name]: it for name, it in inputs.items()})[0]
    np.testing.assert_allclose(found, adapted.blend.scores(inputs), atol=1e-3)


def test_a_rare_finding_keeps_its_answers_while_the_others_are_recalibrated():
    task = elsewhere("findings", lambda it: it - 2 * np.eye(12)[0])
    adapted = task.train("final", LOCAL[task.truth[LOCAL, 2] != 1])
    assert measured(task, adapted)["sensitivity/0"] > measured(task, task.stored)["sensitivity/0"] + 0.2
    old, new = (it.answer(task.inputs) for it in (task.stored, adapted))
    assert (old.predicted[:, 2] == new.predicted[:, 2]).mean() > 0.95


def test_a_cohort_in_which_nearly_all_had_the_event_is_adapted_to():
    task = elsewhere("survival", signs_move)
    assert task.train("final", np.flatnonzero(task.truth[:, 1] == 1)[:160]).record.chosen["adaptation"] == "refitted"


def moved(task, rows):
    def tested(own, some):
        found = task.stored.answer(own.inputs, some).tested(own.truth[some], own.units[some])
        return Scorecard(scorer.scores(found), None), scorer, found

    scorer = Scorer(task.target, False, 0)
    return compare_with_development(figures_of(*tested(elsewhere(task.target.kind), REST)), *tested(task, rows))


def test_a_few_events_cannot_show_that_discrimination_was_lost():
    task = elsewhere("survival", np.negative)
    events, others = (np.flatnonzero(task.truth[:, 1] == it)[::2] for it in (1, 0))
    few, many = (moved(task, np.union1d(events[:it], others[:60])) for it in (3, 40))
    assert (few.lost, few.worse, few.too_few, many.lost) == (None, (), True, True)


def test_an_auc_is_compared_over_the_findings_that_both_hospitals_had():
    task = elsewhere("findings")
    rows = REST[task.truth[REST, 2] != 1]
    found, own = moved(task, rows), measured(task, task.stored)
    assert found.shared == task.target.names[:2] and found.lost is False
    assert found.changes["auc"].before.value == pytest.approx(np.mean([own[f"auc/{it}"] for it in (0, 1)]))


def test_classes_of_just_ten_patients_do_not_make_new_patients_unfamiliar():
    alarms, units = [], np.arange(50)
    for seed in range(8):
        features = np.random.default_rng(seed).normal(size=(550, 200)).astype(np.float32)
        familiarity = Familiarity.of(score_rarity(features[:50], units % 5, units), units)
        alarms.append(familiarity.rarity(features[50:]) > familiarity.threshold)
    assert np.mean(alarms) < 0.05
