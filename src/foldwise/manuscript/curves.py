"""A cohort's ROC, calibration and decision curves, as plots."""

from collections.abc import Iterator, Mapping

import numpy as np

from foldwise.arrays import Floats
from foldwise.display.numbers import value
from foldwise.display.plots import BLACK, GREY, Axis, Plot, Series, band, diagonal, round_limit, short
from foldwise.evaluation.clinical_use import Use, questions_of
from foldwise.evaluation.readers import ReaderScores
from foldwise.evaluation.scorecard import Scorecard
from foldwise.stats.metrics import FALSE_RATES, THRESHOLDS, benefit_of_treating_all, roc_within
from foldwise.targets.contract import Target
from foldwise.targets.predictions import Predictions
from foldwise.words import figure, paragraph, tr

MOST_CURVES, MOST_NAMED_READERS = 8, 3
INKS = {"": 0, "clinical": 1, "size": 2, "images": 3, "images_with_regions": 5}
READER_INKS = (BLACK, 4, GREY)


def roc_plots(
    target: Target, card: Scorecard, arms: Mapping[str, Predictions], names: Mapping[str, str], positive: int | None
) -> list[Plot]:
    """`arms` has the answers of the model, under "", and of its rivals."""
    uses, caption = _commonest(card.clinical_use), [tr("Receiver operating characteristic curves.")]
    if len(uses) > 1 and not card.rivals:
        series = [
            _from_zero(it.roc.value, _with_area(short(name), value(it.metrics["auc"])), ink)
            for ink, (name, it) in enumerate(uses.items())
            if it.roc
        ]
        caption += [tr("Each label is set against the rest.")] * (not target.is_ordered)
        caption += [tr("The {count} commonest are shown.", count=MOST_CURVES)] * (len(card.clinical_use) > MOST_CURVES)
    else:
        metrics = {"": card.scores.metrics} | {name: it.metrics for name, it in card.rivals.items()}
        series, notes = [], []
        for name, tested in arms.items():
            if own := target.roc(tested):
                curve, area, notes = own[1], value(metrics[name][own[0]]), [tr(target.metrics[own[0]].title)]
            elif uses:
                curve, area = _mean_curve(target, tested, positive)
            else:
                return []
            series.append(_from_zero(curve, _with_area(names[name], area), INKS[name]))
        if notes:
            caption = [tr("Time-dependent receiver operating characteristic curves.")]
            return [_roc(series, [*caption, *_how_averaged(arms[""])], notes)]
        caption += [tr("Each curve is the mean over the labels.")] * (len(uses) > 1)
    if len(uses) == 1:
        ((question, use),) = uses.items()
        rates = [[it or 0] for it in (1 - (use.metrics["specificity"].value or 0), use.metrics["sensitivity"].value)]
        series += [band(use.roc.x, use.roc.low, use.roc.high)] if use.roc else []
        series += [Series.of("marks", rates[0], rates[1]), *_readers(card.readers, question)]
        caption.append(tr("The band is the model's pointwise 95% CI, and the dot on its curve is its operating point."))
    alone = [short(it) for it in uses if len(uses) == 1 and len(target.names) > 2]  # the one that could be measured
    return [_roc(series, [*caption, *_how_averaged(arms[""])], alone)]


def _how_averaged(tested: Predictions) -> list[str]:
    said = tr("In cross-validation, each curve is the mean of the folds' curves.")
    return [said] * (len(np.unique(tested.folds)) > 1)


def _roc(series: list[Series], caption: list[str], notes: list[str]) -> Plot:
    axes = Axis.of(tr("1 − specificity")), Axis.of(tr("Sensitivity"))
    return Plot("roc", paragraph(caption), *axes, [diagonal(), *series], notes)


def _mean_curve(target: Target, tested: Predictions, positive: int | None) -> tuple[Floats, str]:
    questions = [(it, np.ones((1, len(it.at)))) for it in questions_of(target, tested, positive)]
    curves = [roc_within(it.folds, it.present, it.scores, ones)[0] for it, ones in questions]
    areas = np.array([it.auc(ones)[0] for it, ones in questions])
    if not (known := np.isfinite(areas)).any():
        return FALSE_RATES + np.nan, tr("not measurable")
    return np.array(curves)[known].mean(axis=0), figure(areas[known].mean())


def _from_zero(sensitivities: Floats | list[float], label: str, ink: int) -> Series:
    return Series.of("line", [0, *FALSE_RATES], [0, *sensitivities], label, ink)


def _with_area(name: str, area: str) -> str:
    return tr("{name}, AUC {auc}", name=name, auc=area)


def _readers(readers: Mapping[str, ReaderScores], question: str) -> Iterator[Series]:
    is_panel = len(readers) > MOST_NAMED_READERS
    for at, (name, scores) in enumerate(readers.items()):
        points = scores.points.get(question, [])
        x, y = [1 - it.specificity for it in points], [it.sensitivity for it in points]
        label = _with_area(short(name), value(auc.reader)) if (auc := scores.metrics.get("auc")) else short(name)
        label, ink = (tr("Readers") * (not at), GREY) if is_panel else (label, READER_INKS[at])
        if len(points) > 1:
            yield Series.of("dashed", [1, *x, 0], [1, *y, 0], label, ink)
        if points and (len(points) == 1 or points[0].level):
            yield Series.of("marks", x, y, label * (len(points) == 1), ink)


def _commonest(uses: Mapping[str, Use]) -> dict[str, Use]:
    kept = sorted(uses, key=lambda it: -uses[it].prevalence)[:MOST_CURVES]
    return {name: it for name, it in uses.items() if name in kept}


def calibration_plots(card: Scorecard) -> list[Plot]:
    uses, series, top = _commonest(card.clinical_use), [], 0.0
    for ink, (name, use) in enumerate(uses.items()):
        if curve := use.calibration.curve:
            label = short(name) if len(uses) > 1 else tr("Slope {slope}", slope=value(use.calibration.slope))
            series += [band(curve.x, curve.low, curve.high)] * (len(uses) == 1)
            series.append(Series.of("line", curve.x, curve.value, label, ink))
            top = max(top, curve.x[-1], *curve.value)
    caption = [tr("Calibration curves, as restricted cubic splines. The dotted line marks perfect calibration.")]
    caption += [tr("The band is a pointwise 95% CI.")] * (len(uses) == 1)
    x, y = (Axis.of(it, 0, round_limit(top)) for it in (tr("Predicted probability"), tr("Observed proportion")))
    return [Plot("calibration", paragraph(caption), x, y, [diagonal(), *series])] if series else []


def decision_plots(card: Scorecard) -> list[Plot]:
    uses = {name: (it, it.net_benefit) for name, it in _commonest(card.clinical_use).items() if it.net_benefit}
    series, top = [Series.of("guide", [0, 1], [0, 0], ink=BLACK)], 0.0
    for ink, (name, (use, curve)) in enumerate(uses.items()):
        series.append(Series.of("line", curve.x, curve.value, short(name) * (len(uses) > 1), ink))
        series.append(Series.of("dashed", THRESHOLDS, benefit_of_treating_all(use.prevalence), ink=ink))
        top = max(top, use.prevalence)
    caption = tr("Decision curves: the model (solid), treating all (dashed) and treating none (dotted).")
    x = Axis.of(tr("Threshold probability"), 0, round_limit(max(4 * top, 0.2)))
    return [Plot("decision-curve", caption, x, Axis.of(tr("Net benefit"), -0.15 * top, 1.1 * top), series)] * bool(uses)
