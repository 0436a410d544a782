"""The data checks' part of a report."""

from collections.abc import Sequence

from foldwise.arrays import Flags
from foldwise.checks.audit import Audit
from foldwise.data.dataset import Dataset
from foldwise.data.glancing import Glance
from foldwise.report.blocks import Section
from foldwise.report.sections.audit_cards import Album
from foldwise.report.sections.audit_duplicates import duplicates_section
from foldwise.report.sections.audit_rarity import rarity_section
from foldwise.report.sections.audit_samples import exposure_section, labels_section
from foldwise.report.sections.audit_shortcuts import shortcuts_section


def audit_sections(
    audit: Audit, dataset: Dataset, glances: Sequence[Glance], correct: Flags | None = None
) -> list[Section]:
    """`correct` says of every sample whether its out-of-fold prediction was right."""
    album = Album(dataset, glances)
    return [
        shortcuts_section(audit.shortcuts, dataset.classes),
        duplicates_section(audit.duplicates, album),
        labels_section(audit.labels, album),
        exposure_section(audit.exposure, album),
        rarity_section(audit.rarity, album, correct),
    ]
