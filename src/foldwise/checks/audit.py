"""The data checks together, and what to fix first."""

from typing import Any

import pandas as pd

from foldwise.checks.contract import AuditInput, Check, Checker, Finding
from foldwise.checks.duplicates import DUPLICATES, Duplicates
from foldwise.checks.exposure import EXPOSURE
from foldwise.checks.labels import LABELS
from foldwise.checks.rarity import RARE
from foldwise.checks.shortcuts import SHORTCUTS, Shortcuts
from foldwise.data.dataset import Dataset
from foldwise.embeddings.rarity import Rarity
from foldwise.words import paragraph, tr

CHECKERS: tuple[Checker[Any], ...] = (DUPLICATES, LABELS, RARE, SHORTCUTS, EXPOSURE)
UNCHECKED = 0.7  # the gravity of a check that could not run: its silence must not read as a clean result


class AuditResult:
    def __init__(self, *evidence: Any) -> None:
        """What each of CHECKERS found, in their order."""
        self.evidence = dict(zip(CHECKERS, evidence, strict=True))
        self.duplicates: Duplicates = self.evidence[DUPLICATES]
        self.rarity: Rarity = self.evidence[RARE]
        self.shortcuts: Shortcuts = self.evidence[SHORTCUTS]

    def checks(self, dataset: Dataset) -> dict[str, Check]:
        return {checker.name: checker.answer(found, dataset) for checker, found in self.evidence.items()}

    def table(self, dataset: Dataset) -> pd.DataFrame:
        """audit.csv."""
        columns = {name: cells for check in self.checks(dataset).values() for name, cells in check.columns.items()}
        return pd.DataFrame({"id": dataset.ids, "label": dataset.target.spell(dataset.truth)} | columns)

    def summary(self, dataset: Dataset) -> dict[str, Any]:
        """The "audit" of summary.json. A check that could not run has None, never a clean result."""
        checks = self.checks(dataset).values()
        return {key: None if check.not_run else value for check in checks for key, value in check.summary.items()}


def run_checks(given: AuditInput) -> AuditResult:
    return AuditResult(*(checker.examine(given) for checker in CHECKERS))


def findings(audit: AuditResult, dataset: Dataset) -> list[Finding]:
    """The things to fix, and any check that could not run, worst first."""
    checks = audit.checks(dataset)
    found = [it for check in checks.values() for it in check.findings]
    not_run = [
        tr("The check for {name} could not run: {why}.", name=tr(name), why=tr(it.not_run))
        for name, it in checks.items()
        if it.not_run
    ]
    is_news = any(it.not_run and not it.is_told for it in checks.values())
    found += [Finding(UNCHECKED if is_news else 0.0, paragraph(not_run))] if not_run else []
    return sorted(found, key=lambda it: -it.gravity)
