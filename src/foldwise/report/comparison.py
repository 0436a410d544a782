"""The page and the files of a comparison of models."""

from collections.abc import Iterator
from dataclasses import asdict, astuple, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from foldwise.arrays import Ints
from foldwise.data.dataset import Dataset
from foldwise.data.description import data_line, grouping_warning
from foldwise.display.blocks import Block, Chart, Page, Section, Table, Text
from foldwise.display.charts import line_style, literal, new_chart
from foldwise.display.lines import Line, Rank, fold, verdict_blocks
from foldwise.display.page import write_page
from foldwise.evaluation.comparison import Arm, Comparison, Difference
from foldwise.jobs.files import write_csv, write_json
from foldwise.report import numbers
from foldwise.report.answer_tables import excluded_table, predictions_table
from foldwise.report.outputs import curves_table, data_summary, folds_table
from foldwise.report.result import Plan
from foldwise.report.sections.breakdown import held_out_table
from foldwise.report.sections.data import data_section, plan_section
from foldwise.report.sections.folds import folds_section
from foldwise.report.sections.training import curves_section
from foldwise.splitters.folds import Folds
from foldwise.stats.intervals import ROUGH_BELOW_UNITS, Estimate, effective_units
from foldwise.targets.contract import Target
from foldwise.words import capitalised, counted, later, tr

PAIRED = later(
    "Paired differences. A difference of scores is in points, with a 95 % interval from resampling the same groups for "
    "both sides. It does not cover how a network's training varies with the seed."
)


def comparison_lines(comparison: Comparison) -> Iterator[Line]:
    """The scores, the differences between models and the last gain, all at the largest size."""
    target, largest = comparison.target, comparison.arms[-1].size
    arms = [it for it in comparison.arms if it.size == largest]
    for it in arms:
        said = tr("{measured}: {scores}.", measured=arm_title(it), scores=numbers.headline(target, it.metrics))
        yield Line(Rank.HEADLINE, said)
    yield from (Line(Rank.CAVEAT, it, warns=True) for it in _cautions(comparison))
    best = max(arms, key=lambda it: it.metrics[target.main].value or 0)
    for pair in (it for it in comparison.differences if it.first.size == largest):
        matters = pair.is_between_sizes or best.model in (pair.first.model, pair.second.model)
        yield Line(Rank.ANSWER if matters else Rank.NEWS, finding(target, pair))


def _cautions(comparison: Comparison) -> Iterator[str]:
    tested = comparison.arms[0].predictions
    if tested.crossing.all():
        yield tr("These scores are leaky: every tested sample has its patient or a copy in the training part.")
    elif tested.crossing.any():
        left_out = counted(int(tested.crossing.sum()), "test sample")
        yield tr("The scores leave out {samples} whose patient or copy is in the training part.", samples=left_out)
    if (groups := effective_units(tested.counted.units)) < ROUGH_BELOW_UNITS:
        worth = counted(round(groups), "group")
        yield tr("The tested samples say only as much as {groups}, so intervals are rough.", groups=worth)
    if sources := comparison.arms[0].held_out:
        yield tr("Each score is the mean within {count} sources, held out in turn.", count=len(sources))


def comparison_sections(comparison: Comparison) -> list[Section]:
    target, counted_ones = comparison.target, comparison.arms[0].predictions.counted
    header = [capitalised(target.metrics[it].title) for it in target.headline]
    rows = [[arm_title(arm), *map(numbers.with_interval, arm.metrics.values())] for arm in comparison.arms]
    caption = tr(
        "Scores of each model, with 95 % intervals. Every row is tested on the same {samples} in {groups}.",
        samples=counted(len(counted_ones), "sample"),
        groups=counted(len(np.unique(counted_ones.units)), "group"),
    )
    scores = [Table([tr("Model"), *header], rows, caption)]
    scores += [held_out_table(target, arm_title(it), it.held_out) for it in comparison.arms if it.held_out]

    def gaps(difference: Difference) -> list[str]:
        return [numbers.gap(it, target.metrics[name]) for name, it in difference.metrics.items()]

    def differences(between_sizes: bool) -> list[Block]:
        chosen = [it for it in comparison.differences if it.is_between_sizes == between_sizes]
        rows = [[arm_title(it.first), arm_title(it.second), *gaps(it)] for it in chosen]
        return [Table(["A", "B", *(tr("{metric}, A − B", metric=it) for it in header)], rows, PAIRED)] if rows else []

    models, steps = differences(False), differences(True)
    if len({it.model for it in comparison.arms}) > 2:
        models.append(Text(tr("Among many pairs, about one in twenty will seem to differ by chance."), "aside"))
    if steps:
        caption = tr(
            "Learning curve. Each training set holds all the smaller ones. A curve that still rises says that more "
            "data would help."
        )
        steps.insert(0, Chart("learning-curve", _learning_curve(comparison), caption))
    return [
        Section(tr("Scores"), scores),
        Section(tr("Differences between models"), models),
        Section(tr("Learning curve"), steps),
    ]


def training_sections(comparison: Comparison) -> list[Section]:
    """Each network's curves, at the largest size."""
    sections = []
    for number, arm in enumerate(it for it in comparison.arms if it.size == comparison.arms[-1].size):
        charts = [it for it in curves_section(arm.curves).blocks if isinstance(it, Chart)]
        numbered = [replace(it, name=f"{it.name}-{number}") for it in charts]
        sections.append(Section(tr("Training {model}", model=arm_title(arm)), numbered))
    return sections


def arm_title(arm: Arm) -> str:
    return arm.model if arm.size is None else tr("{model} on {size:,} samples", model=arm.model, size=arm.size)


def finding(target: Target, difference: Difference) -> str:
    first, second, lead = difference.first, difference.second, target.headline[0]
    gap, metric = difference.metrics[lead], target.metrics[lead]
    unit = tr("points of {metric}", metric=metric.title) if metric.is_score else tr(metric.title)
    if difference.is_between_sizes:
        subject = tr(
            "{model}, from {fewer:,} to {more:,} training samples",
            model=first.model,
            fewer=second.size,
            more=first.size,
        )
        sizes_are_close = 3 * (second.size or 0) >= (first.size or 0)
        meanings = (
            tr("it is still gaining, so more data should help")
            if sizes_are_close
            else tr("it gained; add a size between them to see whether it still does"),
            tr("it got worse"),
            tr("within noise, so any gain is too small to see here"),
        )
    else:
        subject = tr("{first} minus {second}", first=first.model, second=second.model)
        meanings = (
            tr("{model} is better", model=first.model),
            tr("{model} is better", model=second.model),
            tr("within noise"),
        )
    found = {"subject": subject, "unit": unit, "gap": numbers.gap(gap, metric)}
    if gap.low is None or gap.high is None:
        return tr("{subject}, in {unit}: {gap}.", **found)
    meaning = meanings[2 if gap.low <= 0 <= gap.high else int((gap.low > 0) != metric.is_score)]
    return tr("{subject}, in {unit}: {gap}; {meaning}.", meaning=meaning, **found)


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
        axes.set(
            xscale="log", xlabel=tr("Training samples"), ylabel=capitalised(comparison.target.metrics[metric].title)
        )
        axes.set_xticks(sizes, [f"{it:,}" for it in sizes])
        axes.minorticks_off()
    panels[0].legend(frameon=False, fontsize=9)
    return figure


def write_comparison(
    comparison: Comparison,
    dataset: Dataset,
    folds: Folds,
    units: Ints,
    plan: Plan,
    model_plans: list[dict[str, Any]],
    folder: Path,
) -> None:
    predictions = pd.concat(
        [
            predictions_table(dataset, it.predictions, folds.names[it.predictions.rows], model=it.model, size=it.size)
            for it in comparison.arms
        ]
    )
    write_json(folder / "plan.json", plan.to_json() | {"models": model_plans})
    write_csv(folder / "excluded.csv", excluded_table(dataset))
    write_csv(folder / "folds.csv", folds_table(dataset, folds, units))
    write_csv(folder / "predictions.csv", predictions.reset_index(drop=True))
    write_scores(comparison, folder)
    if networks := [it for it in comparison.arms if any(it.curves.values())]:
        curves = [curves_table(it.curves).assign(model=it.model, size=it.size) for it in networks]
        write_csv(folder / "curves.csv", pd.concat(curves, ignore_index=True))

    ungrouped = [Line(Rank.CAVEAT, it, warns=True) for it in [grouping_warning(dataset)] if it]
    shown, folded = fold([*ungrouped, *comparison_lines(comparison)])
    background = [
        *training_sections(comparison),
        folds_section(dataset, folds, units),
        data_section(dataset),
        plan_section(plan),
    ]
    sections = [
        Section(tr("Verdict"), verdict_blocks(shown, folded)),
        *comparison_sections(comparison),
        *(replace(it, folded=True) for it in background),
    ]
    title = tr("Models compared") if comparison.arms[0].size is None else tr("Would more data help?")
    write_page(Page(title, data_line(dataset), sections), folder, pictures=plan.options["pictures"])
    summary = data_summary("compare", dataset, units, [it.text for it in shown])
    summary |= {"data": data_line(dataset), "details": [it.text for it in folded]}
    write_json(folder / "summary.json", summary | comparison_summary(comparison))


def comparison_summary(comparison: Comparison) -> dict[str, Any]:
    scores = [{"model": it.model, "size": it.size, "metrics": _plain(it.metrics)} for it in comparison.arms]
    by_source = [
        {"model": arm.model, "size": arm.size, "source": name, "metrics": _plain(it.metrics)}
        for arm in comparison.arms
        for name, it in arm.held_out.items()
    ]
    differences = [
        {
            "model": it.first.model,
            "size": it.first.size,
            "minus_model": it.second.model,
            "minus_size": it.second.size,
            "metrics": _plain(it.metrics),
        }
        for it in comparison.differences
    ]
    first_in_full = next(it for it in scores if it["size"] == comparison.arms[-1].size)
    return {"metrics": first_in_full["metrics"], "scores": scores, "differences": differences, "held_out": by_source}


def write_scores(comparison: Comparison, folder: Path) -> None:
    found = comparison_summary(comparison)
    for name in ("scores", "differences"):
        write_csv(folder / f"{name}.csv", _one_row_a_metric(found[name]))


def _plain(metrics: dict[str, Estimate]) -> dict[str, Any]:
    return {name: asdict(it) for name, it in metrics.items()}


def _one_row_a_metric(entries: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(
        {name: it for name, it in entry.items() if name != "metrics"} | {"metric": metric, **estimate}
        for entry in entries
        for metric, estimate in entry["metrics"].items()
    )
