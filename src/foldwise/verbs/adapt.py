from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from foldwise.cases import clinical
from foldwise.cases.leaks import check_clinical
from foldwise.cases.training_inputs import input_warnings
from foldwise.checks.audit import run_checks
from foldwise.checks.contract import AuditInput
from foldwise.data import conversion_notes
from foldwise.data.dataset import Dataset, dataset_key
from foldwise.data.exclusions import require_learnable
from foldwise.data.masks.learnt import manual_masks
from foldwise.errors import FoldwiseError
from foldwise.evaluation.adapted_outlines import OutlineAdapter
from foldwise.evaluation.adapting import try_labels, try_outlines, with_outlines
from foldwise.evaluation.appraisal import appraise, without_readers
from foldwise.evaluation.outlining import OutlineSettings, OutlineTrainer
from foldwise.evaluation.overlap import Overlap, find_overlap, write_patients
from foldwise.evaluation.scoring import Scorer
from foldwise.evaluation.splitting import check_split, make_folds
from foldwise.evaluation.survey import EmbeddedDataset, announce, with_units
from foldwise.evaluation.transfer import appraise_adaptation, figures_of
from foldwise.jobs.job import Job, open_job
from foldwise.jobs.result import Result
from foldwise.manuscript.folder import write_paper
from foldwise.manuscript.reproducing import Origin
from foldwise.models.familiarity import Familiarity
from foldwise.models.fingerprints import Fingerprints
from foldwise.models.folder import model_key, save_fingerprints, save_model
from foldwise.models.model import Model
from foldwise.options.common import DecisionOptions
from foldwise.options.request import verb
from foldwise.options.split import SplitOptions
from foldwise.options.verbs import Adapt
from foldwise.report.outputs import write_outputs
from foldwise.report.result import Plan, RunResult
from foldwise.report.trail import leave_trail
from foldwise.stats.aggregates import FEWEST_PATIENTS
from foldwise.targets.policy import Policy
from foldwise.verbs.evaluate import open_for_outside_data, read_for_model
from foldwise.words import later

FEWEST_UNITS = 2 * FEWEST_PATIENTS
HOLDS_PATIENTS = later(
    "Do not share the adapted model. It comes from one of foldwise 0.3.0 or earlier, and can still give away the "
    "diagnoses, columns and pictures of the first hospital's patients."
)
FEW_MASKS = later("The outliner was kept as it was, since fewer than 20 local patients had a drawn mask.")


@verb(Adapt)
def adapt(request: Adapt) -> Result:
    """Fit a stored model to another hospital from a few of its labelled cases. The result is a run folder.

    `model` is a run folder or its model folder. The keywords are the flags of `foldwise adapt`.
    """
    folder, stored = open_for_outside_data(request)
    with open_job(request, folder) as job:
        read = replace(read_for_model(stored, request), parts=None)
        require_learnable(read.by_case())
        check_split(SplitOptions(folds=request.folds), read.by_case())
        policy = _policy(stored, read.by_case(), request)
        if finished := job.begin("adapt", request.to_json(), model_key(folder), fingerprint := dataset_key(read)):
            return finished
        announce(read)
        # As in a run, a model that outlines for itself learns from its own outlines, which new patients will have.
        shown = read.with_regions(dict.fromkeys(range(len(read)))) if stored.layout.learns_masks else read
        embedded, overlap = _new_patients(stored, folder, shown, request)
        warnings = *conversion_notes(read, stored.preprocessing), *_cautions(stored, embedded)
        drawn = _with_drawn_masks(embedded, read) if stored.outliner else None
        adapter = _outline_adapter(stored, embedded, drawn, request) if drawn else None
        warnings += (FEW_MASKS,) * bool(stored.outliner and not adapter)
        model, result = _adapted(job, stored, model_key(folder), embedded, adapter, policy, request)
        result = replace(result, warnings=(*warnings, *overlap.warnings), overlap=overlap.sentence)
        if drawn and stored.layout.learns_masks:
            result = replace(result, manual_masks=manual_masks(drawn.by_case()))

        assert result.folds
        save_model(model, job.staging / "model", bundle=request.bundle)
        save_fingerprints(model, job.staging / "model")
        write_patients(result.dataset, result.folds, job.staging, job.key)
        write_outputs(result, job.staging, pictures=request.pictures)
        origin = Origin(request, fingerprint, model_key(job.staging / "model"))
        write_paper(result, model.predictor.rule, origin, job.staging)
        leave_trail(job, request, request.data, read, result.dataset, result.embedding.features)
        return job.publish()


def _policy(stored: Model, dataset: Dataset, request: Adapt) -> Policy:
    """The stored model's, but for what is asked now."""
    asked, own = stored.target.policy(request[DecisionOptions], dataset.truth), stored.predictor.rule.policy
    return replace(own, sensitivity=asked.sensitivity or own.sensitivity)


def _cautions(stored: Model, embedded: EmbeddedDataset) -> Iterator[str]:
    """A refit would learn a local column or region that gives the label away, so those are refused as in a run."""
    if stored.holds_patients:
        yield HOLDS_PATIENTS
    if stored.reader and not stored.target.is_drawn:
        yield from input_warnings(stored.reader, embedded.per_image)
        cases = embedded.dataset
        columns = [
            replace(it, name=name) for it, name in zip(stored.reader.columns, cases.layout.clinical, strict=True)
        ]
        yield from check_clinical(columns, clinical.encode(columns, cases), cases)


def _new_patients(stored: Model, folder: Path, read: Dataset, request: Adapt) -> tuple[EmbeddedDataset, Overlap]:
    """The stored model's scores flatter its own patients, so those are neither fitted on nor tested."""
    embedded = with_units(stored.embed(read), stored.backbone, stored.reader)
    per_image, others = embedded.per_image, request.other_patients
    units = embedded.units[per_image.images.case_of]
    overlap = find_overlap(stored, folder.parent, per_image.images, per_image.embedding, units, other_patients=others)
    if overlap.seen:
        met = {per_image.images.ids[row]: it for row, it in overlap.seen.items()}
        read = read.exclude({row: met[it] for row, it in enumerate(read.ids) if it in met})
        embedded = with_units(stored.embed(read), stored.backbone, stored.reader)
        require_learnable(embedded.dataset)
    if (count := len(np.unique(embedded.units))) < FEWEST_UNITS:
        raise FoldwiseError(
            f"These data hold {count} new patients, and it takes {FEWEST_UNITS} to adapt a model and to test the "
            "result. Label more: about 50 is a good start."
        )
    return embedded, overlap


def _with_drawn_masks(embedded: EmbeddedDataset, read: Dataset) -> Dataset:
    images, drawn = embedded.per_image.images, {it: read.members(row)[0].region for row, it in enumerate(read.ids)}
    return images.with_regions({row: drawn[it] for row, it in enumerate(images.ids)})


def _outline_adapter(
    stored: Model, embedded: EmbeddedDataset, images: Dataset, request: Adapt
) -> OutlineAdapter | None:
    """None with too few masks to adapt the outliner on."""
    assert stored.outliner
    units, settings = embedded.units[images.case_of], OutlineSettings(seed=request.seed, device=request.device)
    adapter = OutlineAdapter(stored.outliner, OutlineTrainer(images, units, stored.backbone, settings))
    return adapter if len(np.unique(units[adapter.masked])) >= FEWEST_UNITS else None


def _adapted(
    job: Job,
    stored: Model,
    key: str,
    embedded: EmbeddedDataset,
    adapter: OutlineAdapter | None,
    policy: Policy,
    request: Adapt,
) -> tuple[Model, RunResult]:
    units, seed, everyone = embedded.units, request.seed, np.arange(len(embedded.dataset))
    folds = make_folds(embedded, SplitOptions(folds=request.folds), seed, request.device, job.work / "folds")
    scorer = Scorer.of(stored.target, folds, seed)
    if adapter and stored.target.is_drawn:
        predictor, trial = try_outlines(stored, adapter, folds)
    else:
        predictor, trial = try_labels(stored, embedded, adapter, folds, policy, seed, job.stages)
        embedded = with_outlines(stored, embedded, adapter, everyone) if adapter else embedded
    dataset, embedding, tested = embedded.dataset, embedded.embedding, trial.tested

    card = scorer.scorecard(tested, dataset, predictor, request.subgroups)
    card = appraise(card, scorer, tested, dataset, predictor.rule, request)
    adaptation = appraise_adaptation(trial, predictor.record, folds, card, scorer)
    origin = {"from": key, "way": adaptation.way, "groups": len(np.unique(units))}
    if adapter and not stored.target.is_drawn:
        origin["outliner"] = way = adapter.adapt(everyone).way
        adaptation = replace(adaptation, outliner=(way, adapter.change(folds.rounds(), seed)))
    audited = without_readers(embedded, request).dataset
    audit = run_checks(AuditInput(audited, embedding, embedded.labels, units, embedded.duplicates, tested, seed))
    model = replace(
        stored,
        predictor=predictor,
        outliner=adapter.adapt(everyone).outliner if adapter else stored.outliner,
        # From now on it is this hospital's pictures that are familiar.
        familiarity=stored.familiarity if audit.rarity.not_run else Familiarity.of(audit.rarity, units),
        fingerprints=Fingerprints.of(embedded.per_image.embedding),
        development=figures_of(card, scorer, tested),
        lineage=(*stored.lineage, origin),
    )
    plan = Plan.of(embedded, request, folds)
    reasons = plan.reasons | {"model": later("It is a stored model, adapted to these data.")}
    plan = replace(plan, model=stored.name, network_preprocessing=stored.network_preprocessing, reasons=reasons)
    result = RunResult("run", dataset, embedding, units, plan, folds, card=card, audit=audit, adaptation=adaptation)
    return model, replace(result, outlines=trial.outlines).with_model(model, embedded, tested, trial.records)
