"""Copies, side by side."""

import numpy as np

from foldwise.arrays import Flags
from foldwise.checks.contract import Check
from foldwise.checks.copies import conflicts
from foldwise.checks.duplicates import Duplicates
from foldwise.report.blocks import Block, Figures, Gallery, Text
from foldwise.report.sections.audit_cards import Album
from foldwise.words import counted

PAIRS_SHOWN = 8
KINDS = {
    "exact": "the same pixels; kept in one fold",
    "near": "the same picture, edited; kept in one fold",
    "alike": "perhaps one patient or scene; kept in one fold",
    "possible": "a resemblance only; for you to judge",
}


def duplicates_blocks(duplicates: Duplicates, check: Check, album: Album) -> list[Block]:
    if not len(duplicates):
        return [Text("No exact or near copy was found.")]
    dataset = album.dataset
    counts = [(f"{kind.title()} pairs", f"{(duplicates.kind == kind).sum():,}", note) for kind, note in KINDS.items()]
    blocks: list[Block] = [Figures(counts)]
    if duplicates.held_back:
        pairs = counted(duplicates.held_back, "pair")
        blocks.append(Text(f"Listed as possible, lest one chain of look-alikes swallow the data: {pairs}.", "warning"))

    def gallery(title: str, pairs: Flags) -> Gallery:
        cards = []
        for pair in np.flatnonzero(pairs)[:PAIRS_SHOWN]:
            rows = duplicates.a[pair], duplicates.b[pair]
            labels = " and ".join(dict.fromkeys(album.label(row) for row in rows))
            cards.append(album.card(rows, f"{duplicates.kind[pair]}: {labels}"))
        return Gallery(title, cards)

    galleries, shown = [], np.zeros(len(duplicates), dtype=bool)
    for conflict in conflicts(duplicates, dataset):
        blocks.append(Text(f"{conflict.what}.", "warning"))
        galleries.append(gallery(conflict.what, conflict.pairs & ~shown))
        shown |= conflict.pairs
    # A possible pair within one group is in one fold whatever it is, so it is not worth a look.
    open_question = ~duplicates.confident & duplicates.differing(dataset.groups or dataset.ids)
    galleries.append(gallery("Other copies" if shown.any() else "Copies", duplicates.copies & ~shown))
    galleries.append(gallery("So alike that they stay together", (duplicates.kind == "alike") & ~shown))
    galleries.append(gallery("Look-alikes that may be in different folds", open_question))
    return [*blocks, *galleries, Text("duplicates.csv lists every pair.", "aside")]
