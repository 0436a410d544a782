"""How likely each sample's label is, seen from a map that was learnt without the sample's unit.

The map is the pilot, which pulls each sample towards its class's centre: the centre loss, solved in closed form.
Each function gives columns for the folds to equalise, with a row for each sample, and their weights.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import log_softmax
from scipy.stats import rankdata

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.splitters.dealing import spread_of
from foldwise.splitters.pilot import auc_influence, pilot_scores
from foldwise.splitters.problem import Problem

# Each band is this share of a class, from its least likely sample up. A fold's score hangs on the few hardest.
BANDS = np.array([0.02, 0.04, 0.07, 0.11, 0.17, 0.25, 0.35, 0.5, 0.75])
BAND_WEIGHT = 1.0
SUM_WEIGHT = 2.0
FINDING_WEIGHT = 1.0
ALL_FINDINGS_WEIGHT = 4.0

Columns = Iterator[tuple[float, Floats]]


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
