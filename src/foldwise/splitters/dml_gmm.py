"""Distance metric learning with a Gaussian mixture model (Zheng, Yang, Xie, Ni and Li)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from scipy.stats import rankdata

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.errors import FoldwiseError
from foldwise.splitters.assignment import assign_strata, equalise, spread_of
from foldwise.splitters.balanced import auc_influence, pilot_scores, region_table
from foldwise.splitters.base import GroupSplitter
from foldwise.splitters.problem import Problem
from foldwise.stats.mixture import fit_mixture

# Each band is this share of a class, from its least likely sample up. A fold's score hangs on the few hardest.
BANDS = np.array([0.02, 0.04, 0.07, 0.11, 0.17, 0.25, 0.35, 0.5, 0.75])
BAND_WEIGHT = 1.0
SUM_WEIGHT = 2.0
FINDING_WEIGHT = 1.0
ALL_FINDINGS_WEIGHT = 4.0

Columns = Iterator[tuple[float, Floats]]

MOST_LIKELIHOOD_BANDS = 5
SAMPLES_PER_STRATUM_AND_PART = 3


# How likely each sample's label is, seen from a map that was learnt without the sample's unit.
#
# The map is the pilot, which pulls each sample towards its class's centre: the centre loss, solved in closed form.
# Each function gives columns for the folds to equalise, with a row for each sample, and their weights.


def likelihood_table(problem: Problem, outcomes: Floats | None) -> Floats:
    """A row for each unit. `outcomes` is centred, in the problem's order, and NaN where unknown."""
    tables = [np.empty((len(problem.sizes), 0))]
    for weight, columns in _of_classes(problem) if outcomes is None else _of_outcomes(problem, outcomes):
        totals = problem.totals(columns.round(9))  # scaling would blow rounding errors up to full size
        tables.append(weight * totals / spread_of(totals))
    return np.column_stack(tables)


def class_likelihood(places: Floats, labels: Ints) -> Floats:
    """The log-probability of each sample's own class, under equal, round Gaussians on the classes' centres."""
    count = places.shape[1]
    own = np.eye(count, dtype=bool)[labels]
    variance = np.square(places - (own - 1 / count)).sum(axis=1).mean() / (count - 1)
    return log_softmax(places / variance, axis=1)[own]


def _of_classes(problem: Problem) -> Columns:
    if problem.labels.any():
        yield from _bands_and_sums(class_likelihood(pilot_scores(problem), problem.labels), problem.labels)


def _of_outcomes(problem: Problem, outcomes: Floats) -> Columns:
    pulls = []
    for outcome, place in zip(outcomes.T, pilot_scores(problem, outcomes).T, strict=True):
        known = np.isfinite(outcome)
        distinct = len(np.unique(outcome[known]))
        if distinct == 2:
            pulls.append(_everywhere(_pull(outcome[known] > 0, place[known]), known))
            yield FINDING_WEIGHT, pulls[-1]
            yield SUM_WEIGHT, (outcome > 0)[:, None].astype(np.float64)
        elif distinct > 2:
            yield from ((weight, _everywhere(it, known)) for weight, it in _of_measure(outcome[known], place[known]))
    if pulls:
        yield ALL_FINDINGS_WEIGHT, np.sum(pulls, axis=0)


def _pull(present: Flags, place: Floats) -> Floats:
    """A finding can be too rare to cut into bands. Its likelihood rises along `place`, so ranks there will do."""
    influence = auc_influence(place[:, None], present[:, None])
    return _within(influence[:, None], present.astype(np.int64))


def _of_measure(values: Floats, place: Floats) -> Columns:
    """The value and the place are taken as one Gaussian, so a value is unlikely when it is far from their line."""
    values, place = values / values.std(), place - place.mean()
    errors = values - place * (place @ values) / (place @ place or 1)
    yield from _bands_and_sums(-np.square(errors) / (2 * errors.var() or 1), np.zeros(len(values), dtype=np.int64))
    yield SUM_WEIGHT, np.column_stack([values, values**2 - 1])


def _bands_and_sums(likelihood: Floats, labels: Ints) -> Columns:
    sizes, own = np.bincount(labels), np.eye(labels.max() + 1, dtype=bool)[labels]
    ranks = np.empty(len(labels))
    for members, size in zip(own.T, sizes, strict=True):
        ranks[members] = (rankdata(likelihood[members]) - 0.5) / size
    yield BAND_WEIGHT, _within(ranks[:, None] < BANDS, labels) / sizes[labels, None]
    for values in (likelihood, np.exp(likelihood)):
        yield SUM_WEIGHT, own * _within(values[:, None], labels)


def _within(columns: Array, labels: Ints) -> Floats:
    """Less each class's mean, since the class counts are equalised on their own."""
    means = np.array([columns[labels == it].mean(axis=0) for it in range(labels.max() + 1)])
    return columns - means[labels]


def _everywhere(columns: Floats, known: Flags) -> Floats:
    whole = np.zeros((len(known), columns.shape[1]))
    whole[known] = columns
    return whole


class DmlGmmKFold(GroupSplitter):
    """Embed the samples, fit a mixture, and give each fold its share of each component and each band of likelihood.

    With `embedder=foldwise.embeddings.metric.MetricNetwork()` this is the published method. That network has seen
    every label, so it makes hard samples look typical. Without an embedder no torch is needed: the components are found
    without the labels, and a sample's likelihood comes from a map that never saw its group.

    `outcomes` is for a model that predicts something other than the classes in y, and is not used with an embedder.
    It has a row for each sample: a measurement, a grade, or 0 and 1 for each finding, with NaN where that is unknown.
    """

    def __init__(self, n_splits: int = 5, *, random_state: Any = 0, embedder: Any = None, outcomes: Any = None) -> None:
        super().__init__(n_splits, random_state=random_state, embedder=embedder)
        self.outcomes = outcomes

    def _assign_units(self, problem: Problem) -> Ints:
        if self.embedder is not None:
            return assign_strata(problem, mixture_strata(problem.points, len(problem.shares), problem.seed()))
        likelihood = likelihood_table(problem, self._centred_outcomes(problem))
        return equalise(problem, np.column_stack([region_table(problem), likelihood]))

    def _centred_outcomes(self, problem: Problem) -> Floats | None:
        if self.outcomes is None:
            return None
        try:
            table = pd.DataFrame(self.outcomes).astype(np.float64)
        except (TypeError, ValueError) as error:
            raise FoldwiseError(f"outcomes is not a table of numbers ({error}). Code findings as 0 and 1.") from error
        if len(table) != len(problem):
            raise FoldwiseError(f"outcomes has {len(table)} rows, but X has {len(problem)}. Pass one for each sample.")
        table = table.iloc[problem.order].replace([np.inf, -np.inf], np.nan)
        return (table - table.mean()).to_numpy()


def mixture_strata(points: Floats, parts: int, seed: int) -> Ints:
    mixture = fit_mixture(points, seed=seed, max_components=20, starts=3)
    components, likelihood = mixture.components(points), mixture.log_likelihood(points)
    strata = components * MOST_LIKELIHOOD_BANDS
    for component in np.unique(components):
        members = np.flatnonzero(components == component)
        bands = np.clip(len(members) // (SAMPLES_PER_STRATUM_AND_PART * parts), 1, MOST_LIKELIHOOD_BANDS)
        strata[members[np.argsort(likelihood[members], kind="stable")]] += (
            np.arange(len(members)) * bands // len(members)
        )
    return strata
