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
from foldwise.models.ridge import QUICK_SETTINGS, RidgeLearner
from foldwise.stats.kernels import distances, rbf, standardiser
from foldwise.stats.leaving_out import solve_known

SHARED_SAMPLES = 3000  # up to this many, one kernel serves every fit
MOST_OF_A_UNIT = 60


def quick_task(surveyed: Survey, seed: int, rows: Ints | None = None) -> Task:
    """Of `rows` alone, if they are given."""
    dataset, features = surveyed.dataset, surveyed.embedding.features
    rows = np.arange(len(dataset)) if rows is None else rows
    if len(rows) > SHARED_SAMPLES:
        return Task(
            {MAIN: RidgeLearner(seed, quick=True)}, {MAIN: features}, dataset.target, dataset.truth, surveyed.units
        )
    standard = standardiser(features, rows).standardise(features[rows])
    kernel = rbf(distances(standard, standard), QUICK_SETTINGS[0])
    return Task({MAIN: _OnKernel()}, {MAIN: kernel}, dataset.target, dataset.truth[rows], surveyed.units[rows])


def some_units(units: Ints, seed: int) -> Ints:
    """Few enough rows to share a kernel. Samples drawn singly would leave their patients' other samples behind."""
    if len(units) <= SHARED_SAMPLES:
        return np.arange(len(units))
    random = np.random.default_rng(seed)
    order = random.permutation(len(units))
    order = order[pd.Series(units[order]).groupby(units[order]).cumcount() < MOST_OF_A_UNIT]
    return np.sort(order[np.argsort(random.permutation(units.max() + 1)[units[order]])[:SHARED_SAMPLES]])


class _OnKernel:
    can_use_gpu: ClassVar[bool] = False

    def fit(self, block: Array, part: TrainingPart) -> Fit:
        targets, weights = part.target.design(part.truth)
        kernel = block[part.rows].take(part.rows, axis=1)
        dual, held_out = solve_known(kernel, targets, QUICK_SETTINGS[1] / weights, part.units)
        head: Any = _Weighed(part.rows, dual)  # it is never stored or explained
        return Fit(head, np.arange(len(held_out)), held_out)


@dataclass(frozen=True)
class _Weighed:
    rows: Ints
    dual: Floats

    def scores(self, block: Array) -> Floats:
        return np.asarray(block.take(self.rows, axis=1) @ self.dual.astype(np.float64))
