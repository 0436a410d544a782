"""A grade in a clinician's words."""

from collections.abc import Iterator

import numpy as np

from foldwise.targets.contract import Rule
from foldwise.targets.predictions import Predictions
from foldwise.targets.wording import Bar, WordedAnswer, percent
from foldwise.words import tr


def why_this_grade(name: str, likeliest: str) -> str:
    return tr(
        "Why grade {name}, when {likeliest} is the likeliest? The model places each case on one scale of severity, "
        "and cuts that scale so that each grade is given as often as it occurred in training.",
        name=name,
        likeliest=likeliest,
    )


def worded(names: tuple[str, ...], rule: Rule, answers: Predictions) -> Iterator[WordedAnswer]:
    for code, stated, candidates in zip(
        answers.predicted, rule.outputs(answers)["probabilities"], answers.candidates, strict=True
    ):
        low, high = (names[it] for it in np.flatnonzero(candidates)[[0, -1]])
        yield WordedAnswer(
            tr("Grade {name}", name=names[code]),
            tr("probability {probability}", probability=percent(stated[code])),
            {0: tr("Evidence for a higher grade") if code else tr("Evidence for the lowest grade")},
            [Bar(name, stated[at], at == code) for at, name in enumerate(names)],
            [why_this_grade(names[code], names[stated.argmax()])] * bool(stated[code] < stated.max()),
            [tr("Any grade from {low} to {high} is possible.", low=low, high=high)] * (low != high),
        )
