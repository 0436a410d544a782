"""Metrics for many weightings of the samples at once: `weights` is (weightings, samples). NaN is undefined."""

import numpy as np

from foldwise.arrays import Array, Floats, Ints

CALIBRATION_BINS = 10


def ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0)


def mean(values: Array, weights: Floats) -> Floats:
    return ratio(weights @ values, weights.sum(axis=1))


def mean_of_defined(columns: list[Floats]) -> Floats:
    table = np.column_stack(columns)
    return ratio(np.nansum(table, axis=1), np.isfinite(table).sum(axis=1).astype(np.float64))


def rates(positive: Array, called: Array, weights: Floats) -> dict[str, Floats]:
    hits, actual, calls = (weights @ np.column_stack([positive & called, positive, called]).astype(np.float64)).T
    negatives = weights.sum(axis=1) - actual
    return {
        "sensitivity": ratio(hits, actual),
        "specificity": ratio(negatives - (calls - hits), negatives),
        "precision": ratio(hits, calls),
    }


def auc(positive: Array, scores: Floats, weights: Floats | None = None) -> Floats:
    """The area under the ROC curve; ties count half."""
    weights = np.ones((1, len(scores))) if weights is None else weights
    return _auc(np.flatnonzero(positive), np.flatnonzero(~positive), scores, weights)


def auc_within(folds: Ints, positive: Array, scores: Floats, weights: Floats) -> Floats:
    """The mean of the folds' AUCs. Each model has its own offset, so one's scores are never ranked among another's."""
    each = (folds == it for it in np.unique(folds))
    return mean_of_defined(
        [_auc(np.flatnonzero(it & positive), np.flatnonzero(it & ~positive), scores, weights) for it in each]
    )


def _auc(high: Ints, low: Ints, scores: Floats, weights: Floats) -> Floats:
    low = low[np.argsort(scores[low], kind="stable")]
    below = np.zeros((len(weights), len(low) + 1))
    np.cumsum(weights[:, low], axis=1, out=below[:, 1:])
    under, up_to = (np.searchsorted(scores[low], scores[high], side=side) for side in ("left", "right"))
    own = weights[:, high]
    return ratio((own * (below[:, under] + below[:, up_to])).sum(axis=1) / 2, own.sum(axis=1) * below[:, -1])


def macro_auc(labels: Ints, scores: Floats) -> float:
    """Of one model: the mean of each class's AUC against the rest."""
    return float(mean_of_defined([auc(labels == k, scores[:, k]) for k in range(scores.shape[1])])[0])


def average_precision(positive: Array, scores: Floats, weights: Floats) -> Floats:
    """The mean, over the positives, of the precision among all that score as high."""

    def as_high(rows: Ints) -> Floats:
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        return np.cumsum(weights[:, rows], axis=1)[:, np.searchsorted(-scores[rows], -scores[positive], "right") - 1]

    precision = np.nan_to_num(ratio(as_high(np.flatnonzero(positive)), as_high(np.arange(len(scores)))))
    own = weights[:, positive]
    return ratio((own * precision).sum(axis=1), own.sum(axis=1))


def quadratic_kappa(truth: Array, predicted: Array, weights: Floats) -> Floats:
    by_chance = mean(truth**2 + predicted**2, weights) - 2 * mean(truth, weights) * mean(predicted, weights)
    return 1 - ratio(mean((truth - predicted) ** 2, weights), by_chance.round(12))


def reliability(probabilities: Floats, labels: Ints) -> tuple[Floats, Floats, Ints]:
    """Each sample's stated probability, whether it came true, and its bin.

    That is the second class's probability when there are two, and otherwise the likeliest class's.
    """
    stated = np.ones(len(labels), dtype=np.int64) if probabilities.shape[1] == 2 else probabilities.argmax(axis=1)
    confidence = probabilities[np.arange(len(labels)), stated]
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(np.int64), CALIBRATION_BINS - 1)
    return confidence, (stated == labels).astype(np.float64), bins


def calibration_gaps(probabilities: Floats, labels: Ints) -> Floats:
    """(samples, bins): what each sample adds to its bin's gap between the observed and the stated."""
    confidence, came_true, bins = reliability(probabilities, labels)
    return np.eye(CALIBRATION_BINS)[bins] * (came_true - confidence)[:, None]
