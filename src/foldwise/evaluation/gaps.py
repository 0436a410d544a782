"""Each subgroup against everyone else."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldwise.arrays import Array, Flags, Floats
from foldwise.evaluation.clinical_use import decision_rates, over_sources
from foldwise.stats.draws import Draws
from foldwise.stats.estimate import Estimate
from foldwise.stats.metrics import mean_of_defined
from foldwise.stats.ratios import correlation, difference
from foldwise.stats.scales import Scale, Share
from foldwise.targets.contract import Target
from foldwise.targets.predictions import Predictions
from foldwise.targets.question import Question

RATES = ("sensitivity", "specificity")


@dataclass(frozen=True)
class Contrast:
    own: Estimate
    minus_others: Estimate


@dataclass(frozen=True)
class _Part:
    """One metric in some of the samples: for each row of weights, and for each question that it is a mean over."""

    each: list[Floats]
    scale: Callable[[], Scale]


def subset(target: Target, tested: Predictions, some: Array, *, apart: bool) -> Predictions:
    """Some of the samples, in a form in which every one of them counts towards an AUC.

    An AUC is a mean over the folds, and would lose those in which the subset lacks an answer. Then each score gives
    way to its rank among all that its model tested, which can be compared across folds. Sources are never mixed.
    """
    own = tested.take(some)
    if apart or len(own) == len(tested) or not any(map(_loses_a_fold, target.questions(own))):
        return own
    strata, ranks = target.strata(tested.truth)[0], np.empty(tested.scores.shape)
    for fold in (np.flatnonzero(tested.folds == it) for it in np.unique(tested.folds)):
        # As if every fold had the same mix of labels.
        weights = np.bincount(strata)[strata[fold]] / np.bincount(strata[fold])[strata[fold]]
        ranks[fold] = np.column_stack([_ranks(it, weights) for it in tested.scores[fold].T])
    return replace(own, scores=ranks[some], folds=0 * own.folds)


def _loses_a_fold(question: Question) -> bool:
    each = (question.present[question.folds == it] for it in np.unique(question.folds))
    return question.has_both_answers and any(it.all() or not it.any() for it in each)


def _ranks(scores: Floats, weights: Floats) -> Floats:
    """The share of the weight that lies lower. Ties count half."""
    level = np.unique(scores, return_inverse=True)[1]
    shares = np.bincount(level, weights) / weights.sum()
    return (shares.cumsum() - shares / 2)[level].round(12)


def contrasts(
    target: Target, tested: Predictions, questions: list[Question], draws: Draws, members: Flags, *, apart: bool
) -> dict[str, Contrast]:
    """A gap in a mean compares only the questions that both sides can answer."""
    ours, theirs = (_parts(target, tested, questions, draws, it, apart) for it in (members, ~members))
    inside, outside, found = draws.take(np.flatnonzero(members)), draws.take(np.flatnonzero(~members)), {}
    for name, own in ours.items():
        gap = Estimate(None, None, None)
        if other := theirs.get(name):
            # What either side cannot measure becomes NaN on both.
            pairs = [(a + 0 * b, b + 0 * a) for a, b in zip(own.each, other.each, strict=True)]
            first, second = (mean_of_defined(list(it)) for it in zip(*pairs, strict=True))
            both = inside.estimate(first, own.scale), outside.estimate(second, other.scale)
            gap = difference(*both, correlation(first, second))
        found[name] = Contrast(inside.estimate(mean_of_defined(own.each), own.scale), gap)
    return found


def _parts(
    target: Target, tested: Predictions, questions: list[Question], draws: Draws, members: Flags, apart: bool
) -> dict[str, _Part]:
    if not members.any():
        return {}
    these, found = subset(target, tested, members, apart=apart), {}
    measured = target.measure_over(these, draws.weights[:, members], apart=apart)
    for name in ("mae", "bias") if target.kind == "values" else (target.main,):
        each = [it for key, it in measured.items() if key.startswith(f"{name}/")] or [measured[name]]
        found[name] = _Part(each, partial(target.scale, name, these))
    asked = [it.take(members[it.at]) for it in questions]
    rates = [over_sources(decision_rates, it, draws.weights[:, it.at], apart=apart) for it in asked]
    for name in RATES if asked else ():
        defined = [it for it, own in zip(asked, rates, strict=True) if np.isfinite(own[name][0])]
        found[name] = _Part([it[name] for it in rates], partial(mean_scale, defined, name))
    return found


def mean_scale(questions: list[Question], *metrics: str) -> Scale:
    return Share.of_mean([it.scale(metric) for it in questions for metric in metrics])
