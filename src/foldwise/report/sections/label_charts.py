"""ROC and precision–recall charts, for any label that comes down to questions of yes or no."""

from dataclasses import replace

import numpy as np

from foldwise.display.blocks import Chart
from foldwise.display.charts import GREY, Panel, Panels, colour, literal
from foldwise.display.numbers import value, with_interval
from foldwise.evaluation.clinical_use import MOST_QUESTIONS, Use
from foldwise.evaluation.readers import Point
from foldwise.evaluation.scorecard import Scorecard
from foldwise.targets.predictions import Predictions
from foldwise.targets.question import AT_LEAST
from foldwise.words import paragraph, tr

MOST_NAMED_READERS = 3
RARE_BELOW = 0.2
MARKERS = "s^D"


def roc_charts(card: Scorecard, tested: Predictions) -> list[Chart]:
    curves = {name: (it, it.roc) for name, it in card.clinical_use.items() if it.roc}
    if not curves:
        return []
    panels = Panels(len(curves), tr("1 − specificity"), tr("Sensitivity"))
    for name, (use, roc) in curves.items():
        panel, auc = panels.add(literal(name)), use.metrics["auc"]
        panel.guide([0, 1], [0, 1])
        from_zero = replace(roc, **{field: [0.0, *it] for field, it in vars(roc).items()})
        panel.curve(from_zero, tr("Model") if panel.is_small else tr("Model, AUC {auc}", auc=with_interval(auc)))
        if panel.is_small:
            panel.note(tr("AUC {auc}", auc=value(auc)), 0.96, 0.05, ha="right")
        _own_point(panel, 1 - (use.metrics["specificity"].value or 0), use.metrics["sensitivity"].value)
        for index, (reader, scores) in enumerate(card.readers.items()):
            label = literal(reader)
            if "auc" in scores.metrics and not panel.is_small:
                label = tr("{reader}, AUC {auc}", reader=label, auc=with_interval(scores.metrics["auc"].reader))
            if len(card.readers) > MOST_NAMED_READERS:
                _unnamed_reader(panel, scores.points.get(name, []))
            else:
                _reader(panel, scores.points.get(name, []), label, index)
    caption = [chart_title(tr("ROC curve"), list(curves)), tr("The band is a pointwise 95 % interval.")]
    if len(np.unique(tested.folds)) > 1:
        caption.append(tr("The model's curve is the mean of the folds' curves."))
    if len(card.readers) <= MOST_NAMED_READERS and any(it.order for it in card.readers.values()):
        caption.append(tr("A reader's mark calls that rating, and every higher one, positive."))
    return [Chart("roc", panels.finish("lower right"), paragraph(caption))]


def chart_title(chart: str, questions: list[str]) -> str:
    if len(questions) == 1:
        return tr('{chart} for "{name}".', chart=chart, name=questions[0])
    if len(questions) == MOST_QUESTIONS:
        return tr("{chart} for the {count} commonest labels.", chart=chart, count=MOST_QUESTIONS)
    if questions[0].startswith(AT_LEAST):
        return tr("{chart} for each grade or more, against the lower grades.", chart=chart)
    return tr("{chart} for each label against the rest.", chart=chart)


def _own_point(panel: Panel, x: float | None, y: float | None) -> None:
    look = {"marker": "o", "linestyle": "", "color": colour(0), "markeredgecolor": "white", "markersize": 7}
    if x is not None and y is not None:
        panel.line([x], [y], label=tr("The model's own decisions"), **look)


def _reader(panel: Panel, points: list[Point], label: str, index: int) -> None:
    if not points:
        return
    x, y = [1 - it.specificity for it in points], [it.sensitivity for it in points]
    look = {"color": colour(1 + index), "marker": MARKERS[index], "markersize": 5, "linestyle": ""}
    if len(points) > 1:
        is_continuous = not points[0].level
        panel.line([1, *x, 0], [1, *y, 0], color=look["color"], linewidth=1.2, label=label if is_continuous else None)
        if is_continuous:
            return
    panel.line(x, y, label=label, **look)
    for point, across, up in zip(points, x, y, strict=True):
        if len(points) > 1 and not panel.is_small and not index:
            panel.note(literal(point.level), across + 0.015, up - 0.02, va="top", color=look["color"])


def _unnamed_reader(panel: Panel, points: list[Point]) -> None:
    """One of many, in grey behind the model's curve, and all under one entry of the legend."""
    x, y = [1 - it.specificity for it in points], [it.sensitivity for it in points]
    look = {"color": GREY, "alpha": 0.6, "zorder": 1.5}
    if len(points) > 1:
        panel.line([1, *x, 0], [1, *y, 0], linewidth=0.6, label=tr("A reader's ratings"), **look)
    elif points:
        panel.line(x, y, marker="s", markersize=3, linestyle="", label=tr("A reader's calls"), **look)


def precision_recall_charts(card: Scorecard) -> list[Chart]:
    rare: dict[str, Use] = {name: it for name, it in card.clinical_use.items() if it.prevalence < RARE_BELOW}
    if not rare:
        return []
    panels = Panels(len(rare), tr("Recall"), tr("Precision"))
    for name, use in rare.items():
        panel, curve, area = panels.add(literal(name)), use.precision_recall, use.metrics["average_precision"]
        panel.guide([0, 1], [use.prevalence] * 2, label=tr("Guessing"))
        label = tr("Model") if panel.is_small else tr("Model, AP {area}", area=with_interval(area))
        panel.line(curve["recall"], curve["precision"], color=colour(0), linewidth=1.7, label=label)
        if panel.is_small:
            panel.note(tr("AP {area}", area=value(area)), 0.96, 0.9, ha="right")
        _own_point(panel, use.metrics["sensitivity"].value, use.metrics["precision"].value)
    said = tr(
        "Labels that fewer than {share:.0%} of the samples have are shown, since a good AUC can hide many false alarms "
        "there. AP is average precision.",
        share=RARE_BELOW,
    )
    caption = paragraph([chart_title(tr("Precision–recall curve"), list(rare)), said])
    return [Chart("precision-recall", panels.finish("best"), caption)]
