from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from foldwise.corrections.settling import Corrections
from foldwise.data import read_dataset
from foldwise.data.dataset import Dataset, dataset_key
from foldwise.data.exclusions import require_learnable
from foldwise.embeddings.backbones import looking_closer, without_idle_passes
from foldwise.embeddings.blocks import WINDOW
from foldwise.embeddings.rarity import Rarity, score_rarity
from foldwise.errors import FoldwiseError
from foldwise.evaluation.added_value import Rivals
from foldwise.evaluation.appraisal import Lessons, appraise, check_scoring, without_readers
from foldwise.evaluation.auditing import assess, assess_outlined
from foldwise.evaluation.correcting import FirstPass, compare_with_first, split_of_reviewed_run
from foldwise.evaluation.cross_validation import cross_validate, fit_once
from foldwise.evaluation.learnt_masks import OwnOutlines, learning_masks
from foldwise.evaluation.outlining import OutlineSettings
from foldwise.evaluation.overlap import write_patients
from foldwise.evaluation.scoring import Scorer
from foldwise.evaluation.segmentation import cross_segment
from foldwise.evaluation.splitting import check_split, make_folds, split_key
from foldwise.evaluation.survey import EmbeddedDataset, embed_dataset
from foldwise.evaluation.tasks import task_of
from foldwise.evaluation.transfer import figures_of
from foldwise.jobs.job import Job, open_job
from foldwise.jobs.progress import say
from foldwise.jobs.result import Result
from foldwise.manuscript.folder import write_paper
from foldwise.manuscript.reproducing import Origin
from foldwise.models.familiarity import Familiarity
from foldwise.models.fingerprints import Fingerprints
from foldwise.models.folder import model_key, save_fingerprints, save_model
from foldwise.models.learners import ModelChoice
from foldwise.models.model import Model
from foldwise.models.predictor import Predictor
from foldwise.options.data import DataOptions
from foldwise.options.request import verb
from foldwise.options.split import SplitOptions
from foldwise.options.training import TrainingOptions
from foldwise.options.verbs import Run, Training
from foldwise.report.outputs import write_outputs
from foldwise.report.result import RunResult
from foldwise.report.trail import leave_trail
from foldwise.splitters.folds import Folds
from foldwise.verbs.corrected import embed_corrected
from foldwise.words import later

OUTLINER = "outliner"
NOT_ALL_OUTLINED = later("only the tested part was outlined by a model that had not seen it; use foldwise audit")


@verb(Run)
def run(request: Run) -> Result:
    """Audit the data, make folds, cross-validate a model, fit it on everything, and write the report.

    The keywords are the flags of `foldwise run`. `model` may also be your own torch module, and `labels` and `group`
    may be arrays.
    """
    with open_job(request) as job:
        return run_job(job, request.data, read_dataset(request.data, request[DataOptions]), request)


def run_job(job: Job, data: Any, read: Dataset, request: Training) -> Result:
    choice = ModelChoice(request.model, request[TrainingOptions], request.device, request.seed)
    read = learning_masks(read) if request.learn_masks else read
    corrections, split = _settle_request(read, request, choice)
    keys = (fingerprint := dataset_key(read)), split_key(split), corrections and corrections.key
    if finished := job.begin("run", request.to_json(), choice.recipe(read.target), *keys):
        return finished

    embedded, folds, first = _embed_and_split(job, read, request, choice, split, corrections)
    learn = _learn_to_outline if embedded.dataset.target.is_drawn else _learn_to_label
    model, result = learn(job, embedded, folds, choice, request, first)
    assert result.card and result.tested
    scorer = Scorer.of(model.target, folds, request.seed)
    model = replace(model, development=figures_of(result.card, scorer, result.tested))
    save_model(model, job.staging / "model", bundle=request.bundle)
    save_fingerprints(model, job.staging / "model")
    write_patients(result.dataset, folds, job.staging, job.key)
    result.rivals.save(model.predictor, job.staging / "model")
    write_outputs(result, job.staging, pictures=request.pictures)
    write_paper(
        result, model.predictor.rule, Origin(request, fingerprint, model_key(job.staging / "model")), job.staging
    )
    leave_trail(job, request, data, read, result.dataset, result.embedding.features)
    return job.publish()


def _learn_to_label(
    job: Job, embedded: EmbeddedDataset, folds: Folds, choice: ModelChoice, request: Training, first: FirstPass | None
) -> tuple[Model, RunResult]:
    outlines = OwnOutlines.learn(embedded, folds, OutlineSettings.of(request), job.stages)
    embedded = outlines.kept if outlines else embedded
    dataset, scorer = embedded.dataset, Scorer.of(embedded.dataset.target, folds, request.seed)
    policy = dataset.target.policy(request, dataset.truth)
    task_with = partial(task_of, choice, checkpoints=job.work / "networks", policy=policy)
    task = task_with(embedded, embedded_for=outlines.learnt if outlines else None)
    tested, records, predictor = cross_validate(task, folds, job.stages)

    say("Auditing the data and fitting the final model.")
    predictor = predictor or fit_once(task, job.stages)
    own = tested if choice.is_probe and not folds.is_holdout and not folds.titles else None
    assessed = assess(without_readers(embedded, request), own, job.stages, request.seed)
    model = _finish_model(choice, predictor, embedded, folds, assessed.audit.rarity)
    model = replace(model, outliner=outlines.outliner) if outlines else model

    card = scorer.scorecard(tested, dataset, predictor, request.subgroups)
    lessons = Lessons(embedded.embedding.features, embedded.units, folds)
    card = appraise(card, scorer, tested, dataset, predictor.rule, request, lessons)
    rivals = Rivals.cross_validated(task, embedded, folds, job.stages, request.seed)
    card = rivals.added_to(card, tested, scorer)
    card = replace(card, learnt_masks=outlines.scores(task_with, tested, scorer, job.stages) if outlines else None)
    card = assessed.added_to(card, tested, scorer, with_cells=request.pictures)
    review = compare_with_first(first, dataset, folds, tested, scorer) if first else None

    result = RunResult.of_run(embedded, request, folds, choice).with_model(model, embedded, tested, records)
    result = replace(result, manual_masks=outlines.manual_masks) if outlines else result
    return model, replace(result, card=card, audit=assessed.audit, review=review, rivals=rivals)


def _learn_to_outline(
    job: Job, embedded: EmbeddedDataset, folds: Folds, choice: ModelChoice, request: Training, first: FirstPass | None
) -> tuple[Model, RunResult]:
    dataset, scorer = embedded.dataset, Scorer.of(embedded.dataset.target, folds, request.seed)
    found = cross_segment(embedded, folds, OutlineSettings.of(request), job.stages)
    tested, predictor = found.tested, found.predictor

    say("Auditing the data.")
    audit = assess_outlined(embedded, NOT_ALL_OUTLINED if folds.is_holdout else tested, request.seed).audit
    model = _finish_model(choice, predictor, embedded, folds, audit.rarity)
    model = replace(model, name=OUTLINER, outliner=found.outliner)

    card = scorer.scorecard(tested, dataset, predictor, request.subgroups)
    card = appraise(card, scorer, tested, dataset, predictor.rule, request)
    review = compare_with_first(first, dataset, folds, tested, scorer) if first else None

    result = RunResult.of_run(embedded, request, folds, choice).with_model(model, embedded, tested, found.records)
    reasons = result.plan.reasons | {"model": found.outliner.describe()[0]} | found.outliner.reasons()
    result = replace(result, plan=replace(result.plan, model=OUTLINER, reasons=reasons), outlines=found.outlines)
    return model, replace(result, card=card, audit=audit, review=review)


def _settle_request(read: Dataset, request: Training, choice: ModelChoice) -> tuple[Corrections | None, SplitOptions]:
    """Whatever can be refused is, before any slow work."""
    corrections, split = None, request[SplitOptions]
    if request.corrections:
        corrections = Corrections.read(request.corrections, read, request.encoding)
        split = split_of_reviewed_run(request.corrections, split)
    _check_request((corrections.applied_to(read) if corrections else read).by_case(), request)
    if read.target.is_drawn and not choice.is_probe:
        raise FoldwiseError("--model names a network for labels, and --target masks has its own. Leave it out.")
    choice.input_needs(read.sources[0].header.kind)
    return corrections, split


def _embed_and_split(
    job: Job,
    read: Dataset,
    request: Training,
    choice: ModelChoice,
    split: SplitOptions,
    corrections: Corrections | None,
) -> tuple[EmbeddedDataset, Folds, FirstPass | None]:
    first = None
    if corrections:
        embedded, folds, first = embed_corrected(job, read, corrections, request, choice, split)
    else:
        embedded = embed_dataset(read, request, choice.input_needs(read.sources[0].header.kind))
        if len(embedded.dataset.excluded) > len(read.excluded):  # decoding may have dropped a class
            _check_request(embedded.dataset, request)
        folds = make_folds(embedded, split, request.seed, request.device, job.work / "folds")
    return embedded.for_folds([it.train for it in folds.rounds()], keeps_first=folds.is_holdout), folds, first


def _check_request(dataset: Dataset, request: Training) -> None:
    require_learnable(dataset)
    check_split(request[SplitOptions], dataset)
    check_scoring(dataset, request)
    dataset.target.policy(request, dataset.truth)


def _finish_model(
    choice: ModelChoice, predictor: Predictor, embedded: EmbeddedDataset, folds: Folds, rarity: Rarity
) -> Model:
    images, units = embedded.per_image.embedding, embedded.units
    if folds.is_holdout:
        rows = folds.rounds()[0].train
        images, units = images.take(np.flatnonzero(np.isin(embedded.per_image.images.case_of, rows))), units[rows]
        strata = predictor.target.strata(embedded.dataset.truth[rows])[0]
        rarity = score_rarity(embedded.embedding.features[rows], strata, units, choice.seed)
    familiarity, fingerprints = Familiarity.of(rarity, units), Fingerprints.of(images)
    backbone = without_idle_passes(embedded.backbone, predictor.blend.heads)
    window = predictor.record.chosen.get(WINDOW)
    return Model(
        choice.name,
        predictor,
        looking_closer(backbone, tuple(window)) if window else backbone,
        embedded.network_preprocessing,
        familiarity,
        fingerprints,
        embedded.reader,
    )
