from dataclasses import dataclass
from typing import Literal

from foldwise.arrays import Ints
from foldwise.cases.reader import CaseReader
from foldwise.checks.audit import Audit
from foldwise.checks.copies import Joining
from foldwise.checks.duplicates import Duplicates
from foldwise.data.dataset import Dataset
from foldwise.embeddings.embedding import Embedding
from foldwise.evaluation.correcting import Review
from foldwise.evaluation.scorecard import Scorecard
from foldwise.models.blend import Blend
from foldwise.models.predictor import Record
from foldwise.report.blocks import Card
from foldwise.report.case_answers import Leads
from foldwise.report.plan import Plan
from foldwise.splitters.folds import Folds
from foldwise.targets.predictions import Predictions


@dataclass(frozen=True)
class Account:
    """All that a job found. Its files, its verdict and its report are each drawn from this."""

    verb: Literal["run", "audit", "evaluate"]
    dataset: Dataset
    embedding: Embedding
    units: Ints
    plan: Plan
    folds: Folds | None = None
    tested: Predictions | None = None
    card: Scorecard | None = None  # of `tested`
    audit: Audit | None = None
    records: tuple[Record, ...] = ()  # of the tested models
    kept: Record | None = None
    balanced: tuple[str, ...] = ()  # the columns that the folds equalise
    leads: Leads | None = None  # what drove each case's answer
    reader: CaseReader | None = None
    heat_maps: tuple[Card, ...] = ()
    warnings: tuple[str, ...] = ()
    overlap: str | None = None  # on outside data: what the comparison with the training patients found
    blend: Blend | None = None  # of the kept model, or the tested one
    review: Review | None = None  # with --corrections
    unaudited_duplicates: Duplicates | None = None  # outside data has no audit, but its copies are joined too

    @property
    def duplicates(self) -> Duplicates | None:
        return self.audit.duplicates if self.audit else self.unaudited_duplicates

    @property
    def joining(self) -> Joining | None:
        return None if self.duplicates is None else Joining.of(self.dataset, self.duplicates, self.units)

    @property
    def curves(self) -> dict[str, dict[str, list[float]]]:
        return {it.name: it.curves for it in self.records}
