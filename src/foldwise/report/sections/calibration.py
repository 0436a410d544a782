"""Whether the probabilities mean what they say."""

import numpy as np

from foldwise.evaluation.clinical_use import Use
from foldwise.evaluation.scorecard import Scorecard
from foldwise.report.blocks import Block, Chart, Section, Table
from foldwise.report.numbers import with_interval
from foldwise.report.panels import Panels, round_limit
from foldwise.report.sections.label_charts import chart_title
from foldwise.report.style import GREY, literal
from foldwise.targets.contract import Target
from foldwise.words import capitalised, figure, paragraph, tr


def calibration_section(target: Target, card: Scorecard) -> Section:
    uses = card.clinical_use
    blocks: list[Block] = [*_chart(uses), _table(target, uses)] if uses else []
    return Section(tr("Calibration"), blocks, folded=True)


def _table(target: Target, uses: dict[str, Use]) -> Table:
    def errors(use: Use) -> list[str]:
        perfect = use.perfect_calibration_error
        usual = tr("{mean} (up to {high})", mean=f"{perfect.mean:.3f}", high=f"{perfect.high:.3f}")
        return [f"{use.calibration_error:.3f}", usual]

    rows = [
        [name, with_interval(it.calibration.slope), with_interval(it.calibration.intercept), *errors(it)]
        for name, it in uses.items()
    ]
    header = [tr("Slope"), tr("Intercept"), tr("Calibration error"), tr("Error of a perfect model")]
    caption = tr(
        "Calibration slope and intercept, with 95 % intervals. A slope below 1 means that the probabilities are too "
        "extreme, and an intercept above 0 that they are too low on the whole. By chance alone, a perfectly calibrated "
        "model would show the last column's error on this many samples: on average, and at most in 95 % of studies."
    )
    return Table([capitalised(tr(target.noun)), *header], rows, caption)


def _chart(uses: dict[str, Use]) -> list[Chart]:
    curves = {name: (it, it.calibration.curve) for name, it in uses.items() if it.calibration.curve}
    if not curves:
        return []
    panels = Panels(len(curves), tr("Stated probability"), tr("Observed share"))
    for name, (use, curve) in curves.items():
        top = round_limit(max(curve.x[-1], *curve.value))
        panel = panels.add(literal(name), (0, top), (0, top))
        panel.guide([0, 1], [0, 1], label=tr("Perfect"))
        panel.curve(curve, tr("Model"))
        edges = np.repeat(np.linspace(0, use.highest_probability, len(use.spread) + 1), 2)
        heights = np.r_[0, np.repeat(use.spread, 2), 0] * 0.1 * top / max(use.spread)
        panel.line(edges, heights, color=GREY, linewidth=0.7, label=tr("Samples"))
        if (slope := use.calibration.slope.value) is not None and panel.is_small:
            panel.note(tr("Slope {slope}", slope=figure(slope)), 0.04 * top, 0.9 * top)
    said = tr(
        "The curve is a restricted cubic spline, and the band a pointwise 95 % interval. On the diagonal, "
        "probabilities mean what they say. The histogram shows where the samples lie."
    )
    caption = paragraph([chart_title(tr("Calibration curve"), list(curves)), said])
    return [Chart("calibration", panels.finish("upper left"), caption)]
