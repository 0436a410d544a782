"""Splitters whose strata are clusters."""

import warnings
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.exceptions import ConvergenceWarning

from foldwise.arrays import Floats, Ints
from foldwise.splitters.base import GroupSplitter
from foldwise.splitters.dealing import deal_strata
from foldwise.splitters.problem import Problem

MOST_CLUSTERS = 50
FUZZIFIER = 1.25  # at the customary 2, all centres drift to the grand mean in more than a few dimensions
MOST_ITERATIONS = 100


class KMeansKFold(GroupSplitter):
    """Each k-means cluster is dealt evenly across the folds. By default there are √(N/2) clusters, at most 50."""

    def __init__(
        self, n_splits: int = 5, *, random_state: Any = 0, embedder: Any = None, n_clusters: int | None = None
    ) -> None:
        super().__init__(n_splits, random_state=random_state, embedder=embedder)
        self.n_clusters = n_clusters

    def _deal(self, problem: Problem) -> Ints:
        count = self.n_clusters or min(round(np.sqrt(len(problem) / 2)), MOST_CLUSTERS)
        return deal_strata(problem, self._cluster(problem.points, min(count, len(problem)), problem.seed()))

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
