"""Metrics and curves, for many weightings of the samples at once: `weights` is (weightings, samples)."""

import numpy as np

from foldwise.arrays import Array, Flags, Floats, Ints

CALIBRATION_BINS = 10

FALSE_RATES = np.r_[0:10, 10:50:2, 50:101:5] / 100
RECALLS = np.arange(1, 26) / 25
THRESHOLDS = np.r_[1:20, 20:99:2] / 100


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


def roc_within(folds: Ints, present: Flags, scores: Floats, weights: Floats) -> Floats:
    """(weightings, FALSE_RATES): the sensitivity, as the mean of the folds' curves."""
    each = [
        _roc(np.flatnonzero(it & present), np.flatnonzero(it & ~present), scores, weights)
        for it in (folds == fold for fold in np.unique(folds))
    ]
    return ratio(np.nansum(each, axis=0), np.isfinite(each).sum(axis=0).astype(np.float64))


def _roc(high: Ints, low: Ints, scores: Floats, weights: Floats) -> Floats:
    low = low[np.argsort(-scores[low], kind="stable")]
    above = np.cumsum(np.pad(weights[:, low], ((0, 0), (1, 0))), axis=1)
    negatives, own = above[:, -1:], weights[:, high]
    # The share of the negatives that must be called before each positive is.
    passed = above[:, np.searchsorted(-scores[low], -scores[high], "right")] / np.maximum(negatives, 1)
    steps = np.searchsorted(FALSE_RATES, passed - 1e-9) + len(FALSE_RATES) * np.arange(len(weights))[:, None]
    found = np.bincount(steps.ravel(), own.ravel(), len(FALSE_RATES) * len(weights)).reshape(len(weights), -1)
    return ratio(found.cumsum(axis=1).astype(np.float64), own.sum(axis=1, keepdims=True) * (negatives > 0))


def precision_at_recalls(present: Flags, scores: Floats) -> Floats:
    """At the highest threshold that reaches each of RECALLS."""
    ranked = np.sort(scores[present])[::-1]
    called = scores[:, None] >= ranked[np.ceil(RECALLS * len(ranked) - 1e-9).astype(np.int64) - 1]
    return called[present].sum(axis=0) / called.sum(axis=0)


def net_benefit(present: Flags, probabilities: Floats, weights: Floats) -> Floats:
    """(weightings, THRESHOLDS): true calls for each sample, less the false ones weighed by the threshold's odds."""
    worth = np.where(present[:, None], 1, -THRESHOLDS / (1 - THRESHOLDS))
    return ratio(weights @ (worth * (probabilities[:, None] >= THRESHOLDS)), weights.sum(axis=1, keepdims=True))


def benefit_of_treating_all(prevalence: float) -> Floats:
    return prevalence - (1 - prevalence) * THRESHOLDS / (1 - THRESHOLDS)


def clinical_rates(present: Flags, called: Flags, weights: Floats) -> dict[str, Floats]:
    """What `rates` leaves out."""
    hits, either = mean(present & called, weights), mean(1.0 * present + called, weights)
    return {
        "negative_predictive_value": ratio(mean(~present & ~called, weights), mean(~called, weights)),
        "f1": ratio(2 * hits, either),
    }
