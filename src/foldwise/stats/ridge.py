"""Fitting a ridge regression, tuned on each unit's score from the fit without it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from foldwise.arrays import Array, Floats, Ints, Working
from foldwise.stats.inner_folds import inner_split
from foldwise.stats.projection import BLOCK, blocks, some_rows
from foldwise.stats.quadratic import QuadraticRidge, Terms

PENALTIES = (0.2, 0.5, 1.4, 4.0)
TUNING_SAMPLES = 2000  # the best penalty is a noise-to-signal ratio, which more samples barely move
MOST_STEPS, SETTLED = 6, 0.05  # of Newton's, and the root mean square of a step that ends them
EXACT_SAMPLES = 12_000  # above this, leaving out each unit in turn would take too much memory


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


@dataclass(frozen=True)
class Lesson:
    """What to learn from `rows` of the features. The other arrays are aligned with them."""

    rows: Ints
    truth: Array
    units: Ints
    strata: Ints
    design: Callable[[Array], tuple[Floats, Floats]]  # from the truth to centred targets and sample weights
    loss: Callable[[Floats, Array], float]  # of held-out scores, against the truth
    newton_step: Callable[[Array], Working | None] = lambda _: None  # from the truth, where it replaces `design`

    def take(self, some: Ints) -> "Lesson":
        return replace(self, **{it: getattr(self, it)[some] for it in ("rows", "truth", "units", "strata")})


@dataclass(frozen=True)
class RidgeFit:
    model: QuadraticRidge
    held_out: Ints  # positions among the training rows: all of them, up to EXACT_SAMPLES
    held_out_scores: Floats  # each from a fit without the sample's unit
    penalty: float


def fit_ridge(
    features: Array, lesson: Lesson, *, penalties: tuple[float, ...] = PENALTIES, versions: int = 1, seed: int = 0
) -> RidgeFit:
    """The features are read in blocks. Their columns are `versions` equal parts, and the best one is kept."""
    rows, width = lesson.rows, features.shape[1] // versions
    starts = range(0, versions * width, width)
    offered = [Terms.of(features[:, it : it + width], rows, lesson.units, seed, it) for it in starts]
    if step := lesson.newton_step(lesson.truth):
        lesson = replace(lesson, design=partial(_first_step, lesson.newton_step))
    if len(rows) > min(TUNING_SAMPLES, EXACT_SAMPLES) and versions * len(penalties) > 1:
        tuned = _best_fit(offered, features, lesson.take(some_rows(len(rows), TUNING_SAMPLES, seed)), penalties)
        offered, penalties = [tuned.model.terms], (tuned.penalty,)

    def fitted(terms: list[Terms], own: Lesson, among: tuple[float, ...]) -> RidgeFit:
        if len(rows) <= EXACT_SAMPLES:
            return _best_fit(terms, features, own, among)
        return _fit_in_blocks(terms[0], features, own, among[0], seed)

    # The first step chooses the penalty. At the last, the held-out scores are each one step from the whole fit.
    fit = fitted(offered, lesson, penalties)
    if step is None:
        return fit
    before: Floats = np.zeros((len(rows), 1))
    for _ in range(MOST_STEPS):
        scores = np.concatenate([fit.model.scores(features[rows[it]]) for it in blocks(len(rows))])
        if np.std(scores - before) < SETTLED:
            break
        working, before = step(scores), scores
        fit = fitted([fit.model.terms], replace(lesson, design=partial(_given, working)), (fit.penalty,))
    return fit


def _first_step(newton_step: Callable[[Array], Working | None], truth: Array) -> tuple[Floats, Floats]:
    step = newton_step(truth)
    assert step
    return step(np.zeros((len(truth), 1)))


def _best_fit(offered: list[Terms], features: Array, lesson: Lesson, penalties: tuple[float, ...]) -> RidgeFit:
    """The one whose held-out scores have the least loss."""
    targets, weights = lesson.design(lesson.truth)

    def fits(terms: Terms) -> Iterator[RidgeFit]:
        rows = terms.expand(features[lesson.rows])
        kernel = rows.kernel()
        for penalty in penalties:
            own = kernel.copy() if len(penalties) > 1 else kernel
            dual, held_out = solve_known(own, targets, penalty / weights, lesson.units)
            yield RidgeFit(QuadraticRidge(terms, rows.weights(dual)), np.arange(len(dual)), held_out, penalty)

    first, *others = (fit for it in offered for fit in fits(it))
    return min(first, *others, key=lambda it: lesson.loss(it.held_out_scores, lesson.truth)) if others else first


def _fit_in_blocks(terms: Terms, features: Array, lesson: Lesson, penalty: float, seed: int) -> RidgeFit:
    """An inner held-out part is scored first, and then joins the fit."""
    targets, weights = lesson.design(lesson.truth)
    rows, patterns = lesson.rows, known_patterns(targets)
    gram = penalty * np.eye(terms(features[rows[:1]]).shape[1])
    moments = np.zeros((len(gram), targets.shape[1]))

    def tables(positions: Ints) -> Iterator[tuple[Ints, Floats]]:
        for some in (positions[it] for it in blocks(len(positions))):
            yield some, terms(features[rows[some]]) * np.sqrt(weights[some])[:, None]

    def absorb(positions: Ints, so_far: Ints) -> QuadraticRidge:
        for some, table in tables(positions):
            gram[:] += table.T @ table
            moments[:] += table.T @ (np.nan_to_num(targets[some]) * np.sqrt(weights[some])[:, None])
        solved = np.zeros_like(moments)
        for known, columns in patterns:
            own = gram - sum(it.T @ it for _, it in tables(np.setdiff1d(so_far, known)))
            solved[:, columns] = linalg.cho_solve(linalg.cho_factor(own), moments[:, columns])
        return QuadraticRidge(terms, solved)

    train, held_out = inner_split(lesson.strata, lesson.units, min(0.2, 5000 / len(rows)), seed)
    without = absorb(train, train)
    scores = [without.scores(features[rows[held_out[it]]]) for it in blocks(len(held_out))]
    return RidgeFit(absorb(held_out, np.arange(len(rows))), held_out, np.concatenate([targets[:0], *scores]), penalty)


def _given(design: tuple[Floats, Floats], truth: Array) -> tuple[Floats, Floats]:
    return design
