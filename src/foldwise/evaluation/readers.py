"""The model against readers, on the samples that both answered."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldwise.arrays import Floats
from foldwise.data.labels import spelling_key
from foldwise.evaluation.clinical_use import decision_rates, over_sources
from foldwise.evaluation.gaps import RATES, mean_scale, subset
from foldwise.evaluation.readings import Reading
from foldwise.stats.draws import Draws
from foldwise.stats.estimate import Estimate
from foldwise.stats.metrics import auc, mean_of_defined
from foldwise.stats.scales import Scale, Signed
from foldwise.targets.contract import Target
from foldwise.targets.predictions import Predictions
from foldwise.targets.question import Question

OF_CALLS = ("kappa", "balanced_accuracy", "mae", "rmse", "r2", "accuracy", "within_one")  # the first that applies leads
MOST_LEVELS = 12

Measured = dict[str, tuple[Floats, Callable[[], Scale]]]


@dataclass(frozen=True)
class Paired:
    reader: Estimate
    model: Estimate
    model_minus_reader: Estimate


@dataclass(frozen=True)
class Point:
    level: str  # the lowest rating that is called positive; empty for a plain call
    sensitivity: float
    specificity: float


@dataclass(frozen=True)
class ReaderScores:
    samples: int
    unread: int  # tested samples with no answer of this reader, which count for neither side
    metrics: dict[str, Paired]  # the first decides who is better
    points: dict[str, list[Point]]  # for each question
    order: tuple[str, ...] = ()  # of a scale with few levels, lowest first
    is_input: bool = False  # the model is given this reader's answers, so it is no rival


def against_reader(
    reading: Reading,
    target: Target,
    tested: Predictions,
    ask: Callable[[Predictions], list[Question]],
    draws: Draws,
    *,
    apart: bool,
) -> ReaderScores:
    """`ask` gives the questions of any predictions."""
    read = np.flatnonzero(reading.known[tested.rows])
    if not len(read):
        return ReaderScores(0, len(tested), {}, {})
    ours, draws = subset(target, tested, read, apart=apart), draws.take(read)
    questions = ask(ours)
    if reading.ratings is None:
        assert reading.calls is not None
        theirs = replace(ours, predicted=reading.calls[ours.rows].astype(ours.predicted.dtype))
        answered = ask(theirs)
        model, reader = (_of_calls(target, *it, draws, apart) for it in ((ours, questions), (theirs, answered)))
    else:
        questions, answered = _rated(reading, reading.ratings[ours.rows], questions, target, apart)
        if len(np.unique(reading.ratings[ours.rows])) == 2:
            model, reader = (_of_rates(it, draws, apart) for it in (questions, answered))
        else:
            model, reader = (_of_scores(it, draws) for it in (questions, answered))
    metrics = {name: _paired(name, reader, model, draws) for name in model}
    points = {it.name: _points(it, reading) for it in answered}
    return ReaderScores(
        len(read), len(tested) - len(read), metrics, points, reading.order[: MOST_LEVELS * _is_short(reading)]
    )


def _is_short(reading: Reading) -> bool:
    return len(reading.order) <= MOST_LEVELS


def _rated(
    reading: Reading, ratings: Floats, questions: list[Question], target: Target, apart: bool
) -> tuple[list[Question], list[Question]]:
    """The questions that one scale speaks to, as the model and the reader answer them.

    A reader is one judge throughout, so their ratings are ranked across the folds.
    """
    answered = [
        replace(it, scores=ratings[it.at], called=ratings[it.at] == ratings.max(), folds=it.folds * apart)
        for it in questions
    ]
    if target.kind == "grades" or len(questions) < 2:
        return questions, answered

    def fit(at: int) -> tuple[int, float]:
        name, own = spelling_key(questions[at].name), answered[at]
        return len(name) * (len(name) > 2 and name in spelling_key(reading.name)), auc(own.present, own.scores)[0]

    best = max(range(len(questions)), key=fit)
    return [questions[best]], [answered[best]]


def _of_scores(questions: list[Question], draws: Draws) -> Measured:
    each = [it.auc(draws.weights[:, it.at]) for it in questions]
    defined = [it for it, own in zip(questions, each, strict=True) if np.isfinite(own[0])]
    return {"auc": (mean_of_defined(each), partial(mean_scale, defined, "auc"))} if each else {}


def _of_rates(questions: list[Question], draws: Draws, apart: bool) -> Measured:
    if not questions:
        return {}
    each = [over_sources(decision_rates, it, draws.weights[:, it.at], apart=apart) for it in questions]
    means = {name: mean_of_defined([it[name] for it in each]) for name in RATES}
    balanced = (means["sensitivity"] + means["specificity"]) / 2, partial(mean_scale, questions, *RATES)
    return {"balanced_accuracy": balanced} | {it: (means[it], partial(mean_scale, questions, it)) for it in RATES}


def _of_calls(target: Target, answers: Predictions, questions: list[Question], draws: Draws, apart: bool) -> Measured:
    measured = target.measure_over(answers, draws.weights, apart=apart)
    own: Measured = {it: (measured[it], partial(target.scale, it, answers)) for it in OF_CALLS if it in measured}
    if len(questions) > 1 and own:
        return own
    return own | {name: it for name, it in _of_rates(questions, draws, apart).items() if name not in own}


def _paired(name: str, reader: Measured, model: Measured, draws: Draws) -> Paired:
    (theirs, their_scale), (ours, our_scale) = reader[name], model[name]
    difference = draws.estimate(ours - theirs, lambda: Signed.difference(our_scale()))
    # A reader was not trained on the other folds.
    alone = replace(draws, cross_validated=False).estimate(theirs, their_scale)
    return Paired(alone, draws.estimate(ours, our_scale), difference)


def _points(question: Question, reading: Reading) -> list[Point]:
    def point(level: str, called: np.ndarray) -> Point:
        return Point(level, float(called[question.present].mean()), float(1 - called[~question.present].mean()))

    if reading.ratings is None:
        return [point("", question.called)]
    if not _is_short(reading):
        return [point("", question.scores >= it) for it in np.unique(np.quantile(question.scores, np.r_[1:41] / 40))]
    levels = zip(reading.order, np.unique(reading.ratings[reading.known]), strict=True)
    return [point(name, question.scores >= it) for name, it in list(levels)[1:]]
