"""The files of a split's output folder."""

from dataclasses import replace
from pathlib import Path

from foldwise.checks.copies import Joining
from foldwise.checks.survey import Survey
from foldwise.data.description import data_line, grouping_warning
from foldwise.evaluation.dealing import leaks_in_given_split
from foldwise.jobs.tables import write_csv, write_json
from foldwise.options.verbs import Split
from foldwise.report.answer_tables import excluded_table
from foldwise.report.blocks import Block, Page, Section, Text
from foldwise.report.outputs import data_summary, duplicates_table, folds_table
from foldwise.report.page import write_page
from foldwise.report.plan import Plan
from foldwise.report.sections.data import data_section, plan_section
from foldwise.report.sections.folds import folds_section, missing_classes
from foldwise.report.split_folders import write_folders
from foldwise.splitters.folds import Folds
from foldwise.splitters.table import balanced_columns
from foldwise.words import listed, paragraph, tr, translated


def write_split(surveyed: Survey, folds: Folds, request: Split, folder: Path) -> None:
    dataset, units, plan = surveyed.dataset, surveyed.units, Plan.of(surveyed, request, folds)
    table = folds_table(dataset, folds, units)
    if request.folders:
        images, rows = dataset.by_image()
        table["path"] = write_folders(images, replace(folds, names=folds.names[rows]), folder)
    write_json(folder / "plan.json", plan.to_json())
    write_csv(folder / "folds.csv", table)
    write_csv(folder / "excluded.csv", excluded_table(dataset))
    write_csv(folder / "duplicates.csv", duplicates_table(dataset, surveyed.duplicates))

    sizes = {name: int((folds.names == name).sum()) for name in folds.order}
    outcome = _outcome(surveyed, folds, sizes)
    leaks = leaks_in_given_split(surveyed) if folds.method == "given" else ()
    warnings = [line for line in (grouping_warning(dataset), *leaks) if line]
    verdict: list[Block] = [*(Text(line, "warning") for line in warnings), Text(outcome, "lead")]
    sections = [
        Section(tr("Verdict"), verdict),
        folds_section(dataset, folds, units, surveyed.embedding.features, balanced_columns(request)),
        data_section(dataset),
        plan_section(plan),
    ]
    write_page(Page(tr("Split"), data_line(dataset), sections), folder, pictures=request.pictures)
    said = [*warnings, data_line(dataset), outcome, *folds.notes, *missing_classes(dataset, folds)[:3]]
    lines = list(map(translated, said))
    write_json(folder / "summary.json", data_summary("split", dataset, units, lines) | {"folds": sizes})


def _outcome(surveyed: Survey, folds: Folds, sizes: dict[str, int]) -> str:
    if folds.is_holdout or folds.titles:
        told = listed(f"{folds.titles.get(name) or tr(name)} {size:,}" for name, size in sizes.items())
    else:
        told = tr(
            "{count} folds of {sizes} samples", count=len(sizes), sizes=listed(f"{it:,}" for it in sizes.values())
        )
    if folds.method == "given":
        return tr("Your own split was kept: {sizes}.", sizes=told)
    split = tr("Split by {splitter}: {sizes}.", splitter=folds.method, sizes=told)
    joining = Joining.of(surveyed.dataset, surveyed.duplicates, surveyed.units)
    return paragraph([split, joining.sentence, tr("Each of these is kept whole.")])
