"""From outcomes on identical folds to paired differences."""

from collections.abc import Mapping
from itertools import combinations, pairwise

import numpy as np

from foldwise.arrays import Ints
from foldwise.splitters.folds import Folds
from foldwise.stats.comparison import COMPARED, Arm, ArmName, Comparison, Difference, Outcome
from foldwise.stats.intervals import estimate_differences, estimate_metrics


def compare_outcomes(outcomes: Mapping[ArmName, Outcome], folds: Folds, units: Ints, seed: int) -> Comparison:
    """`outcomes` holds every model at every size. `folds` are the whole ones, before any was cut to a size."""
    crossing = np.zeros(len(units), dtype=bool)
    for split in folds.rounds():
        crossing[split.test] = np.isin(units[split.test], units[split.train])
    crossing = crossing[next(iter(outcomes.values())).rows]
    # As in a run, leaked samples do not count, unless nothing else is left.
    counted = crossing if crossing.all() else ~crossing
    predictions = {name: it.predictions.take(counted) for name, it in outcomes.items()}
    cross_validated = not folds.is_holdout
    arms = {}
    for name, own in predictions.items():
        estimates = estimate_metrics(own, cross_validated=cross_validated, seed=seed)
        arms[name] = Arm(*name, {metric: estimates[metric] for metric in COMPARED}, outcomes[name])

    def difference(first: ArmName, second: ArmName) -> Difference:
        paired = estimate_differences(
            predictions[first], predictions[second], cross_validated=cross_validated, seed=seed
        )
        return Difference(arms[first], arms[second], {metric: paired[metric] for metric in COMPARED})

    models, sizes = list(dict.fromkeys(it[0] for it in arms)), list(dict.fromkeys(it[1] for it in arms))
    differences = [difference((a, size), (b, size)) for size in sizes for a, b in combinations(models, 2)]
    differences += [difference((model, more), (model, fewer)) for model in models for fewer, more in pairwise(sizes)]
    tested = next(iter(predictions.values())).units
    return Comparison(list(arms.values()), differences, len(tested), len(np.unique(tested)), crossing)
