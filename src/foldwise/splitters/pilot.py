"""A quick model whose only job is to say how hard each sample is."""

import numpy as np

from foldwise.arrays import Flags, Floats, Ints
from foldwise.splitters.problem import Problem
from foldwise.stats.kernels import distances, rbf
from foldwise.stats.leaving_out import solve
from foldwise.stats.projection import blocks
from foldwise.targets.classes import Classes

MOST_TRAINING_ROWS = 3000
GAMMA = 0.5  # times the mean squared difference between standardised features
PENALTY = 0.3
LEAST_EVIDENCE = 2.5  # in standard errors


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
        targets, weights = Classes(tuple(map(str, range(labels.max() + 1)))).design(labels)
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
