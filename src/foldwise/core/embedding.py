"""What one decoding of each sample leaves behind."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Array, Floats, Ints
from foldwise.core.blocks import RADIAL, block_names


@dataclass(frozen=True)
class Glance:
    """Enough of a sample to audit and show it without decoding it again."""

    pixel_hash: str  # of the decoded values: equal for one picture in two lossless formats
    thumbnail: bytes  # JPEG, at most 96 px a side for each plane
    mean: float  # this and the rest are on the 0 to 255 scale of the model's input
    deviation: float
    dark_share: float
    bright_share: float
    border: tuple[float, float, float]
    planes: int = 1  # 3 for a volume: equal square panels side by side, axial first


@dataclass(frozen=True)
class Embedding:
    """One row a sample, in the data set's order."""

    features: Floats
    glances: tuple[Glance, ...]
    versions: int = 1  # the columns are this many equal parts, each a whole description of the sample
    records: Array | None = None  # every block, of which `features` is the main one

    def for_splitting(self) -> Floats:
        """Folds are balanced best on what the model leans on, so a radial profile gets half of the columns."""
        if self.records is None or RADIAL not in block_names(self.records):
            return self.features
        profile = self.records[RADIAL]
        return np.hstack([self.features[:, :: max(1, self.features.shape[1] // profile.shape[1])], profile])

    def take(self, rows: Ints) -> "Embedding":
        """Without the records, which can take gigabytes."""
        return Embedding(self.features[rows], tuple(self.glances[row] for row in rows), self.versions)
