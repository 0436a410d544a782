"""All that a job found and planned. Its files, its verdict and its report are each drawn from this."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from foldwise.arrays import Ints
from foldwise.cases.reader import CaseReader
from foldwise.checks.audit import AuditResult
from foldwise.checks.duplicates import Duplicates, Joining
from foldwise.data.dataset import Dataset
from foldwise.data.masks.learnt import LearntMask
from foldwise.data.preprocessing import Preprocessing
from foldwise.display.blocks import Card
from foldwise.embeddings.contract import Embedding
from foldwise.evaluation.added_value import Rivals
from foldwise.evaluation.correcting import ReviewComparison
from foldwise.evaluation.scorecard import Scorecard
from foldwise.evaluation.survey import EmbeddedDataset
from foldwise.evaluation.transfer import Adaptation, Transfer
from foldwise.jobs.formats import FORMAT, versions
from foldwise.models.blend import Blend
from foldwise.models.learners import ModelChoice
from foldwise.models.model import Model
from foldwise.models.outlining.outliner import Outliner
from foldwise.models.predictor import Record
from foldwise.options.verbs import JobRequest, Training
from foldwise.report.case_answers import Leads, leads_of
from foldwise.report.heat_maps import heat_map_cards, typical_cards
from foldwise.splitters.folds import Folds
from foldwise.splitters.registry import balanced_columns, reason_for
from foldwise.targets.predictions import Predictions
from foldwise.words import later

WHY_THE_PROBE = later("Ridge regression on frozen features needs little data, and tunes itself inside each fold.")


@dataclass(frozen=True)
class Plan:
    """Every choice that a job made, and why."""

    model: str | None
    backbone: dict[str, Any]
    preprocessing: Preprocessing
    seed: int
    splitter: str | None = None
    network_preprocessing: Preprocessing | None = None
    recipe: dict[str, Any] | None = None
    chosen: dict[str, dict[str, Any]] = field(default_factory=dict)  # inside each training part
    reasons: dict[str, str] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        embedded: EmbeddedDataset,
        request: JobRequest,
        folds: Folds | None = None,
        choice: ModelChoice | None = None,
    ) -> "Plan":
        reasons = embedded.reasons | ({"splitter": reason_for(folds)} if folds else {})
        if choice:
            reasons["model"] = WHY_THE_PROBE if choice.is_probe else later("It was named with --model.")
        return cls(
            choice.name if choice else None,
            embedded.backbone.config.to_json(),
            embedded.backbone.preprocessing,
            request.seed,
            folds.method if folds else None,
            embedded.network_preprocessing if choice else None,
            reasons={name: it for name, it in reasons.items() if choice or not name.startswith("network")},
            options=request.to_json(),
        )

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self), "versions": versions()}


@dataclass(frozen=True)
class RunResult:
    verb: Literal["run", "audit", "evaluate"]
    dataset: Dataset
    embedding: Embedding
    units: Ints
    plan: Plan
    folds: Folds | None = None
    tested: Predictions | None = None
    card: Scorecard | None = None  # of `tested`
    audit: AuditResult | None = None
    records: tuple[Record, ...] = ()  # of the tested models
    kept: Record | None = None
    balanced: tuple[str, ...] = ()  # the columns that the folds equalise
    leads: Leads | None = None  # what drove each case's answer
    reader: CaseReader | None = None
    heat_maps: tuple[Card, ...] = ()
    examples: Mapping[int, Card] = field(default_factory=dict)  # typical answers, by their place in `tested`
    rivals: Rivals = field(default_factory=Rivals)
    warnings: tuple[str, ...] = ()
    drifted: bool = False  # outside data, from the training data
    overlap: str | None = None  # on outside data: what the comparison with the training patients found
    blend: Blend | None = None  # of the kept model, or the tested one
    outlines: Mapping[int, LearntMask] = field(default_factory=dict)  # by row, where the masks are the label
    outliner: Outliner | None = None
    manual_masks: Ints | None = None  # where the model outlines for another label: how many each sample came with
    review: ReviewComparison | None = None  # with --corrections
    unaudited_duplicates: Duplicates | None = None  # outside data has no audit, but its copies are joined too
    transfer: Transfer | None = None  # on outside data
    adaptation: Adaptation | None = None  # where the run is `adapt`
    lineage: tuple[dict[str, Any], ...] = ()  # the model's

    @classmethod
    def of_run(cls, embedded: EmbeddedDataset, request: Training, folds: Folds, choice: ModelChoice) -> "RunResult":
        """What is known before training."""
        plan = replace(Plan.of(embedded, request, folds, choice), recipe=choice.recipe(embedded.dataset.target))
        result = cls("run", embedded.dataset, embedded.embedding, embedded.units, plan, folds)
        return replace(result, balanced=tuple(balanced_columns(request)), warnings=embedded.cautions)

    def with_model(
        self, model: Model, embedded: EmbeddedDataset, tested: Predictions, records: tuple[Record, ...]
    ) -> "RunResult":
        kept, leads = model.predictor.record, leads_of(model, embedded.per_image, tested)
        return replace(
            self,
            plan=replace(self.plan, chosen={it.name: it.chosen for it in (*records, kept)}),
            tested=tested,
            records=records,
            kept=kept,
            leads=leads,
            reader=None if model.target.is_drawn else model.reader,
            blend=model.predictor.blend,
            outliner=model.outliner,
            lineage=model.lineage,
        ).with_heat_maps(model)

    def with_heat_maps(self, model: Model) -> "RunResult":
        if not (self.tested and self.plan.options["pictures"]):
            return self
        shown = model, self.dataset, self.tested, self.leads
        return replace(self, heat_maps=heat_map_cards(*shown), examples=typical_cards(*shown))

    @property
    def duplicates(self) -> Duplicates | None:
        return self.audit.duplicates if self.audit else self.unaudited_duplicates

    @property
    def joining(self) -> Joining | None:
        return None if self.duplicates is None else Joining.of(self.dataset, self.duplicates, self.units)

    @property
    def curves(self) -> dict[str, dict[str, list[float]]]:
        return {it.name: it.curves for it in self.records}
