"""Splitters whose strata are clusters: k-means, fuzzy c-means, and SBSS's map (May, Maier and Dandy)."""

import warnings
from typing import Any

import numpy as np
from minisom import MiniSom
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances_argmin

from foldwise.arrays import Floats, Ints
from foldwise.splitters.assignment import assign_strata
from foldwise.splitters.base import GroupSplitter
from foldwise.splitters.problem import Problem

MOST_CLUSTERS = 50
FUZZIFIER = 1.25  # at the customary 2, all centres drift to the grand mean in more than a few dimensions
MOST_ITERATIONS = 100

MAP_ASPECT = 1.6
STEPS_PER_CELL = 50


class KMeansKFold(GroupSplitter):
    """Each k-means cluster is spread evenly across the folds. By default there are √(N/2) clusters, at most 50."""

    def __init__(
        self, n_splits: int = 5, *, random_state: Any = 0, embedder: Any = None, n_clusters: int | None = None
    ) -> None:
        super().__init__(n_splits, random_state=random_state, embedder=embedder)
        self.n_clusters = n_clusters

    def _assign_units(self, problem: Problem) -> Ints:
        count = self.n_clusters or min(round(np.sqrt(len(problem) / 2)), MOST_CLUSTERS)
        return assign_strata(problem, self._cluster(problem.points, min(count, len(problem)), problem.seed()))

    def _cluster(self, points: Floats, count: int, seed: int) -> Ints:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # repeated rows only mean fewer strata
            return KMeans(count, n_init=3, random_state=seed).fit_predict(points)


class FuzzyCMeansKFold(KMeansKFold):
    """As KMeansKFold, with each sample in the fuzzy C-means cluster where its membership is highest."""

    def _cluster(self, points: Floats, count: int, seed: int) -> Ints:
        return fuzzy_memberships(points, count, seed).argmax(axis=1)


def fuzzy_memberships(points: Floats, count: int, seed: int) -> Floats:
    """Bezdek's alternating updates, from k-means++ centres."""
    centres = kmeans_plusplus(points, count, random_state=seed)[0]
    memberships = np.zeros((len(points), count))
    for _ in range(MOST_ITERATIONS):
        distances = cdist(points, centres, "sqeuclidean") + 1e-12
        nearness = (distances.min(axis=1, keepdims=True) / distances) ** (1 / (FUZZIFIER - 1))
        previous, memberships = memberships, nearness / nearness.sum(axis=1, keepdims=True)
        if np.abs(memberships - previous).max() < 1e-4:
            break
        weights = memberships**FUZZIFIER
        centres = weights.T @ points / weights.sum(axis=0)[:, None]
    return memberships


class SbssKFold(GroupSplitter):
    """Strata are the cells of a self-organising map of about 2√N cells.

    With ratios, the smaller parts are drawn by Neyman allocation, which takes more from widely spread cells, and the
    largest part keeps the rest. Equal folds must together hold every cell whole, so each gets an equal share of it.
    """

    def _assign_units(self, problem: Problem) -> Ints:
        cells = np.unique(map_cells(problem.points, problem.seed()), return_inverse=True)[1]
        if problem.shares.min() == problem.shares.max():
            return assign_strata(problem, cells)
        values = np.column_stack([problem.points, np.eye(problem.labels.max() + 1)[problem.labels]])
        # Inputs and outputs count alike in a cell's spread, however many columns each has.
        for block in np.hsplit(values, [problem.points.shape[1]]):
            block /= np.sqrt(block.var(axis=0).sum()) or 1
        sizes = np.bincount(cells)
        spreads = np.array([np.sqrt(values[cells == cell].var(axis=0).sum()) for cell in range(len(sizes))])
        return assign_strata(problem, cells, neyman_quotas(sizes, spreads, problem.shares))


def map_cells(points: Floats, seed: int) -> Ints:
    cells = 2 * np.sqrt(len(points))
    width = max(round(np.sqrt(cells / MAP_ASPECT)), 1)
    height = round(cells / width)
    som = MiniSom(height, width, points.shape[1], sigma=height / 3, random_seed=seed)
    som.random_weights_init(points)
    steps = STEPS_PER_CELL * height * width
    som.train(points[np.random.default_rng(seed).integers(len(points), size=steps)], steps)
    return pairwise_distances_argmin(points, som.get_weights().reshape(height * width, -1))


def neyman_quotas(sizes: Ints, spreads: Floats, shares: Floats) -> Floats:
    """How many samples each part takes from each stratum: in proportion to size × spread, while the stratum lasts."""
    largest = shares.argmax()
    wanted = (1 - shares[largest]) * sizes.sum()
    weights = sizes * (spreads + 1e-9)
    exhausted = np.zeros(len(sizes), dtype=bool)
    while True:
        rate = (wanted - sizes[exhausted].sum()) / weights[~exhausted].sum()
        drawn = np.where(exhausted, sizes, rate * weights)
        if (drawn <= sizes).all():
            break
        exhausted |= drawn > sizes
    quotas = np.outer(shares / (1 - shares[largest]), drawn)
    quotas[largest] = sizes - drawn
    return quotas
