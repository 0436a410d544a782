"""A quick model whose only job is to say how hard each sample is."""

import numpy as np
from scipy import linalg
from sklearn.metrics.pairwise import rbf_kernel

from foldwise.arrays import Floats, Ints
from foldwise.splitters.problem import Problem

MOST_TRAINING_ROWS = 3000
GAMMA = 0.5  # times the mean squared difference between standardised features
PENALTY = 0.3


def pilot_scores(problem: Problem) -> Floats:
    """Each row's class scores from a class-weighted RBF kernel ridge that has not seen the row's unit.

    The model learns from a bounded sample, so time and memory grow only linearly with the number of rows.
    """
    rows = _training_rows(problem)
    training, labels, units = problem.features(rows), problem.labels[rows], problem.units[rows]
    counts = np.bincount(labels)
    targets = np.eye(len(counts))[labels] - 1 / len(counts)
    gamma = GAMMA / training.shape[1]
    kernel = rbf_kernel(training, gamma=gamma).astype(np.float64)
    inverse = linalg.inv(kernel + np.diag(PENALTY * len(counts) * counts[labels] / len(rows)))
    weights = inverse @ targets

    scores = np.empty((len(problem), len(counts)))
    for chunk in problem.chunks():
        near = kernel[chunk] if len(rows) == len(problem) else rbf_kernel(problem.features(chunk), training, gamma)
        scores[chunk] = near @ weights
        chunk_units = problem.units[chunk]
        for unit in np.intersect1d(chunk_units, units):
            own = slice(*np.searchsorted(units, [unit, unit + 1]))
            here = slice(*np.searchsorted(chunk_units, [unit, unit + 1]))
            # What the weights lose when the unit's rows are taken out of training, in closed form.
            lost = inverse[own].T @ np.linalg.solve(inverse[own, own], weights[own])
            scores[chunk[here]] -= near[here] @ lost
    return scores


def _training_rows(problem: Problem) -> Ints:
    """Rows from each class in turn, so that a rare class is kept whole."""
    shuffled = problem.random.permutation(len(problem))
    turn = np.empty(len(problem), dtype=np.int64)
    for label in np.unique(problem.labels):
        members = shuffled[problem.labels[shuffled] == label]
        turn[members] = np.arange(len(members))
    return np.sort(np.argsort(turn, kind="stable")[:MOST_TRAINING_ROWS])
