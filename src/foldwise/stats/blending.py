"""Weights for a sum of several models' scores."""

import numpy as np
from scipy.optimize import OptimizeResult, minimize, nnls
from scipy.special import softmax

from foldwise.arrays import Floats, Ints
from foldwise.stats.calibration import log_softmax

PULL = 5.0  # in log-likelihood: a few dozen samples cannot tell which of two similar models is better
TRUST = 0.25  # in the models' own log-likelihoods, for the shares that the weights are pulled to
LEAST_SPREAD = 0.01  # a model that said the same of every sample must not be blown up into a loud one


def blend_weights(scores: Floats, labels: Ints) -> Floats:
    """From held-out (models, samples, classes): weights of 0 or more, for a sum whose spread is about 1.

    They minimise the log loss with classes weighed equally.
    """
    present, labels = np.unique(labels, return_inverse=True)
    if len(present) < 2:
        return np.eye(len(scores))[0]
    scores = scores[..., present] - scores[..., present].mean(axis=2, keepdims=True)
    spreads = np.maximum(scores.std(axis=(1, 2)), LEAST_SPREAD)
    standard, targets = scores / spreads[:, None, None], np.eye(len(present))[labels]
    weights = len(labels) / (len(present) * np.bincount(labels)[labels])

    def fitted(models: Floats, expected: Floats) -> OptimizeResult:
        def loss(parameters: Floats) -> tuple[float, Floats]:
            slopes, offsets = np.split(parameters, [len(models)])
            logs = log_softmax(np.tensordot(slopes, models, 1) + offsets)
            residuals, uneven = weights[:, None] * (np.exp(logs) - targets), slopes - expected * slopes.sum()
            value = -weights @ (targets * logs).sum(axis=1) + PULL * uneven @ uneven + offsets @ offsets / 4
            gradient = np.tensordot(models, residuals, 2) + 2 * PULL * (uneven - expected @ uneven)
            return value, np.r_[gradient, residuals.sum(axis=0) + offsets / 2]

        bounds = [(0, None)] * len(models) + [(None, None)] * len(present)
        return minimize(loss, np.r_[expected, np.zeros(len(present))], jac=True, method="L-BFGS-B", bounds=bounds)

    expected = softmax([-TRUST * fitted(it[None], np.ones(1)).fun for it in standard])
    slopes = fitted(standard, expected).x[: len(scores)]
    return np.asarray((slopes / slopes.sum() if slopes.any() else expected) / spreads)


def least_squares_weights(scores: Floats, targets: Floats) -> Floats:
    """From held-out (models, samples, outputs): weights of 0 or more. A target of NaN does not count."""
    known = np.isfinite(targets)
    table, wanted = scores[:, known].T, targets[known]
    errors = wanted @ wanted - np.maximum(wanted @ table, 0) ** 2 / (np.square(table).sum(axis=0) + 1e-12)
    expected = softmax(-TRUST * len(wanted) / 2 * np.log(np.maximum(errors, 1e-12)))
    pull = np.sqrt(PULL * np.mean((table @ expected - wanted) ** 2)) * (np.eye(len(scores)) - expected[:, None])
    weights = nnls(np.vstack([table, pull]), np.r_[wanted, 0 * expected])[0]
    return np.asarray(weights if weights.any() else expected)
