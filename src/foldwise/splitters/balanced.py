"""The default splitter, and the pilot model that tells it how hard each sample is."""

from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Flags, Floats, Ints
from foldwise.errors import FoldwiseError
from foldwise.splitters.assignment import equalise, spread_of
from foldwise.splitters.base import GroupSplitter
from foldwise.splitters.columns import indicators
from foldwise.splitters.problem import Problem
from foldwise.stats.calibration import balanced_indicators
from foldwise.stats.mixture import fit_mixture
from foldwise.stats.projection import blocks, distances, rbf
from foldwise.stats.ridge import solve

MOST_TRAINING_ROWS = 3000
GAMMA = 0.5  # times the mean squared difference between standardised features
PENALTY = 0.3
LEAST_EVIDENCE = 2.5  # in standard errors

REGION_WEIGHT = 0.7

AUC_WEIGHT = 3.0
ERROR_WEIGHT = 1.5
MARGIN_WEIGHT = 0.7
COLUMN_WEIGHT = 2.0
ERROR_SOFTNESS = 0.25  # in deviations of the margin


def pilot_scores(problem: Problem, outcomes: Floats | None = None) -> Floats:
    """Each row's class scores from a class-weighted RBF kernel ridge that has not seen the row's unit.

    With `outcomes`, a centred table in the problem's order, it scores those columns in place of the classes.
    The model learns from a bounded sample, so time and memory grow only linearly with the number of rows.

    A pilot that does not clearly beat chance scores every row 0. What it finds hard is then an accident of the labels,
    and folds that shared that accident evenly would flatter the model.
    """
    rows = _training_rows(problem)
    training, labels, units = problem.features(rows), problem.labels[rows], problem.units[rows]
    if outcomes is None:
        targets, weights = balanced_indicators(labels, labels.max() + 1)
    else:
        targets, weights = np.nan_to_num(outcomes[rows]), np.ones(len(rows))
    solved = solve(rbf(distances(training, training), GAMMA), targets, PENALTY / weights, units)
    if not _beats_chance(solved.held_out, targets, len(np.unique(units))):
        return np.zeros((len(problem), targets.shape[1]))
    scores, residuals = np.empty((len(problem), targets.shape[1])), targets - solved.held_out
    scores[rows] = solved.held_out
    others = np.setdiff1d(np.arange(len(problem)), rows)
    for chunk in (others[it] for it in blocks(len(others))):
        near = rbf(distances(problem.features(chunk), training), GAMMA)
        # What a score loses when the training rows of its own unit are taken out.
        related = problem.units[chunk, None] == units
        some = related.any(axis=1)
        scores[chunk] = near @ solved.dual
        scores[chunk[some]] -= (near[some] @ solved.roots @ solved.roots.T * related[some]) @ residuals
    return scores


def _beats_chance(scores: Floats, targets: Floats, units: int) -> bool:
    """By their correlation over all columns, whose standard error on noise is about one over the root of `units`."""
    scores, targets = scores - scores.mean(axis=0), targets - targets.mean(axis=0)
    spread = np.sqrt(((scores.T @ scores) * (targets.T @ targets)).sum() / units)
    return bool((scores * targets).sum() > LEAST_EVIDENCE * spread)


def auc_influence(scores: Floats, own: Flags) -> Floats:
    """Each sample's pull on the macro AUC: the share of its pairs that are in the right order (DeLong's placements)."""
    influence = np.zeros(len(scores))
    for score, positive in zip(scores.T, own.T, strict=True):
        pairs = positive.sum() * (~positive).sum()
        influence[positive] += np.searchsorted(np.sort(score[~positive]), score[positive]) / pairs
        influence[~positive] -= np.searchsorted(np.sort(score[positive]), score[~positive]) / pairs
    return influence


def _training_rows(problem: Problem) -> Ints:
    """Rows from each class in turn, so that a rare class is kept whole."""
    shuffled = problem.random.permutation(len(problem))
    turn = np.empty(len(problem), dtype=np.int64)
    for label in np.unique(problem.labels):
        members = shuffled[problem.labels[shuffled] == label]
        turn[members] = np.arange(len(members))
    return np.sort(np.argsort(turn, kind="stable")[:MOST_TRAINING_ROWS])


def region_table(problem: Problem) -> Floats:
    """Each unit's samples in each component of a mixture, weighted for `equalise`."""
    # Regions are counted over all classes together. Spreading each class's look-alikes evenly would hand every test
    # sample its neighbours' labels, and lift scores above the truth.
    mixture = fit_mixture(problem.points, seed=problem.seed(), max_components=6, starts=2, max_axes=8)
    counts = problem.counts(mixture.components(problem.points))
    return REGION_WEIGHT * (counts / spread_of(counts))


class BalancedKFold(GroupSplitter):
    """Folds with equal class counts, equal difficulty and an equal share of each region of the data.

    `balance` is a table with a row for each sample, whose columns (age, sex, site) are equalised too.
    """

    def __init__(self, n_splits: int = 5, *, random_state: Any = 0, embedder: Any = None, balance: Any = None) -> None:
        super().__init__(n_splits, random_state=random_state, embedder=embedder)
        self.balance = balance

    def _assign_units(self, problem: Problem) -> Ints:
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
