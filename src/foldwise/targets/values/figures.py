"""Predicted against measured, and Bland and Altman's plot of their agreement."""

import numpy as np

from foldwise.display.blocks import Block, Chart
from foldwise.display.charts import GREY, colour, literal, new_chart
from foldwise.display.numbers import with_interval
from foldwise.stats.reliability import Reliability
from foldwise.targets.predictions import Predictions
from foldwise.words import figure, paragraph, tr


def value_charts(name: str, tested: Predictions, fitted: Reliability | None) -> list[Block]:
    name, measured, predicted = literal(name), tested.truth, tested.predicted
    dots = {"s": np.clip(6000 / len(tested), 4, 24), "color": colour(0), "alpha": 0.6, "linewidths": 0}

    scatter, axes = new_chart()
    axes.scatter(predicted, measured, rasterized=True, **dots)
    axes.axline((measured.mean(),) * 2, slope=1, color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlabel=tr("Predicted"), ylabel=tr("Measured {name}", name=name))
    caption = [tr("Measured against predicted values. On the dotted line a prediction is exact.")]
    if fitted and (curve := fitted.curve):
        axes.fill_between(curve.x, curve.low, curve.high, color=colour(1), alpha=0.25, linewidth=0)
        axes.plot(curve.x, curve.value, color=colour(1), linewidth=1.4)
        said = tr(
            "The curve is a restricted cubic spline with its pointwise 95 % band. The calibration slope is {slope}, "
            "and the mean of measured less predicted is {intercept}.",
            slope=with_interval(fitted.slope),
            intercept=with_interval(fitted.intercept),
        )
        caption.append(said)

    agreement, axes = new_chart()
    off = predicted - measured
    low, bias, high = off.mean() + 1.96 * off.std(ddof=min(1, len(off) - 1)) * np.array([-1, 0, 1])
    axes.scatter((predicted + measured) / 2, off, rasterized=True, **dots)
    for level in (low, bias, high):
        axes.axhline(level, color=colour(1), linewidth=1, linestyle="-" if level == bias else "--")
    axes.set(xlabel=tr("Mean of predicted and measured"), ylabel=tr("Predicted − measured"))
    limits = tr(
        "Bland–Altman plot. The bias is {bias}, and the 95 % limits of agreement are {low} to {high}.",
        bias=figure(bias),
        low=figure(low),
        high=figure(high),
    )
    return [Chart("scatter", scatter, paragraph(caption)), Chart("bland-altman", agreement, limits)]
