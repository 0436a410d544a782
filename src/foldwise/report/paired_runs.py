"""The files of `compare --runs`."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foldwise.display.blocks import Page, Section
from foldwise.display.lines import Line, Rank, fold, verdict_blocks
from foldwise.display.numbers import value
from foldwise.display.page import write_page
from foldwise.evaluation.finished_runs import PairedRuns
from foldwise.jobs.files import write_csv, write_json
from foldwise.jobs.formats import FORMAT, versions
from foldwise.report.comparison import comparison_lines, comparison_sections, comparison_summary, finding, write_scores
from foldwise.report.numbers import headline
from foldwise.targets import target_summary
from foldwise.words import counted, listed, paragraph, tr


def write_paired_runs(paired: PairedRuns, options: dict[str, Any], folder: Path) -> None:
    comparison, first = paired.comparison, paired.runs[0]
    target, units = first.target, len(np.unique(first.tested.units))
    data = tr(
        "{cases} that every run tested, in {groups}.",
        cases=counted(len(first.ids), "case"),
        groups=counted(units, "group"),
    )
    compared = (it for it in comparison_lines(comparison) if it.rank != Rank.HEADLINE)
    shown, folded = fold([*_scores(paired), *compared, *_on_the_pairing(paired)])
    sections = [Section(tr("Verdict"), verdict_blocks(shown, folded)), *comparison_sections(comparison)]
    summary = {
        "format": FORMAT,
        "verb": "compare",
        "data": data,
        "verdict": [it.text for it in shown],
        "details": [it.text for it in folded],
        "samples": len(first.ids),
        **target_summary(target),
        "units": units,
        "unpaired": paired.unpaired,
        "own_scores": {run.title: {it: asdict(run.metrics[it]) for it in target.headline} for run in paired.runs},
        "same_folds": paired.same_folds,
        "relabelled": paired.relabelled,
    }
    if other := paired.on_last_labels:
        tables = [block for section in comparison_sections(other) for block in section.blocks]
        sections.append(Section(tr("On the labels of {run}", run=paired.last.title), tables))
        summary["on_last_labels"] = comparison_summary(other)
    write_json(folder / "plan.json", {"format": FORMAT, "options": options, "versions": versions()})
    write_csv(folder / "predictions.csv", _predictions(paired))
    write_scores(comparison, folder)
    write_page(Page(tr("Runs compared"), data, sections), folder, pictures=options["pictures"])
    write_json(folder / "summary.json", summary | comparison_summary(comparison))


def _scores(paired: PairedRuns) -> Iterator[Line]:
    """Dropped cases and changed labels can flatter any run, so then each is headed by the score that it reported."""
    target, is_changed = paired.comparison.target, paired.relabelled or any(paired.unpaired.values())
    for run, arm in zip(paired.runs, paired.comparison.arms, strict=True):
        title = tr("{run}, on its own cases and labels", run=run.title) if is_changed else run.title
        scores = headline(target, run.metrics if is_changed else arm.metrics)
        said = [tr("{measured}: {scores}.", measured=title, scores=scores)]
        if run.before_review:
            metric, before = tr(target.metrics[target.main].title), value(run.before_review[target.main])
            said.append(tr("Before its review, {metric} was {score}.", metric=metric, score=before))
        yield Line(Rank.HEADLINE, paragraph(said))


def _on_the_pairing(paired: PairedRuns) -> Iterator[Line]:
    first, last = paired.runs[0], paired.last
    if other := paired.on_last_labels:
        said = tr(
            "The runs differ in the labels of {cases}, and are compared on those of {first}. On those of {last}, "
            "which flatter a model if they were changed after seeing its answers:",
            cases=counted(paired.relabelled, "case"),
            first=first.title,
            last=last.title,
        )
        ends = next(it for it in other.differences if it.second.model == last.title)
        yield Line(Rank.CAVEAT, paragraph([said, finding(first.target, ends)]), warns=True)
    if ungrouped := [it.title for it in paired.runs if not it.is_grouped]:
        said = tr(
            "No patients were named in {runs}. If any patient has several samples, the score there is too high.",
            runs=listed(ungrouped),
        )
        yield Line(Rank.CAVEAT, said, warns=True)
    if first.holds_out_sources:
        yield Line(Rank.CAVEAT, tr("Each score is the mean within sources that were held out in turn."))
    if others := [f"{title} {count:,}" for title, count in paired.unpaired.items() if count]:
        said = tr(
            "The differences and the tables leave out cases that not every run tested: {counts}. If those were dropped "
            "after seeing a model's mistakes, the rest flatter it.",
            counts=listed(others),
        )
        yield Line(Rank.CAVEAT, said, warns=True)
    if not paired.same_folds:
        said = tr(
            "The runs have different folds, which adds noise to the difference. --folds-from makes them the same."
        )
        yield Line(Rank.NEWS, said)


def _predictions(paired: PairedRuns) -> pd.DataFrame:
    """With each run's own labels."""
    target, tables = paired.comparison.target, []
    for run in paired.runs:
        case = {"model": run.title, "id": paired.runs[0].ids, "label": target.spell(run.tested.truth)}
        answer = {"fold": run.fold_names, "predicted": target.spell(run.tested.predicted), "unit": run.tested.units}
        tables.append(pd.DataFrame(case | answer))
    return pd.concat(tables, ignore_index=True)
