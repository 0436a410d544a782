"""Kaplan–Meier curves of the risk groups, and calibration and net benefit at each horizon."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from foldwise.display.blocks import Block, Chart, Table
from foldwise.display.charts import GREY, Panels, colour, new_chart, round_limit
from foldwise.display.numbers import percent, with_interval
from foldwise.stats.metrics import THRESHOLDS, benefit_of_treating_all
from foldwise.targets.predictions import Predictions
from foldwise.targets.survival.appraisal import Horizon, Prognosis, by_patient
from foldwise.targets.survival.estimators import Outcomes
from foldwise.targets.survival.sentences import GROUPS
from foldwise.words import capitalised, paragraph, tr

MOST_MARKS = 500  # of censored patients on a curve

Spoken = Callable[[float], str]  # a time with its unit


def survival_figures(tested: Predictions, found: Prognosis, unit: str, spoken: Spoken) -> list[Block]:
    caption = tr(
        "Kaplan–Meier curves of the risk groups, with the numbers at risk. Ticks mark censored patients. The cut point "
        "between the groups came from training data alone. The hazard ratio is {ratio}.",
        ratio=with_interval(found.hazard_ratio),
    )
    blocks: list[Block] = [Chart("kaplan-meier", _curves(tested, unit), caption)]
    if known := [it for it in found.horizons if it.observed.value is not None]:
        blocks += [_calibration(known, found, spoken), _decisions(known, spoken)]
    return [*blocks, _groups(found, spoken), _overall(found, spoken)]


def _curves(tested: Predictions, unit: str) -> Figure:
    (rows, risks), (figure, (axes, table)) = by_patient(tested), new_chart(5.2, 4.6, rows=2)
    axes.get_gridspec().set_height_ratios([6, 1])
    last = tested.truth[:, 0].max() or 1
    ticks = [it for it in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, last) if it <= last]
    for index, (name, members) in enumerate(zip(GROUPS.values(), (risks <= 0, risks > 0), strict=True)):
        truth, ink = tested.truth[rows[members]], colour(index)
        for tick in ticks:
            table.text(tick, index, f"{(truth[:, 0] >= tick).sum():,}", ha="center", va="center", fontsize=9, color=ink)
        if len(truth):
            outcomes = Outcomes.of(truth)
            curve, censored = outcomes.survival(np.ones((1, len(truth))))[0], np.unique(outcomes.step[~outcomes.event])
            axes.step([0, *outcomes.times], [1, *curve], where="post", color=ink, label=capitalised(name))
            if len(censored) <= MOST_MARKS:
                axes.plot(outcomes.times[censored], curve[censored], "|", color=ink, markersize=5, markeredgewidth=0.7)
    span = -0.05 * last, 1.03 * last
    axes.set(xlim=span, ylim=(0, 1.02), xticks=ticks, ylabel=tr("Share without the event"))
    axes.set_xlabel(tr("Time ({unit})", unit=tr(unit)) if unit else tr("Time"))
    axes.legend(frameon=False, fontsize=9, loc="lower left")
    table.set(xlim=span, ylim=(1.6, -0.6), xticks=[])
    table.set_yticks([0, 1], list(map(capitalised, GROUPS.values())))
    table.set_title(tr("Number at risk"), loc="left", fontsize=9)
    table.tick_params(length=0)
    table.spines[:].set_visible(False)
    return figure


def _calibration(horizons: list[Horizon], found: Prognosis, spoken: Spoken) -> Chart:
    panels = Panels(len(horizons), tr("Predicted chance of the event"), tr("Observed (Kaplan–Meier)"))
    for horizon in horizons:
        known = [(x, it) for x, it in horizon.bins if it.value is not None]
        top = round_limit(max((max(x, it.high or it.value or 0) for x, it in known), default=1))
        panel = panels.add(spoken(horizon.time), (0, top), (0, top))
        panel.guide([0, 1], [0, 1])
        for x, it in known:
            panel.line([x, x], [it.low or 0, it.high or 0], color=colour(0), linewidth=1)
        panel.line([x for x, _ in known], [it.value for _, it in known], color=colour(0), marker="o", markersize=4)
    said = tr(
        "Calibration at {times}, in equal groups by predicted chance, with 95 % intervals. On the dotted line the "
        "predictions are exact. The calibration slope is {slope}.",
        times=tr(", ").join(spoken(it.time) for it in horizons),
        slope=with_interval(found.calibration_slope),
    )
    return Chart("calibration", panels.finish("best"), said)


def _decisions(horizons: list[Horizon], spoken: Spoken) -> Chart:
    panels = Panels(len(horizons), tr("Threshold probability"), tr("Net benefit"))
    for horizon in horizons:
        risk = horizon.observed.value or 0
        top = round_limit(risk)
        panel = panels.add(spoken(horizon.time), (0, round_limit(3 * risk)), (-top / 5, top))
        panel.line(THRESHOLDS, np.array(horizon.net_benefit, dtype=float), color=colour(0), label=tr("Model"))
        panel.line(THRESHOLDS, benefit_of_treating_all(risk), color=colour(1), linewidth=1, label=tr("Treat all"))
        panel.line([0, 1], [0, 0], color=GREY, linewidth=1, label=tr("Treat none"))
    caption = [
        tr("Decision curves at {times}.", times=tr(", ").join(spoken(it.time) for it in horizons)),
        tr("The model is of use at the thresholds where its curve lies above both others."),
    ]
    return Chart("decision-curve", panels.finish("upper right"), paragraph(caption))


def _groups(found: Prognosis, spoken: Spoken) -> Table:
    header = [tr("Event-free at {time}", time=spoken(it.time)) for it in found.horizons]
    rows = [
        [capitalised(GROUPS[name]), f"{it.patients:,}", f"{it.events:,}", *map(percent, it.survival)]
        for name, it in found.risk_groups.items()
    ]
    caption = tr("Outcomes in each risk group, as Kaplan–Meier estimates with 95 % intervals.")
    return Table([tr("Risk group"), tr("Patients"), tr("Events"), *header], rows, caption)


def _overall(found: Prognosis, spoken: Spoken) -> Table:
    rows = [[spoken(it.time), f"{100 * it.stated:.1f} %", percent(it.observed)] for it in found.horizons]
    header = [tr("Horizon"), tr("Predicted chance of the event"), tr("Observed (Kaplan–Meier)")]
    return Table(
        header, rows, tr("The mean predicted chance of the event, and the observed one with its 95 % interval.")
    )
