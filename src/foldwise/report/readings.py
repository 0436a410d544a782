"""Each answer in a clinician's words, with the reason wherever it is not the likeliest one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from foldwise.arrays import Floats
from foldwise.models.predictor import Predictor
from foldwise.stats.calibration import log_softmax, logistic
from foldwise.targets.findings import FindingsRule
from foldwise.targets.predictions import Predictions
from foldwise.words import figure, listed, tr

MOST_BARS = 8
UNREACHABLE = 1e8  # a margin this wide is that of a label which training could not learn


@dataclass(frozen=True)
class Bar:
    name: str
    probability: float
    is_answer: bool
    cut: float | None = None  # the probability from which it is the answer


@dataclass(frozen=True)
class WordedAnswer:
    answer: str
    certainty: str
    outputs: dict[int, str]  # those worth a heat map, with its caption
    bars: list[Bar] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


def readings(predictor: Predictor, answers: Predictions) -> list[WordedAnswer]:
    return list(READERS[predictor.target.kind](predictor, answers))


def percent(probability: float) -> str:
    """Never 0 or 100, since no answer is certain."""
    hundredths = 100 * probability
    return "< 0.1 %" if hundredths < 0.1 else "> 99 %" if hundredths > 99 else f"{hundredths:.2g} %"


def _stated(predictor: Predictor, answers: Predictions) -> Floats:
    return predictor.rule.outputs(answers)["probabilities"]


def _class_cuts(predictor: Predictor) -> Floats:
    """The answer is the class whose probability is the largest multiple of its cut."""
    zero = predictor.rule.answer(np.zeros((1, len(predictor.target.outputs))))
    logits = np.log(_stated(predictor, zero).clip(min=1e-300)) - zero.margins
    return np.exp(log_softmax(np.where(zero.margins < -UNREACHABLE, -np.inf, logits)))[0]


def _classes(predictor: Predictor, answers: Predictions) -> Iterator[WordedAnswer]:
    names, cuts = predictor.target.names, _class_cuts(predictor)
    for code, stated, candidates in zip(
        answers.predicted, _stated(predictor, answers), answers.candidates, strict=True
    ):
        shown = dict.fromkeys([code, *np.argsort(-stated, kind="stable")])
        bars = [Bar(names[it], stated[it], it == code, cuts[it] if len(names) == 2 else None) for it in shown]
        others = [name for at, name in enumerate(names) if candidates[at] and at != code]
        yield WordedAnswer(
            names[code],
            tr("probability {probability}", probability=percent(stated[code])),
            {int(code): tr('Evidence for "{name}"', name=names[code])},
            bars[:MOST_BARS],
            [_why_not_the_likeliest(predictor, code, stated, cuts)] if stated[code] < stated.max() else [],
            [tr("The model cannot rule out: {names}.", names=listed(others))] * bool(others),
        )


def _why_not_the_likeliest(predictor: Predictor, code: int, stated: Floats, cuts: Floats) -> str:
    names, policy = predictor.target.names, predictor.rule.policy
    told = {"name": names[code], "p": percent(stated[code]), "cut": percent(cuts[code])}
    if policy.sensitivity is not None and policy.positive is not None:
        return tr(
            'Why "{name}" at only {p}? The model was set to find {wanted:g} % of "{positive}" cases, so it answers '
            '"{name}" from a probability of {cut}. Of 100 cases like this one, about {count:.0f} are "{name}".',
            wanted=100 * policy.sensitivity,
            positive=names[policy.positive],
            count=100 * stated[code],
            **told,
        )
    if len(names) == 2:
        return tr(
            'Why "{name}" at only {p}? Among cases in general {cut} are "{name}". The model gives that answer whenever '
            "the probability is above this usual share, so that the rarer class is not missed. It is a reason to look "
            'closer: "{likeliest}" is still more likely.',
            likeliest=names[stated.argmax()],
            **told,
        )
    return tr(
        'Why "{name}" at only {p}? Among cases in general {cut} are "{name}". The model answers with the class that is '
        "furthest above its usual share, so that rare classes are not missed. It is a reason to look closer: "
        '"{likeliest}" is still more likely.',
        likeliest=names[stated.argmax()],
        **told,
    )


def _findings(predictor: Predictor, answers: Predictions) -> Iterator[WordedAnswer]:
    names, rule = predictor.target.names, cast(FindingsRule, predictor.rule)
    cuts, learnt = logistic(rule.slopes * rule.thresholds + rule.offsets), np.abs(rule.thresholds) < UNREACHABLE
    for called, stated in zip(answers.predicted, _stated(predictor, answers), strict=True):
        order = np.lexsort((-stated, ~called))
        flagged = order[: called.sum()]
        low = [tr("{name} from {cut}", name=names[it], cut=percent(cuts[it])) for it in flagged if stated[it] < 0.5]
        why = tr(
            "Why flag a finding that is more likely absent? Each is flagged from a probability of its own, so that "
            "rare ones are not missed: {cuts}. A flag is a reason to look closer.",
            cuts=listed(low),
        )
        yield WordedAnswer(
            tr("Flagged: {names}", names=listed(names[it] for it in flagged))
            if called.any()
            else tr("No finding was flagged"),
            tr("highest probability {probability}", probability=percent(stated[order[0]])),
            {int(it): tr('Evidence for "{name}"', name=names[it]) for it in order[: np.clip(len(flagged), 1, 3)]},
            [Bar(names[it], stated[it], called[it], cuts[it] if learnt[it] else None) for it in order],
            [why] * bool(low),
        )


def _grades(predictor: Predictor, answers: Predictions) -> Iterator[WordedAnswer]:
    names = predictor.target.names
    for code, stated, candidates in zip(
        answers.predicted, _stated(predictor, answers), answers.candidates, strict=True
    ):
        why = tr(
            "Why grade {name}, when {likeliest} is the likeliest? The model places each case on one scale of severity, "
            "and cuts that scale so that each grade is given as often as it occurred in training.",
            name=names[code],
            likeliest=names[stated.argmax()],
        )
        low, high = (names[it] for it in np.flatnonzero(candidates)[[0, -1]])
        yield WordedAnswer(
            tr("Grade {name}", name=names[code]),
            tr("probability {probability}", probability=percent(stated[code])),
            {0: tr("Evidence for a higher grade") if code else tr("Evidence for the lowest grade")},
            [Bar(name, stated[at], at == code) for at, name in enumerate(names)],
            [why] * bool(stated[code] < stated.max()),
            [tr("Any grade from {low} to {high} is possible.", low=low, high=high)] * (low != high),
        )


def _values(predictor: Predictor, answers: Predictions) -> Iterator[WordedAnswer]:
    for value, (low, high), margin in zip(answers.predicted, answers.candidates, answers.margins[:, 0], strict=True):
        yield WordedAnswer(
            f"{predictor.target.names[0]} {figure(value)}",
            tr("90 % prediction interval {low} to {high}", low=figure(low), high=figure(high)),
            {0: tr("Evidence for a high value") if margin > 0 else tr("Evidence for a low value")},
        )


READERS: dict[str, Callable[[Predictor, Predictions], Iterator[WordedAnswer]]] = {
    "classes": _classes,
    "findings": _findings,
    "grades": _grades,
    "values": _values,
}
