"""What the score owes to leakage or to the source, measured with the quick model."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from foldwise.arrays import Array, Floats
from foldwise.evaluation.cross_validation import Task, cross_validate
from foldwise.evaluation.scorecard import Leakage, Sources
from foldwise.evaluation.scoring import Judge
from foldwise.splitters.folds import Folds, Round
from foldwise.stats.estimate import Estimate
from foldwise.stats.intervals import estimate
from foldwise.stats.metrics import ratio
from foldwise.targets.predictions import Predictions

MOST_SOURCES_HELD_OUT = 8


def leakage_cost(task: Task, grouped: Predictions, seed: int) -> Leakage | None:
    """`grouped` is the cross-validation of `task`. None when a random fold cannot train."""
    names = np.empty(len(task.units), dtype=object)
    for fold, (_, test) in enumerate(KFold(grouped.folds.max() + 1, shuffle=True, random_state=seed).split(names)):
        names[test] = str(fold)
    leaky = Folds(names, "random", leaky=True)
    if not all(task.can_learn(it.train) for it in leaky.rounds()):
        return None
    # A user who ignores patients ignores them in calibration too.
    naive = replace(task, units=np.arange(len(task.units)))
    claimed = cross_validate(naive, leaky, title="Measuring what leakage would claim").predictions
    judge = Judge(task.target, True, seed)
    gain = judge.estimate(replace(claimed, units=grouped.units, learnt=grouped.learnt), grouped)[task.target.leaks_into]
    return Leakage(judge.scores(grouped), judge.scores(claimed), gain)


def source_scores(column: str, values: Array, tested: Predictions, probe: Task, judge: Judge) -> Sources:
    """`values` covers the data set."""
    names, sizes = np.unique(values[values != ""], return_counts=True)
    largest = np.sort(names[np.argsort(-sizes, kind="stable")[:MOST_SOURCES_HELD_OUT]])
    held_out = {}
    for name in largest:
        test = np.flatnonzero(values == name)
        split = Round(str(name), np.flatnonzero(~np.isin(probe.units, probe.units[test])), test)
        if probe.can_learn(split.train):
            answers = probe.test(probe.train(split.name, split.train), split)
            held_out[split.name] = replace(judge, cross_validated=False).scores(answers)
    own = values[tested.rows]
    within = judge.by_value(tested, pd.Categorical(own).set_categories(largest))
    return Sources(column, within_sources(tested, own, judge), within, held_out)


def within_sources(tested: Predictions, sources: Array, judge: Judge) -> Estimate:
    """The main metric in each source, averaged by how many pairs of unlike labels the source holds."""
    target = judge.target
    strata, members = target.strata(tested.truth)[0], [sources == it for it in np.unique(sources)]
    pairs = np.array([it.sum() ** 2 - (np.bincount(strata[it]) ** 2).sum() for it in members], dtype=np.float64)
    parts = [(judge.subset(tested, it), it) for it in members]

    def measure(weights: Floats) -> dict[str, Floats]:
        each = np.column_stack([target.measure(own, weights[:, it])[target.main] for own, it in parts])
        return {target.main: ratio(np.nan_to_num(each) @ pairs, np.isfinite(each) @ pairs)}

    scale = partial(target.scale, tested=tested)
    return estimate(measure, scale, tested.units, cross_validated=judge.cross_validated, seed=judge.seed)[target.main]
