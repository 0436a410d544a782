"""How well the model does: tables, and the ROC, confusion and calibration charts."""

import numpy as np
from sklearn.metrics import roc_curve

from foldwise.report.blocks import Block, Chart, Section, Table, Text
from foldwise.report.numbers import METRIC_NAMES, interval, value, with_interval
from foldwise.report.style import GREY, colour, line_style, literal, new_chart
from foldwise.stats.metrics import Predictions, reliability
from foldwise.stats.scorecard import Scorecard
from foldwise.words import capitalised

MOST_CURVES = 12
MOST_NUMBERED_CLASSES = 12
MEANINGS = {
    "auc": "The chance that a sample of a class outscores one that is not; 0.5 is guessing.",
    "accuracy": "The share called right.",
    "balanced_accuracy": "The mean of the classes' sensitivities.",
    "log_loss": "Lower is better; confident mistakes cost most.",
    "brier": "The squared error of the probabilities; lower is better.",
    "calibration_error": "The mean gap between stated probability and observed share, in ten bins.",
}


def performance_section(card: Scorecard, predictions: Predictions, classes: tuple[str, ...]) -> Section:
    scores = card.scores
    overall = [
        [capitalised(title), value(scores.metrics[name]), interval(scores.metrics[name]), MEANINGS[name]]
        for name, title in METRIC_NAMES.items()
    ]
    per_class = [
        [name, f"{scores.class_counts[name]:,}", *map(with_interval, each.values())]
        for name, each in scores.per_class.items()
    ]
    coverage = [share for share in card.candidates.coverage.values() if share is not None]
    blocks: list[Block] = [
        Table(["Metric", "Value", "95 % interval", "Meaning"], overall),
        Table(
            ["Class", "Tested", "Sensitivity", "Specificity", "Precision", "AUC"],
            per_class,
            "Each class against the rest. "
            + (
                "The threshold was set inside training."
                if card.wanted_sensitivity
                else "Decisions weigh classes equally."
            ),
        ),
        _roc(card, predictions, classes),
        _confusion(predictions, classes),
        _calibration(predictions, classes),
        Text(
            "Each prediction comes with candidate classes, meant to hold the true one 90 % of the time for every "
            f"class. Here they did for {min(coverage):.1%} to {max(coverage):.1%} of each class, with "
            f"{card.candidates.mean_size:.2f} candidates on average."
        ),
    ]
    return Section("Scores", blocks)


def curves_section(curves: dict[str, dict[str, list[float]]]) -> Section:
    if not any(curves.values()):
        return Section("Training", [])
    figure, axes = new_chart(9.4, 3.4, columns=2)
    for panel, measure in zip(axes, ("loss", "accuracy"), strict=True):
        for index, (part, title) in enumerate((("train", "training"), ("val", "validation"))):
            lines = [fold[f"{part}_{measure}"] for fold in curves.values() if fold.get(f"{part}_{measure}")]
            for number, line in enumerate(lines):
                style = {"color": colour(index), "linestyle": "-" if index else "--", "marker": "." * (len(line) < 20)}
                panel.plot(np.arange(len(line)) + 1, line, alpha=0.8, label=None if number else title, **style)
        panel.set(xlabel="Epoch", ylabel=capitalised(measure))
        panel.xaxis.get_major_locator().set_params(integer=True)
    axes[0].legend(frameon=False)
    caption = "One line a fold. Validation groups come from the fold's training part, never from its test part."
    return Section("Training", [Chart("training-curves", figure, caption)])


def _roc(card: Scorecard, predictions: Predictions, classes: tuple[str, ...]) -> Chart:
    figure, axes = new_chart()
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    shown = [card.positive] if card.positive else classes[:MOST_CURVES]
    for index, name in enumerate(shown):
        code, measured = classes.index(name), card.scores.per_class[name]
        if measured["auc"].value is None:
            continue
        false, true, _ = roc_curve(predictions.labels == code, predictions.scores[:, code])
        axes.plot(false, true, label=f"{literal(name)}, AUC {value(measured['auc'])}", **line_style(index))
        axes.plot(1 - (measured["specificity"].value or 0), measured["sensitivity"].value, "o", color=colour(index))
        axes.legend(frameon=False, fontsize=9, loc="lower right")
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(-0.01, 1), ylim=(0, 1.01))
    some = f" The first {MOST_CURVES} classes are shown." if len(classes) > MOST_CURVES else ""
    return Chart("roc", figure, f"ROC curve. A dot marks the model's own decisions.{some}")


def _confusion(predictions: Predictions, classes: tuple[str, ...]) -> Chart:
    counts = np.zeros((len(classes), len(classes)), dtype=np.int64)
    np.add.at(counts, (predictions.labels, predictions.predicted), 1)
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


def _calibration(predictions: Predictions, classes: tuple[str, ...]) -> Chart:
    confidence, came_true, bins = reliability(predictions.probabilities, predictions.labels)
    sizes = np.bincount(bins)
    used = sizes > 0
    stated, observed = (np.bincount(bins, values)[used] / sizes[used] for values in (confidence, came_true))
    figure, axes = new_chart()
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    axes.plot(stated, observed, color=colour(0), linewidth=1)
    axes.scatter(stated, observed, s=8 + 160 * sizes[used] / sizes.max(), color=colour(0), clip_on=False)
    subject = literal(classes[1]) if len(classes) == 2 else "the likeliest class"
    axes.set(xlabel=f"Stated probability of {subject}", ylabel="Observed share", xlim=(0, 1), ylim=(0, 1))
    return Chart(
        "calibration",
        figure,
        "Calibration. On the diagonal, probabilities mean what they say; larger dots hold more samples.",
    )
