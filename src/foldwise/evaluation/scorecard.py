"""Every score of one evaluation: the plain summary that the files, the screen and the report all show."""

from dataclasses import dataclass, field
from typing import Any

from foldwise.evaluation.clinical_use import Use
from foldwise.evaluation.readers import ReaderScores
from foldwise.evaluation.sample_size import Growth, Needed
from foldwise.evaluation.subgroups import Contrast
from foldwise.stats.intervals import Estimate
from foldwise.stats.reliability import ChanceError
from foldwise.targets.contract import Particulars


@dataclass(frozen=True)
class Scores:
    samples: int
    groups: int
    effective_groups: float  # fewer, where some are far larger than the rest
    metrics: dict[str, Estimate]
    per_class: dict[str, dict[str, Estimate]]  # for each class, grade or finding
    class_counts: dict[str, int]


@dataclass(frozen=True)
class Leakage:
    """The quick model under a split that keeps units whole, and under one that ignores them."""

    grouped: Scores
    random: Scores
    gain: Estimate  # paired, in the target's `leaks_into`


@dataclass(frozen=True)
class Sources:
    """Scores that a column such as the clinic cannot help with."""

    column: str
    within_score: Estimate  # the target's main metric, comparing only samples of one source
    within: dict[str, Scores]
    held_out: dict[str, Scores]  # of the quick model, trained on the other sources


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
class AgainstSize:
    """In the target's main metric. The differences are paired."""

    column: str | None  # None for the size of the drawn region
    size: Estimate
    images: Estimate
    images_minus_size: Estimate
    model_minus_size: Estimate


@dataclass(frozen=True)
class Rival:
    """A model that has only some of the inputs."""

    metrics: dict[str, Estimate]
    model_minus_rival: Estimate  # paired, in the target's main metric


@dataclass(frozen=True)
class Scorecard:
    scores: Scores
    candidates: Candidates | None = None
    positive: str | None = None
    wanted_sensitivity: float | None = None
    thresholds: list[dict[str, Any]] = field(default_factory=list)  # the kept model's
    with_crossing: Scores | None = None  # counting test samples whose patient or copy was trained on
    crossing: int = 0
    unlearnt: dict[str, int] = field(default_factory=dict)  # samples tested by a model that never saw their class
    held_out: dict[str, Scores] = field(default_factory=dict)  # with --holdout-by, each source
    per_group: Scores | None = None
    group_accuracy: dict[str, float] | None = None  # lowest, median and highest, where groups mix labels
    subgroups: dict[str, dict[str, Scores]] = field(default_factory=dict)
    clinic: Clinic | None = None
    leakage: Leakage | None = None
    sources: Sources | None = None
    added_value: dict[str, Estimate] | None = None  # with clinical columns: the main metric of each kind of input
    learnt_masks: dict[str, Estimate] | None = None  # the main metric with "none", "learnt" and "drawn" ones
    against_size: AgainstSize | None = None
    rivals: dict[str, Rival] = field(default_factory=dict)
    clinical_use: dict[str, Use] = field(default_factory=dict)  # for each question of yes or no
    particulars: Particulars = field(default_factory=dict)  # the target's own
    perfect_calibration_error: ChanceError | None = None  # to set beside the metric
    readers: dict[str, ReaderScores] = field(default_factory=dict)
    subgroup_gaps: dict[str, dict[str, dict[str, Contrast]]] = field(default_factory=dict)  # column, value, metric
    groups_needed: dict[str, Needed] = field(default_factory=dict)
    learning_curve: Growth | None = None
