from pathlib import Path
from typing import Any

import numpy as np

from foldwise.checks.audit import Audit
from foldwise.checks.rarity import Familiarity
from foldwise.checks.survey import Survey, require_classes, survey
from foldwise.data import read_dataset
from foldwise.data.dataset import Dataset
from foldwise.data.identity import dataset_key
from foldwise.errors import FoldwiseError
from foldwise.evaluation.auditing import audit_survey, quick_evaluation, quick_task, with_leakage, with_sources
from foldwise.evaluation.cross_validation import Evaluation, Task, cross_validate, fit_once
from foldwise.evaluation.dealing import check_split, make_folds
from foldwise.evaluation.overlap import write_patients
from foldwise.evaluation.scoring import Judge, subgroup_table
from foldwise.jobs.job import Job, open_job
from foldwise.jobs.progress import say
from foldwise.jobs.result import Result
from foldwise.models.classifier import Classifier
from foldwise.models.fingerprints import Fingerprints
from foldwise.models.folder import save_model
from foldwise.models.learners import ModelChoice
from foldwise.models.model import Model
from foldwise.models.policy import Policy, make_policy
from foldwise.options.common import DecisionOptions, FeatureOptions, JobOptions, ModelOptions, ScoreOptions
from foldwise.options.data import DataOptions
from foldwise.options.keywords import Options
from foldwise.options.split import SplitOptions
from foldwise.options.training import TrainingOptions
from foldwise.report.account import Account, Tested
from foldwise.report.heat_maps import heat_map_cards
from foldwise.report.outputs import write_outputs
from foldwise.report.plan import Plan
from foldwise.splitters.folds import Folds
from foldwise.splitters.table import balanced_columns, reason_for
from foldwise.stats.ridge import EXACT_SAMPLES

RUN_OPTIONS = (
    DataOptions,
    FeatureOptions,
    ModelOptions,
    TrainingOptions,
    SplitOptions,
    DecisionOptions,
    ScoreOptions,
    JobOptions,
)


def run(data: Any, *, out: str | Path, **keywords: Any) -> Result:
    """Audit the data, deal folds, cross-validate a classifier, fit it on everything, and write the report.

    `data` is a path, an array or a DataFrame. The keywords are the flags of `foldwise run`; `model` may also be your
    own torch module, and `labels` and `group` may be arrays.
    """
    options = Options(keywords, *RUN_OPTIONS)
    with open_job(out, options, data) as job:
        return run_job(job, read_dataset(data, options[DataOptions]), options)


def run_job(job: Job, dataset: Dataset, options: Options) -> Result:
    seed, device = options[JobOptions].seed, options[FeatureOptions].device
    choice = ModelChoice(options[ModelOptions].model, options[TrainingOptions], device, seed)
    _check_request(dataset, options)
    needs = choice.input_needs(dataset.sources[0].header.kind)
    if finished := job.begin("run", options.to_json(), choice.identity, dataset_key(dataset)):
        return finished

    surveyed = survey(dataset, options[FeatureOptions], options[DataOptions].window, needs)
    dataset = surveyed.dataset
    policy = _check_request(dataset, options)  # decoding may have dropped a class
    folds = make_folds(surveyed, options[SplitOptions], seed=seed, device=device, checkpoints=job.work / "folds")
    learner = choice.learner(surveyed.embedding, surveyed.network_inputs, dataset.classes, job.work / "networks")
    task = Task(learner, surveyed.labels, surveyed.units, len(dataset.classes), policy)
    evaluation = cross_validate(task, folds, job.stages)
    say("Auditing the data and fitting the final model.")
    audit, tested = _assess(job, surveyed, task, folds, evaluation, choice, options)
    classifier = evaluation.classifier or fit_once(task, job.stages)
    model = _finish_model(surveyed, folds, classifier, audit, choice)
    save_model(model, job.staging / "model", bundle=options[ModelOptions].bundle)
    write_patients(dataset, folds, job.staging, job.key)

    records = {record.name: record for record in (*evaluation.records, classifier.record)}
    plan = Plan(
        choice.name,
        surveyed.backbone.pin.to_json(),
        surveyed.backbone.preprocessing,
        seed,
        folds.method,
        surveyed.network_preprocessing,
        getattr(learner, "settings", None),
        {name: record.chosen for name, record in records.items()},
        surveyed.reasons | _reasons(choice, folds),
        options.to_json(),
    )
    pictures = options[JobOptions].pictures
    account = Account(
        "run",
        dataset,
        dataset.classes,
        surveyed.embedding,
        surveyed.units,
        plan,
        folds,
        tested,
        audit,
        curves={record.name: record.curves for record in evaluation.records},
        balanced=tuple(balanced_columns(options[SplitOptions])),
        heat_maps=heat_map_cards(model, dataset, tested) if pictures else (),
        # The kept model's warning stands for those of the folds, which differ only in their counts.
        warnings=tuple(next((it.warnings for it in reversed(records.values()) if it.warnings), ())),
    )
    write_outputs(account, job.staging, pictures=pictures)
    return job.publish()


def _check_request(dataset: Dataset, options: Options) -> Policy:
    require_classes(dataset)
    check_split(options[SplitOptions], dataset)
    subgroup_table(dataset.columns, options[ScoreOptions].subgroups)
    return make_policy(options[DecisionOptions], dataset.classes, np.bincount(dataset.codes()))


def _assess(
    job: Job, surveyed: Survey, task: Task, folds: Folds, evaluation: Evaluation, choice: ModelChoice, options: Options
) -> tuple[Audit, Tested]:
    dataset, seed, rows = surveyed.dataset, choice.seed, evaluation.rows
    judge = Judge(dataset.classes, cross_validated=not folds.is_holdout, seed=seed)
    groups = None if dataset.groups is None else np.array(dataset.groups)[rows]
    subgroups = subgroup_table(dataset.columns, options[ScoreOptions].subgroups)
    subgroups = subgroups.iloc[rows] if len(subgroups.columns) else subgroups
    card = judge.scorecard(
        evaluation.predictions, evaluation.candidates, evaluation.crossing, groups, subgroups, task.policy
    )

    # Label doubts and the cost of leakage need a cross-validation that is cheap to repeat, which this run may not be.
    reference: Evaluation | str = evaluation
    trains_networks = not choice.is_probe or surveyed.backbone.pin.patch_grid
    if trains_networks or folds.is_holdout or folds.method == "holdout-by" or len(dataset) > EXACT_SAMPLES:
        task = quick_task(surveyed, seed)
        try:
            _, reference = quick_evaluation(surveyed, seed, job.stages)
        except FoldwiseError:
            reference = "it needs two classes that each come from several groups"
    audit = audit_survey(surveyed, reference, seed)
    if not isinstance(reference, str):
        card = with_leakage(card, task, reference, judge, job.stages)
    if folds.method != "holdout-by":
        card = with_sources(card, evaluation, surveyed, audit, judge)
    return audit, Tested(rows, evaluation.predictions, evaluation.candidates, evaluation.crossing, card)


def _finish_model(surveyed: Survey, folds: Folds, classifier: Classifier, audit: Audit, choice: ModelChoice) -> Model:
    embedding, familiarity = surveyed.embedding, audit.rarity.familiarity
    if folds.is_holdout:
        rows = folds.rounds()[0].train
        embedding = embedding.take(rows)
        familiarity = Familiarity.fit(embedding.features, surveyed.labels[rows], surveyed.units[rows], choice.seed)
    classes, preprocessing = surveyed.dataset.classes, surveyed.network_preprocessing
    return Model(
        choice.name, classes, classifier, surveyed.backbone, preprocessing, familiarity, Fingerprints.of(embedding)
    )


def _reasons(choice: ModelChoice, folds: Folds) -> dict[str, str]:
    probe = "Kernel ridge on frozen features needs little data, and tunes itself inside each fold."
    return {
        "model": probe if choice.is_probe else "It was named with --model.",
        "splitter": reason_for(folds),
    }
