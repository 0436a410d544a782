"""Samples to look at again: doubtful labels, and blank or badly exposed pictures."""

from collections import Counter

import numpy as np

from foldwise.checks.exposure import Exposure
from foldwise.checks.labels import LabelDoubts
from foldwise.report.blocks import Block, Gallery, Section, Table, Text
from foldwise.report.sections.audit_cards import Album, highest, not_run
from foldwise.words import counted

SHOWN = 16
MOST_ROWS = 6


def labels_section(doubts: LabelDoubts, album: Album) -> Section:
    title, classes = "Doubtful labels", album.dataset.classes
    if doubts.not_run:
        return Section(title, [not_run(doubts.not_run)])
    rows, checked = np.flatnonzero(doubts.doubtful), int(np.isfinite(doubts.label_doubt).sum())
    blocks: list[Block] = [
        Text(
            f"A model that never saw the sample's group clearly prefers another class for {len(rows):,} of "
            f"{counted(checked, 'sample')}. The label may be wrong, or the case may be hard. "
            "Nothing was dropped: dropping hard cases inflates the score."
            if len(rows)
            else f"No label is clearly doubtful among the {counted(checked, 'sample')} checked."
        )
    ]
    if doubts.unchecked_classes:
        names = ", ".join(classes[code] for code in doubts.unchecked_classes)
        blocks.append(Text(f"Not checked, as they come from too few groups: {names}.", "warning"))
    if len(rows):
        swaps = Counter((album.label(row), classes[doubts.suggested[row]]) for row in rows.tolist()).most_common(
            MOST_ROWS
        )
        cells = [[given, suggested, f"{count:,}"] for (given, suggested), count in swaps]
        blocks.append(Table(["Labelled", "Looks like", "Samples"], cells, "audit.csv scores every sample."))
    cards = [
        album.card([row], f"{album.label(row)}, looks like {classes[doubts.suggested[row]]}")
        for row in highest(doubts.label_doubt, doubts.doubtful, SHOWN)
    ]
    return Section(title, [*blocks, Gallery("The most doubtful", cards)])


def exposure_section(exposure: Exposure, album: Album) -> Section:
    faults = Counter(exposure.fault[exposure.flagged].tolist()).most_common()
    if not faults:
        return Section("Exposure", [Text("No sample is blank, or far darker, brighter or flatter than the rest.")])
    cards = [album.card([row], str(exposure.fault[row])) for row in highest(exposure.score, exposure.flagged, SHOWN)]
    listed = ", ".join(f"{count:,} {fault}" for fault, count in faults)
    return Section("Exposure", [Text(f"Flagged, and kept in the data: {listed}."), Gallery("The worst", cards)])
