"""Grouped splits within a training part, and the held-out scores of a ridge on explicit terms."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from foldwise.arrays import Floats, Ints

FOLDS = 5


def inner_split(labels: Ints, units: Ints, share: float, seed: int) -> tuple[Ints, Ints]:
    """Positions to train on and to hold out: about `share` of each class, in whole units.

    Every class keeps a unit for training, so the held-out part is empty when no unit can be spared.
    """
    _, unit_of = np.unique(units, return_inverse=True)
    counts = np.zeros((unit_of.max() + 1, labels.max() + 1), dtype=np.int64)
    np.add.at(counts, (unit_of, labels), 1)
    totals = counts.sum(axis=0)
    wanted = np.maximum(share * totals, 1)
    taken = np.zeros_like(totals)
    held = np.zeros(len(counts), dtype=bool)
    order = np.random.default_rng(seed).permutation(len(counts))

    def take(unit: int) -> None:
        if (taken + counts[unit] < totals)[counts[unit] > 0].all():
            held[unit] = True
            taken[:] += counts[unit]

    for unit in order:
        if (taken + counts[unit] / 2 <= wanted)[counts[unit] > 0].all():
            take(unit)
    # Units larger than the share leave a class out above: its smallest unit stands in.
    smallest_first = order[np.argsort(counts.sum(axis=1)[order], kind="stable")]
    for code in np.flatnonzero((taken == 0) & (totals > 0)):
        for unit in smallest_first[counts[smallest_first, code] > 0]:
            if taken[code] == 0:
                take(unit)
    return np.flatnonzero(~held[unit_of]), np.flatnonzero(held[unit_of])


def inner_folds(strata: Ints, units: Ints, seed: int, count: int = FOLDS) -> Ints:
    """Each sample's fold. Units are assigned in turn, class by class."""
    _, first, unit_of = np.unique(units, return_index=True, return_inverse=True)
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), strata[first]))
    return (np.argsort(order) % count)[unit_of]


class CrossFitter:
    """Factorised once for each fold, so that other targets cost little."""

    def __init__(self, terms: Floats, folds: Ints, penalty: float) -> None:
        self._terms, self._penalty = terms, penalty
        self._is_dual = len(terms) < terms.shape[1]
        self._products = terms @ terms.T if self._is_dual else terms.T @ terms
        self._without = [(it, self._solver(it)) for it in (folds == fold for fold in np.unique(folds))]

    def held_out(self, targets: Floats) -> Floats:
        scores = np.zeros_like(targets)
        for left_out, solve in self._without:
            scores[left_out] = self._terms[left_out] @ solve(targets)
        return scores

    def weights(self, targets: Floats) -> Floats:
        return self._solver(np.zeros(len(targets), dtype=bool))(targets)

    def _solver(self, left_out: Ints) -> Callable[[Floats], Floats]:
        # `solve` must not refer to self: a cycle would keep gigabytes of factors alive from fold to fold.
        terms, kept, is_dual = self._terms, ~left_out, self._is_dual
        own = self._products[np.ix_(kept, kept)] if is_dual else self._products - terms[left_out].T @ terms[left_out]
        own[np.diag_indices_from(own)] += self._penalty
        factor = linalg.cho_factor(own, overwrite_a=True, check_finite=False)

        def solve(targets: Floats) -> Floats:
            known = (targets * kept[:, None]).astype(terms.dtype)
            if not is_dual:
                return linalg.cho_solve(factor, terms.T @ known, check_finite=False)
            known[kept] = linalg.cho_solve(factor, known[kept], check_finite=False) if kept.any() else 0
            return terms.T @ known

        return solve
