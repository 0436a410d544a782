"""Unpenalised regressions on a few terms, with Wald errors: the odds and hazard ratios that a paper reports."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Flags, Floats, Ints
from foldwise.stats.calibration import logistic

# From the terms and their coefficients to what each row adds to the gradient, and the information.
Likelihood = Callable[[Floats, Floats], tuple[Floats, Floats]]

MOST_STEPS, SETTLED = 100, 1e-8
ENDLESS = 30  # an error this large, for a standardised term, means that the estimate has no finite value


@dataclass(frozen=True)
class Coefficients:
    """NaN for a term that the others fix, or that parts the outcomes completely."""

    values: Floats
    errors: Floats


def fit_likelihood(
    likelihood: Likelihood, terms: Floats, units: Ints, *, constants: Floats | None = None, robust: bool = False
) -> Coefficients:
    """`constants` are the intercepts' columns. Where a unit has several rows, the errors are cluster-robust."""
    constants = terms[:, :0] if constants is None else constants
    spreads, centred = terms.std(axis=0), terms - terms.mean(axis=0)
    kept = _independent(centred)
    design = np.hstack([centred[:, kept] / spreads[kept], constants])
    fitted, gradients, inverse = _maximum(likelihood, design)
    errors = np.sqrt(np.abs(inverse.diagonal()))
    is_finite, (distinct, unit_of) = errors < ENDLESS, np.unique(units, return_inverse=True)
    if robust or len(distinct) < len(units):
        np.add.at(summed := np.zeros((len(distinct), len(fitted))), unit_of, gradients @ inverse)
        small_sample = len(distinct) / max(len(distinct) - 1, 1) * (len(units) - 1) / max(len(units) - len(fitted), 1)
        errors = np.sqrt(small_sample * np.square(summed).sum(axis=0))
    found = np.full((2, len(kept)), np.nan)
    found[:, kept] = np.where(is_finite, [fitted, errors], np.nan)[:, : kept.sum()] / spreads[kept]
    return Coefficients(*found)


def _maximum(likelihood: Likelihood, design: Floats) -> tuple[Floats, Floats, Floats]:
    """By Newton's steps: the coefficients, the rows' gradients there, and the inverse of the information."""
    fitted = np.zeros(design.shape[1])
    gradients, information = likelihood(design, fitted)
    for _ in range(MOST_STEPS):
        inverse = np.linalg.inv(information + 1e-10 * np.eye(len(fitted)))
        step = inverse @ gradients.sum(axis=0)
        if (gain := step @ gradients.sum(axis=0)) < SETTLED:
            return fitted, gradients, inverse
        for share in 0.5 ** np.arange(30):  # until it no longer overshoots by much
            with np.errstate(all="ignore"):
                gradients, information = likelihood(design, fitted + share * step)
            if step @ gradients.sum(axis=0) > -gain / 2 and np.isfinite(information).all():
                break
        fitted = fitted + share * step
    return fitted + np.nan, gradients, information + np.nan


def _independent(centred: Floats) -> Flags:
    """Each column that those before it do not fix."""
    kept, basis = np.zeros(centred.shape[1], dtype=bool), centred[:, :0]
    for at, column in enumerate(centred.T):
        rest = column - basis @ (basis.T @ column)
        if (size := np.linalg.norm(rest)) > 1e-5 * np.linalg.norm(column) + 1e-9:
            kept[at], basis = True, np.column_stack([basis, rest / size])
    return kept


def logistic_regression(terms: Floats, present: Flags, units: Ints) -> Coefficients:
    """With several columns of `present`, each has its own intercept and all share the slopes: proportional odds."""
    present = present.reshape(len(terms), -1)
    present = present[:, present.any(axis=0) & ~present.all(axis=0)]
    cuts, outcomes = present.shape[1], present.ravel()
    if not cuts:
        return Coefficients(*np.full((2, terms.shape[1]), np.nan))

    def likelihood(design: Floats, fitted: Floats) -> tuple[Floats, Floats]:
        chances = logistic(design @ fitted)
        return design * (outcomes - chances)[:, None], (design.T * chances * (1 - chances)) @ design

    constants = np.tile(np.eye(cuts), (len(terms), 1))
    return fit_likelihood(likelihood, terms.repeat(cuts, axis=0), units.repeat(cuts), constants=constants)


def linear_regression(terms: Floats, values: Floats, units: Ints) -> Coefficients:
    spread = values.std() or 1

    def likelihood(design: Floats, fitted: Floats) -> tuple[Floats, Floats]:
        return design * (values / spread - design @ fitted)[:, None], design.T @ design

    found = fit_likelihood(likelihood, terms, units, constants=np.ones((len(terms), 1)), robust=True)
    return Coefficients(spread * found.values, spread * found.errors)
