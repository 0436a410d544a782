"""ROC, confusion and calibration charts, for classes, grades and findings."""

from typing import Any

import numpy as np
from sklearn.metrics import roc_curve

from foldwise.arrays import Flags, Floats, Ints
from foldwise.evaluation.scorecard import Scorecard
from foldwise.report.blocks import Block, Chart
from foldwise.report.numbers import value
from foldwise.report.style import GREY, colour, line_style, literal, new_chart
from foldwise.stats.estimate import Estimate
from foldwise.stats.metrics import reliability
from foldwise.targets.contract import Target
from foldwise.targets.predictions import Predictions

MOST_CURVES = 16
MOST_NUMBERED_CLASSES = 12
FALSE_RATES = np.linspace(0, 1, 401)

Curve = tuple[str, Floats, Floats, dict[str, Estimate]]  # its title, truth (1, 0 or NaN), scores and metrics


def class_charts(target: Target, card: Scorecard, tested: Predictions) -> list[Block]:
    curves = [
        (name, 1.0 * (tested.truth == code), tested.scores[:, code], card.scores.per_class[name])
        for code, name in enumerate(target.names)
        if card.positive in (None, name)
    ]
    subject = target.names[1] if len(target.names) == 2 else "the likeliest class"
    calibration = _calibration(tested.probabilities, tested.truth, subject)
    return [_roc(curves, tested), _confusion(tested, target.names), calibration]


def grade_charts(target: Target, card: Scorecard, tested: Predictions) -> list[Block]:
    curves = [
        (f"{name} or more", 1.0 * (tested.truth >= code), tested.scores[:, 0], {"auc": it["auc_at_least"]})
        for code, (name, it) in enumerate(card.scores.per_class.items())
    ]
    calibration = _calibration(tested.probabilities, tested.truth, "the likeliest grade")
    return [_confusion(tested, target.names), _roc(curves, tested), calibration]


def finding_charts(target: Target, card: Scorecard, tested: Predictions) -> list[Block]:
    curves = list(zip(target.names, tested.truth.T, tested.scores.T, card.scores.per_class.values(), strict=True))
    known = np.isfinite(tested.truth)
    stated, present = tested.probabilities[known], tested.truth[known].astype(np.int64)
    return [_roc(curves, tested), _calibration(np.column_stack([1 - stated, stated]), present, "any one finding")]


def _roc(curves: list[Curve], tested: Predictions) -> Chart:
    curves = [it for it in curves if it[3]["auc"].value is not None]
    many = len(curves) > 5
    figure, axes = new_chart(7.6 if many else 4.6)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    for index, (name, truth, scores, measured) in enumerate(curves[:MOST_CURVES]):
        label, counted = f"{literal(name)}, AUC {value(measured['auc'])}", tested.learnt | (truth == 0)
        found = _mean_curve(truth == 1, scores, np.where(np.isfinite(truth) & counted, tested.folds, -1))
        axes.plot(np.r_[0, FALSE_RATES], np.r_[0, found], label=label, **line_style(index))
        if "sensitivity" in measured:
            axes.plot(1 - (measured["specificity"].value or 0), measured["sensitivity"].value, "o", color=colour(index))
    if curves:
        place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)} if many else {"loc": "lower right"}
        axes.legend(frameon=False, fontsize=9, **place)
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(-0.01, 1), ylim=(0, 1.01))
    caption = "ROC curve" + ", as the mean of the folds' curves" * (len(np.unique(tested.folds)) > 1) + "."
    caption += " A dot marks the model's own decisions." * any("sensitivity" in it[3] for it in curves)
    return Chart("roc", figure, caption + f" The first {MOST_CURVES} are shown." * (len(curves) > MOST_CURVES))


def _mean_curve(positive: Flags, scores: Floats, folds: Ints) -> Floats:
    """Sensitivity at each of FALSE_RATES. Its area is the mean of the folds' AUCs. Fold -1 does not count."""
    each = [folds == it for it in np.unique(folds[folds >= 0])]
    curves = [roc_curve(positive[it], scores[it])[:2] for it in each if 0 < positive[it].sum() < it.sum()]
    return np.asarray(np.mean([np.interp(FALSE_RATES, *it) for it in curves], axis=0))


def _confusion(predictions: Predictions, classes: tuple[str, ...]) -> Chart:
    counts = np.zeros((len(classes), len(classes)), dtype=np.int64)
    np.add.at(counts, (predictions.truth, predictions.predicted), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure, axes = new_chart()
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, rasterized=len(classes) > MOST_NUMBERED_CLASSES)
    axes.invert_yaxis()
    if len(classes) <= MOST_NUMBERED_CLASSES:
        names, middles = list(map(literal, classes)), np.arange(len(classes)) + 0.5
        slant = {"rotation": 40, "ha": "right"} if sum(map(len, names)) > 32 else {}
        axes.set_xticks(middles, names, **slant)
        axes.set_yticks(middles, names)
        for (row, column), count in np.ndenumerate(counts):
            ink = "white" if shares[row, column] > 0.55 else "black"
            size = 12 if len(classes) < 5 else 8
            axes.text(column + 0.5, row + 0.5, f"{count:,}", ha="center", va="center", color=ink, fontsize=size)
    axes.set(xlabel="Predicted", ylabel="Label")
    axes.spines[:].set_visible(False)
    return Chart("confusion", figure, "Confusion matrix. The shade is the share of the row.")


def _calibration(probabilities: Floats, labels: Ints, subject: str) -> Chart:
    confidence, came_true, bins = reliability(probabilities, labels)
    sizes = np.bincount(bins)
    used = sizes > 0
    stated, observed = (np.bincount(bins, values)[used] / sizes[used] for values in (confidence, came_true))
    figure, axes = new_chart()
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    axes.plot(stated, observed, color=colour(0), linewidth=1)
    axes.scatter(stated, observed, s=8 + 160 * sizes[used] / sizes.max(), color=colour(0), clip_on=False)
    axes.set(xlabel=f"Stated probability of {literal(subject)}", ylabel="Observed share", xlim=(0, 1), ylim=(0, 1))
    return Chart(
        "calibration",
        figure,
        "Calibration. On the diagonal, probabilities mean what they say; larger dots hold more samples.",
    )
