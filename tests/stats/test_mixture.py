import numpy as np
import pytest
from safetensors.numpy import load, save
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from foldwise.stats.mixture import Mixture, fit_mixture

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(("rows", "columns", "count"), [(600, 5, 1), (600, 5, 4), (90, 2000, 3)])
def test_bic_finds_the_planted_components(rows, columns, count):
    points, planted = make_blobs(rows, columns, centers=count, random_state=1)
    mixture = fit_mixture(points, seed=0)
    assert len(mixture.weights) == count
    assert adjusted_rand_score(planted, mixture.components(points)) == 1


@pytest.mark.parametrize("max_axes", [2, 6])
def test_the_likelihood_is_the_true_density(max_axes):
    random = np.random.default_rng(0)
    covariance = np.eye(6)
    covariance[:2, :2] = [[9, 4], [4, 6]]
    sources = [multivariate_normal(np.eye(6)[0] * shift, covariance) for shift in (0, 25)]
    points = np.vstack([source.rvs(count, random) for source, count in zip(sources, (3000, 1000), strict=True)])
    true = logsumexp([source.logpdf(points) for source in sources], b=[[0.75], [0.25]], axis=0)
    assert np.abs(fit_mixture(points, seed=0, max_axes=max_axes).log_likelihood(points) - true).mean() < 0.1


def test_a_point_off_the_principal_axes_is_unlikely():
    points, _ = make_blobs(120, 1000, centers=3, random_state=0)
    mixture = fit_mixture(points[:60], seed=0)
    odd = points[:1] + np.random.default_rng(0).normal(size=1000)
    assert mixture.log_likelihood(odd)[0] < mixture.log_likelihood(points[60:]).min()


@pytest.mark.parametrize("points", [np.ones((1, 4)), np.ones((50, 4)), np.eye(3, 500), np.eye(2).repeat(30, axis=0)])
def test_degenerate_points_have_finite_likelihoods(points):
    assert np.isfinite(fit_mixture(points, seed=0).log_likelihood(np.vstack([points, points + 1]))).all()


def test_a_stored_mixture_scores_alike():
    points, _ = make_blobs(100, 8, random_state=0)
    mixture = fit_mixture(points, seed=0)
    stored = Mixture.from_tensors(load(save(mixture.tensors())))
    assert stored.log_likelihood(points) == pytest.approx(mixture.log_likelihood(points))
