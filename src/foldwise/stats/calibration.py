"""From raw scores to probabilities and decisions."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats, Ints

# A slope that may reach zero or turn negative lets noise in the held-out scores reorder predictions.
SLOPE_BOUNDS = (0.05, 200.0)


@dataclass(frozen=True)
class Calibration:
    """softmax(slope × scores + offsets), true to the training part's class shares."""

    slope: float
    offsets: Floats
    shares: Floats

    def probabilities(self, scores: Floats) -> Floats:
        return np.exp(log_softmax(self.slope * np.asarray(scores, dtype=np.float64) + self.offsets))

    def evenly(self, scores: Floats) -> Floats:
        """Logits as if all classes were equally common. One that training never saw cannot win."""
        return self.slope * scores + self.even_offsets

    @property
    def even_offsets(self) -> Floats:
        seen = self.shares > 0
        return np.where(seen, self.offsets - np.log(np.where(seen, self.shares, 1)), -1e9)


def log_softmax(logits: Floats) -> Floats:
    logits = logits - logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def restate(probabilities: Floats, shares: Floats, new_shares: Floats) -> Floats:
    """The probabilities that hold where classes occur in `new_shares`."""
    weighted = probabilities * np.divide(new_shares, shares, out=np.zeros(len(shares)), where=shares > 0)
    return weighted / weighted.sum(axis=1, keepdims=True)


def fit_calibration(scores: Floats, labels: Ints, class_counts: Ints) -> Calibration:
    """Fit to held-out `scores` and `labels`. `class_counts` are those of the whole training part."""
    from scipy.optimize import minimize

    n_classes = len(class_counts)
    shares = class_counts / class_counts.sum()
    # A class that training never saw is rare, and not impossible.
    prior = np.log(np.maximum(class_counts, 0.5) / class_counts.sum())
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
        logs = log_softmax(slope * scores + prior + shifts)
        residuals = weights[:, None] * (np.exp(logs) - targets)
        value = -weights @ (targets * logs).sum(axis=1) + shifts @ shifts / 4
        return value, np.r_[slope * (residuals * scores).sum(), residuals.sum(axis=0) + shifts / 2]

    # A class with no held-out sample gives no evidence for moving its offset.
    bounds = [tuple(np.log(SLOPE_BOUNDS)), *((None, None) if count else (0, 0) for count in counts)]
    best = minimize(loss, np.zeros(n_classes + 1), jac=True, method="L-BFGS-B", bounds=bounds).x
    return Calibration(float(np.exp(best[0])), prior + best[1:], shares)


def logistic(logits: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -logits))


def fit_cumulative(scores: Floats, grades: Ints, grade_counts: Ints) -> tuple[float, Floats]:
    """The slope, and falling offsets, with which held-out `scores` give the log-odds of passing each grade."""
    from scipy.optimize import minimize

    above = 1 - np.cumsum(grade_counts + 0.5)[:-1] / (grade_counts + 0.5).sum()
    prior, passed = np.log(above / (1 - above)), grades[:, None] > np.arange(len(above))
    # Soft targets, as Platt's: they also keep the offsets in order where a grade has no sample.
    targets = (len(grades) * passed + 2 * above) / (len(grades) + 2)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        slope, shifts = np.exp(parameters[0]), parameters[1:]
        logits = slope * scores[:, None] + prior + shifts
        residuals = logistic(logits) - targets
        value = (np.logaddexp(0, logits) - targets * logits).sum() + shifts @ shifts / 100
        return value, np.r_[slope * (scores @ residuals).sum(), residuals.sum(axis=0) + shifts / 50]

    bounds = [tuple(np.log(SLOPE_BOUNDS)), *[(None, None)] * len(prior)]
    best = minimize(loss, np.zeros(len(prior) + 1), jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(np.exp(best[0])), np.minimum.accumulate(prior + best[1:])


def balanced_indicators(labels: Ints, classes: int) -> tuple[Floats, Floats]:
    """A centred column for each class to regress on, and weights that make the classes equal."""
    counts = np.bincount(labels)
    present = np.count_nonzero(counts)
    return np.eye(classes)[labels] - 1 / present, len(labels) / (present * counts[labels])
