"""The files of an output folder."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Flags, Floats, Ints
from foldwise.checks.audit import Audit
from foldwise.checks.duplicates import Duplicates
from foldwise.data.dataset import Dataset
from foldwise.jobs.formats import FORMAT
from foldwise.jobs.tables import write_csv, write_json
from foldwise.report.account import Account, Tested
from foldwise.report.page import write_page
from foldwise.report.report import report_page
from foldwise.report.verdict import verdict
from foldwise.splitters.folds import Folds


def write_outputs(account: Account, folder: Path, *, pictures: bool) -> None:
    dataset, said = account.dataset, verdict(account)
    write_json(folder / "plan.json", account.plan.to_json())
    write_csv(folder / "excluded.csv", excluded_table(dataset))
    if account.folds and account.verb == "run":
        write_csv(folder / "folds.csv", folds_table(dataset, account.folds, account.units))
    if account.tested and account.verb != "audit":
        write_csv(folder / "predictions.csv", _predictions_table(account, account.tested))
    if any(account.curves.values()):
        write_csv(folder / "curves.csv", curves_table(account.curves))
    if account.audit:
        write_csv(folder / "audit.csv", _audit_table(dataset, account.audit))
        write_csv(folder / "duplicates.csv", duplicates_table(dataset, account.audit.duplicates))
    write_page(report_page(account, said), folder, pictures=pictures)
    summary = data_summary(account.verb, dataset, account.units, said.lines()) | {"classes": account.classes}
    write_json(folder / "summary.json", summary | _findings_summary(account))


def data_summary(verb: str, dataset: Dataset, units: Ints, lines: list[str]) -> dict[str, Any]:
    """What every summary.json starts with."""
    return {
        "format": FORMAT,
        "verb": verb,
        "verdict": lines,
        "samples": len(dataset),
        "classes": dataset.classes,
        "groups": None if dataset.groups is None else len(set(dataset.groups)),
        "groups_are_pseudonyms": dataset.groups_are_pseudonyms,
        "units": len(np.unique(units)),
        "excluded": len(dataset.excluded),
        "notes": dataset.notes,
    }


def excluded_table(dataset: Dataset) -> pd.DataFrame:
    return pd.DataFrame([(it.id, it.reason) for it in dataset.excluded], columns=["id", "reason"])


def folds_table(dataset: Dataset, folds: Folds, units: Ints) -> pd.DataFrame:
    """With no groups given, a sample's group is its unit, so that copies still share one."""
    groups = dataset.groups or [f"unit-{unit}" for unit in units]
    table = pd.DataFrame(
        {"id": dataset.ids, "label": dataset.labels, "group": groups, "fold": folds.names, "unit": units}
    )
    return table.assign(held_out=table["fold"].map(folds.title)) if folds.titles else table


def duplicates_table(dataset: Dataset, duplicates: Duplicates) -> pd.DataFrame:
    ids = np.array(dataset.ids, dtype=object)
    pairs = {"id_a": ids[duplicates.a], "id_b": ids[duplicates.b], "score": duplicates.score, "kind": duplicates.kind}
    return pd.DataFrame(pairs)


def curves_table(curves: dict[str, dict[str, list[float]]]) -> pd.DataFrame:
    folds = {name: pd.DataFrame(it).rename(index=lambda row: row + 1) for name, it in curves.items()}
    return pd.concat(folds, names=["fold", "epoch"]).reset_index()


def answer_columns(
    classes: tuple[str, ...], predicted: Ints, probabilities: Floats, candidates: Flags
) -> dict[str, Any]:
    names = np.array(classes, dtype=object)
    return {
        "predicted": names[predicted],
        **{f"p_{name}": probabilities[:, code] for code, name in enumerate(classes)},
        "candidates": ["|".join(names[row]) for row in candidates],
    }


def _predictions_table(account: Account, tested: Tested) -> pd.DataFrame:
    predictions, classes = tested.predictions, account.classes
    table = pd.DataFrame(
        {
            "id": np.array(account.dataset.ids, dtype=object)[tested.rows],
            "label": np.array(classes, dtype=object)[predictions.labels],
            "fold": account.folds.names[tested.rows] if account.folds else "test",
            **answer_columns(classes, predictions.predicted, predictions.probabilities, tested.candidates),
            **{f"score_{name}": predictions.scores[:, code] for code, name in enumerate(classes)},
            "unit": predictions.units,
        }
    )
    if tested.rarity is not None:
        return table.assign(rarity=tested.rarity, unfamiliar=tested.unfamiliar)
    return table.assign(crosses_split=tested.crossing) if tested.crossing.any() else table


def _audit_table(dataset: Dataset, audit: Audit) -> pd.DataFrame:
    """A flag is left empty where its check could not run."""
    doubts, rarity = audit.labels, audit.rarity

    def flag(flags: Flags, scores: Floats) -> pd.Series:
        return pd.Series(flags, dtype="boolean").mask(np.isnan(scores))

    return pd.DataFrame(
        {
            "id": dataset.ids,
            "label": dataset.labels,
            "label_doubt": doubts.label_doubt,
            "doubtful": flag(doubts.doubtful, doubts.label_doubt),
            "suggested": np.where(np.isnan(doubts.label_doubt), "", np.array(dataset.classes)[doubts.suggested]),
            "rarity": rarity.rarity,
            "rare": flag(rarity.rare, rarity.rarity),
            "exposure": audit.exposure.fault,
        }
    )


def _findings_summary(account: Account) -> dict[str, Any]:
    summary: dict[str, Any] = {}
    if account.tested:
        card = asdict(account.tested.scorecard)
        scores = card.pop("scores")
        summary |= {"metrics": scores["metrics"], "per_class": scores["per_class"], "tested": scores["class_counts"]}
        summary |= card
    if audit := account.audit:
        found = [{"name": it.name, "auc": float(it.auc)} for it in audit.shortcuts.found]
        summary["audit"] = {
            "duplicate_pairs": {
                kind: int((audit.duplicates.kind == kind).sum()) for kind in ("exact", "near", "possible")
            },
            "doubtful_labels": None if audit.labels.not_run else int(audit.labels.doubtful.sum()),
            "rare_samples": None if audit.rarity.not_run else int(audit.rarity.rare.sum()),
            "badly_exposed": int(audit.exposure.flagged.sum()),
            "shortcuts": None if audit.shortcuts.not_run else found,
        }
    return summary
