"""Splitters that need no model of the data: random, stratified, systematic, the best of many, and Snee's DUPLEX."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.model_selection import KFold, StratifiedGroupKFold

from foldwise.arrays import Floats, Ints
from foldwise.errors import FoldwiseError
from foldwise.splitters.assignment import cover, equalise, in_turn
from foldwise.splitters.base import GroupSplitter
from foldwise.splitters.folds import Folds
from foldwise.splitters.problem import Problem

AXES_COMPARED = 8

SCIKIT_LEARN = "scikit-learn"  # its StratifiedGroupKFold
UNGROUPED = "ungrouped"  # random rows, which leak
REFERENCES = (SCIKIT_LEARN, UNGROUPED)

MOST_UNITS = 10_000
PAIRS_AT_ONCE = 8192


class RandomKFold(GroupSplitter):
    """Simple random sampling of whole groups."""

    stratifies = False
    reads_features = False

    def _assign_units(self, problem: Problem) -> Ints:
        return assign_at_random(problem)


class ClassStratifiedKFold(GroupSplitter):
    """Random folds with equal class counts."""

    reads_features = False

    def _assign_units(self, problem: Problem) -> Ints:
        return equalise(problem)


class SystematicKFold(GroupSplitter):
    """Every k-th group, from a random start, in order of class and then of the first principal component."""

    def _assign_units(self, problem: Problem) -> Ints:
        position = problem.totals(problem.points[:, 0]) / problem.sizes
        parts = _assign_along(np.lexsort((position, problem.class_counts.argmax(axis=1))), problem)
        return cover(parts, problem.class_counts > 0, problem.sizes, problem.shares)


def assign_at_random(problem: Problem) -> Ints:
    return _assign_along(problem.random.permutation(len(problem.sizes)), problem)


def _assign_along(order: Ints, problem: Problem) -> Ints:
    parts = np.empty(len(order), dtype=np.int64)
    parts[order] = in_turn(problem.sizes[order], problem.shares, problem.random)
    return parts


class TrialAndErrorKFold(GroupSplitter):
    """Of `n_trials` random splits, the one whose folds are most like the whole.

    Likeness is measured on the classes and the leading principal components, by the mean, the variance and the
    Kolmogorov–Smirnov distance.
    """

    stratifies = False

    def __init__(self, n_splits: int = 5, *, random_state: Any = 0, embedder: Any = None, n_trials: int = 100) -> None:
        super().__init__(n_splits, random_state=random_state, embedder=embedder)
        self.n_trials = n_trials

    def _assign_units(self, problem: Problem) -> Ints:
        classes = np.eye(problem.labels.max() + 1)[problem.labels]
        values = np.column_stack([problem.points[:, :AXES_COMPARED], classes]).T
        values = values[values.std(axis=1) > 1e-6 * values.std(axis=1).max()]
        values = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
        order = np.argsort(values, axis=1)
        ordered, units = np.take_along_axis(values, order, axis=1), problem.units[order]
        trials = (assign_at_random(problem) for _ in range(max(self.n_trials, 1)))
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


def reference_folds(name: str, labels: Ints, units: Ints, folds: int, seed: int, rows: Ints) -> Folds:
    labels, units = labels[rows], units[rows]
    leaky = name == UNGROUPED
    splitter = (KFold if leaky else StratifiedGroupKFold)(folds, shuffle=True, random_state=seed)
    if np.bincount(labels).max() < folds:
        raise FoldwiseError(f"{name} needs a class of {folds} samples or more. Use a larger --draw-size.")
    numbers = np.empty(len(labels), dtype=np.int64)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        for fold, (_, test) in enumerate(splitter.split(labels, labels, None if leaky else units)):
            numbers[test] = fold
    return Folds(numbers.astype(str), name, leaky=leaky)


class DuplexKFold(GroupSplitter):
    """The farthest remaining pair of groups goes to each part in turn, until the part is full.

    A group stands at its samples' mean, and the seed only orders the turns. All pairs are compared, so the limit is
    10,000 groups.
    """

    stratifies = False

    def _assign_units(self, problem: Problem) -> Ints:
        if len(problem.sizes) > MOST_UNITS:
            raise FoldwiseError(
                f"duplex compares all pairs, so it takes at most {MOST_UNITS:,} groups, and here are "
                f"{len(problem.sizes):,}. Use the balanced splitter, which has no limit."
            )
        room = problem.shares * len(problem)
        turns = problem.random.permutation(len(room))
        parts = np.empty(len(problem.sizes), dtype=np.int64)
        for pair in farthest_pairs(problem.totals(problem.points) / problem.sizes[:, None]):
            for unit in pair:
                fits = room[turns] >= problem.sizes[unit] / 2
                turns = np.roll(turns, -(fits.argmax() if fits.any() else room[turns].argmax()))
                parts[unit] = turns[0]
                room[turns[0]] -= problem.sizes[unit]
            turns = np.roll(turns, -1)
        return parts


def farthest_pairs(points: Floats) -> Iterator[tuple[int, ...]]:
    """The farthest pair, then the farthest among the rest, and so on. An odd point comes last, alone."""
    count = len(points)
    order = np.argsort(pdist(points, "sqeuclidean").astype(np.float32), kind="stable")[::-1]
    row_starts = np.arange(count) * (2 * count - np.arange(count) - 1) // 2
    free = np.ones(count, dtype=bool)
    for start in range(0, len(order), PAIRS_AT_ONCE):
        pairs = order[start : start + PAIRS_AT_ONCE]
        firsts = np.searchsorted(row_starts, pairs, side="right") - 1
        seconds = pairs - row_starts[firsts] + firsts + 1
        while (open_pairs := free[firsts] & free[seconds]).any():
            pair = int(firsts[open_pairs.argmax()]), int(seconds[open_pairs.argmax()])
            free[list(pair)] = False
            yield pair
    yield tuple(np.flatnonzero(free))
