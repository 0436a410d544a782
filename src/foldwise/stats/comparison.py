"""Scores of several models, or amounts of training data, on the same test samples."""

from dataclasses import dataclass

from foldwise.arrays import Flags, Ints
from foldwise.stats.estimate import Estimate
from foldwise.stats.metrics import Predictions

COMPARED = ("auc", "accuracy", "balanced_accuracy")
ArmName = tuple[str, int | None]  # the model, and the training size


@dataclass(frozen=True)
class Outcome:
    """One model's answers for the tested samples, which are `rows` of the data set."""

    rows: Ints
    predictions: Predictions
    candidates: Flags
    curves: dict[str, dict[str, list[float]]]  # by fold


@dataclass(frozen=True)
class Arm:
    model: str
    size: int | None  # samples in each training part; None for all of it
    metrics: dict[str, Estimate]
    outcome: Outcome


@dataclass(frozen=True)
class Difference:
    """`first` less `second`, with paired intervals."""

    first: Arm
    second: Arm
    metrics: dict[str, Estimate]

    @property
    def is_between_sizes(self) -> bool:
        return self.first.size != self.second.size


@dataclass(frozen=True)
class Comparison:
    arms: list[Arm]  # model by model, the smallest size first
    differences: list[Difference]  # every pair of models at each size, and each model's steps from size to size
    tested_samples: int
    tested_groups: int
    crossing: Flags  # the tested sample's patient or copy is in the training part
