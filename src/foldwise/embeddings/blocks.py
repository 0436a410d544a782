"""A sample's features, in named blocks. Many samples' blocks are one structured array, with a record for each."""

from collections.abc import Mapping

import numpy as np

from foldwise.arrays import Array

MAIN = "backbone"  # always there, and all that the audit reads
TWO_SCALES = "two scales"  # the mean of those and of the same for the picture's enlarged middle
SECOND = "second backbone"
CHANNELS = "channels"
SPOTS = "spots"
RADIAL = "radial profile"
PATCHES = "patches"  # (views, rows, columns, channels): the backbone's tokens, unpooled
LAYOUT = "layout"  # the same of one middle layer, on a coarser grid
TUNED = "fine-tuned network"  # the pixels that it reads
CLOSER, CLOSER_LAYOUT = "closer look", "closer layout"  # as MAIN and LAYOUT, of one window of the picture
WINDOW = "window"  # theirs, among a fit's choices
COUNTING = "tally"  # as stored folders name it. No block of its own, but a second head on the layout
CORRECTION = "local correction"  # nor are these, which `adapt` adds, each named by `correction_name`

Blocks = dict[str, Array]


def as_records(blocks: Mapping[str, Array]) -> Array:
    """Each block has one row a sample."""
    records = np.empty(len(blocks[MAIN]), dtype=[(name, it.dtype, it.shape[1:]) for name, it in blocks.items()])
    for name, block in blocks.items():
        records[name] = block
    return records


def correction_name(number: int, block: str) -> str:
    return f"{CORRECTION} {number} of {block}"


def block_read_by(head: str) -> str:
    return LAYOUT if head == COUNTING else head.partition(" of ")[2] if head.startswith(CORRECTION) else head


def block_names(records: Array) -> tuple[str, ...]:
    return records.dtype.names or ()
