"""A second look at the window in which a training part's own labels show the signal to lie."""

from dataclasses import dataclass, field, replace

import numpy as np

from foldwise.arrays import Array
from foldwise.checks.survey import Survey
from foldwise.data.dataset import Dataset
from foldwise.embeddings.backbones import looking_closer
from foldwise.embeddings.blocks import CLOSER, CLOSER_LAYOUT, MAIN
from foldwise.embeddings.contract import Backbone
from foldwise.embeddings.extraction import extract
from foldwise.embeddings.resampling import Window
from foldwise.errors import FoldwiseError
from foldwise.models.contract import Inputs, Learner, TrainingPart
from foldwise.models.layout import LayoutHead, LayoutLearner
from foldwise.models.ridge import RidgeLearner
from foldwise.stats.windows import telling_window

LEAST_EXCESS, LEAST_EXCESS_WITH_MIRRORS = 0.3, 0.2


@dataclass(frozen=True)
class CloserLook:
    window: Window
    inputs: Inputs  # of the whole data set
    learners: dict[str, Learner]


@dataclass(frozen=True)
class Looker:
    images: Dataset
    backbone: Backbone
    seed: int
    least_excess: float
    _seen: dict[Window, CloserLook] = field(default_factory=dict)

    @classmethod
    def of(cls, surveyed: Survey, seed: int) -> "Looker | None":
        pin = surveyed.backbone.pin
        # Beside the passes over mirror images, one more costs little.
        least = LEAST_EXCESS_WITH_MIRRORS if pin.mirrored else LEAST_EXCESS
        return cls(surveyed.seen.images, surveyed.backbone, seed, least) if pin.look_size else None

    def look(self, layout: Array, part: TrainingPart) -> CloserLook | None:
        """None where the signal is spread out."""
        fit = LayoutLearner(self.seed).fit(layout, part)
        if not fit or not isinstance(fit.head, LayoutHead):
            return None
        signal = np.square(fit.head.ridge.slopes).sum(axis=(1, 2)).reshape(layout.shape[2:4])
        window = telling_window(signal, self.least_excess)
        if window and window not in self._seen:
            learners: dict[str, Learner] = {CLOSER: RidgeLearner(self.seed), CLOSER_LAYOUT: LayoutLearner(self.seed)}
            self._seen[window] = CloserLook(window, self._embedded(window), learners)
        return self._seen[window] if window else None

    def _embedded(self, window: Window) -> Inputs:
        closer = looking_closer(self.backbone, window)
        needed = tuple(it for it in closer.encoders if it.looks_closer or it.name == MAIN)
        found = extract(self.images, replace(closer, encoders=needed), title="Looking closer")
        if len(found.dataset) < len(self.images) or (records := found.embedding.records) is None:
            lost = found.dataset.excluded[-1]
            raise FoldwiseError(f"{lost.id}: it could be read at first, and now {lost.reason}. Run the command again.")
        return {name: records[name] for name in (CLOSER, CLOSER_LAYOUT)}
