"""What cross-validation and the model folder ask of any classifier."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from foldwise.arrays import Array, Floats, Ints


class Scorer(Protocol):
    """A trained classifier, before calibration."""

    def scores(self, inputs: Array) -> Floats:
        """(samples, classes); higher is likelier. A row never depends on the other rows."""

    def state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """JSON settings, with a "kind" that names the loader in `models.folder`, and tensors."""


@dataclass(frozen=True)
class TrainingPart:
    """All that a learner may see of the labels. Its arrays are aligned with `rows`."""

    name: str  # "0", "1", …, "test" or "final"
    rows: Ints  # into the learner's inputs
    labels: Ints
    units: Ints  # patients and duplicates, merged; an inner split never divides one
    n_classes: int  # a class may be absent from `labels`
    validation: Ints | None = None  # positions in `rows` that the user's split names for validation


@dataclass(frozen=True)
class Fit:
    scorer: Scorer
    held_out: Ints  # positions in the training part's `rows` …
    held_out_scores: Floats  # … scored by a model that did not train on their units, for calibration
    chosen: dict[str, Any] = field(default_factory=dict)  # settings picked inside the training part, as JSON
    curves: dict[str, list[float]] = field(default_factory=dict)  # train_loss, val_loss, train_accuracy, val_accuracy


class Learner(Protocol):
    @property
    def inputs(self) -> Array:
        """One row a sample: features, or prepared pixels. It may be mapped from disk."""

    def fit(self, part: TrainingPart) -> Fit: ...
