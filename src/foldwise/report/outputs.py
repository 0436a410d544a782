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
from foldwise.display.page import write_page
from foldwise.jobs.files import write_csv, write_json
from foldwise.jobs.formats import FORMAT
from foldwise.report.answer_tables import excluded_table, predictions_table
from foldwise.report.outlines import write_masks
from foldwise.report.report import report_page
from foldwise.report.result import RunResult
from foldwise.report.verdict import verdict
from foldwise.splitters.folds import Folds
from foldwise.targets import target_summary
from foldwise.words import Language, speaking


def write_outputs(result: RunResult, folder: Path, *, pictures: bool) -> None:
    dataset, said = result.dataset, verdict(result)
    write_json(folder / "plan.json", result.plan.to_json())
    write_csv(folder / "excluded.csv", excluded_table(dataset))
    if result.folds and result.verb == "run":
        write_csv(folder / "folds.csv", folds_table(dataset, result.folds, result.units))
    if result.tested and result.verb != "audit":
        folds = result.folds.names[result.tested.rows] if result.folds else "test"
        table = predictions_table(dataset, result.tested, folds)
        table = table.assign(driven_by=table["id"].map(result.leads.name)) if result.leads else table
        if (result.verb == "evaluate" or result.adaptation) and result.leads and dataset.layout.clinical:
            table["unusual"] = table["id"].map(result.leads.unusual)
        if result.outlines:
            masks = {row: result.outlines[row] for row in result.tested.rows.tolist()}
            table.insert(1, "mask", write_masks(folder / "masks", dataset, masks))
        write_csv(folder / "predictions.csv", table)
    if result.leads and len(result.leads.measures):
        write_csv(folder / "measures.csv", result.leads.measures)
    if any(result.curves.values()):
        write_csv(folder / "curves.csv", curves_table(result.curves))
    if result.audit:
        write_csv(folder / "audit.csv", result.audit.table(dataset))
    if result.duplicates is not None:
        write_csv(folder / "duplicates.csv", duplicates_table(dataset, result.duplicates))
    if result.review:
        write_csv(folder / "changes.csv", result.review.changes)
    write_page(report_page(result, said), folder, pictures=pictures)
    summary = data_summary(result.verb, dataset, result.units, said.lines())
    summary |= {"data": said.data, "details": said.details()}
    write_json(folder / "summary.json", summary | _findings_summary(result))


def data_summary(verb: str, dataset: Dataset, units: Ints, lines: list[str]) -> dict[str, Any]:
    """What every summary.json starts with."""
    return {
        "format": FORMAT,
        "verb": verb,
        "verdict": lines,
        "samples": len(dataset),
        "images": sum(len(dataset.members(row)) for row in range(len(dataset))),
        **target_summary(dataset.target),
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


def _in_each_language(result: RunResult) -> Iterator[tuple[str, list[str]]]:
    """The app shows a corrected run's verdict in the reader's language."""
    for it in get_args(Language):
        with speaking(it):
            lines = verdict(result).lines()
        yield it, lines


def _findings_summary(result: RunResult) -> dict[str, Any]:
    summary: dict[str, Any] = {}
    if result.card:
        card = asdict(result.card)
        if card["sources"]:
            card["sources"][f"within_{result.dataset.target.main}"] = card["sources"].pop("within_score")
        scores = card.pop("scores")
        summary |= {"metrics": scores["metrics"], "per_class": scores["per_class"], "tested": scores["class_counts"]}
        summary |= card.pop("particulars") | card
    if result.transfer:
        summary["transfer"] = asdict(result.transfer)
    if result.adaptation:
        summary["adaptation"] = asdict(result.adaptation) | {"lineage": result.lineage}
    if result.review:
        summary["review"] = asdict(result.review.summary) | {"verdicts": dict(_in_each_language(result))}
    return summary | ({"audit": result.audit.summary(result.dataset)} if result.audit else {})
