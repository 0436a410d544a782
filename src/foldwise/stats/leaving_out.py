"""Kernel ridge, with each sample's score from the fit without its unit, in closed form."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from foldwise.arrays import Floats, Ints
from foldwise.stats.projection import BLOCK


@dataclass(frozen=True)
class Solution:
    dual: Floats
    held_out: Floats
    roots: Floats  # the products of these rows are the inverse of the penalised kernel


def solve(kernel: Floats, targets: Floats, ridge: Floats, units: Ints) -> Solution:
    """`ridge` is each sample's penalty. Overwrites `kernel`."""
    # Single precision cannot resolve a smaller ridge, which a very rare class's weight would ask for.
    kernel[np.diag_indices_from(kernel)] += np.maximum(ridge, 1e-3).astype(kernel.dtype)
    factor = linalg.cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
    dual = linalg.cho_solve((factor, True), targets.astype(kernel.dtype), check_finite=False)
    (invert,) = lapack.get_lapack_funcs(("trtri",), (factor,))
    roots = invert(factor, lower=True, overwrite_c=True)[0].T
    # Leaving a unit out turns its residuals into (its block of the inverse)⁻¹ times its dual weights.
    held_out = np.empty_like(targets)
    order = np.argsort(units, kind="stable")
    _, starts, sizes = np.unique(units[order], return_index=True, return_counts=True)
    for size in np.unique(sizes):
        alike = order[starts[sizes == size, None] + np.arange(size)]
        for members in np.array_split(alike, min(len(alike), 1 + alike.size // BLOCK)):
            own = roots[members]
            blocks = (own @ own.transpose(0, 2, 1)).astype(np.float64)
            held_out[members] = targets[members] - np.linalg.solve(blocks, dual[members])
    return Solution(dual, held_out, roots)


def solve_known(kernel: Floats, targets: Floats, ridge: Floats, units: Ints) -> tuple[Floats, Floats]:
    """Dual weights and held-out scores. A target of NaN takes no part in its own column, and is held out as 0."""
    dual, held_out = np.zeros(targets.shape, dtype=kernel.dtype), np.zeros(targets.shape)
    for rows, columns in known_patterns(targets):
        cells, is_all = np.ix_(rows, columns), len(rows) * len(columns) == targets.size
        solved = solve(kernel if is_all else kernel[np.ix_(rows, rows)], targets[cells], ridge[rows], units[rows])
        dual[cells], held_out[cells] = solved.dual, solved.held_out
    return dual, held_out


def known_patterns(targets: Floats) -> list[tuple[Ints, Ints]]:
    """Rows, and the columns that are known for exactly those: they can share one solution."""
    sharing: dict[bytes, list[int]] = {}
    for column, known in enumerate(np.isfinite(targets).T):
        if known.any():
            sharing.setdefault(known.tobytes(), []).append(column)
    return [(np.flatnonzero(np.isfinite(targets[:, it[0]])), np.array(it)) for it in sharing.values()]
