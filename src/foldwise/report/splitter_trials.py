"""The page and the files of a comparison of splitters against the truth."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from foldwise.data.description import data_line, grouping_warning
from foldwise.display.blocks import Block, Bullets, Chart, Page, Section, Table, Text
from foldwise.display.charts import GREY, colour, new_chart
from foldwise.display.numbers import points
from foldwise.display.page import write_page
from foldwise.evaluation.splitter_trials import Draw, SplitErrors, Trial, split_errors, trial_metrics
from foldwise.evaluation.survey import EmbeddedDataset
from foldwise.jobs.files import write_csv, write_json
from foldwise.report.answer_tables import excluded_table, predictions_table
from foldwise.report.outputs import data_summary
from foldwise.report.result import Plan
from foldwise.report.sections.data import data_section, plan_section
from foldwise.splitters.sampling import SCIKIT_LEARN, UNGROUPED
from foldwise.targets.contract import Target
from foldwise.words import capitalised, later, tr, tr_n, translated

TITLES = {SCIKIT_LEARN: "StratifiedGroupKFold", UNGROUPED: later("ungrouped (leaky)")}
HEADER = (
    later("splitter"),
    later("bias"),
    later("one fold's error"),
    later("pooled error"),
    later("fold variance"),
    later("true score"),
)


Errors = Mapping[str, SplitErrors]  # by splitter
EXPLAINED = [
    later("Bias: a fold's score less its model's score on the set-aside data. For a score, above zero flatters."),
    later("Error: the root mean square of that difference, for one fold and for all folds together."),
    later("Fold variance: how much the folds of one draw disagree. A splitter can shrink it, so it is no error bar."),
    later("True score: the fold models' mean score on the set-aside data."),
]


def splitter_sections(target: Target, errors: Mapping[str, Errors], method: str, warning: str | None) -> list[Section]:
    """`errors` is by metric. `method` says how the draws were made."""
    unit = Text(tr("Scores are in points (hundredths), with 95 % intervals over the draws."), "aside")
    warnings = [Text(warning, "warning")] if warning else []
    return [
        Section(tr("Verdict"), [*warnings, Bullets(splitter_verdict(target, errors))]),
        Section(tr("How the splitters were measured"), [Text(method), Bullets(EXPLAINED), unit]),
        *(
            Section(capitalised(target.metrics[name].title), _blocks(name, it, 100 ** target.metrics[name].is_score))
            for name, it in errors.items()
        ),
    ]


def splitter_verdict(target: Target, errors: Mapping[str, Errors]) -> list[str]:
    """A line for each splitter, the most reliable first."""
    own, title = errors[target.main], target.metrics[target.main].title
    return [
        tr(
            "{splitter}: one fold's {metric} is off by {error} points, with a bias of {bias}.",
            splitter=TITLES.get(name, name),
            metric=title,
            error=points(own[name].fold_error),
            bias=points(own[name].bias, "+.1f"),
        )
        for name in sorted(own, key=lambda name: own[name].fold_error.value or 0)
    ]


def _error_table(errors: Errors, scale: int) -> Table:
    form = ".1f" if scale > 1 else ".3g"
    rows = [
        [
            TITLES.get(name, name),
            points(it.bias, f"+{form}", scale=scale),
            *(points(each, form, scale=scale) for each in (it.fold_error, it.pooled_error)),
            points(it.fold_variance, form, scale=scale**2),
            points(it.truth, form, scale=scale),
        ]
        for name, it in errors.items()
    ]
    return Table(HEADER, rows)


def _blocks(metric: str, errors: Errors, scale: int) -> list[Block]:
    figure, (left, right) = new_chart(8, 1.2 + 0.3 * len(errors), columns=2)
    for row, each in enumerate(errors.values()):
        for axes, it in ((left, each.bias), (right, each.fold_error)):
            if it.value is not None:
                axes.plot(scale * it.value, row, "o", color=colour(0))
            if it.low is not None and it.high is not None:
                axes.hlines(row, scale * it.low, scale * it.high, color=colour(0))
    left.axvline(0, color=GREY, linewidth=1)
    rows, limits = range(len(errors)), (len(errors) - 0.5, -0.5)
    left.set(
        yticks=rows,
        yticklabels=[translated(TITLES.get(it, it)) for it in errors],
        ylim=limits,
        xlabel=tr("bias, points" if scale > 1 else "bias"),
    )
    right.set(
        yticks=rows,
        yticklabels=[],
        ylim=limits,
        xlim=(0, None),
        xlabel=tr("one fold's error, points" if scale > 1 else "one fold's error"),
    )
    return [_error_table(errors, scale), Chart(f"splitters-{metric}", figure, tr("Nearer zero is better in both."))]


def write_trials(tried: list[Trial], draws: list[Draw], embedded: EmbeddedDataset, plan: Plan, folder: Path) -> None:
    trials = pd.concat([it.table for it in tried], ignore_index=True)
    dataset, target = embedded.dataset, embedded.dataset.target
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
    summary = data_summary("compare", dataset, embedded.units, lines)
    write_json(folder / "summary.json", summary | {"draws": len(draws), "draw_size": drawn, "splitters": found})
