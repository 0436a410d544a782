"""Models side by side, and the learning curve."""

from dataclasses import astuple, replace

import numpy as np
from matplotlib.figure import Figure

from foldwise.report import numbers
from foldwise.report.blocks import Block, Chart, Section, Table, Text
from foldwise.report.sections.performance import curves_section
from foldwise.report.style import line_style, literal, new_chart
from foldwise.stats.comparison import COMPARED, Arm, Comparison, Difference
from foldwise.stats.estimate import Estimate
from foldwise.stats.intervals import ROUGH_BELOW_UNITS
from foldwise.words import capitalised, counted

PAIRED = (
    "Each difference is in points, with a 95 % interval from resampling the same groups for both sides. "
    "It does not cover how a network's training varies with the seed."
)


def comparison_cautions(comparison: Comparison) -> list[str]:
    lines = []
    if comparison.crossing.all():
        lines.append("These scores are leaky: every tested sample has its patient or a copy in the training part.")
    elif comparison.crossing.any():
        left_out = counted(int(comparison.crossing.sum()), "test sample")
        lines.append(f"The scores leave out {left_out} whose patient or copy is in the training part.")
    if comparison.tested_groups < ROUGH_BELOW_UNITS:
        lines.append(f"With only {counted(comparison.tested_groups, 'group')} tested, the intervals are rough.")
    return lines


def comparison_verdict(comparison: Comparison) -> list[str]:
    """The scores, the differences between models and the last gain, all at the largest size."""
    largest = comparison.arms[-1].size
    lines = [
        f"{arm_title(arm)}: "
        + ", ".join(f"{numbers.METRIC_NAMES[name]} {numbers.with_interval(it)}" for name, it in arm.metrics.items())
        + "."
        for arm in comparison.arms
        if arm.size == largest
    ]
    return lines + [_finding(it) for it in comparison.differences if it.first.size == largest]


def comparison_sections(comparison: Comparison) -> list[Section]:
    header = [capitalised(numbers.METRIC_NAMES[it]) for it in COMPARED]
    rows = [[arm_title(arm), *map(numbers.with_interval, arm.metrics.values())] for arm in comparison.arms]
    tested = f"{comparison.tested_samples:,} samples in {counted(comparison.tested_groups, 'group')}"
    scores = Table(["Model", *header], rows, f"Every row is tested on the same {tested}, with 95 % intervals.")

    def differences(between_sizes: bool) -> list[Block]:
        chosen = [it for it in comparison.differences if it.is_between_sizes == between_sizes]
        rows = [[arm_title(it.first), arm_title(it.second), *map(_points, it.metrics.values())] for it in chosen]
        return [Table(["A", "B", *(f"{it}, A − B" for it in header)], rows, PAIRED)] if rows else []

    models, steps = differences(False), differences(True)
    if len({it.model for it in comparison.arms}) > 2:
        models.append(Text("Among many pairs, about one in twenty will seem to differ by chance.", "aside"))
    if steps:
        caption = (
            "Each training set holds all the smaller ones. A curve that still rises says that more data would help."
        )
        steps.insert(0, Chart("learning-curve", _learning_curve(comparison), caption))
    return [
        Section("Scores", [scores]),
        Section("Differences between models", models),
        Section("Learning curve", steps),
    ]


def training_sections(comparison: Comparison) -> list[Section]:
    """Each network's curves, at the largest size."""
    sections = []
    for number, arm in enumerate(it for it in comparison.arms if it.size == comparison.arms[-1].size):
        charts = [it for it in curves_section(arm.outcome.curves).blocks if isinstance(it, Chart)]
        sections.append(
            Section(f"Training {arm_title(arm)}", [replace(it, name=f"{it.name}-{number}") for it in charts])
        )
    return sections


def arm_title(arm: Arm) -> str:
    return arm.model if arm.size is None else f"{arm.model} on {arm.size:,} samples"


def _points(estimate: Estimate) -> str:
    return numbers.points(estimate, "+.1f", no_interval=" (no interval)")


def _finding(difference: Difference) -> str:
    first, second, gap = difference.first, difference.second, difference.metrics["auc"]
    if difference.is_between_sizes:
        subject = f"{first.model}, from {second.size:,} to {first.size:,} training samples"
        sizes_are_close = 3 * (second.size or 0) >= (first.size or 0)
        meanings = (
            "it is still gaining, so more data should help"
            if sizes_are_close
            else "it gained; add a size between them to see whether it still does",
            "it got worse",
            "within noise, so any gain is too small to see here",
        )
    else:
        subject = f"{first.model} minus {second.model}"
        meanings = f"{first.model} is better", f"{second.model} is better", "within noise"
    if gap.low is None or gap.high is None:
        return f"{subject}, in points of AUC: {_points(gap)}."
    return f"{subject}, in points of AUC: {_points(gap)}; {meanings[0 if gap.low > 0 else 1 if gap.high < 0 else 2]}."


def _learning_curve(comparison: Comparison) -> Figure:
    figure, panels = new_chart(9.2, 3.8, columns=2)
    sizes = sorted({it.size or 0 for it in comparison.arms})
    for axes, metric in zip(panels, ("auc", "balanced_accuracy"), strict=True):
        for index, model in enumerate(dict.fromkeys(it.model for it in comparison.arms)):
            estimates = [it.metrics[metric] for it in comparison.arms if it.model == model]
            value, low, high = np.array([astuple(it) for it in estimates], dtype=float).T
            style = line_style(index)
            axes.plot(sizes, value, marker="o", label=literal(model), **style)
            axes.fill_between(sizes, low, high, color=style["color"], alpha=0.15, linewidth=0)
        axes.set(xscale="log", xlabel="training samples", ylabel=numbers.METRIC_NAMES[metric])
        axes.set_xticks(sizes, [f"{it:,}" for it in sizes])
        axes.minorticks_off()
    panels[0].legend(frameon=False, fontsize=9)
    return figure
