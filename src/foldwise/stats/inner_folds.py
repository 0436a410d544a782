"""Ridge on explicit terms, with held-out scores from grouped inner folds."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from foldwise.arrays import Floats, Ints

FOLDS = 5


def inner_folds(strata: Ints, units: Ints, seed: int, count: int = FOLDS) -> Ints:
    """Each sample's fold. Units are dealt in turn, class by class."""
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
