"""Weights for a sum of several models' scores."""

import numpy as np
from scipy.optimize import minimize, nnls

from foldwise.arrays import Floats, Ints
from foldwise.stats.calibration import log_softmax

PULL_TO_EQUAL = 5.0  # in log-likelihood: a few dozen samples cannot tell which of two similar models is better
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

    def loss(parameters: Floats) -> tuple[float, Floats]:
        slopes, offsets = np.split(parameters, [len(scores)])
        logs = log_softmax(np.tensordot(slopes, standard, 1) + offsets)
        residuals, uneven = weights[:, None] * (np.exp(logs) - targets), slopes - slopes.mean()
        value = -weights @ (targets * logs).sum(axis=1) + PULL_TO_EQUAL * uneven @ uneven + offsets @ offsets / 4
        gradient = np.tensordot(standard, residuals, 2) + 2 * PULL_TO_EQUAL * uneven
        return value, np.r_[gradient, residuals.sum(axis=0) + offsets / 2]

    start = np.r_[np.full(len(scores), 1 / len(scores)), np.zeros(len(present))]
    bounds = [(0, None)] * len(scores) + [(None, None)] * len(present)
    slopes = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x[: len(scores)]
    shares = slopes / slopes.sum() if slopes.any() else start[: len(scores)]
    return np.asarray(shares / spreads)


def least_squares_weights(scores: Floats, targets: Floats) -> Floats:
    """From held-out (models, samples, outputs): weights of 0 or more. A target of NaN does not count."""
    known = np.isfinite(targets)
    table, equal = scores[:, known].T, np.full(len(scores), 1 / len(scores))
    pull = np.sqrt(PULL_TO_EQUAL * np.mean((table @ equal - targets[known]) ** 2)) * (np.eye(len(scores)) - equal)
    weights = nnls(np.vstack([table, pull]), np.r_[targets[known], 0 * equal])[0]
    return np.asarray(weights if weights.any() else equal)
