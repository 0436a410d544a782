"""Kaplan–Meier curves of the risk groups, and calibration and net benefit at each horizon."""

from collections.abc import Callable

import numpy as np

from foldwise.display.blocks import Table
from foldwise.display.numbers import percent, with_interval
from foldwise.display.plots import BLACK, Axis, Plot, Series, diagonal, round_limit
from foldwise.stats.metrics import THRESHOLDS, benefit_of_treating_all
from foldwise.targets.predictions import Predictions
from foldwise.targets.survival.appraisal import Horizon, Prognosis, by_patient
from foldwise.targets.survival.estimators import Outcomes
from foldwise.targets.survival.sentences import GROUPS
from foldwise.words import capitalised, tr

MOST_MARKS = 500  # of censored patients on a curve

Spoken = Callable[[float], str]  # a time with its unit


def survival_plots(tested: Predictions, found: Prognosis, unit: str, spoken: Spoken) -> list[Plot]:
    known = {at: it for at, it in enumerate(found.horizons) if it.observed.value is not None}
    at_horizons = [_calibration(known, found, spoken), _decisions(known, spoken)] if known else []
    return [_curves(tested, found, unit), *at_horizons]


def _curves(tested: Predictions, found: Prognosis, unit: str) -> Plot:
    (rows, risks), series, counts = by_patient(tested), [], []
    x = Axis.of(tr("Time ({unit})", unit=tr(unit)) if unit else tr("Time"), 0, tested.truth[:, 0].max())
    for ink, (name, members) in enumerate(zip(GROUPS.values(), (risks <= 0, risks > 0), strict=True)):
        truth = tested.truth[rows[members]]
        at_risk = [f"{(truth[:, 0] >= it).sum():,}" for it, _ in x.ticks]
        counts.append(("" if ink else tr("Number at risk"), ink, at_risk))
        if len(truth):
            outcomes = Outcomes.of(truth)
            curve, censored = outcomes.survival(np.ones((1, len(truth))))[0], np.unique(outcomes.step[~outcomes.event])
            steps = np.r_[0, outcomes.times.repeat(2)], np.r_[1, curve].repeat(2)[:-1]
            series.append(Series.of("line", *steps, capitalised(name), ink))
            if len(censored) <= MOST_MARKS:
                series.append(Series.of("ticks", outcomes.times[censored], curve[censored], ink=ink))
    caption = tr(
        "Kaplan–Meier curves of the risk groups. Ticks mark censored patients. The cutoff between the groups was the "
        "median risk in the training data. HR, hazard ratio."
    )
    ratio = tr("HR {ratio}", ratio=with_interval(found.hazard_ratio))
    return Plot("kaplan-meier", caption, x, Axis.of(tr("Event-free probability")), series, [ratio], counts)


def _calibration(horizons: dict[int, Horizon], found: Prognosis, spoken: Spoken) -> Plot:
    series, top = [diagonal()], 0.0
    for ink, horizon in horizons.items():
        x, value, low, high = np.array([(x, *vars(it).values()) for x, it in horizon.bins], dtype=np.float64).T
        series += [
            Series.of("guide", x.repeat(3), np.column_stack([low, high, x + np.nan]).ravel(), ink=ink),
            Series.of("line", x, value, spoken(horizon.time), ink),
            Series.of("marks", x, value, ink=ink),
        ]
        top = max(top, np.nanmax([x, value, high]))
    caption = tr("Calibration at each horizon, in groups of equal size by predicted risk. Vertical lines are 95% CIs.")
    axes = (Axis.of(it, 0, round_limit(top)) for it in (tr("Predicted risk"), tr("Observed (Kaplan–Meier)")))
    slope = tr("Slope {slope}", slope=with_interval(found.calibration_slope))
    return Plot("calibration", caption, next(axes), next(axes), series, [slope])


def _decisions(horizons: dict[int, Horizon], spoken: Spoken) -> Plot:
    series, risk = (
        [Series.of("guide", [0, 1], [0, 0], ink=BLACK)],
        max(it.observed.value or 0 for it in horizons.values()),
    )
    for ink, horizon in horizons.items():
        series += [
            Series.of("line", THRESHOLDS, horizon.net_benefit, spoken(horizon.time), ink),
            Series.of("dashed", THRESHOLDS, benefit_of_treating_all(horizon.observed.value or 0), ink=ink),
        ]
    caption = tr(
        "Decision curves at each horizon: the model (solid), treating all (dashed) and treating none (dotted)."
    )
    x, top = Axis.of(tr("Threshold probability"), 0, round_limit(3 * risk)), round_limit(risk)
    return Plot("decision-curve", caption, x, Axis.of(tr("Net benefit"), -top / 5, top), series)


def survival_tables(found: Prognosis, spoken: Spoken) -> list[Table]:
    header = [tr("Event-free at {time}", time=spoken(it.time)) for it in found.horizons]
    groups = [
        [capitalised(GROUPS[name]), f"{it.patients:,}", f"{it.events:,}", *map(percent, it.survival)]
        for name, it in found.risk_groups.items()
    ]
    risks = [[spoken(it.time), f"{100 * it.stated:.1f} %", percent(it.observed)] for it in found.horizons]
    return [
        Table(
            [tr("Risk group"), tr("Patients"), tr("Events"), *header],
            groups,
            tr("Kaplan–Meier estimates in each risk group."),
        ),
        Table(
            [tr("Horizon"), tr("Predicted risk"), tr("Observed (Kaplan–Meier)")],
            risks,
            tr("Mean predicted and observed risk of the event."),
        ),
    ]
