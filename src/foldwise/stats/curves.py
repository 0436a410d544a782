"""ROC, precision–recall and decision curves, for many weightings of the samples at once."""

import numpy as np

from foldwise.arrays import Flags, Floats, Ints
from foldwise.stats.metrics import mean, ratio

FALSE_RATES = np.r_[0:10, 10:50:2, 50:101:5] / 100
RECALLS = np.arange(1, 26) / 25
THRESHOLDS = np.r_[1:20, 20:99:2] / 100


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
