"""Summaries of training data that may be stored, because none rests on fewer than ten patients."""

from collections.abc import Iterator

import numpy as np

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.stats.projection import main_directions

FEWEST_PATIENTS = 10
SORTING_DIRECTIONS = 32


def shared_directions(standard: Floats, units: Ints, count: int, seed: int) -> Floats:
    """(columns, at most `count`), orthonormal: the principal axes of `microaggregates`.

    Those of the samples themselves would give each unusual patient an axis, which is that patient's row.
    """
    means = microaggregates(standard, units, seed)
    if len(means) < 3:  # too few to span a plane, so any plane will do
        means = np.vstack([means, np.random.default_rng(seed).normal(0, 1e-3, (2, means.shape[1])).astype(means.dtype)])
    return main_directions(means - means.mean(axis=0), min(count, len(means) - 1), seed)


def microaggregates(standard: Floats, units: Ints, seed: int) -> Floats:
    """Means of clusters of similar samples. Each cluster has ten patients or more, who all count alike."""
    places, means = standard @ main_directions(standard, SORTING_DIRECTIONS, seed, passes=0), []
    lengths = np.sqrt(np.einsum("ij,ij->i", standard, standard)) + 1e-12
    shrunk = np.minimum(np.median(lengths) / lengths, 1)  # or an outlier would drown the other nine
    for rows in _clusters(places, units, np.arange(len(units))):
        _, unit_of, sizes = np.unique(units[rows], return_inverse=True, return_counts=True)
        means.append((shrunk[rows] / (sizes[unit_of] * len(sizes))).astype(standard.dtype) @ standard[rows])
    return np.array(means)


def _clusters(places: Floats, units: Ints, rows: Ints) -> Iterator[Ints]:
    """Cut in two across the longest axis, for as long as both parts keep enough patients."""
    if (count := len(rows) // FEWEST_PATIENTS) > 1:
        centred = places[rows] - places[rows].mean(axis=0)
        order = rows[np.argsort(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1], kind="stable")]
        parts = np.split(order, [len(rows) * (count // 2) // count])
        if all(len(np.unique(units[it])) >= FEWEST_PATIENTS for it in parts):
            yield from (cluster for it in parts for cluster in _clusters(places, units, it))
            return
    yield rows


def rests_on_few(table: Array, units: Ints) -> Flags:
    """For each column, whether it varies, and fewer than ten patients differ from its commonest value."""

    def patients(column: Array) -> int:
        known = np.isfinite(column)
        _, value_of, counts = np.unique(column[known], return_inverse=True, return_counts=True)
        return len(np.unique(units[known][value_of != counts.argmax()])) if known.any() else 0

    return np.array([0 < patients(it) < FEWEST_PATIENTS for it in table.T], dtype=bool)
