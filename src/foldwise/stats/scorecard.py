"""Every score of one evaluation: the plain summary that the files, the screen and the report all show."""

from dataclasses import dataclass, field

import numpy as np

from foldwise.stats.estimate import Estimate
from foldwise.stats.intervals import estimate_metrics
from foldwise.stats.metrics import OVERALL, PER_CLASS, Predictions


@dataclass(frozen=True)
class Scores:
    samples: int
    groups: int
    metrics: dict[str, Estimate]
    per_class: dict[str, dict[str, Estimate]]
    class_counts: dict[str, int]

    @classmethod
    def of(cls, predictions: Predictions, classes: tuple[str, ...], *, cross_validated: bool, seed: int) -> "Scores":
        estimates = estimate_metrics(predictions, cross_validated=cross_validated, seed=seed)
        return cls(
            len(predictions.labels),
            len(np.unique(predictions.units)),
            {name: estimates[name] for name in OVERALL},
            {it: {name: estimates[f"{name}/{k}"] for name in PER_CLASS} for k, it in enumerate(classes)},
            dict(zip(classes, np.bincount(predictions.labels, minlength=len(classes)).tolist(), strict=True)),
        )


@dataclass(frozen=True)
class Leakage:
    """The default model under a split that keeps units whole, and under one that ignores them."""

    grouped: Scores
    random: Scores


@dataclass(frozen=True)
class Sources:
    """Scores that a column such as the clinic cannot help with."""

    column: str
    within_auc: Estimate  # counting only pairs of samples from one source
    within: dict[str, Scores]
    held_out: dict[str, Scores]  # of the default model, trained on the other sources


@dataclass(frozen=True)
class Clinic:
    """Predictive values where the positive class has the given prevalence."""

    prevalence: float
    positive_predictive_value: Estimate
    negative_predictive_value: Estimate


@dataclass(frozen=True)
class Candidates:
    coverage: dict[str, float | None]  # how often a class's samples have it in their set
    mean_size: float


@dataclass(frozen=True)
class Scorecard:
    scores: Scores
    candidates: Candidates
    positive: str | None = None
    wanted_sensitivity: float | None = None
    with_crossing: Scores | None = None  # counting test samples whose patient or copy was trained on
    crossing: int = 0
    per_group: Scores | None = None
    group_accuracy: dict[str, float] | None = None  # lowest, median and highest, where groups mix classes
    subgroups: dict[str, dict[str, Scores]] = field(default_factory=dict)
    clinic: Clinic | None = None
    leakage: Leakage | None = None
    sources: Sources | None = None
