"""The clinical variables as a conventional regression: each one's odds ratio, hazard ratio or coefficient."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from foldwise.arrays import Flags, Floats, Ints
from foldwise.data.columns.schema import Column
from foldwise.data.dataset import Dataset
from foldwise.stats.intervals import Estimate
from foldwise.stats.regression import Coefficients

MOST_OUTCOMES = 8
HANDY_SPREADS = 0.2, 50  # outside them, an amount's ratio is for a power of ten in place of one unit


@dataclass(frozen=True)
class Term:
    variable: str
    level: str = ""  # of a category
    against: str = ""  # the category of reference. Without one, it is against all who lack the level
    step: float | None = None  # of an amount
    patients: int = 0  # who have the level, or a known amount


@dataclass(frozen=True)
class Ratio:
    estimate: Estimate
    p: float | None


@dataclass(frozen=True)
class Association:
    term: Term
    alone: Ratio
    adjusted: Ratio


def associations(
    dataset: Dataset, columns: Sequence[Column], units: Ints, positive: int | None
) -> dict[str, list[Association]]:
    """For each outcome. Alone, a variable has the samples in which it is known."""
    target, truth = dataset.target, dataset.truth
    each = [_terms(it, dataset.columns[name], units) for it, name in zip(columns, dataset.layout.clinical, strict=True)]
    named = [term for terms, _, _ in each for term in terms]
    shown = np.concatenate([np.arange(values.shape[1]) < len(terms) for terms, values, _ in each])
    gaps = np.column_stack([~known for _, _, known in each])
    together = np.hstack([*(values for _, values, _ in each), gaps])

    def ratios(found: Coefficients, at: Ints) -> list[Ratio]:
        return [_ratio(found.values[it], found.errors[it], is_linear=target.is_amount) for it in at]

    def about(code: int) -> list[Association]:
        alone = [
            ratio
            for terms, values, known in each
            for ratio in ratios(target.regress(values[known], truth[known], units[known], code), np.arange(len(terms)))
        ]
        adjusted = ratios(target.regress(together, truth, units, code), np.flatnonzero(shown))
        return [Association(*it) for it in zip(named, alone, adjusted, strict=True)]

    codes, counts = range(len(target.outputs)) if positive is None else [positive], target.counts(truth)
    commonest = sorted(codes, key=lambda it: -counts.get(target.outputs[it], 0))[:MOST_OUTCOMES]
    return {target.outputs[code]: about(code) for code in sorted(commonest)}


def _terms(column: Column, cells: pd.Series, units: Ints) -> tuple[list[Term], Floats, Flags]:
    """The named terms; their values, and last those of the pooled rare categories; and where the variable is known."""
    encoded = column.encode(cells).astype(np.float64)
    values, known = encoded[:, :-1], encoded[:, -1] == 0
    if column.kind != "category":
        spread = values[known].std()
        is_handy = column.kind == "ordered" or not spread or HANDY_SPREADS[0] <= spread <= HANDY_SPREADS[1]
        step = 1 if is_handy else 10.0 ** round(math.log10(spread))
        term = Term(column.title, step=step if column.kind == "amount" else None, patients=len(set(units[known])))
        return [term], np.where(known[:, None], values, values[known].mean()) / step, known
    names, against = list(column.categories), ""
    usual = int(values[:, : len(names)].sum(axis=0).argmax()) if names else None
    # Where a cell may list several signs, the commonest is the reference only if it always stands alone.
    if usual is not None and (values[values[:, usual] > 0].sum(axis=1) == 1).all():
        against, values = names.pop(usual), np.delete(values, usual, axis=1)
    patients = [len(set(units[it > 0])) for it in values.T]
    return [Term(column.title, it, against, patients=patients[at]) for at, it in enumerate(names)], values, known


def _ratio(value: float, error: float, *, is_linear: bool) -> Ratio:
    if not error > 0:
        return Ratio(Estimate(None, None, None), None)
    limits = value + ndtri(0.975) * error * np.array([0, -1, 1])
    with np.errstate(over="ignore"):
        limits = limits if is_linear else np.minimum(np.exp(limits), np.finfo(np.float64).max)
    return Ratio(Estimate(*limits.tolist()), float(2 * ndtr(-abs(value) / error)))
