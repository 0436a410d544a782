"""A second look at the window in which a training part's own labels show the signal to lie."""

from dataclasses import dataclass, field, replace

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
from foldwise.models.heads.spatial import WINDOWS, SpatialHead, SpatialLearner, shares_in_windows

NEARLY, LEAST_EXCESS = 0.85, 0.3


def telling_window(signal: Floats) -> Window | None:
    """`signal` is (rows, columns). A window's excess is its share of that, less its share of the area."""
    excess = shares_in_windows(signal) - shares_in_windows(np.ones_like(signal))
    return WINDOWS[int(np.argmax(excess >= NEARLY * excess.max()))] if excess.max() >= LEAST_EXCESS else None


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
    _seen: dict[Window, ZoomedBlocks] = field(default_factory=dict)

    @classmethod
    def of(cls, embedded: EmbeddedDataset, seed: int) -> "Zoom | None":
        return cls(embedded.per_image.images, embedded.backbone, seed) if embedded.backbone.config.look_size else None

    def look(self, layout: Array, part: TrainingPart) -> ZoomedBlocks | None:
        """None where the signal is spread out."""
        fit = SpatialLearner(self.seed).fit(layout, part)
        if not fit or not isinstance(fit.head, SpatialHead):
            return None
        window = telling_window(fit.head.signal(layout.shape[2:4]))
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
