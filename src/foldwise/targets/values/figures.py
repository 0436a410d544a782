"""Predicted against measured, and Bland and Altman's plot of their agreement."""

import numpy as np

from foldwise.display.numbers import with_interval
from foldwise.display.plots import Axis, Plot, Series, band, diagonal, short
from foldwise.stats.reliability import Reliability
from foldwise.targets.predictions import Predictions
from foldwise.words import figure, paragraph, tr


def value_plots(name: str, tested: Predictions, fitted: Reliability | None) -> list[Plot]:
    return [_scatter(short(name), tested, fitted), _agreement(tested)]


def _scatter(name: str, tested: Predictions, fitted: Reliability | None) -> Plot:
    x, y = (
        Axis.around(it, tested.truth, tested.predicted) for it in (tr("Predicted"), tr("Measured {name}", name=name))
    )
    series, notes = [diagonal(x.low, x.high), Series.of("dots", tested.predicted, tested.truth)], []
    caption = [tr("Measured against predicted values. The dotted line is the line of identity.")]
    if fitted and (curve := fitted.curve):
        series += [band(curve.x, curve.low, curve.high, 1), Series.of("line", curve.x, curve.value, ink=1)]
        notes = [tr("Slope {slope}", slope=with_interval(fitted.slope))]
        caption.append(tr("The curve is a restricted cubic spline, and the band its pointwise 95% CI."))
    return Plot("scatter", paragraph(caption), x, y, series, notes)


def _limits(tested: Predictions) -> list[float]:
    off = tested.predicted - tested.truth
    return list(off.mean() + 1.96 * off.std(ddof=min(1, len(off) - 1)) * np.array([-1, 0, 1]))


def _agreement(tested: Predictions) -> Plot:
    middles, off = (tested.predicted + tested.truth) / 2, tested.predicted - tested.truth
    (low, bias, high), x = _limits(tested), Axis.around(tr("Mean of predicted and measured"), middles)
    limits = tr("Limits {low} to {high}", low=figure(low), high=figure(high))
    series = [
        Series.of("dots", middles, off),
        Series.of("line", [x.low, x.high], [bias, bias], tr("Bias {bias}", bias=figure(bias)), 1),
        Series.of("dashed", [x.low, x.high, np.nan, x.low, x.high], [low, low, np.nan, high, high], limits, 1),
    ]
    caption = tr("Bland–Altman plot, with the bias and the 95% limits of agreement.")
    return Plot("bland-altman", caption, x, Axis.around(tr("Predicted − measured"), off, [low, high]), series)


def agreement_sentence(tested: Predictions) -> str:
    low, bias, high = map(figure, _limits(tested))
    return tr(
        "The mean difference (predicted minus measured) was {bias}, with 95% limits of agreement of {low} to {high}.",
        bias=bias,
        low=low,
        high=high,
    )
