"""Models side by side, and the learning curve."""

from dataclasses import astuple, replace

import numpy as np
from matplotlib.figure import Figure

from foldwise.evaluation.comparison import Arm, Comparison, Difference
from foldwise.report import numbers
from foldwise.report.blocks import Block, Chart, Section, Table, Text
from foldwise.report.sections.breakdown import ONE_CLASS, scores_table
from foldwise.report.sections.training import curves_section
from foldwise.report.style import line_style, literal, new_chart
from foldwise.stats.intervals import ROUGH_BELOW_UNITS, effective_units
from foldwise.targets.contract import Target
from foldwise.words import capitalised, counted

PAIRED = (
    "A difference of scores is in points, with a 95 % interval from resampling the same groups for both sides. "
    "It does not cover how a network's training varies with the seed."
)


def comparison_cautions(comparison: Comparison) -> list[str]:
    lines, tested = [], comparison.arms[0].predictions
    if tested.crossing.all():
        lines.append("These scores are leaky: every tested sample has its patient or a copy in the training part.")
    elif tested.crossing.any():
        left_out = counted(int(tested.crossing.sum()), "test sample")
        lines.append(f"The scores leave out {left_out} whose patient or copy is in the training part.")
    if (groups := effective_units(tested.counted.units)) < ROUGH_BELOW_UNITS:
        lines.append(
            f"The tested samples say only as much as {counted(round(groups), 'group')}, so intervals are rough."
        )
    if sources := comparison.arms[0].held_out:
        lines.append(f"Each score is the mean within {len(sources)} sources, held out in turn.")
    return lines


def comparison_verdict(comparison: Comparison) -> list[str]:
    """The scores, the differences between models and the last gain, all at the largest size."""
    largest = comparison.arms[-1].size
    target = comparison.target
    lines = [
        f"{arm_title(it)}: {numbers.headline(target, it.metrics)}." for it in comparison.arms if it.size == largest
    ]
    return lines + [_finding(target, it) for it in comparison.differences if it.first.size == largest]


def comparison_sections(comparison: Comparison) -> list[Section]:
    target, counted_ones = comparison.target, comparison.arms[0].predictions.counted
    header = [capitalised(target.metrics[it].title) for it in target.headline]
    rows = [[arm_title(arm), *map(numbers.with_interval, arm.metrics.values())] for arm in comparison.arms]
    tested = f"{len(counted_ones):,} samples in {counted(len(np.unique(counted_ones.units)), 'group')}"
    scores = [Table(["Model", *header], rows, f"Every row is tested on the same {tested}, with 95 % intervals.")]
    scores += [scores_table(target, arm_title(it), it.held_out, ONE_CLASS) for it in comparison.arms if it.held_out]

    def gaps(difference: Difference) -> list[str]:
        return [numbers.gap(it, target.metrics[name]) for name, it in difference.metrics.items()]

    def differences(between_sizes: bool) -> list[Block]:
        chosen = [it for it in comparison.differences if it.is_between_sizes == between_sizes]
        rows = [[arm_title(it.first), arm_title(it.second), *gaps(it)] for it in chosen]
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
        Section("Scores", scores),
        Section("Differences between models", models),
        Section("Learning curve", steps),
    ]


def training_sections(comparison: Comparison) -> list[Section]:
    """Each network's curves, at the largest size."""
    sections = []
    for number, arm in enumerate(it for it in comparison.arms if it.size == comparison.arms[-1].size):
        charts = [it for it in curves_section(arm.curves).blocks if isinstance(it, Chart)]
        sections.append(
            Section(f"Training {arm_title(arm)}", [replace(it, name=f"{it.name}-{number}") for it in charts])
        )
    return sections


def arm_title(arm: Arm) -> str:
    return arm.model if arm.size is None else f"{arm.model} on {arm.size:,} samples"


def _finding(target: Target, difference: Difference) -> str:
    first, second, gap = difference.first, difference.second, difference.metrics[target.main]
    main = target.metrics[target.main]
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
    found = f"{subject}, in points of {main.title}: {numbers.gap(gap, main)}"
    if gap.low is None or gap.high is None:
        return f"{found}."
    return f"{found}; {meanings[0 if gap.low > 0 else 1 if gap.high < 0 else 2]}."


def _learning_curve(comparison: Comparison) -> Figure:
    figure, panels = new_chart(9.2, 3.8, columns=2)
    sizes = sorted({it.size or 0 for it in comparison.arms})
    for axes, metric in zip(panels, (comparison.target.headline[0], comparison.target.headline[-1]), strict=True):
        for index, model in enumerate(dict.fromkeys(it.model for it in comparison.arms)):
            estimates = [it.metrics[metric] for it in comparison.arms if it.model == model]
            value, low, high = np.array([astuple(it) for it in estimates], dtype=float).T
            style = line_style(index)
            axes.plot(sizes, value, marker="o", label=literal(model), **style)
            axes.fill_between(sizes, low, high, color=style["color"], alpha=0.15, linewidth=0)
        axes.set(xscale="log", xlabel="training samples", ylabel=comparison.target.metrics[metric].title)
        axes.set_xticks(sizes, [f"{it:,}" for it in sizes])
        axes.minorticks_off()
    panels[0].legend(frameon=False, fontsize=9)
    return figure
