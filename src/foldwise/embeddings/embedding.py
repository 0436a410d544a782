"""What one decoding of each sample leaves behind."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array, Floats, Ints
from foldwise.data.glancing import Glance
from foldwise.embeddings.blocks import RADIAL, block_names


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
