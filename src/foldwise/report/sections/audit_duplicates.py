"""Copies, side by side."""

import numpy as np

from foldwise.arrays import Flags
from foldwise.checks.duplicates import Duplicates
from foldwise.report.blocks import Block, Figures, Gallery, Section, Text
from foldwise.report.sections.audit_cards import Album
from foldwise.words import counted

PAIRS_SHOWN = 8
KINDS = {
    "exact": "the same pixels; kept in one fold",
    "near": "edited, or taken again; kept in one fold",
    "possible": "alike but unconfirmed; for you to judge",
}


def duplicates_section(duplicates: Duplicates, album: Album) -> Section:
    if not len(duplicates):
        return Section("Duplicates", [Text("No exact or near copy was found.")])
    dataset = album.dataset
    counts = [(f"{kind.title()} pairs", f"{(duplicates.kind == kind).sum():,}", note) for kind, note in KINDS.items()]
    blocks: list[Block] = [Figures(counts)]
    if duplicates.held_back:
        pairs = counted(duplicates.held_back, "near pair")
        blocks.append(Text(f"Listed as possible, lest one chain of copies swallow the data: {pairs}.", "warning"))

    def gallery(title: str, pairs: Flags) -> Gallery:
        cards = []
        for pair in np.flatnonzero(pairs)[:PAIRS_SHOWN]:
            rows = duplicates.a[pair], duplicates.b[pair]
            labels = " and ".join(dict.fromkeys(album.label(row) for row in rows))
            cards.append(album.card(rows, f"{duplicates.kind[pair]}: {labels}"))
        return Gallery(title, cards)

    galleries, shown = [], np.zeros(len(duplicates), dtype=bool)
    for values, title in (
        (dataset.parts, "Copies on both sides of your split"),
        (dataset.labels, "Copies with different labels"),
        (dataset.groups, "Copies filed under different groups"),
    ):
        if values and (differing := duplicates.differing(values)).any():
            blocks.append(Text(f"{title}: {counted(int(differing.sum()), 'pair')}.", "warning"))
            galleries.append(gallery(title, differing & ~shown))
            shown |= differing
    # A possible pair within one group is in one fold whatever it is, so it is not worth a look.
    groups = np.array(dataset.groups or dataset.ids)
    open_question = ~duplicates.confident & (groups[duplicates.a] != groups[duplicates.b])
    galleries.append(gallery("Other copies" if shown.any() else "Copies", duplicates.confident & ~shown))
    galleries.append(gallery("Possible copies that may be in different folds", open_question))
    return Section("Duplicates", [*blocks, *galleries, Text("duplicates.csv lists every pair.", "aside")])
