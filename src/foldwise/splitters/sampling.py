"""Splitters that need no model of the data."""

import numpy as np

from foldwise.arrays import Ints
from foldwise.splitters.base import GroupSplitter
from foldwise.splitters.coverage import cover
from foldwise.splitters.dealing import equalise, in_turn
from foldwise.splitters.problem import Problem


class RandomKFold(GroupSplitter):
    """Simple random sampling of whole groups."""

    stratifies = False
    reads_features = False

    def _deal(self, problem: Problem) -> Ints:
        return deal_at_random(problem)


class ClassStratifiedKFold(GroupSplitter):
    """Random folds with equal class counts."""

    reads_features = False

    def _deal(self, problem: Problem) -> Ints:
        return equalise(problem)


class SystematicKFold(GroupSplitter):
    """Every k-th group, from a random start, in order of class and then of the first principal component."""

    def _deal(self, problem: Problem) -> Ints:
        position = problem.totals(problem.points[:, 0]) / problem.sizes
        parts = _deal_along(np.lexsort((position, problem.class_counts.argmax(axis=1))), problem)
        return cover(parts, problem.class_counts > 0, problem.sizes, problem.shares)


def deal_at_random(problem: Problem) -> Ints:
    return _deal_along(problem.random.permutation(len(problem.sizes)), problem)


def _deal_along(order: Ints, problem: Problem) -> Ints:
    parts = np.empty(len(order), dtype=np.int64)
    parts[order] = in_turn(problem.sizes[order], problem.shares, problem.random)
    return parts
