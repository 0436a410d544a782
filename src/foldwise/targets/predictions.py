"""The one table of answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from foldwise.arrays import Array, Flags, Floats, Ints


def _unknown() -> Array:
    return np.empty(0)


@dataclass(frozen=True)
class Predictions:
    """Every array has a row for each sample, or is empty because it is not known."""

    scores: Floats  # (samples, outputs), before calibration
    predicted: Array  # in the form of the target's truth
    probabilities: Floats  # (samples, names); a measurement has no columns
    candidates: Array  # flags for each name, or a measurement's low and high
    margins: Floats  # how far each output is past the point where the decision turns

    # Once they are tested:
    truth: Array = field(default_factory=_unknown)
    units: Ints = field(default_factory=_unknown)
    rows: Ints = field(default_factory=_unknown)  # in the data set
    folds: Ints = field(default_factory=_unknown)  # which model answered
    learnt: Flags = field(default_factory=_unknown)  # that model had seen such a label
    crossing: Flags = field(default_factory=_unknown)  # it had seen the sample's patient or a copy
    leaders: Ints = field(
        default_factory=_unknown
    )  # with cases: what drove each answer, as `models.attribution` has it
    pulls: Floats = field(default_factory=_unknown)  # with tables: how far each input moved the scores

    # On outside data:
    rarity: Floats = field(default_factory=_unknown)
    unfamiliar: Flags = field(default_factory=_unknown)

    def __len__(self) -> int:
        return len(self.scores)

    def tested(self, truth: Array, units: Ints, **known: Array) -> "Predictions":
        """Unless `known` says otherwise: by one model, which learnt every label and saw none of these units."""
        none = np.zeros(len(self), dtype=bool)
        usual = {"rows": np.arange(len(self)), "folds": none.astype(np.int64), "learnt": ~none, "crossing": none}
        return replace(self, truth=truth, units=units, **usual | known)

    def take(self, some: Array) -> "Predictions":
        return Predictions(**{name: it[some] if len(it) else it for name, it in vars(self).items()})

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        return cls(**{name: np.concatenate([vars(it)[name] for it in parts]) for name in vars(parts[0])})

    @property
    def counts(self) -> Flags:
        """Whether each is in the headline. Those that cross the split are not, unless nothing else is left."""
        return self.crossing if self.crossing.all() else ~self.crossing

    @property
    def counted(self) -> "Predictions":
        return self.take(self.counts)
