"""The data checks together, and what to fix first."""

from dataclasses import dataclass

from foldwise.checks.duplicates import Duplicates
from foldwise.checks.exposure import Exposure
from foldwise.checks.labels import LabelDoubts
from foldwise.checks.rarity import Rarity
from foldwise.checks.shortcuts import Shortcuts
from foldwise.core.dataset import Dataset


@dataclass(frozen=True)
class Audit:
    """Every array is in the data set's order."""

    duplicates: Duplicates
    labels: LabelDoubts
    rarity: Rarity
    shortcuts: Shortcuts
    exposure: Exposure


def findings(audit: Audit, dataset: Dataset) -> list[str]:
    """The few things to fix first, worst first, in sentences that name no sample."""
    return [f"{it.name} alone predicts the label (AUC {it.auc:.2f})." for it in audit.shortcuts.found]
