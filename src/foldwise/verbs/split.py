from pathlib import Path
from typing import Any

import pandas as pd

from foldwise.checks.survey import Survey, require_samples, survey
from foldwise.data import read_dataset
from foldwise.data.description import data_line, grouping_warning
from foldwise.data.identity import dataset_key
from foldwise.evaluation.dealing import check_split, leaks_in_given_split, make_folds
from foldwise.jobs.job import open_job
from foldwise.jobs.result import Result
from foldwise.jobs.tables import write_csv, write_json
from foldwise.options.common import FeatureOptions, JobOptions
from foldwise.options.data import DataOptions
from foldwise.options.keywords import Options
from foldwise.options.split import FolderOptions, SplitOptions
from foldwise.report.blocks import Block, Page, Section, Text
from foldwise.report.outputs import data_summary, duplicates_table, excluded_table, folds_table
from foldwise.report.page import write_page
from foldwise.report.plan import Plan
from foldwise.report.sections.data import data_section, plan_section
from foldwise.report.sections.folds import folds_section, missing_classes
from foldwise.report.split_folders import write_folders
from foldwise.splitters.folds import Folds
from foldwise.splitters.table import balanced_columns, reason_for
from foldwise.words import counted


def split(data: Any, *, out: str | Path, **keywords: Any) -> Result:
    """Deal folds, or a train/val/test split, that keep patients and duplicates together and represent the data.

    `data` is a path, an array or a DataFrame. The keywords are the flags of `foldwise split`.
    """
    options = Options(keywords, DataOptions, SplitOptions, FolderOptions, FeatureOptions, JobOptions)
    seed, device = options[JobOptions].seed, options[FeatureOptions].device
    with open_job(out, options, data) as job:
        dataset = read_dataset(data, options[DataOptions])
        require_samples(dataset)
        check_split(options[SplitOptions], dataset)
        if finished := job.begin("split", options.to_json(), dataset_key(dataset)):
            return finished
        surveyed = survey(dataset, options[FeatureOptions], options[DataOptions].window)
        folds = make_folds(surveyed, options[SplitOptions], seed=seed, device=device, checkpoints=job.work / "folds")
        table = folds_table(surveyed.dataset, folds, surveyed.units)
        if options[FolderOptions].folders:
            table["path"] = write_folders(surveyed.dataset, folds, job.staging)
        _write_outputs(surveyed, folds, table, options, job.staging)
        return job.publish()


def _write_outputs(surveyed: Survey, folds: Folds, table: pd.DataFrame, options: Options, folder: Path) -> None:
    dataset, backbone, units = surveyed.dataset, surveyed.backbone, surveyed.units
    plan = Plan(
        None,
        backbone.pin.to_json(),
        backbone.preprocessing,
        options[JobOptions].seed,
        folds.method,
        reasons=surveyed.reasons | {"splitter": reason_for(folds)},
        options=options.to_json(),
    )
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
        Section("Verdict", verdict),
        folds_section(dataset, folds, units, surveyed.embedding.features, balanced_columns(options[SplitOptions])),
        data_section(dataset),
        plan_section(plan),
    ]
    write_page(Page("Split", data_line(dataset), sections), folder, pictures=options[JobOptions].pictures)
    lines = [*warnings, data_line(dataset), outcome, *folds.notes, *missing_classes(dataset, folds)[:3]]
    write_json(folder / "summary.json", data_summary("split", dataset, units, lines) | {"folds": sizes})


def _outcome(surveyed: Survey, folds: Folds, sizes: dict[str, int]) -> str:
    if folds.is_holdout or folds.titles:
        listed = ", ".join(f"{folds.title(name)} {size:,}" for name, size in sizes.items())
    else:
        listed = f"{len(sizes)} folds of {', '.join(f'{size:,}' for size in sizes.values())} samples"
    if folds.method == "given":
        return f"Your own split was kept: {listed}."
    pairs = counted(int(surveyed.duplicates.confident.sum()), "pair")
    whole = "Groups and duplicates" if surveyed.dataset.groups is not None else "Duplicates"
    return f"Split by {folds.method}: {listed}. {whole} ({pairs} found) are kept together."
