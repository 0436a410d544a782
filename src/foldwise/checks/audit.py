"""The data checks together, and what to fix first."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.checks.duplicates import Duplicates
from foldwise.checks.exposure import Exposure
from foldwise.checks.labels import LabelDoubts
from foldwise.checks.rarity import Rarity
from foldwise.checks.shortcuts import Shortcuts
from foldwise.data.dataset import Dataset
from foldwise.words import counted

MOST_FINDINGS = 5


@dataclass(frozen=True)
class Audit:
    """Every array is in the data set's order."""

    duplicates: Duplicates
    labels: LabelDoubts
    rarity: Rarity
    shortcuts: Shortcuts
    exposure: Exposure


def findings(audit: Audit, dataset: Dataset) -> list[str]:
    """The few things to fix first, worst first, then any check that could not run. No sample is named."""
    ranked = [*_leaks(audit.duplicates, dataset), *_shortcuts(audit.shortcuts), *_samples(audit, dataset)]
    sentences = [sentence for _, sentence in sorted(ranked, key=lambda finding: -finding[0])][:MOST_FINDINGS]
    not_run = {
        "doubtful labels": audit.labels.not_run,
        "shortcuts": audit.shortcuts.not_run,
        "rare samples": audit.rarity.not_run,
    }
    return sentences + [f"The check for {name} could not run: {why}." for name, why in not_run.items() if why]


# Each finding comes with its gravity: about 1 when it undoes the score, and near 0 when it is housekeeping.


def _leaks(duplicates: Duplicates, dataset: Dataset) -> Iterator[tuple[float, str]]:
    if dataset.parts and (count := duplicates.differing(dataset.parts).sum()):
        yield 1.0, f"Your own split has copies on both sides ({counted(count, 'pair')}). Keep each picture in one part."
    if duplicates.held_back:
        advice = "Give the patient of each sample with --group." if dataset.groups is None else "Check the groups."
        yield (
            0.95,
            (
                f"Near copies link so much of the data that {counted(duplicates.held_back, 'pair')} could not be "
                f"kept in one fold, so the score may be too high. {advice}"
            ),
        )
    if dataset.labels and (count := duplicates.differing(dataset.labels).sum()):
        yield 0.6, f"Copies of one picture have different labels ({counted(count, 'pair')}). Decide which is right."
    if dataset.groups and (count := duplicates.differing(dataset.groups).sum()):
        yield (
            0.3,
            (
                f"Copies of one picture are filed under different groups ({counted(count, 'pair')}). "
                "They count as one group here; correct the ids at their source."
            ),
        )
    if dataset.groups is None and (count := duplicates.confident.sum()):
        yield (
            0.3,
            (
                f"The data holds exact or near copies ({counted(count, 'pair')}). "
                "They count as one group here; keep them together in any split of your own."
            ),
        )


def _shortcuts(shortcuts: Shortcuts) -> Iterator[tuple[float, str]]:
    sources = [it for it in shortcuts.found if it.fact.named_as_source]
    in_pictures = [it for it in shortcuts.found if it.fact.column is None]
    columns = [it for it in shortcuts.found if it.fact.column is not None and not it.fact.named_as_source]
    for found, weight, advice in (
        (sources, 1.0, "A model can learn the source in place of the disease: collect every class from every source."),
        (in_pictures, 0.95, "A model can score well on this alone, so judge it by how far it beats that figure."),
        (columns, 0.45, "The model never sees the table, but check whether this shows in the pictures."),
    ):
        if found:
            first, *others = found
            sentence = f"{first.name[0].upper()}{first.name[1:]} alone predicts the label (AUC {first.auc:.2f})"
            if others:
                listed = " and ".join(f"{it.name} ({it.auc:.2f})" for it in others[:2])
                sentence += f", as {'do' if len(others) > 1 else 'does'} {listed}"
            yield weight * first.auc, f"{sentence}. {advice}"


def _samples(audit: Audit, dataset: Dataset) -> Iterator[tuple[float, str]]:
    for flags, gravity, what, advice in (
        (audit.exposure.flagged, 0.4, "blank or badly exposed", "Replace or remove what cannot be read."),
        (audit.labels.doubtful, 0.4, "doubtfully labelled", "Have an expert look again; none was dropped."),
        (audit.rarity.rare & ~audit.exposure.flagged, 0.1, "unlike the rest", "Check for files that do not belong."),
    ):
        if count := int(np.sum(flags)):
            subject = f"{counted(count, 'sample')} {'is' if count == 1 else 'are'}"
            yield gravity + min(2 * count / len(dataset), 0.3), f"{subject} {what}. {advice}"
