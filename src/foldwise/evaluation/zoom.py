"""A second look at the window in which a training part's own labels show the signal to lie."""

from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.data.dataset import Dataset
from foldwise.embeddings.backbones import looking_closer
from foldwise.embeddings.blocks import CLOSER, CLOSER_LAYOUT, MAIN
from foldwise.embeddings.contract import Backbone
from foldwise.embeddings.extraction import extract
from foldwise.embeddings.resampling import Window
from foldwise.errors import FoldwiseError
from foldwise.evaluation.survey import EmbeddedDataset
from foldwise.models.contract import Inputs, Learner, TrainingPart
from foldwise.models.heads.ridge import RidgeLearner
from foldwise.models.heads.spatial import SpatialHead, SpatialLearner

# Few, and the middle first, so that the folds tend to agree: each further window costs a pass over the pictures.
HALVES = [(it / 8, it / 8 + 1 / 2) for it in (2, 0, 4, 1, 3)]
THIRDS = [(it / 6, it / 6 + 1 / 3) for it in (2, 0, 4, 1, 3)]
WINDOWS = [
    (*rows, *columns)
    for spans in ((HALVES, HALVES), (HALVES, [(0.0, 1.0)]), ([(0.0, 1.0)], HALVES), (THIRDS, THIRDS))
    for rows, columns in product(*spans)
]
NEARLY = 0.85

LEAST_EXCESS, LEAST_EXCESS_WITH_MIRRORS = 0.3, 0.2


def telling_window(signal: Floats, least_excess: float) -> tuple[float, ...] | None:
    """`signal` is (rows, columns). A window's excess is its share of that, less its share of the area."""

    def inside(side: int, start: float, stop: float) -> Floats:
        return np.diff(np.arange(side + 1).clip(start * side, stop * side))

    beyond = signal / (signal.sum() + 1e-30) - 1 / signal.size
    excess = np.array([inside(len(signal), *it[:2]) @ beyond @ inside(signal.shape[1], *it[2:]) for it in WINDOWS])
    return WINDOWS[int(np.argmax(excess >= NEARLY * excess.max()))] if excess.max() >= least_excess else None


@dataclass(frozen=True)
class ZoomedBlocks:
    window: Window
    inputs: Inputs  # of the whole data set
    learners: dict[str, Learner]


@dataclass(frozen=True)
class Zoom:
    images: Dataset
    backbone: Backbone
    seed: int
    least_excess: float
    _seen: dict[Window, ZoomedBlocks] = field(default_factory=dict)

    @classmethod
    def of(cls, embedded: EmbeddedDataset, seed: int) -> "Zoom | None":
        config = embedded.backbone.config
        # Beside the passes over mirror images, one more costs little.
        least = LEAST_EXCESS_WITH_MIRRORS if config.mirrored else LEAST_EXCESS
        return cls(embedded.per_image.images, embedded.backbone, seed, least) if config.look_size else None

    def look(self, layout: Array, part: TrainingPart) -> ZoomedBlocks | None:
        """None where the signal is spread out."""
        fit = SpatialLearner(self.seed).fit(layout, part)
        if not fit or not isinstance(fit.head, SpatialHead):
            return None
        signal = np.square(fit.head.ridge.slopes).sum(axis=(1, 2)).reshape(layout.shape[2:4])
        window = telling_window(signal, self.least_excess)
        if window and window not in self._seen:
            learners: dict[str, Learner] = {CLOSER: RidgeLearner(self.seed), CLOSER_LAYOUT: SpatialLearner(self.seed)}
            self._seen[window] = ZoomedBlocks(window, self._embedded(window), learners)
        return self._seen[window] if window else None

    def _embedded(self, window: Window) -> Inputs:
        closer = looking_closer(self.backbone, window)
        needed = tuple(it for it in closer.encoders if it.looks_closer or it.name == MAIN)
        found = extract(self.images, replace(closer, encoders=needed), title="Looking closer")
        if len(found.dataset) < len(self.images) or (records := found.embedding.records) is None:
            lost = found.dataset.excluded[-1]
            raise FoldwiseError(f"{lost.id}: it could be read at first, and now {lost.reason}. Run the command again.")
        return {name: records[name] for name in (CLOSER, CLOSER_LAYOUT)}
