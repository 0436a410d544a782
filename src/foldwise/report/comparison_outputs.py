"""The files of a comparison's output folder."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from foldwise.arrays import Ints
from foldwise.data.dataset import Dataset
from foldwise.data.description import data_line, grouping_warning
from foldwise.evaluation.comparison import Comparison
from foldwise.jobs.tables import write_csv, write_json
from foldwise.report.answer_tables import excluded_table, predictions_table
from foldwise.report.blocks import Page, Section
from foldwise.report.lines import Line, Rank, fold, verdict_blocks
from foldwise.report.outputs import curves_table, data_summary, folds_table
from foldwise.report.page import write_page
from foldwise.report.plan import Plan
from foldwise.report.sections.comparison import comparison_lines, comparison_sections, training_sections
from foldwise.report.sections.data import data_section, plan_section
from foldwise.report.sections.folds import folds_section
from foldwise.splitters.folds import Folds
from foldwise.stats.estimate import Estimate
from foldwise.words import tr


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
