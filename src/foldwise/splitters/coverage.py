"""Put each class in as many parts as its units allow."""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from foldwise.arrays import Flags, Floats, Ints

MOST_SEARCH_NODES = 200  # a limit on work, not on time, so that the result is the same on every machine


def fill_empty_parts(parts: Ints, sizes: Ints, shares: Floats) -> Ints:
    return cover(parts, np.empty((len(parts), 0), dtype=bool), sizes, shares)


def cover(parts: Ints, holds: Flags, sizes: Ints, shares: Floats) -> Ints:
    """Move as few units as possible so that no part is empty or lacks a class that it could have.

    `holds` says which classes each unit has. Units of several classes make this a set-cover problem, which greedy
    moves get wrong, so it is solved as an integer programme over the kinds of unit.
    """
    count = len(shares)
    holds = np.column_stack([np.ones(len(holds), dtype=bool), holds])
    covered = np.array([holds[parts == part].any(axis=0) for part in range(count)])
    spread_out = covered.sum(axis=0) == np.minimum(holds.sum(axis=0), count)
    learnable = covered[shares == shares.max()].any(axis=0)
    testable = covered[-1] | (holds.sum(axis=0) < 2) | (shares.min() == shares.max())
    if (spread_out & learnable & testable).all():
        return parts

    kinds, kind_of = np.unique(holds, axis=0, return_inverse=True)
    have = np.zeros((count, len(kinds)), dtype=np.int64)
    np.add.at(have, (parts, kind_of), 1)
    wanted = _best_counts(have, kinds, shares)
    parts = parts.copy()
    for kind in np.flatnonzero((wanted != have).any(axis=0)):
        surplus = have[:, kind] - wanted[:, kind]
        leaving: list[int] = []
        for part in np.flatnonzero(surplus > 0):
            members = np.flatnonzero((kind_of == kind) & (parts == part))
            leaving.extend(members[np.argsort(sizes[members], kind="stable")[: surplus[part]]])
        parts[leaving] = np.repeat(np.arange(count), np.maximum(-surplus, 0))
    return parts


def _best_counts(have: Ints, kinds: Flags, shares: Floats) -> Ints:
    """The variables are, part by part: units of each kind, how many of those are new, and which classes are there."""
    count, cells, classes = len(shares), have.size, kinds.shape[1]
    each_cell, each_part = sparse.eye_array(cells), sparse.eye_array(count)
    matrix = sparse.block_array(
        [
            [sparse.kron(np.ones((1, count)), sparse.eye_array(len(kinds))), None, None],
            [-each_cell, each_cell, None],
            [sparse.kron(each_part, kinds.T.astype(float)), None, -sparse.eye_array(count * classes)],
        ]
    )
    supply = have.sum(axis=0)
    lower = np.concatenate([supply, -have.ravel(), np.zeros(count * classes)])
    upper = np.concatenate([supply, np.full(cells + count * classes, np.inf)])

    # A class too scarce for every part belongs in training first, then in the test part, which is the last.
    worth = np.ones(count)
    if shares.min() < shares.max():
        worth[-1], worth[shares == shares.max()] = 2, 4
    move = 1 / (2 * count * classes)
    cost = np.concatenate([np.zeros(cells), np.full(cells, move), -np.repeat(worth, classes)])
    never_empty = np.tile(np.arange(classes) == 0, count)
    bounds = Bounds(
        np.concatenate([np.zeros(2 * cells), never_empty]),
        np.concatenate([np.full(2 * cells, np.inf), np.ones(count * classes)]),
    )
    result = milp(
        cost,
        integrality=np.arange(len(cost)) < cells,
        bounds=bounds,
        constraints=LinearConstraint(matrix, lower, upper),
        options={"node_limit": MOST_SEARCH_NODES},
    )
    if result.x is None:  # the search ended before it found any dealing
        return have
    return np.rint(result.x[:cells]).astype(np.int64).reshape(have.shape)
