"""Assign whole units, so that every part gets its share of each column and each class as many parts as it can."""

from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from foldwise.arrays import Flags, Floats, Ints
from foldwise.splitters.problem import Problem

MOST_SEARCH_NODES = 200  # a limit on work, not on time, so that the result is the same on every machine

CLASS_WEIGHT = 6.0  # class counts come before everything else that is equalised
CANDIDATES = 96  # units of each part that one search for an exchange looks at
MOST_SWEEPS = 60
LEAST_GAIN = 1e-9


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
    if result.x is None:  # the search ended before it found any assignment
        return have
    return np.rint(result.x[:cells]).astype(np.int64).reshape(have.shape)


def in_turn(sizes: Ints, shares: Floats, random: np.random.Generator) -> Ints:
    """Give each unit, in the order given, to the part that is furthest behind. The first turn is random."""
    parts = np.empty(len(sizes), dtype=np.int64)
    turns = random.permutation(len(shares))
    filled = np.zeros(len(shares))
    for unit, size in enumerate(sizes):
        turn = ((filled + size / 2) / shares[turns]).argmin()
        parts[unit] = turns[turn]
        filled[turn] += size
    return parts


def spread_of(table: Floats) -> Floats:
    """Each column's scale: dividing by it makes chance imbalances about equally large in all columns."""
    norms = np.sqrt((table**2).sum(axis=0))
    return np.where(norms > 0, norms, 1)


def equalise(problem: Problem, table: Floats | None = None, targets: Floats | None = None) -> Ints:
    """Each unit's part, such that the parts' class counts and sums of `table` are near their targets.

    `table` has a row for each unit, and larger columns matter more. `targets` has a row for each part; by default it
    is the part's share of each column's total.
    """
    shares, counts = problem.shares, problem.class_counts
    columns = np.column_stack([counts, problem.sizes])
    columns = CLASS_WEIGHT * columns / spread_of(columns)
    goal = np.outer(shares, columns.sum(axis=0))
    if table is not None:
        columns = np.column_stack([columns, table])
        goal = np.column_stack([goal, np.outer(shares, table.sum(axis=0)) if targets is None else targets])

    parts = _greedy(columns, goal, problem)
    parts = cover(parts, counts > 0, problem.sizes, shares)
    excess = np.array([columns[parts == part].sum(axis=0) for part in range(len(shares))]) - goal
    pairs = list(combinations(range(len(shares)), 2))
    holds = counts > 0
    for _ in range(min(MOST_SWEEPS, 2 + MOST_SWEEPS * 50 // len(pairs))):
        if not sum(_exchange(pair, parts, columns, excess, holds, problem) for pair in pairs):
            break
    return parts


def assign_strata(problem: Problem, strata: Ints, quotas: Floats | None = None) -> Ints:
    """Spread each stratum across the parts: by their shares, or by `quotas` (parts, strata)."""
    table = problem.counts(strata)
    scale = spread_of(table)
    return equalise(problem, table / scale, None if quotas is None else quotas / scale)


def _greedy(columns: Floats, goal: Floats, problem: Problem) -> Ints:
    """Largest units first, each to the part that most lacks what it holds."""
    shuffled = problem.random.permutation(len(columns))
    # Coarse size bands, so that the seed still matters when no two units are the same size.
    bands = np.floor(np.log2(problem.sizes[shuffled]))
    lacking, parts = goal.copy(), np.empty(len(columns), dtype=np.int64)
    for unit in shuffled[np.argsort(-bands, kind="stable")]:
        row = columns[unit]
        part = ((lacking @ row - row @ row / 2) / problem.shares).argmax()
        parts[unit] = part
        lacking[part] -= row
    return parts


def _exchange(
    pair: tuple[int, int], parts: Ints, columns: Floats, excess: Floats, holds: Flags, problem: Problem
) -> bool:
    """Make the best swap or move between two parts, in place, if it lowers the sum of excess² / share."""
    first, second = pair
    ours, our_rows, our_classes, our_last = _candidates(first, parts, columns, holds, problem.random)
    theirs, their_rows, their_classes, their_last = _candidates(second, parts, columns, holds, problem.random)
    slope = 2 * (excess[first] / problem.shares[first] - excess[second] / problem.shares[second])
    curve = 1 / problem.shares[first] + 1 / problem.shares[second]
    change = (
        (curve * (our_rows**2).sum(axis=1) - our_rows @ slope)[:, None]
        + (curve * (their_rows**2).sum(axis=1) + their_rows @ slope)
        - 2 * curve * our_rows @ their_rows.T
    )
    if our_last.any() or their_last.any():
        # A part's last unit of a class may leave only in exchange for another.
        change[(our_last @ ~their_classes.T) | (~our_classes @ their_last.T)] = np.inf
    give, take = np.unravel_index(change.argmin(), change.shape)
    if change[give, take] > -LEAST_GAIN:
        return False
    parts[ours[give : give + 1]], parts[theirs[take : take + 1]] = second, first
    gained = their_rows[take] - our_rows[give]
    excess[first] += gained
    excess[second] -= gained
    return True


def _candidates(
    part: int, parts: Ints, columns: Floats, holds: Flags, random: np.random.Generator
) -> tuple[Ints, Floats, Flags, Flags]:
    """Some of a part's units, their rows, their classes, and the classes of which each is the part's last unit.

    The three tables end with a row for no unit at all, which turns a swap into a move.
    """
    members = np.flatnonzero(parts == part)
    scarce = holds[members].sum(axis=0) == 1
    if len(members) > CANDIDATES:
        members = random.choice(members, CANDIDATES, replace=False)
    rows = np.vstack([columns[members], np.zeros(columns.shape[1])])
    classes = np.vstack([holds[members], np.zeros(holds.shape[1], dtype=bool)])
    return members, rows, classes, classes & scarce
