"""What one decoding of each sample leaves behind."""

from dataclasses import dataclass

from foldwise.core.arrays import Array, Floats, Ints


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

    def take(self, rows: Ints) -> "Embedding":
        """Without the records, which can take gigabytes."""
        return Embedding(self.features[rows], tuple(self.glances[row] for row in rows), self.versions)
