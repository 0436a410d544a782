"""The data checks' part of a report."""

from collections.abc import Sequence

from foldwise.checks.audit import Audit
from foldwise.core.arrays import Flags
from foldwise.core.dataset import Dataset
from foldwise.core.embedding import Glance
from foldwise.reporting.blocks import Section
from foldwise.reporting.sections.audit_cards import Album
from foldwise.reporting.sections.audit_duplicates import duplicates_section
from foldwise.reporting.sections.audit_rarity import rarity_section
from foldwise.reporting.sections.audit_samples import exposure_section, labels_section
from foldwise.reporting.sections.audit_shortcuts import shortcuts_section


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
