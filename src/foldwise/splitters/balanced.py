"""The default splitter."""

from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, Ints
from foldwise.errors import FoldwiseError
from foldwise.splitters.base import GroupSplitter
from foldwise.splitters.columns import indicators
from foldwise.splitters.dealing import equalise, spread_of
from foldwise.splitters.pilot import auc_influence, pilot_scores
from foldwise.splitters.problem import Problem
from foldwise.splitters.regions import region_table

AUC_WEIGHT = 3.0
ERROR_WEIGHT = 1.5
MARGIN_WEIGHT = 0.7
COLUMN_WEIGHT = 2.0
ERROR_SOFTNESS = 0.25  # in deviations of the margin


class BalancedKFold(GroupSplitter):
    """Folds with equal class counts, equal difficulty and an equal share of each region of the data.

    `balance` is a table with a row for each sample, whose columns (age, sex, site) are equalised too.
    """

    def __init__(self, n_splits: int = 5, *, random_state: Any = 0, embedder: Any = None, balance: Any = None) -> None:
        super().__init__(n_splits, random_state=random_state, embedder=embedder)
        self.balance = balance

    def _deal(self, problem: Problem) -> Ints:
        tables = [region_table(problem)]
        if problem.labels.any():
            tables.append(_difficulty(problem))
        if self.balance is not None:
            tables.append(COLUMN_WEIGHT * _scaled(self._named_columns(problem)))
        return equalise(problem, np.column_stack(tables))

    def _named_columns(self, problem: Problem) -> Floats:
        table = pd.DataFrame(self.balance)
        if len(table) != len(problem):
            raise FoldwiseError(f"balance has {len(table)} rows, but X has {len(problem)}. Pass one for each sample.")
        return np.column_stack([problem.totals(indicators(column)) for _, column in table.iloc[problem.order].items()])


def _scaled(table: Floats) -> Floats:
    return table / spread_of(table)


def _difficulty(problem: Problem) -> Floats:
    """For each class, what its samples add to the pilot's AUC, errors and margin."""
    scores = pilot_scores(problem)
    own = np.eye(scores.shape[1], dtype=bool)[problem.labels]
    margin = scores[own] - np.where(own, -np.inf, scores).max(axis=1)
    error = 1 - np.tanh(margin / (2 * ERROR_SOFTNESS * (margin.std() or 1)))

    def by_class(values: Floats) -> Floats:
        means = np.bincount(problem.labels, values) / np.bincount(problem.labels)
        return _scaled(problem.totals(own * (values - means[problem.labels])[:, None]))

    return np.column_stack(
        [
            AUC_WEIGHT * by_class(auc_influence(scores, own)),
            ERROR_WEIGHT * by_class(error),
            MARGIN_WEIGHT * by_class(margin),
        ]
    )
