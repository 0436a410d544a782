"""Samples to look at again: doubtful labels, and whatever else a check flags."""

from collections import Counter

import numpy as np

from foldwise.checks.contract import Check
from foldwise.report.blocks import Block, Table, Text
from foldwise.report.sections.audit_cards import Album
from foldwise.targets.contract import Doubts
from foldwise.words import counted, listed, tr

MOST_ROWS = 6


def labels_blocks(doubts: Doubts, check: Check, album: Album) -> list[Block]:
    dataset, suggestions = album.dataset, album.dataset.target.say(doubts.suggested)
    rows, checked = np.flatnonzero(doubts.doubtful), int(np.isfinite(doubts.score).sum())
    blocks: list[Block] = [
        Text(
            tr(
                "A model that never saw the sample's group clearly prefers another label for {count:,} of {samples}. "
                "The label may be wrong, or the case may be hard. Nothing was dropped: dropping hard cases inflates "
                "the score.",
                count=len(rows),
                samples=counted(checked, "sample"),
            )
            if len(rows)
            else tr("No label is clearly doubtful among the {samples} checked.", samples=counted(checked, "sample"))
        )
    ]
    if len(unchecked := np.unique(dataset.codes()[np.isnan(doubts.score)])):
        names = listed(dataset.classes[code] for code in unchecked)
        blocks.append(Text(tr("Not checked, as they come from too few groups: {names}.", names=names), "warning"))
    if len(rows):
        swaps = Counter((album.label(row), suggestions[row]) for row in rows.tolist()).most_common(MOST_ROWS)
        cells = [[given, suggested, f"{count:,}"] for (given, suggested), count in swaps]
        blocks.append(
            Table(
                [tr("Labelled"), tr("Looks like"), tr("Samples")],
                cells,
                tr("The commonest doubts about labels. audit.csv scores every sample."),
            )
        )
    return [*blocks, album.worst(tr("The most doubtful"), check)]


def plain_blocks(evidence: object, check: Check, album: Album) -> list[Block]:
    """For a check with nothing to show but its flagged samples."""
    if not check.flagged.any():
        return [
            Text(
                tr(
                    "None of the {samples} checked was flagged.",
                    samples=counted(int(np.isfinite(check.score).sum()), "sample"),
                )
            )
        ]
    reasons = Counter(check.reason[check.flagged].tolist()).most_common()
    tally = listed(tr("{count:,} {reason}", count=count, reason=reason) for reason, count in reasons)
    return [Text(tr("Flagged, and kept in the data: {reasons}.", reasons=tally)), album.worst(tr("The worst"), check)]
