"""What cross-validation and the model folder ask of any head."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from foldwise.arrays import Array, Floats, Ints, Pixels
from foldwise.graphs import Graph
from foldwise.jobs.tensors import State
from foldwise.stats.aggregates import FEWEST_PATIENTS, rests_on_few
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

    def describe(self, inputs: str) -> str:
        """The method as a paper would name it, in a clause that is true of this very head."""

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
    rival: "Callable[[], Fit] | None" = None  # what the heads before it give, to which a costly one must add
    earlier: "Mapping[str, Fit]" = field(default_factory=dict)  # their own fits, by name

    @property
    def strata(self) -> Ints:
        return self.target.strata(self.truth)[0]

    def take(self, some: Ints) -> "TrainingPart":
        return TrainingPart(self.name, self.rows[some], self.truth[some], self.units[some], self.target)

    def hides(self, some: Ints) -> bool:
        """Whether a head may learn from these positions alone, whose averages it would store."""
        return len(np.unique(self.units[some])) >= min(FEWEST_PATIENTS, len(np.unique(self.units)))

    def without_rare_columns(self, table: Floats) -> Floats:
        """The part's rows. A column is blank if its mean or its weight would tell of fewer than ten patients."""
        own = table[self.rows]
        if len(np.unique(self.units)) < 2 * FEWEST_PATIENTS:  # nothing would be left, and `run` warns of the whole
            return own
        is_rare = rests_on_few(own, self.units) | [not self.hides(np.flatnonzero(it)) for it in np.isfinite(own).T]
        return np.where(is_rare, np.nan, own)

    def gains_from(self, held_out: Ints, scores: Floats) -> bool:
        """Whether a head with these held-out scores would count for much beside the rival."""
        if self.rival is None:
            return True
        rival = self.rival()
        shared, theirs, own = np.intersect1d(rival.held_out, held_out, return_indices=True)
        both = np.stack([rival.held_out_scores[theirs], scores[own]])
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
    is_costly: bool = False  # to predict with, so it stays only if it has WORTH_GOING_ON of the finished blend


class Learner(Protocol):
    @property
    def can_use_gpu(self) -> bool: ...

    def fit(self, block: Array, part: TrainingPart) -> Fit | None:
        """None when the part is too small for this kind of head."""
