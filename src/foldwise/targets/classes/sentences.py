"""A class in a clinician's words, with the reason wherever it is not the likeliest."""

from collections.abc import Iterator

import numpy as np

from foldwise.arrays import Floats
from foldwise.stats.calibration import log_softmax
from foldwise.targets.contract import Rule
from foldwise.targets.predictions import Predictions
from foldwise.targets.wording import UNREACHABLE, Bar, WordedAnswer, percent
from foldwise.words import listed, tr

MOST_BARS = 8


def worded(names: tuple[str, ...], rule: Rule, answers: Predictions) -> Iterator[WordedAnswer]:
    cuts = _class_cuts(names, rule)
    for code, stated, candidates in zip(
        answers.predicted, rule.outputs(answers)["probabilities"], answers.candidates, strict=True
    ):
        shown = dict.fromkeys([code, *np.argsort(-stated, kind="stable")])
        bars = [Bar(names[it], stated[it], it == code, cuts[it] if len(names) == 2 else None) for it in shown]
        others = [name for at, name in enumerate(names) if candidates[at] and at != code]
        yield WordedAnswer(
            names[code],
            tr("probability {probability}", probability=percent(stated[code])),
            {int(code): tr('Evidence for "{name}"', name=names[code])},
            bars[:MOST_BARS],
            [_why_not_the_likeliest(names, rule, code, stated, cuts)] if stated[code] < stated.max() else [],
            [tr("The model cannot rule out: {names}.", names=listed(others))] * bool(others),
        )


def _class_cuts(names: tuple[str, ...], rule: Rule) -> Floats:
    """The answer is the class whose probability is the largest multiple of its cut."""
    zero = rule.answer(np.zeros((1, len(names))))
    logits = np.log(rule.outputs(zero)["probabilities"].clip(min=1e-300)) - zero.margins
    return np.exp(log_softmax(np.where(zero.margins < -UNREACHABLE, -np.inf, logits)))[0]


def _why_not_the_likeliest(names: tuple[str, ...], rule: Rule, code: int, stated: Floats, cuts: Floats) -> str:
    policy = rule.policy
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
