"""The best of many random splits."""

from typing import Any

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.splitters.base import GroupSplitter
from foldwise.splitters.problem import Problem
from foldwise.splitters.sampling import deal_at_random

AXES_COMPARED = 8


class TrialAndErrorKFold(GroupSplitter):
    """Of `n_trials` random splits, the one whose folds are most like the whole.

    Likeness is measured on the classes and the leading principal components, by the mean, the variance and the
    Kolmogorov–Smirnov distance.
    """

    stratifies = False

    def __init__(self, n_splits: int = 5, *, random_state: Any = 0, embedder: Any = None, n_trials: int = 100) -> None:
        super().__init__(n_splits, random_state=random_state, embedder=embedder)
        self.n_trials = n_trials

    def _deal(self, problem: Problem) -> Ints:
        classes = np.eye(problem.labels.max() + 1)[problem.labels]
        values = np.column_stack([problem.points[:, :AXES_COMPARED], classes]).T
        values = values[values.std(axis=1) > 1e-6 * values.std(axis=1).max()]
        values = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
        order = np.argsort(values, axis=1)
        ordered, units = np.take_along_axis(values, order, axis=1), problem.units[order]
        trials = (deal_at_random(problem) for _ in range(max(self.n_trials, 1)))
        return min(trials, key=lambda parts: _unlikeness(ordered, parts[units], problem.shares))


def _unlikeness(ordered: Floats, parts: Ints, shares: Floats) -> float:
    """Each row of `ordered` is one standardised variable, sorted, and `parts` says where each value went."""
    rows = ordered.shape[1]
    whole = np.arange(1, rows + 1) / rows
    last_of_ties = np.diff(ordered, axis=1, append=np.inf) > 0
    total = 0.0
    for part, share in enumerate(shares):
        inside = parts == part
        size = np.maximum(inside.sum(axis=1, keepdims=True), 1)
        mean = (ordered * inside).sum(axis=1, keepdims=True) / size
        variance = ((ordered - mean) ** 2 * inside).sum(axis=1, keepdims=True) / size
        distance = (np.abs(inside.cumsum(axis=1) / size - whole) * last_of_ties).max(axis=1, keepdims=True)
        # Groups of unlike sizes can leave a part too small, which is a way of being unlike the whole.
        total += float((np.abs(mean) + np.abs(variance - 1) + distance + np.abs(size / rows / share - 1)).sum())
    return total
