"""The model against readers, whose answers are a table's columns."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Flags, Floats
from foldwise.data.columns.schema import Column
from foldwise.data.dataset import ROWS, Dataset
from foldwise.errors import FoldwiseError
from foldwise.evaluation.clinical_use import decision_rates, over_sources
from foldwise.evaluation.subgroups import RATES, subset
from foldwise.names import listed, spelling_key
from foldwise.splitters.columns import find_column
from foldwise.stats.intervals import Draws, Estimate, Scale, Signed
from foldwise.stats.metrics import auc, mean_of_defined
from foldwise.targets.contract import Target
from foldwise.targets.predictions import Predictions
from foldwise.targets.question import Question, mean_scale
from foldwise.targets.scales import usual_ranks

REVERSED = "reversed"
NO_FINDING = {"no finding", "no findings", "none", "normal"}

OF_CALLS = ("kappa", "balanced_accuracy", "mae", "rmse", "r2", "accuracy", "within_one")  # the first that applies leads
MOST_LEVELS = 12

Measured = dict[str, tuple[Floats, Callable[[], Scale]]]


@dataclass(frozen=True)
class ReaderAnswers:
    """Every array covers the data set. One of `calls` and `ratings` is given."""

    name: str
    known: Flags
    calls: Array | None = None  # in the form of the truth
    ratings: Floats | None = None
    order: tuple[str, ...] = ()  # the ratings' words, lowest first


def readings_of(dataset: Dataset, asked: Sequence[str], target: Target) -> list[ReaderAnswers]:
    """Each of `asked` is a column, "column:lowest/…/highest" or "column:reversed"."""
    if asked and not target.has_readers:
        raise FoldwiseError(f"--readers does not go with --target {target.kind}. Leave it out.")
    headings, found = {str(it).strip().casefold() for it in dataset.columns}, []
    for it in asked:
        name, _, order = (it, "", "") if it.casefold() in headings or ":" not in it else it.rpartition(":")
        cells = find_column(dataset.columns, name, "--readers")
        found.append(_reading(dataset.schema[str(cells.name)], cells, order.strip(), target))
    return found


def _reading(column: Column, text: pd.Series, order: str, target: Target) -> ReaderAnswers:
    name, keys, named = str(text.name), text.map(spelling_key), {spelling_key(it): it for it in target.names}
    given = [spelling_key(it) for it in order.split("/")] if order not in ("", REVERSED) else []
    if not given:
        column.check(text)
    # A label may be spelt like a gap, and "none" is an answer only where it is a label or a grade.
    is_none = (keys == "none") & (column.kind == "category" and not target.is_several and "mild" not in set(keys))
    known = (keys.isin(given) if given else (column.values(text).notna() & ~is_none) | keys.isin(named)).to_numpy()
    if not known.any():
        raise FoldwiseError(f'--readers: "{name}" has no answer{" on that scale" * bool(given)}. Give another column.')
    numbers = (replace(column, kind="amount") if column.kind == "category" else column).numbers(text)
    if target.is_amount:
        if (odd := known & (np.isnan(numbers) | bool(column.scale))).any():
            raise _unreadable(name, text[odd], "Give numbers, and leave the rest blank.")
        return ReaderAnswers(name, known, calls=numbers)
    is_own_scale = order == REVERSED or (target.is_ordered and given and set(given) != set(named))
    if not is_own_scale and (calls := _calls(text, known, named, target)) is not None:
        return ReaderAnswers(name, known, calls=calls)
    if not given and np.isfinite(numbers[known]).all():
        ratings, shown = numbers, column.values(text).to_numpy()
        firsts = shown[known][np.unique(numbers[known], return_index=True)[1]]
        words = [it if isinstance(it, str) else f"{it:g}" for it in firsts]
    else:
        # The images of one case may have been rated apart. The highest rating stands for the case.
        each = text[known].str.split(ROWS).explode()
        ranks = {it: rank for rank, it in enumerate(given)} or usual_ranks(set(each.map(spelling_key)))
        if ranks is None:
            remedy = f'Use the labels\' words, or give the order, lowest first, as in --readers "{name}:low/mid/high".'
            odd = known & (np.isnan(numbers) & ~keys.isin(named)).to_numpy()
            raise _unreadable(
                name, text[odd if odd.any() else known], f"{remedy} Cells that it does not name are left out."
            )
        placed = each.map(spelling_key).map(ranks).astype(float)
        ratings = placed.groupby(level=0).max().reindex(text.index).to_numpy()
        words = [each[placed.to_numpy() == it].iloc[0] for it in np.unique(ratings[known])]
    sign = -1 if order == REVERSED else 1
    return ReaderAnswers(name, known, ratings=sign * ratings, order=tuple(words[::sign]))


def _calls(text: pd.Series, known: Flags, named: dict[str, str], target: Target) -> Array | None:
    several, labels = target.is_several, []
    for cell in text.where(known, target.names[0]):
        is_whole = not several or spelling_key(cell) in named
        said = [spelling_key(it) for it in ([cell] if is_whole else re.split(r"[|;,]", cell))]
        said = [it for it in said if it in named or not (several and it in NO_FINDING)]
        if not named.keys() >= set(said):
            return None
        labels.append("|".join(named[it] for it in said))
    return target.encode(labels)


def _unreadable(name: str, cells: pd.Series, remedy: str) -> FoldwiseError:
    shown = listed(sorted(set(cells)), 8)
    return FoldwiseError(f'--readers: "{name}" holds {shown}, which cannot be set against the labels. {remedy}')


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
    reading: ReaderAnswers,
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


def _is_short(reading: ReaderAnswers) -> bool:
    return len(reading.order) <= MOST_LEVELS


def _rated(
    reading: ReaderAnswers, ratings: Floats, questions: list[Question], target: Target, apart: bool
) -> tuple[list[Question], list[Question]]:
    """The questions that one scale speaks to, as the model and the reader answer them.

    A reader is one judge throughout, so their ratings are ranked across the folds.
    """
    answered = [
        replace(it, scores=ratings[it.at], called=ratings[it.at] == ratings.max(), folds=it.folds * apart)
        for it in questions
    ]
    if target.is_ordered or len(questions) < 2:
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


def _points(question: Question, reading: ReaderAnswers) -> list[Point]:
    def point(level: str, called: np.ndarray) -> Point:
        return Point(level, float(called[question.present].mean()), float(1 - called[~question.present].mean()))

    if reading.ratings is None:
        return [point("", question.called)]
    if not _is_short(reading):
        return [point("", question.scores >= it) for it in np.unique(np.quantile(question.scores, np.r_[1:41] / 40))]
    levels = zip(reading.order, np.unique(reading.ratings[reading.known]), strict=True)
    return [point(name, question.scores >= it) for name, it in list(levels)[1:]]
