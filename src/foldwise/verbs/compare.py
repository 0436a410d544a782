"""`foldwise compare`: models on identical folds, and learning curves."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from foldwise.arrays import Array
from foldwise.checks.survey import Survey, require_classes, survey
from foldwise.data import plan_preprocessing, read_dataset
from foldwise.data.dataset import Dataset
from foldwise.data.identity import dataset_key
from foldwise.data.preprocessing import InputNeeds, Preprocessing
from foldwise.embeddings.extraction import extract
from foldwise.errors import FoldwiseError
from foldwise.evaluation.comparison import compare_outcomes
from foldwise.evaluation.cross_validation import Task, cross_validate
from foldwise.evaluation.dealing import check_split, make_folds
from foldwise.evaluation.learning_curve import settle_sizes, with_training_size
from foldwise.jobs.job import Job, open_job
from foldwise.jobs.result import Result
from foldwise.models.learners import ModelChoice
from foldwise.models.probe import PROBE
from foldwise.options.common import FeatureOptions, JobOptions
from foldwise.options.compare import CompareOptions
from foldwise.options.data import DataOptions
from foldwise.options.keywords import Options
from foldwise.options.split import SplitOptions
from foldwise.options.training import TrainingOptions
from foldwise.report.comparison_outputs import write_comparison
from foldwise.report.plan import Plan
from foldwise.splitters.folds import Folds
from foldwise.stats.comparison import ArmName, Outcome
from foldwise.verbs.compare_splitters import compare_splitters

KINDS = (CompareOptions, DataOptions, FeatureOptions, TrainingOptions, SplitOptions, JobOptions)


def compare(data: Any, *, out: str | Path, models: Any = (), model: Any = None, **keywords: Any) -> Result:
    """Score `models` on identical folds, draw a learning curve over `sizes`, or measure `splitters`.

    `models` holds names or your own torch modules, or maps your titles to them. The other keywords are those of `run`.
    `result.table("scores")` and `result.table("differences")` have the figures.
    """
    named = _named(models, model)
    if "splitters" in keywords:
        if len(named) > 1 or keywords.pop("sizes", None):
            raise FoldwiseError("--splitters takes one model and no --sizes. Compare one thing at a time.")
        return compare_splitters(data, out=out, model=next(iter(named.values())), **keywords)
    if keywords.keys() & {"draws", "draw_size", "validation_fold"}:
        raise FoldwiseError("--draws, --draw-size and --validation-fold are for comparing splitters. Add --splitters.")
    options = Options(keywords | {"models": tuple(named)}, *KINDS)
    if len(named) < 2 and not options[CompareOptions].sizes:
        raise FoldwiseError("There is nothing to compare. Give --models A,B, --sizes N,M or --splitters A,B.")
    with open_job(out, options, data) as job:
        return _compare_job(job, read_dataset(data, options[DataOptions]), _choices(named, options), options)


def _named(models: Any, model: Any) -> dict[str, Any]:
    if models and model is not None:
        raise FoldwiseError("--model and --models both name models. Put them all in --models.")
    if isinstance(models, Mapping) and models:
        return {str(title): it for title, it in models.items()}
    listed = [it.strip() for it in models.split(",") if it.strip()] if isinstance(models, str) else list(models)
    named: dict[str, Any] = {}
    for each in listed or [PROBE if model is None else model]:
        name = ModelChoice(each, TrainingOptions()).name
        if name in named:
            remedy = "Name each once" if isinstance(each, str) else "Give a dict from titles to modules"
            raise FoldwiseError(f"--models has {name} twice. {remedy}.")
        named[name] = each
    return named


def _choices(named: dict[str, Any], options: Options) -> dict[str, ModelChoice]:
    device, seed = options[FeatureOptions].device, options[JobOptions].seed
    choices = {name: ModelChoice(it, options[TrainingOptions], device, seed) for name, it in named.items()}
    if all(it.is_probe for it in choices.values()):
        return choices
    # Training flags are for the networks among the models.
    return {name: replace(it, training=TrainingOptions()) if it.is_probe else it for name, it in choices.items()}


def _compare_job(job: Job, dataset: Dataset, choices: dict[str, ModelChoice], options: Options) -> Result:
    seed, window = options[JobOptions].seed, options[DataOptions].window
    require_classes(dataset)
    check_split(options[SplitOptions], dataset)
    needs = {name: it.input_needs(dataset.sources[0].header.kind) for name, it in choices.items()}
    identities = [it.identity for it in choices.values()]
    if finished := job.begin("compare", options.to_json(), identities, dataset_key(dataset)):
        return finished

    # The probe needs the backbone that it would have in a run of its own.
    first_network = None if None in needs.values() else next(iter(needs.values()))
    surveyed = survey(dataset, options[FeatureOptions], window, first_network)
    dataset, labels, units = surveyed.dataset, surveyed.labels, surveyed.units
    require_classes(dataset)
    device = options[FeatureOptions].device
    folds = make_folds(surveyed, options[SplitOptions], seed=seed, device=device, checkpoints=job.work / "folds")
    sizes = settle_sizes(options[CompareOptions].sizes, folds, len(dataset.classes))
    cuts = {size: with_training_size(folds, size, labels, units, seed) for size in sizes}

    outcomes: dict[ArmName, Outcome] = {}
    plans = []
    for number, (name, choice) in enumerate(choices.items()):
        preprocessing, pixels = _network_inputs(surveyed, needs[name], window)
        for size, cut in cuts.items() or [(None, folds)]:
            arm = f"model-{number}-size-{size}"
            learner = choice.learner(surveyed.embedding, pixels, dataset.classes, job.work / arm / "networks")
            task, title = Task(learner, labels, units, len(dataset.classes)), name + f" on {size} samples" * bool(size)
            tested = cross_validate(task, cut, job.stages.within(arm), title)
            curves = {it.name: it.curves for it in tested.records}
            outcomes[name, size] = Outcome(tested.rows, tested.predictions, tested.candidates, curves)
            plans.append(
                {
                    "model": name,
                    "size": size,
                    "network_preprocessing": preprocessing and preprocessing.to_json(),
                    "recipe": getattr(learner, "settings", None),
                    "chosen": {it.name: it.chosen for it in tested.records},
                }
            )
    comparison = compare_outcomes(outcomes, folds, units, seed)
    write_comparison(comparison, dataset, folds, units, _plan(surveyed, folds, options), plans, job.staging)
    return job.publish()


def _plan(surveyed: Survey, folds: Folds, options: Options) -> Plan:
    """What the models share."""
    backbone, seed = surveyed.backbone, options[JobOptions].seed
    reasons = {name: it for name, it in surveyed.reasons.items() if not name.startswith("network")}
    pin = backbone.pin.to_json()
    return Plan(None, pin, backbone.preprocessing, seed, folds.method, reasons=reasons, options=options.to_json())


def _network_inputs(
    surveyed: Survey, needs: InputNeeds | None, window: tuple[float, ...]
) -> tuple[Preprocessing | None, Array | None]:
    if needs is None:
        return None, None
    preprocessing, _ = plan_preprocessing(surveyed.dataset, needs, window)
    if preprocessing == surveyed.network_preprocessing:
        return preprocessing, surveyed.network_inputs
    again = extract(surveyed.dataset, surveyed.backbone, preprocessing)
    if len(again.dataset) < len(surveyed.dataset):
        lost = again.dataset.excluded[-1]
        raise FoldwiseError(f"{lost.id}: only some of the models could read it ({lost.reason}). Mend or remove it.")
    return preprocessing, again.network_inputs
