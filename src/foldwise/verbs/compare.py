"""`foldwise compare`: models on identical folds, learning curves, and finished runs."""

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from foldwise.data import plan_preprocessing, read_dataset
from foldwise.data.dataset import Dataset, dataset_key
from foldwise.data.exclusions import require_learnable
from foldwise.data.preprocessing import InputNeeds
from foldwise.embeddings.extraction import extract
from foldwise.errors import FoldwiseError
from foldwise.evaluation.comparison import ArmName, compare_validations
from foldwise.evaluation.cross_validation import Validation, cross_validate
from foldwise.evaluation.finished_runs import open_run, pair_runs
from foldwise.evaluation.sample_size import settle_sizes, with_training_size
from foldwise.evaluation.scoring import Scorer
from foldwise.evaluation.splitting import check_split, make_folds, split_key
from foldwise.evaluation.survey import EmbeddedDataset, embed_dataset
from foldwise.evaluation.tasks import task_of
from foldwise.jobs.files import checksum
from foldwise.jobs.job import Job, open_job
from foldwise.jobs.result import Result
from foldwise.models.learners import PROBE, ModelChoice
from foldwise.options.common import JobOptions
from foldwise.options.data import DataOptions
from foldwise.options.request import verb
from foldwise.options.split import SplitOptions, TrialOptions
from foldwise.options.training import TrainingOptions
from foldwise.options.verbs import Compare
from foldwise.report.comparison import write_comparison
from foldwise.report.paired_runs import write_paired_runs
from foldwise.report.result import Plan
from foldwise.verbs.compare_splitters import compare_splitters
from foldwise.words import tr

TAKEN = {"runs", "out", "language", *(it.name for it in fields(JobOptions))}


def compare_runs(request: Compare) -> Result:
    folders, plain = [it.expanduser() for it in request.runs], Compare(out=request.out).to_json()
    if unused := [name for name, it in request.to_json().items() if name not in TAKEN and it != plain[name]]:
        raise FoldwiseError(f"--runs compares finished runs as they are. Drop --{unused[0].replace('_', '-')}.")
    if len({it.resolve() for it in folders}) < max(len(folders), 2):
        raise FoldwiseError("--runs takes two or more different run folders, as in --runs whole,region.")
    titles = _titles(folders) if request.pictures else [tr("run {number}", number=it + 1) for it in range(len(folders))]
    runs = [open_run(*it) for it in zip(folders, titles, strict=True)]
    with open_job(request) as job:
        options = request.to_json() | {"runs": titles}
        if finished := job.begin("runs", options, [checksum(it / "predictions.csv") for it in folders]):
            return finished
        write_paired_runs(pair_runs(runs, request.seed), options, job.staging)
        return job.publish()


def _titles(folders: list[Path]) -> list[str]:
    """As little of each path as tells them apart."""
    parts, depth = [it.resolve().parts for it in folders], 1
    while len({it[-depth:] for it in parts}) < len(parts):
        depth += 1
    return ["/".join(it[-depth:]) for it in parts]


@verb(Compare)
def compare(request: Compare) -> Result:
    """Score `models` on identical folds, draw a learning curve over `sizes`, measure `splitters`, or pair `runs`.

    `models` holds names or your own torch modules, or maps your titles to them. The other keywords are those of `run`.
    `result.table("scores")` and `result.table("differences")` have the figures, or `result.table("trials")`.
    """
    if request.runs:
        return compare_runs(request)
    if request.data is None:
        raise FoldwiseError("compare needs the data, or finished runs as in --runs A,B.")
    choices = _choices(_named(request.models, request.model), request)
    request = replace(request, models=tuple(choices), model=None)
    if request.splitters:
        if len(choices) > 1 or request.sizes:
            raise FoldwiseError("--splitters takes one model and no --sizes. Compare one thing at a time.")
    elif request[TrialOptions] != TrialOptions():
        raise FoldwiseError("--draws, --draw-size and --validation-fold are for comparing splitters. Add --splitters.")
    elif len(choices) < 2 and not request.sizes:
        raise FoldwiseError(
            "There is nothing to compare. Give --models A,B, --runs A,B, --sizes N,M or --splitters A,B."
        )
    with open_job(request) as job:
        dataset = read_dataset(request.data, request[DataOptions])
        require_learnable(dataset)
        if dataset.target.is_drawn:
            raise FoldwiseError("Only finished runs can be compared on masks. Run each, and give them with --runs A,B.")
        if request.splitters:
            return compare_splitters(job, dataset, next(iter(choices.values())), request)
        return _compare_models(job, dataset, choices, request)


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


def _choices(named: dict[str, Any], request: Compare) -> dict[str, ModelChoice]:
    choices = {
        name: ModelChoice(it, request[TrainingOptions], request.device, request.seed) for name, it in named.items()
    }
    if all(it.is_probe for it in choices.values()):
        return choices
    # Training flags are for the networks among the models.
    return {name: replace(it, training=TrainingOptions()) if it.is_probe else it for name, it in choices.items()}


def _compare_models(job: Job, dataset: Dataset, choices: dict[str, ModelChoice], request: Compare) -> Result:
    check_split(request[SplitOptions], dataset)
    needs = {name: it.input_needs(dataset.sources[0].header.kind) for name, it in choices.items()}
    recipes = {name: it.recipe(dataset.target) for name, it in choices.items()}
    if finished := job.begin("compare", request.to_json(), recipes, dataset_key(dataset), split_key(request)):
        return finished

    # The probe needs the backbone that it would have in a run of its own.
    embedded = embed_dataset(dataset, request, None if None in needs.values() else next(iter(needs.values())))
    dataset, units = embedded.dataset, embedded.units
    require_learnable(dataset)
    folds = make_folds(embedded, request[SplitOptions], request.seed, request.device, job.work / "folds")
    sizes = settle_sizes(request.sizes, folds, len(dataset.classes))
    cuts = {size: with_training_size(folds, size, embedded.labels, units, request.seed) for size in sizes}

    found: dict[ArmName, Validation] = {}
    plans = []
    for number, (name, choice) in enumerate(choices.items()):
        own = _for_network(embedded, needs[name], request.window)
        preprocessing = own.network_preprocessing and own.network_preprocessing.to_json()
        for size, cut in cuts.items() or [(None, folds)]:
            arm, title = f"model-{number}-size-{size}", name + f" on {size} samples" * bool(size)
            task = task_of(choice, own, job.work / arm / "networks")
            found[name, size] = cross_validate(task, cut, job.stages.within(arm), title)
            chosen = {it.name: it.chosen for it in found[name, size].records}
            plans.append(
                {"model": name, "size": size, "network_preprocessing": preprocessing}
                | {"recipe": recipes[name], "chosen": chosen}
            )
    comparison = compare_validations(found, folds, units, Scorer.of(dataset.target, folds, request.seed))
    write_comparison(comparison, dataset, folds, units, Plan.of(embedded, request, folds), plans, job.staging)
    return job.publish()


def _for_network(embedded: EmbeddedDataset, needs: InputNeeds | None, window: tuple[float, ...]) -> EmbeddedDataset:
    if needs is None:
        return embedded
    preprocessing, _ = plan_preprocessing(embedded.dataset, needs, window)
    if preprocessing == embedded.network_preprocessing:
        return embedded
    again = extract(embedded.dataset, embedded.backbone, preprocessing)
    if len(again.dataset) < len(embedded.dataset):
        lost = again.dataset.excluded[-1]
        raise FoldwiseError(f"{lost.id}: only some of the models could read it ({lost.reason}). Mend or remove it.")
    return replace(embedded, network_preprocessing=preprocessing, network_inputs=again.network_inputs)
