"""A look at a few samples, for choices that headers cannot settle."""

from collections.abc import Iterator, Sequence

import numpy as np

from foldwise.arrays import Array
from foldwise.data.channels import as_planned
from foldwise.data.dataset import Source
from foldwise.data.preprocessing import Preprocessing
from foldwise.errors import UnreadableSample

FEWEST_SAMPLES, MOST_SAMPLES = 5, 64
VALUES_TO_DECODE = 400_000_000
SAMPLES_FOR_COLOUR = 8
MOST_TINT = 0.05  # of a picture's contrast, so that a few coloured marks leave it grey


def decode_some(sources: Sequence[Source], plan: Preprocessing | None = None) -> Iterator[Array]:
    """Samples evenly spread through the set, one at a time."""
    typical = float(np.median([np.prod(source.header.shape, dtype=float) for source in sources]))
    count = min(len(sources), int(np.clip(VALUES_TO_DECODE / typical, FEWEST_SAMPLES, MOST_SAMPLES)))
    for at in np.linspace(0, len(sources) - 1, count).round().astype(int):
        try:
            scan = sources[at].load()
            yield (as_planned(scan, plan) if plan else scan).values
        except UnreadableSample:
            continue  # It is listed when all samples are decoded.


def are_grey(sources: Sequence[Source]) -> bool:
    """By their values, since grey pictures are often saved as colour."""
    some = [it for it in sources[:: 1 + len(sources) // SAMPLES_FOR_COLOUR] if it.header.channels > 1]
    return not some or all(_is_grey(it.reshape(-1, it.shape[-1])) for it in decode_some(some))


def _is_grey(pixels: Array) -> bool:
    some = pixels[:: 1 + len(pixels) // 10_000].astype(np.float64)
    return bool(np.ptp(some, axis=1).mean() <= MOST_TINT * some.std())


def middle(values: Array, share: float) -> Array:
    """The central box that spans about this share of each side."""
    margins = [int(side * (1 - share) / 2) for side in values.shape]
    return values[tuple(slice(margin, side - margin) for margin, side in zip(margins, values.shape, strict=True))]
