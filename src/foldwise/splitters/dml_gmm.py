"""Distance metric learning with a Gaussian mixture model (Zheng, Yang, Xie, Ni and Li)."""

import numpy as np
from sklearn.covariance import oas

from foldwise.arrays import Floats, Ints
from foldwise.splitters.base import GroupSplitter
from foldwise.splitters.dealing import deal_strata
from foldwise.splitters.problem import Problem
from foldwise.stats.mixture import fit_mixture

MOST_LIKELIHOOD_BANDS = 5
SAMPLES_PER_STRATUM_AND_PART = 3


class DmlGmmKFold(GroupSplitter):
    """Embed the samples, fit a mixture, and deal each band of likelihood within each component across the folds.

    `embedder` learns the metric: `foldwise.embeddings.metric.MetricNetwork` is the published one. Without it the metric
    is linear, and needs no torch: the principal components are rescaled so that the classes are round.
    """

    def _deal(self, problem: Problem) -> Ints:
        points = problem.points if self.embedder is not None else round_classes(problem.points, problem.labels)
        return deal_strata(problem, mixture_strata(points, len(problem.shares), problem.seed()))


def round_classes(points: Floats, labels: Ints) -> Floats:
    """Whiten the scatter about the class centres: the linear counterpart of the centre loss."""
    centres = np.array([points[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    variances, axes = np.linalg.eigh(oas(points - centres[labels], assume_centered=True)[0])
    return points @ axes / np.sqrt(np.maximum(variances, 1e-6 * points.var() + 1e-12))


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
