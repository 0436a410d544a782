"""The default model's main head with fixed settings, for the side checks, which train many times."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Floats, Ints
from foldwise.checks.survey import Survey
from foldwise.embeddings.blocks import MAIN
from foldwise.evaluation.cross_validation import Task
from foldwise.models.contract import Fit, TrainingPart
from foldwise.models.ridge import QUICK_PENALTY, RidgeLearner
from foldwise.stats.leaving_out import solve_known
from foldwise.stats.quadratic import Terms

SHARED_SAMPLES = 3000  # up to this many, one kernel serves every fit
ENOUGH_OF_A_UNIT = 60  # unless there are too few units


def quick_task(surveyed: Survey, seed: int) -> Task:
    dataset, learners = surveyed.dataset, {MAIN: RidgeLearner(seed, quick=True)}
    return Task(learners, {MAIN: surveyed.embedding.features}, dataset.target, dataset.truth, surveyed.units)


def on_one_kernel(surveyed: Survey, rows: Ints) -> Task:
    """The same for `rows` alone, and quicker. It scales them all together, which would hide a shift between sources."""
    dataset, features = surveyed.dataset, surveyed.embedding.features
    terms = Terms.of(features, rows, surveyed.units[rows], 0)(features[rows])
    kernel = terms @ terms.T
    return Task({MAIN: _OnKernel()}, {MAIN: kernel}, dataset.target, dataset.truth[rows], surveyed.units[rows])


def some_units(units: Ints, seed: int) -> Ints:
    """Few enough rows to share a kernel. Samples drawn singly would leave their patients' other samples behind."""
    if len(units) <= SHARED_SAMPLES:
        return np.arange(len(units))
    random = np.random.default_rng(seed)
    order = random.permutation(len(units))
    ranks = pd.Series(units[order]).groupby(units[order]).cumcount().to_numpy()
    order = order[ranks <= max(ENOUGH_OF_A_UNIT - 1, np.sort(ranks)[SHARED_SAMPLES - 1])]
    return np.sort(order[np.argsort(random.permutation(units.max() + 1)[units[order]])[:SHARED_SAMPLES]])


class _OnKernel:
    can_use_gpu: ClassVar[bool] = False

    def fit(self, block: Array, part: TrainingPart) -> Fit:
        targets, weights = part.target.design(part.truth)
        kernel = block[part.rows].take(part.rows, axis=1)
        dual, held_out = solve_known(kernel, targets, QUICK_PENALTY / weights, part.units)
        head: Any = _Weighed(part.rows, dual)  # it is never stored or explained
        return Fit(head, np.arange(len(held_out)), held_out)


@dataclass(frozen=True)
class _Weighed:
    rows: Ints
    dual: Floats

    def scores(self, block: Array) -> Floats:
        return np.asarray(block.take(self.rows, axis=1) @ self.dual.astype(np.float64))
