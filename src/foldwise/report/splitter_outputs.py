"""The files of a comparison of splitters."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from foldwise.checks.survey import Survey
from foldwise.data.description import data_line, grouping_warning
from foldwise.evaluation.splitter_trials import Draw, Trial, trial_metrics
from foldwise.jobs.tables import write_csv, write_json
from foldwise.report.answer_tables import excluded_table, predictions_table
from foldwise.report.blocks import Page
from foldwise.report.outputs import data_summary
from foldwise.report.page import write_page
from foldwise.report.plan import Plan
from foldwise.report.sections.data import data_section, plan_section
from foldwise.report.sections.splitters import splitter_sections, splitter_verdict
from foldwise.stats.split_errors import split_errors
from foldwise.words import tr, tr_n


def write_trials(tried: list[Trial], draws: list[Draw], surveyed: Survey, plan: Plan, folder: Path) -> None:
    trials = pd.concat([it.table for it in tried], ignore_index=True)
    dataset, target = surveyed.dataset, surveyed.dataset.target
    errors = {
        metric: {
            name: split_errors(it) for name, it in trials[trials["metric"] == metric].groupby("splitter", sort=False)
        }
        for metric in trial_metrics(target)
    }
    drawn = sum(len(it.rows) for it in draws) // len(draws)
    aside = sum(len(it.aside) for it in draws) // len(draws)
    method = tr(
        "In {draws}, about {drawn:,} samples were split and about {aside:,} from other groups were set aside. Each "
        "fold's {model} model was scored on its own fold and on the set-aside data.",
        draws=tr_n(len(draws), "one draw", "each of {number:,} draws"),
        drawn=drawn,
        aside=aside,
        model=plan.model,
    )
    write_json(folder / "plan.json", plan.to_json())
    write_csv(folder / "excluded.csv", excluded_table(dataset))
    write_csv(folder / "trials.csv", trials)
    predictions = [
        predictions_table(dataset, it.tested, np.array(it.folds)[it.tested.folds], **it.table.iloc[0, :2])
        for it in tried
    ]
    write_csv(folder / "predictions.csv", pd.concat(predictions, ignore_index=True))
    warning = grouping_warning(dataset)
    sections = [*splitter_sections(target, errors, method, warning), data_section(dataset), plan_section(plan)]
    write_page(Page(tr("Splitters compared"), data_line(dataset), sections), folder, pictures=plan.options["pictures"])
    lines = [it for it in (warning, data_line(dataset), method, *splitter_verdict(target, errors)) if it]
    found = {name: {metric: asdict(it[name]) for metric, it in errors.items()} for name in errors[target.main]}
    summary = data_summary("compare", dataset, surveyed.units, lines)
    write_json(folder / "summary.json", summary | {"draws": len(draws), "draw_size": drawn, "splitters": found})
