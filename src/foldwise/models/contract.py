"""What cross-validation and the model folder ask of any head."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from foldwise.arrays import Array, Floats, Ints, Pixels
from foldwise.embeddings.onnx_graph import Graph
from foldwise.jobs.stored import State
from foldwise.targets.contract import Target

NETWORK = "network pixels"  # the block that a network reads: uint8 (samples, views, *size, channels)
WORTH_GOING_ON = 0.15  # a costly head's share of the blend

Inputs = Mapping[str, Array]  # blocks by name, each with a row for each sample. They may be mapped from disk.


class Look(Protocol):
    """One sample, for a heat map."""

    @property
    def window(self) -> tuple[float, ...]:
        """Of the closer look."""

    def pixels(self) -> Pixels: ...

    def whole(self, block: str) -> Array: ...

    def covered(self, block: str) -> Floats:
        """(views, windows, features), each with one of `covering.windows` blanked."""


class Head(Protocol):
    """A trained model of one block, before calibration."""

    def scores(self, block: Array) -> Floats:
        """(samples, outputs). A row never depends on the other rows."""

    def drops(self, look: Look, block: str) -> Floats:
        """(views, *places, outputs): how far the scores fall when each place is covered."""

    def add_to_graph(self, graph: Graph, block: str) -> str: ...

    def state(self) -> State:
        """JSON settings, whose "kind" is a key of `models.blend.HEADS`, and tensors."""


@dataclass(frozen=True)
class TrainingPart:
    """All that a learner may see of the labels. Its arrays are aligned with `rows`."""

    name: str  # "0", "1", …, "test" or "final"
    rows: Ints  # into the blocks
    truth: Array  # a class may be absent from it
    units: Ints  # patients and duplicates, merged; an inner split never divides one
    target: Target
    validation: Ints | None = None  # positions in `rows` that the user's split names for validation
    rival: "Fit | None" = None  # what the heads before it give, to which a costly one must add

    @property
    def strata(self) -> Ints:
        return self.target.strata(self.truth)[0]

    def take(self, some: Ints) -> "TrainingPart":
        return TrainingPart(self.name, self.rows[some], self.truth[some], self.units[some], self.target)

    def gains_from(self, held_out: Ints, scores: Floats) -> bool:
        """Whether a head with these held-out scores would count for much beside the rival."""
        if self.rival is None:
            return True
        shared, theirs, own = np.intersect1d(self.rival.held_out, held_out, return_indices=True)
        both = np.stack([self.rival.held_out_scores[theirs], scores[own]])
        both -= both.mean(axis=1, keepdims=True)
        spreads = self.target.blend(both, self.truth[shared]) * both.std(axis=(1, 2))
        return bool(spreads[1] >= WORTH_GOING_ON * spreads.sum())


@dataclass(frozen=True)
class Fit:
    head: Head
    held_out: Ints  # positions in the training part's `rows`, in order …
    held_out_scores: Floats  # … scored by a model that did not train on their units, for calibration
    chosen: dict[str, Any] = field(default_factory=dict)  # settings picked inside the training part, as JSON
    curves: dict[str, list[float]] = field(default_factory=dict)  # train_loss, val_loss, train_accuracy, val_accuracy


class Learner(Protocol):
    @property
    def can_use_gpu(self) -> bool: ...

    def fit(self, block: Array, part: TrainingPart) -> Fit | None:
        """None when the part is too small for this kind of head."""
