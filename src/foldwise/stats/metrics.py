"""Every metric, for many weightings of the samples at once. An undefined value is NaN here, and None for users."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array, Floats, Ints

OVERALL = ("accuracy", "balanced_accuracy", "auc", "log_loss", "brier", "calibration_error")
PER_CLASS = ("sensitivity", "specificity", "precision", "auc")
CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Predictions:
    labels: Ints
    predicted: Ints
    probabilities: Floats
    scores: Floats  # before calibration; AUC is taken from these
    units: Ints

    def take(self, rows: Array) -> "Predictions":
        return Predictions(
            self.labels[rows], self.predicted[rows], self.probabilities[rows], self.scores[rows], self.units[rows]
        )


def metric_values(predictions: Predictions, weights: Floats | None = None) -> dict[str, Floats]:
    """One value for each row of `weights` (weightings, samples). Per-class keys read "sensitivity/0"."""
    labels, probabilities = predictions.labels, predictions.probabilities
    weights = np.ones((1, len(labels))) if weights is None else weights
    n_classes = probabilities.shape[1]
    truth, called = np.eye(n_classes)[labels], np.eye(n_classes)[predictions.predicted]
    total = weights.sum(axis=1)
    actual, calls, hits = weights @ truth, weights @ called, weights @ (truth * called)
    negatives = total[:, None] - actual
    per_class = {
        "sensitivity": _ratio(hits, actual),
        "specificity": _ratio(negatives - (calls - hits), negatives),
        "precision": _ratio(hits, calls),
        "auc": np.column_stack([auc(labels == k, predictions.scores[:, k], weights) for k in range(n_classes)]),
    }
    # With two classes the Brier score is that of one of them, as in scikit-learn.
    squared_error = np.square(probabilities - truth).sum(axis=1) / (2 if n_classes == 2 else 1)
    surprise = -np.log(np.maximum(probabilities[np.arange(len(labels)), labels], np.finfo(np.float64).eps))
    confidence, came_true, bins = reliability(probabilities, labels)
    gaps = np.eye(CALIBRATION_BINS)[bins] * (came_true - confidence)[:, None]
    values = {
        "accuracy": _ratio(hits.sum(axis=1), total),
        "balanced_accuracy": _mean_of_defined(per_class["sensitivity"]),
        "auc": _mean_of_defined(per_class["auc"]),
        "log_loss": _ratio(weights @ surprise, total),
        "brier": _ratio(weights @ squared_error, total),
        "calibration_error": _ratio(np.abs(weights @ gaps).sum(axis=1), total),
    }
    return values | {f"{name}/{k}": table[:, k] for name, table in per_class.items() for k in range(n_classes)}


def reliability(probabilities: Floats, labels: Ints) -> tuple[Floats, Floats, Ints]:
    """Each sample's stated probability, whether it came true, and its bin.

    That is the second class's probability when there are two, and otherwise the likeliest class's.
    """
    stated = np.ones(len(labels), dtype=np.int64) if probabilities.shape[1] == 2 else probabilities.argmax(axis=1)
    confidence = probabilities[np.arange(len(labels)), stated]
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(np.int64), CALIBRATION_BINS - 1)
    return confidence, (stated == labels).astype(np.float64), bins


def auc(positive: Array, scores: Floats, weights: Floats | None = None) -> Floats:
    """The area under the ROC curve for each row of `weights`; ties count half."""
    weights = np.ones((1, len(scores))) if weights is None else weights
    low = np.flatnonzero(~positive)
    low = low[np.argsort(scores[low], kind="stable")]
    below = np.zeros((len(weights), len(low) + 1))
    np.cumsum(weights[:, low], axis=1, out=below[:, 1:])
    under, up_to = (np.searchsorted(scores[low], scores[positive], side=side) for side in ("left", "right"))
    high = weights[:, positive]
    wins = (high * (below[:, under] + below[:, up_to])).sum(axis=1) / 2
    return _ratio(wins, high.sum(axis=1) * below[:, -1])


def macro_auc(labels: Ints, scores: Floats) -> float:
    """The mean of each class's AUC against the rest."""
    each = np.column_stack([auc(labels == k, scores[:, k]) for k in range(scores.shape[1])])
    return float(_mean_of_defined(each)[0])


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0)


def _mean_of_defined(table: Floats) -> Floats:
    return _ratio(np.nansum(table, axis=1), np.isfinite(table).sum(axis=1).astype(np.float64))
