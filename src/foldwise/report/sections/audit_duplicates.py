"""Copies, side by side."""

import numpy as np

from foldwise.arrays import Flags
from foldwise.checks.contract import Check
from foldwise.checks.copies import conflicts
from foldwise.checks.duplicates import Duplicates
from foldwise.report.blocks import Block, Figures, Gallery, Text
from foldwise.report.sections.audit_cards import Album
from foldwise.words import counted, later, tr

PAIRS_SHOWN = 8
KINDS = {  # a pair's caption, the title of their count, and what they are
    "exact": (later("exact: {labels}"), later("Exact pairs"), later("the same pixels; kept in one fold")),
    "near": (later("near: {labels}"), later("Near pairs"), later("the same picture, edited; kept in one fold")),
    "alike": (later("alike: {labels}"), later("Alike pairs"), later("perhaps one patient or scene; kept in one fold")),
    "possible": (later("possible: {labels}"), later("Possible pairs"), later("a resemblance only; for you to judge")),
}


def duplicates_blocks(duplicates: Duplicates, check: Check, album: Album) -> list[Block]:
    if not len(duplicates):
        return [Text(tr("No exact or near copy was found."))]
    dataset = album.dataset
    counts = [(title, f"{(duplicates.kind == kind).sum():,}", note) for kind, (_, title, note) in KINDS.items()]
    blocks: list[Block] = [Figures(counts)]
    if duplicates.held_back:
        pairs = counted(duplicates.held_back, "pair")
        blocks.append(
            Text(
                tr("Listed as possible, lest one chain of look-alikes swallow the data: {pairs}.", pairs=pairs),
                "warning",
            )
        )

    def gallery(title: str, pairs: Flags) -> Gallery:
        cards = []
        for pair in np.flatnonzero(pairs)[:PAIRS_SHOWN]:
            rows = duplicates.a[pair], duplicates.b[pair]
            labels = tr(" and ").join(dict.fromkeys(album.label(row) for row in rows))
            cards.append(album.card(rows, tr(KINDS[duplicates.kind[pair]][0], labels=labels)))
        return Gallery(title, cards)

    galleries, shown = [], np.zeros(len(duplicates), dtype=bool)
    for conflict in conflicts(duplicates, dataset):
        blocks.append(Text(tr("{sentence}.", sentence=conflict.what), "warning"))
        galleries.append(gallery(conflict.what, conflict.pairs & ~shown))
        shown |= conflict.pairs
    # A possible pair within one group is in one fold whatever it is, so it is not worth a look.
    open_question = ~duplicates.confident & duplicates.differing(dataset.groups or dataset.ids)
    galleries.append(gallery(tr("Other copies") if shown.any() else tr("Copies"), duplicates.copies & ~shown))
    galleries.append(gallery(tr("So alike that they stay together"), (duplicates.kind == "alike") & ~shown))
    galleries.append(gallery(tr("Look-alikes that may be in different folds"), open_question))
    return [*blocks, *galleries, Text(tr("duplicates.csv lists every pair."), "aside")]
