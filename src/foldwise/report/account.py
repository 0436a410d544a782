from dataclasses import dataclass, field
from typing import Literal

from foldwise.arrays import Flags, Floats, Ints
from foldwise.checks.audit import Audit
from foldwise.data.dataset import Dataset
from foldwise.embeddings.embedding import Embedding
from foldwise.report.blocks import Card
from foldwise.report.plan import Plan
from foldwise.splitters.folds import Folds
from foldwise.stats.metrics import Predictions
from foldwise.stats.scorecard import Scorecard


@dataclass(frozen=True)
class Tested:
    """The samples that were scored, by their rows in the data set."""

    rows: Ints
    predictions: Predictions
    candidates: Flags
    crossing: Flags
    scorecard: Scorecard
    rarity: Floats | None = None  # these two only on outside data
    unfamiliar: Flags | None = None

    @property
    def counted(self) -> Flags:
        """Those in the headline score."""
        return self.crossing if self.crossing.all() else ~self.crossing


@dataclass(frozen=True)
class Account:
    """All that a job found. Its files, its verdict and its report are each drawn from this."""

    verb: Literal["run", "audit", "evaluate"]
    dataset: Dataset
    classes: tuple[str, ...]
    embedding: Embedding
    units: Ints
    plan: Plan
    folds: Folds | None = None
    tested: Tested | None = None
    audit: Audit | None = None
    curves: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # by fold
    balanced: tuple[str, ...] = ()  # the columns that the folds equalise
    heat_maps: tuple[Card, ...] = ()
    warnings: tuple[str, ...] = ()
    overlap: str | None = None  # on outside data: what the comparison with the training patients found
