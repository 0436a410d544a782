"""What acting on the model's answers would do, one yes-or-no question at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldwise.arrays import Floats
from foldwise.stats.calibration import logistic
from foldwise.stats.intervals import Curve, Draws, Estimate, Signed, likelihood_ratios
from foldwise.stats.metrics import (
    FALSE_RATES,
    RECALLS,
    THRESHOLDS,
    average_precision,
    calibration_gaps,
    clinical_rates,
    mean_of_defined,
    net_benefit,
    precision_at_recalls,
    rates,
    roc_within,
)
from foldwise.stats.reliability import ChanceError, Reliability, chance_error, log_odds, of_probabilities
from foldwise.targets.contract import Rule, Target
from foldwise.targets.predictions import Predictions
from foldwise.targets.question import Question

MOST_QUESTIONS = 16
SPREAD_BINS = 25


@dataclass(frozen=True)
class Use:
    counts: dict[str, int]  # true and false, positives and negatives
    prevalence: float
    threshold: float | None  # the kept model's, as a probability
    metrics: dict[str, Estimate]
    roc: Curve | None  # sensitivity against 1 − specificity
    precision_recall: dict[str, list[float]]
    net_benefit: Curve | None  # against the threshold
    net_benefit_gain: Curve | None  # paired, over the better of treating all and treating none
    calibration: Reliability
    highest_probability: float
    spread: list[int]  # of the stated probabilities, in equal bins from 0 to the highest
    calibration_error: float
    perfect_calibration_error: ChanceError


def questions_of(target: Target, tested: Predictions, positive: int | None) -> list[Question]:
    """Those that can be scored, in the target's order. Of very many, the commonest."""
    asked = [it for it in target.questions(tested, positive) if it.has_both_answers]
    return sorted(sorted(asked, key=lambda it: -it.present.sum())[:MOST_QUESTIONS], key=lambda it: it.code)


def over_sources(
    measure: Callable[[Question, Floats], dict[str, Floats]], question: Question, weights: Floats, *, apart: bool
) -> dict[str, Floats]:
    """With `apart`, each fold is a source, and each metric a mean over them."""
    if not apart or not len(question.at):
        return measure(question, weights)
    each = [measure(question.take(it), weights[:, it]) for it in (question.folds == f for f in set(question.folds))]
    return {name: mean_of_defined([it[name] for it in each]) for name in each[0]}


def decision_rates(question: Question, weights: Floats) -> dict[str, Floats]:
    return rates(question.present, question.called, weights)


def use_of(question: Question, draws: Draws, known: dict[str, Estimate], *, apart: bool) -> Use:
    """`known` are the metrics that the scorecard has already: each figure stands with one interval everywhere."""
    draws, present, called, stated = draws.take(question.at), question.present, question.called, question.probabilities

    def measure(own: Question, weights: Floats) -> dict[str, Floats]:
        found = decision_rates(own, weights) | clinical_rates(own.present, own.called, weights)
        if "average_precision" not in known:
            found["average_precision"] = average_precision(own.present, own.probabilities, weights)
        return found if "auc" in known else found | {"auc": own.auc(weights)}

    measured = over_sources(measure, question, draws.weights, apart=apart)
    metrics = {name: draws.estimate(it, partial(question.scale, name)) for name, it in measured.items()} | known
    roc = roc_within(question.folds, present, question.scores, draws.weights)
    benefit = net_benefit(present, stated, draws.weights)
    everyone = net_benefit(present, np.ones(len(present)), draws.weights)
    step = question.scale("sensitivity").per_unit / len(present)  # one more patient who has it
    both, labels = np.column_stack([1 - stated, stated]), present.astype(np.int64)
    cells = {"true_positives": present & called, "false_positives": ~present & called}
    cells |= {"false_negatives": present & ~called, "true_negatives": ~present & ~called}
    return Use(
        {name: int(it.sum()) for name, it in cells.items()},
        float(present.mean()),
        None,
        metrics | likelihood_ratios(metrics["sensitivity"], metrics["specificity"]),
        draws.curve(FALSE_RATES, roc, question.scale("sensitivity")),
        {"recall": RECALLS.tolist(), "precision": precision_at_recalls(present, stated).tolist()},
        draws.curve(THRESHOLDS, benefit, Signed(step, most=1)),
        draws.curve(THRESHOLDS, benefit - everyone * (everyone[0] > 0), Signed(step, most=1)),
        of_probabilities(present, stated, draws),
        float(stated.max()),
        np.histogram(stated, SPREAD_BINS, (0, stated.max() or 1))[0].tolist(),
        float(np.abs(calibration_gaps(both, labels).mean(axis=0)).sum()),
        chance_error(both, labels, question.units),
    )


def kept_thresholds(target: Target, rule: Rule, tested: Predictions) -> dict[str, float]:
    """The probability, as `predict` states it, at which each answer turns. Log-odds are a line in the margin."""
    answers = rule.answer(tested.scores)
    stated = rule.outputs(answers).get("probabilities", answers.probabilities)
    answers, found = replace(answers, probabilities=stated).tested(tested.truth, tested.units), {}
    for it in target.questions(answers, rule.policy.positive):
        logits = log_odds(it.probabilities)
        usable = np.isfinite(it.margins) & (np.abs(logits) < 12)
        if len(np.unique(logits[usable])) > 1:
            found[it.name] = float(logistic(np.polyfit(it.margins[usable], logits[usable], 1)[1]))
    return found
