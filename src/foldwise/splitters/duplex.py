"""Snee's DUPLEX, extended to any number of parts."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import pdist

from foldwise.arrays import Floats, Ints
from foldwise.errors import FoldwiseError
from foldwise.splitters.base import GroupSplitter
from foldwise.splitters.problem import Problem

MOST_UNITS = 10_000
PAIRS_AT_ONCE = 8192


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
