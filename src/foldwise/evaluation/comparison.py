"""Scores of several models, or amounts of training data, on the same test samples, and their paired differences."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np

from foldwise.arrays import Ints
from foldwise.evaluation.cross_validation import Validation
from foldwise.evaluation.scorecard import Scores
from foldwise.evaluation.scoring import Scorer
from foldwise.splitters.folds import Folds
from foldwise.stats.intervals import Estimate
from foldwise.targets.contract import Target
from foldwise.targets.predictions import Predictions

ArmName = tuple[str, int | None]  # the model, and the training size


@dataclass(frozen=True)
class Arm:
    model: str
    size: int | None  # samples in each training part; None for all of it
    metrics: dict[str, Estimate]
    held_out: dict[str, Scores]  # with --holdout-by, each source
    predictions: Predictions
    curves: dict[str, dict[str, list[float]]]  # by fold


@dataclass(frozen=True)
class Difference:
    """`first` less `second`, with paired intervals."""

    first: Arm
    second: Arm
    metrics: dict[str, Estimate]

    @property
    def is_between_sizes(self) -> bool:
        return self.first.size != self.second.size


@dataclass(frozen=True)
class Comparison:
    target: Target
    arms: list[Arm]  # model by model, the smallest size first
    differences: list[Difference]  # every pair of models at each size, and each model's steps from size to size


def compare_validations(found: Mapping[ArmName, Validation], folds: Folds, units: Ints, scorer: Scorer) -> Comparison:
    """`found` holds every model at every size. `folds` are the whole ones, before any was cut to a size."""
    crossing = np.zeros(len(units), dtype=bool)
    for split in folds.rounds():
        crossing[split.test] = np.isin(units[split.test], units[split.train])

    arms = {}
    for name, (tested, records, _) in found.items():
        tested, curves = replace(tested, crossing=crossing[tested.rows]), {it.name: it.curves for it in records}
        arms[name] = Arm(*name, headline_scores(scorer, tested), scorer.by_source(tested.counted), tested, curves)
    models, sizes = list(dict.fromkeys(it[0] for it in arms)), list(dict.fromkeys(it[1] for it in arms))
    pairs = [(arms[a, size], arms[b, size]) for size in sizes for a, b in combinations(models, 2)]
    pairs += [(arms[model, more], arms[model, fewer]) for model in models for fewer, more in pairwise(sizes)]
    differences = [Difference(a, b, headline_scores(scorer, a.predictions, b.predictions)) for a, b in pairs]
    return Comparison(scorer.target, list(arms.values()), differences)


def headline_scores(scorer: Scorer, first: Predictions, less: Predictions | None = None) -> dict[str, Estimate]:
    estimates = scorer.estimate(first.counted, less and less.counted)
    return {name: estimates[name] for name in scorer.target.headline}
