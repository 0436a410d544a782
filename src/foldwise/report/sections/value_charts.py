"""Predicted against measured, and Bland and Altman's plot of their agreement."""

import numpy as np

from foldwise.evaluation.scorecard import Scorecard
from foldwise.report.blocks import Block, Chart
from foldwise.report.style import GREY, colour, literal, new_chart
from foldwise.targets.contract import Target
from foldwise.targets.predictions import Predictions
from foldwise.words import figure as in_words


def value_charts(target: Target, card: Scorecard, tested: Predictions) -> list[Block]:
    name, measured, predicted = literal(target.names[0]), tested.truth, tested.predicted
    dots = {"s": np.clip(6000 / len(tested), 4, 24), "color": colour(0), "alpha": 0.6, "linewidths": 0}

    scatter, axes = new_chart()
    axes.scatter(measured, predicted, rasterized=True, **dots)
    axes.axline((measured.mean(),) * 2, slope=1, color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlabel=f"Measured {name}", ylabel="Predicted")

    agreement, axes = new_chart()
    off = predicted - measured
    low, bias, high = off.mean() + 1.96 * off.std(ddof=min(1, len(off) - 1)) * np.array([-1, 0, 1])
    axes.scatter((predicted + measured) / 2, off, rasterized=True, **dots)
    for level in (low, bias, high):
        axes.axhline(level, color=colour(1), linewidth=1, linestyle="-" if level == bias else "--")
    axes.set(xlabel="Mean of predicted and measured", ylabel="Predicted − measured")
    limits = f"The bias is {in_words(bias)}, and the 95 % limits of agreement are {in_words(low)} to {in_words(high)}."
    return [
        Chart("scatter", scatter, "Each sample's prediction. On the dotted line it is exact."),
        Chart("bland-altman", agreement, f"Bland–Altman plot. {limits}"),
    ]
