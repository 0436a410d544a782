"""Gaussian mixtures whose number of components is chosen by BIC."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.utils.extmath import randomized_svd

from foldwise.arrays import Floats
from foldwise.stats.density import Mixture, project

MOST_POINTS_FITTED = 5000
POINTS_PER_AXIS = 10
POINTS_PER_COMPONENT = 10
POINTS_PER_AXIS_FOR_FULL_COVARIANCE = 100
VARIANCE_FLOOR = 1e-3  # of the mean variance along the axes: stops a component from collapsing on a few points
PATIENCE = 3  # larger mixtures tried after the best so far


def fit_mixture(points: Floats, *, seed: int, max_components: int = 12, starts: int = 4, max_axes: int = 16) -> Mixture:
    """Fit by EM, `starts` times for each number of components.

    The number chosen is the smallest whose mean BIC is within one standard error of the best mean. The mixture lies
    along at most one principal axis for every ten points, so it stays stable when columns outnumber points.
    """
    random = np.random.default_rng(seed)
    if len(points) > MOST_POINTS_FITTED:
        points = points[random.choice(len(points), MOST_POINTS_FITTED, replace=False)]
    centre = points.mean(axis=0, dtype=np.float64)
    centred = points - centre
    count = min(max_axes, points.shape[1], len(points), max(2, len(points) // POINTS_PER_AXIS))
    axes = randomized_svd(centred, count, n_iter=3, random_state=int(random.integers(2**31)))[2]
    along, rest = project(centred, axes)
    floor = VARIANCE_FLOOR * (along.var(axis=0).mean() or 1.0)
    rest_variance = max(rest.mean() / max(points.shape[1] - count, 1), floor * count / points.shape[1])

    most = min(max_components, len(points) // POINTS_PER_COMPONENT)
    if most < 1:
        whitener = np.diag((along.var(axis=0) + floor) ** -0.5)
        single = np.ones(1), np.zeros((1, count)), whitener[None]
        return Mixture(centre, axes, *single, np.array([rest_variance]), np.empty((0, starts)))
    best, bic = _search(along, most, starts, floor, random)
    whiteners = best.precisions_cholesky_
    if best.covariance_type == "diag":
        whiteners = whiteners[:, :, None] * np.eye(count)
    return Mixture(centre, axes, best.weights_, best.means_, whiteners, np.array([rest_variance]), bic)


def _search(
    along: Floats, most: int, starts: int, floor: float, random: np.random.Generator
) -> tuple[GaussianMixture, Floats]:
    covariance = "full" if len(along) >= POINTS_PER_AXIS_FOR_FULL_COVARIANCE * along.shape[1] else "diag"
    winners, bic = [], []
    for count in range(1, most + 1):
        with warnings.catch_warnings():
            # A start that stalls, or finds fewer distinct points than components, just loses on BIC.
            warnings.simplefilter("ignore", ConvergenceWarning)
            fits = [
                GaussianMixture(count, covariance_type=covariance, reg_covar=floor, tol=5e-3, random_state=it).fit(
                    along
                )
                for it in random.integers(2**31, size=starts if count > 1 else 1)
            ]
        scores = [fit.bic(along) for fit in fits]
        winners.append(fits[int(np.argmin(scores))])
        bic.append(np.resize(scores, starts))
        if count - 1 - np.argmin(np.mean(bic, axis=1)) >= PATIENCE:
            break
    means, errors = np.mean(bic, axis=1), np.std(bic, axis=1) / np.sqrt(starts)
    good_enough = means <= means.min() + errors[means.argmin()]
    return winners[int(good_enough.argmax())], np.array(bic)
