"""The files of an output folder."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from foldwise.arrays import Ints
from foldwise.checks.duplicates import Duplicates
from foldwise.data.dataset import Dataset
from foldwise.jobs.formats import FORMAT
from foldwise.jobs.tables import write_csv, write_json
from foldwise.report.account import Account
from foldwise.report.answer_tables import excluded_table, predictions_table
from foldwise.report.blocks import Page
from foldwise.report.page import write_page
from foldwise.report.report import report_page
from foldwise.report.verdict import verdict
from foldwise.splitters.folds import Folds
from foldwise.words import Language, speaking


def write_outputs(account: Account, folder: Path, *, pictures: bool) -> Page:
    """Returns the report's page, which the paper draws on."""
    dataset, said = account.dataset, verdict(account)
    write_json(folder / "plan.json", account.plan.to_json())
    write_csv(folder / "excluded.csv", excluded_table(dataset))
    if account.folds and account.verb == "run":
        write_csv(folder / "folds.csv", folds_table(dataset, account.folds, account.units))
    if account.tested and account.verb != "audit":
        folds = account.folds.names[account.tested.rows] if account.folds else "test"
        table = predictions_table(dataset, account.tested, folds)
        table = table.assign(driven_by=table["id"].map(account.leads.name)) if account.leads else table
        if account.verb == "evaluate" and account.leads and dataset.layout.clinical:
            table["unusual"] = table["id"].map(account.leads.unusual)
        write_csv(folder / "predictions.csv", table)
    if any(account.curves.values()):
        write_csv(folder / "curves.csv", curves_table(account.curves))
    if account.audit:
        write_csv(folder / "audit.csv", account.audit.table(dataset))
    if account.duplicates is not None:
        write_csv(folder / "duplicates.csv", duplicates_table(dataset, account.duplicates))
    if account.review:
        write_csv(folder / "changes.csv", account.review.changes)
    write_page(page := report_page(account, said), folder, pictures=pictures)
    summary = data_summary(account.verb, dataset, account.units, said.lines())
    summary |= {"data": said.data, "details": said.details()}
    write_json(folder / "summary.json", summary | _findings_summary(account))
    return page


def data_summary(verb: str, dataset: Dataset, units: Ints, lines: list[str]) -> dict[str, Any]:
    """What every summary.json starts with."""
    return {
        "format": FORMAT,
        "verb": verb,
        "verdict": lines,
        "samples": len(dataset),
        "images": sum(len(dataset.members(row)) for row in range(len(dataset))),
        "target": dataset.target.kind,
        "classes": dataset.target.names,
        "groups": None if dataset.groups is None else len(set(dataset.groups)),
        "groups_are_pseudonyms": dataset.groups_are_pseudonyms,
        "units": len(np.unique(units)),
        "excluded": len(dataset.excluded),
        "notes": dataset.notes,
    }


def folds_table(dataset: Dataset, folds: Folds, units: Ints) -> pd.DataFrame:
    """With no groups given, a sample's group is its unit, so that copies still share one."""
    groups = dataset.groups or [f"unit-{unit}" for unit in units]
    table = pd.DataFrame(
        {
            "id": dataset.ids,
            "label": dataset.target.spell(dataset.truth),
            "group": groups,
            "fold": folds.names,
            "unit": units,
        }
    )
    if dataset.are_cases:
        images, rows = dataset.by_image()
        table = table.iloc[rows].assign(id=images.ids, case=np.array(dataset.ids)[rows]).reset_index(drop=True)
        table = table.assign(view=[it.view for (it,) in images.held or ()]) if dataset.layout.views else table
    return table.assign(held_out=table["fold"].map(folds.title)) if folds.titles else table


def duplicates_table(dataset: Dataset, duplicates: Duplicates) -> pd.DataFrame:
    ids = np.array(dataset.ids, dtype=object)
    pairs = {"id_a": ids[duplicates.a], "id_b": ids[duplicates.b], "score": duplicates.score, "kind": duplicates.kind}
    return pd.DataFrame(pairs)


def curves_table(curves: dict[str, dict[str, list[float]]]) -> pd.DataFrame:
    folds = {name: pd.DataFrame(it).rename(index=lambda row: row + 1) for name, it in curves.items()}
    return pd.concat(folds, names=["fold", "epoch"]).reset_index()


def _in_each_language(account: Account) -> Iterator[tuple[str, list[str]]]:
    """The app shows a corrected run's verdict in the reader's language."""
    for it in get_args(Language):
        with speaking(it):
            lines = verdict(account).lines()
        yield it, lines


def _findings_summary(account: Account) -> dict[str, Any]:
    summary: dict[str, Any] = {}
    if account.card:
        card = asdict(account.card)
        if card["sources"]:
            card["sources"][f"within_{account.dataset.target.main}"] = card["sources"].pop("within_score")
        scores = card.pop("scores")
        summary |= {"metrics": scores["metrics"], "per_class": scores["per_class"], "tested": scores["class_counts"]}
        summary |= card
    if account.review:
        summary["review"] = asdict(account.review.summary) | {"verdicts": dict(_in_each_language(account))}
    return summary | ({"audit": account.audit.summary(account.dataset)} if account.audit else {})
