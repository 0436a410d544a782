"""The confusion matrix, of classes or of grades."""

import numpy as np

from foldwise.display.blocks import Chart
from foldwise.display.charts import literal, new_chart
from foldwise.targets.predictions import Predictions
from foldwise.words import tr

MOST_NUMBERED_CLASSES = 12


def confusion_chart(predictions: Predictions, classes: tuple[str, ...]) -> Chart:
    counts = np.zeros((len(classes), len(classes)), dtype=np.int64)
    np.add.at(counts, (predictions.truth, predictions.predicted), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure, axes = new_chart(4.6, 4.3)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, rasterized=len(classes) > MOST_NUMBERED_CLASSES)
    axes.invert_yaxis()
    if len(classes) <= MOST_NUMBERED_CLASSES:
        names, middles = list(map(literal, classes)), np.arange(len(classes)) + 0.5
        slant = {"rotation": 40, "ha": "right"} if sum(map(len, names)) > 32 else {}
        axes.set_xticks(middles, names, **slant)
        axes.set_yticks(middles, names)
        for (row, column), count in np.ndenumerate(counts):
            ink = "white" if shares[row, column] > 0.55 else "black"
            size = 12 if len(classes) < 7 else 8
            axes.text(column + 0.5, row + 0.5, f"{count:,}", ha="center", va="center", color=ink, fontsize=size)
    axes.set(xlabel=tr("Predicted"), ylabel=tr("Label"))
    axes.spines[:].set_visible(False)
    return Chart("confusion", figure, tr("Confusion matrix. The shade is the share of the row."))
