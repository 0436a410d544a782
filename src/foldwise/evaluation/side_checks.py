"""What the score owes to leakage or to the source, measured with the default model."""

from dataclasses import replace

import numpy as np
from sklearn.model_selection import KFold

from foldwise.arrays import Array, Floats
from foldwise.evaluation.cross_validation import Task, cross_validate
from foldwise.evaluation.scoring import Judge
from foldwise.jobs.stored import Stages
from foldwise.splitters.folds import Folds, Round
from foldwise.stats.intervals import estimate_statistic
from foldwise.stats.metrics import Predictions, auc
from foldwise.stats.scorecard import Leakage, Sources

MOST_SOURCES_HELD_OUT = 8


def leakage_cost(task: Task, grouped: Predictions, folds: int, judge: Judge, stages: Stages) -> Leakage | None:
    """None when no unit has two samples, or a class is too small for every random fold to train on it."""
    if len(np.unique(task.units)) == len(task.units):
        return None
    names = np.empty(len(task.labels), dtype=object)
    for fold, (_, test) in enumerate(KFold(folds, shuffle=True, random_state=judge.seed).split(names)):
        names[test] = str(fold)
    leaky = Folds(names, "random", leaky=True)
    if any(len(np.unique(task.labels[it.train])) < 2 for it in leaky.rounds()):
        return None
    # A user who ignores patients ignores them in tuning and calibration too.
    naive = replace(task, units=np.arange(len(task.units)))
    evaluation = cross_validate(naive, leaky, stages, "Measuring what leakage would claim")
    return Leakage(judge.scores(grouped), judge.scores(evaluation.predictions))


def source_scores(column: str, values: Array, rows: Array, tested: Predictions, probe: Task, judge: Judge) -> Sources:
    """`values` covers the data set; `tested` holds the predictions for its `rows`."""
    within = estimate_statistic(
        lambda weights: within_source_auc(tested, values[rows], weights),
        tested.units,
        cross_validated=judge.cross_validated,
        seed=judge.seed,
    )
    names, sizes = np.unique(values[values != ""], return_counts=True)
    largest = np.sort(names[np.argsort(-sizes, kind="stable")[:MOST_SOURCES_HELD_OUT]])
    held_out = {}
    for name in largest:
        test = np.flatnonzero(values == name)
        split = Round(str(name), np.flatnonzero(~np.isin(probe.units, probe.units[test])), test)
        if len(np.unique(probe.labels[split.train])) > 1:
            answers = probe.train(split.name, split.train).answer(probe.learner.inputs[test])
            predictions = Predictions(
                probe.labels[test], answers.predicted, answers.probabilities, answers.scores, probe.units[test]
            )
            held_out[split.name] = replace(judge, cross_validated=False).scores(predictions)
    shown = np.isin(values[rows], largest)
    return Sources(column, within, judge.by_value(tested.take(shown), values[rows][shown]), held_out)


def within_source_auc(predictions: Predictions, sources: Array, weights: Floats) -> Floats:
    """Macro AUC over the pairs of samples that share a source, for each row of `weights`."""
    wins = np.zeros((len(weights), predictions.scores.shape[1]))
    pairs = np.zeros_like(wins)
    for source in np.unique(sources):
        here = sources == source
        local = weights[:, here]
        for code in np.unique(predictions.labels[here]):
            positive = predictions.labels[here] == code
            count = (local @ positive) * (local @ ~positive)
            wins[:, code] += np.nan_to_num(auc(positive, predictions.scores[here, code], local)) * count
            pairs[:, code] += count
    with np.errstate(invalid="ignore"):
        return np.nansum(wins / pairs, axis=1) / (pairs > 0).sum(axis=1)
