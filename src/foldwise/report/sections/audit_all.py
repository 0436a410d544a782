"""The data checks' part of a report."""

from collections.abc import Callable, Sequence
from typing import Any

from foldwise.arrays import Flags
from foldwise.checks.audit import Audit
from foldwise.checks.contract import Check, Checker
from foldwise.checks.copies import DUPLICATES
from foldwise.checks.labels import LABELS
from foldwise.checks.rare import RARE
from foldwise.checks.shortcuts import SHORTCUTS
from foldwise.data.dataset import Dataset
from foldwise.data.glancing import Glance
from foldwise.report.blocks import Block, Section, Text
from foldwise.report.sections.audit_cards import Album
from foldwise.report.sections.audit_duplicates import duplicates_blocks
from foldwise.report.sections.audit_rarity import rarity_blocks
from foldwise.report.sections.audit_samples import labels_blocks, plain_blocks
from foldwise.report.sections.audit_shortcuts import shortcuts_blocks
from foldwise.words import capitalised, tr

# These come first, in this order. Any other check is shown by its flagged samples.
OWN_BLOCKS: dict[Checker[Any], Callable[[Any, Check, Album], list[Block]]] = {
    SHORTCUTS: shortcuts_blocks,
    DUPLICATES: duplicates_blocks,
    LABELS: labels_blocks,
    RARE: rarity_blocks,
}


def audit_sections(
    audit: Audit, dataset: Dataset, glances: Sequence[Glance], correct: Flags | None = None
) -> list[Section]:
    """`correct` says of every sample whether its out-of-fold prediction was right."""
    album, checks, sections = Album(dataset, glances, correct), audit.checks(dataset), []
    for checker in OWN_BLOCKS | audit.evidence:
        check, show = checks[checker.name], OWN_BLOCKS.get(checker, plain_blocks)
        not_run: list[Block] = [Text(tr("This check could not run: {why}.", why=check.not_run), "warning")]
        blocks = not_run if check.not_run else show(audit.evidence[checker], check, album)
        # The table of shortcuts names columns that the user did not. The methods tell what it found.
        sections.append(
            Section(capitalised(checker.name), blocks, in_paper=None if checker is SHORTCUTS else "supplement")
        )
    return sections
