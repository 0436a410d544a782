"""From raw scores to probabilities and decisions."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from foldwise.arrays import Floats, Ints

# A slope that may reach zero or turn negative lets noise in the held-out scores reorder predictions.
SLOPE_BOUNDS = (0.05, 200.0)
ABSENT = -30.0  # the offset of a class that training never saw


@dataclass(frozen=True)
class Calibration:
    """softmax(slope × scores + offsets), true to the training part's class shares."""

    slope: float
    offsets: Floats
    shares: Floats

    def probabilities(self, scores: Floats) -> Floats:
        return softmax(self.slope * np.asarray(scores, dtype=np.float64) + self.offsets, axis=1)

    def decide(self, probabilities: Floats) -> Ints:
        """The likeliest class if all were equally common, so that rare ones are found."""
        return restate(probabilities, self.shares, np.ones_like(self.shares)).argmax(axis=1)


def restate(probabilities: Floats, shares: Floats, new_shares: Floats) -> Floats:
    """The probabilities that hold where classes occur in `new_shares`."""
    weighted = probabilities * np.divide(new_shares, shares, out=np.zeros(len(shares)), where=shares > 0)
    return weighted / weighted.sum(axis=1, keepdims=True)


def fit_calibration(scores: Floats, labels: Ints, class_counts: Ints) -> Calibration:
    """Fit to held-out `scores` and `labels`. `class_counts` are those of the whole training part."""
    n_classes = len(class_counts)
    shares = class_counts / class_counts.sum()
    prior = np.where(shares > 0, np.log(np.maximum(shares, 1e-12)), ABSENT)
    counts = np.bincount(labels, minlength=n_classes)
    if np.count_nonzero(counts) < 2:
        return Calibration(1.0, prior, shares)
    scores = np.asarray(scores, dtype=np.float64)
    # Platt's soft targets: n samples cannot justify more confidence than (n + 1) / (n + 2).
    doubt = (1 / (counts[labels] + 2))[:, None]
    own = np.eye(n_classes)[labels]
    others = (1 - own) * shares
    targets = own * (1 - doubt) + doubt * others / others.sum(axis=1, keepdims=True)
    weights = shares[labels] / counts[labels] * len(labels)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        slope, shifts = np.exp(parameters[0]), parameters[1:]
        logs = log_softmax(slope * scores + prior + shifts, axis=1)
        residuals = weights[:, None] * (np.exp(logs) - targets)
        value = -weights @ (targets * logs).sum(axis=1) + shifts @ shifts / 4
        return value, np.r_[slope * (residuals * scores).sum(), residuals.sum(axis=0) + shifts / 2]

    # A class with no held-out sample gives no evidence for moving its offset.
    bounds = [tuple(np.log(SLOPE_BOUNDS)), *((None, None) if count else (0, 0) for count in counts)]
    best = minimize(loss, np.zeros(n_classes + 1), jac=True, method="L-BFGS-B", bounds=bounds).x
    return Calibration(float(np.exp(best[0])), prior + best[1:], shares)
