"""Which planes of a volume a 2-D model sees."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.data.dataset import Dataset, Source
from foldwise.data.inspecting import decode_some, middle
from foldwise.words import counted, later

LARGEST_CROP = 128  # in voxels, and in millimetres
FEWEST_SLABS, MOST_SLABS = 4, 16
VIEWS_IN_ALL = 12_000  # a few minutes on two cores


@dataclass(frozen=True)
class Views:
    planes: tuple[int, ...]
    slabs: bool
    reason: str


def choose_views(dataset: Dataset, extent: Floats, layers: int) -> Views:
    """`extent` is the median volume's. Each plane is seen `layers` times."""
    sources = dataset.sources
    shape = np.median([source.header.shape for source in sources], axis=0)
    if shape.min() > 2 and (dataset.are_crops or (max(*shape, *extent) <= LARGEST_CROP and _are_centred(sources))):
        # The scanner's own slices are the sharpest planes.
        slicing = int((extent / shape).round(2).argmax())
        planes = tuple(3 if axis == slicing else 1 for axis in range(3))
        return Views(
            planes, False, later("These are crops around a finding, so 5 planes pass through and beside the centre.")
        )

    affordable = VIEWS_IN_ALL // (len(sources) * layers)
    if extent.min() < extent.max() / 6:
        thin = int(extent.argmin())
        count = int(min(shape[thin], np.clip(affordable, FEWEST_SLABS, MOST_SLABS)))
        planes = tuple(count * (axis == thin) for axis in range(3))
        return Views(
            planes,
            True,
            later("The volumes are thin, so they are seen face on, in {slabs}.", slabs=counted(count, "slab")),
        )
    counts = np.minimum(shape, np.minimum(shape // 4, affordable // 3).clip(FEWEST_SLABS, MOST_SLABS))
    planes = tuple(counts.astype(int).tolist())
    return Views(
        planes,
        True,
        later("A finding may lie anywhere, so {count} slabs along three axes cover each volume.", count=sum(planes)),
    )


def _are_centred(sources: tuple[Source, ...]) -> bool:
    def contrast(values: Array) -> float:
        values = values.mean(axis=-1) if values.ndim == 4 else values
        deviation = values.std(dtype=float)
        difference = middle(values, 1 / 8).mean(dtype=float) - middle(values, 1 / 2).mean(dtype=float)
        return float(abs(difference) / deviation) if deviation else 0.0

    # Noise alone gives a contrast near 0.
    return bool(np.median([contrast(values) for values in decode_some(sources)] or [0]) > 0.5)
