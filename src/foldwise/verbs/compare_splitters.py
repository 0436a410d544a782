"""`foldwise compare --splitters`."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

from foldwise.data.dataset import Dataset, dataset_key
from foldwise.errors import FoldwiseError
from foldwise.evaluation.splitter_trials import (
    MOST_SET_ASIDE,
    Draw,
    Split,
    Trial,
    make_draws,
    try_splitter,
)
from foldwise.evaluation.splitting import FoldMaker, check_split
from foldwise.evaluation.survey import EmbeddedDataset, embed_dataset
from foldwise.evaluation.tasks import task_of
from foldwise.jobs.job import Job
from foldwise.jobs.progress import progress
from foldwise.jobs.result import Result
from foldwise.jobs.tensors import Stages
from foldwise.jobs.workers import spread
from foldwise.models.learners import ModelChoice
from foldwise.options.split import SplitOptions, TrialOptions
from foldwise.options.verbs import Compare
from foldwise.report.result import Plan
from foldwise.report.splitter_trials import write_trials
from foldwise.splitters import SPLITTERS
from foldwise.splitters.sampling import REFERENCES, reference_folds

USUAL_DRAW_SIZE = 500


def compare_splitters(job: Job, dataset: Dataset, choice: ModelChoice, request: Compare) -> Result:
    """Measure each splitter against data that is set aside before splitting."""
    arms = _arms(request, request[SplitOptions], dataset)
    size = _draw_size(request, len(dataset), request.folds)
    needs = choice.input_needs(dataset.sources[0].header.kind)
    if finished := job.begin("splitters", request.to_json(), choice.recipe(dataset.target), dataset_key(dataset)):
        return finished
    embedded = embed_dataset(dataset, request, needs)
    draws = list(make_draws(embedded.units, request.draws, size, request.folds, request.seed))
    splitters = {name: _splitter(name, arm, embedded, choice.device) for name, arm in arms.items()}
    bench = _Bench(embedded, choice, splitters, request.validation_fold, job.work / "networks")
    trials = _run_trials(bench, draws, job.stages)
    write_trials(trials, draws, embedded, Plan.of(embedded, request, choice=choice), job.staging)
    return job.publish()


def _arms(trial: TrialOptions, options: SplitOptions, dataset: Dataset) -> dict[str, SplitOptions]:
    """Each splitter's own options: --balance and the --dml options go to those that take them."""
    if options.holdout_by or options.folds_from or options.splitter != SplitOptions.splitter:
        raise FoldwiseError("--splitters names the ways of splitting. Drop --splitter, --holdout-by and --folds-from.")
    known = [*SPLITTERS, *REFERENCES]
    names = trial.splitters
    if names == ("all",):
        names = tuple(known if options.ratios is None else SPLITTERS)
    if options.balance and "balanced" not in names:
        raise FoldwiseError('--balance needs the "balanced" splitter. Drop it, or add balanced to --splitters.')
    if trial.validation_fold and (options.ratios is not None or options.folds < 3):
        raise FoldwiseError("--validation-fold needs 3 or more --folds. With --ratios, drop it.")
    arms = {}
    for title in names:
        name, _, loss = title.partition(":")
        if name not in known:
            raise FoldwiseError(f'--splitters: there is no "{name}". Choose from {", ".join(known)}.')
        if name in REFERENCES and options.ratios is not None:
            raise FoldwiseError(f"--splitters: {name} makes only equal folds. Drop it, or drop --ratios.")
        arm = replace(options, splitter=name if name in SPLITTERS else "random")
        if name != "balanced":
            arm = replace(arm, balance=())
        if name == "balanced" or not SPLITTERS[arm.splitter].reads_features:
            arm = replace(arm, dml_loss=None, dml_network=None, dml_epochs=None)
        arm = replace(arm, dml_loss=loss or arm.dml_loss)
        check_split(arm, dataset)
        arms[title] = arm
    return arms


def largest_draw(samples: int) -> int:
    return max(samples * 4 // 5, samples - MOST_SET_ASIDE)


def _draw_size(trial: TrialOptions, samples: int, folds: int) -> int:
    if trial.draws < 1:
        raise FoldwiseError(f"--draws is {trial.draws}. Give 1 or more.")
    size = min(samples // 2, USUAL_DRAW_SIZE) if trial.draw_size is None else trial.draw_size
    fewest, most = 4 * folds, largest_draw(samples)
    if not fewest <= size <= most:
        remedy = f"Give a --draw-size from {fewest} to {most:,}" if fewest <= most else "Add samples, or lower --folds"
        raise FoldwiseError(
            f"Draws of {size:,} from {samples:,} samples cannot both fill {folds} folds and leave enough aside. "
            f"{remedy}."
        )
    return size


def _splitter(name: str, options: SplitOptions, embedded: EmbeddedDataset, device: str) -> Split:
    if name in REFERENCES:
        return partial(reference_folds, name, embedded.labels, embedded.units, options.folds)
    return FoldMaker.of(embedded, options, device).split


@dataclass(frozen=True)
class _Bench:
    """All that a draw needs, wherever it runs."""

    embedded: EmbeddedDataset
    choice: ModelChoice
    splitters: Mapping[str, Split]
    validation_fold: bool
    checkpoints: Path


def _try(bench: _Bench, piece: tuple[Draw, str]) -> Trial:
    (draw, name), checkpoints = piece, bench.checkpoints / _stage(piece)
    task = task_of(bench.choice, bench.embedded, checkpoints)
    trial = try_splitter(draw, name, bench.splitters[name], task, validation_fold=bench.validation_fold)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return trial


def _stage(piece: tuple[Draw, str]) -> str:
    return f"draw-{piece[0].number}-{piece[1].replace(':', '-')}"


def _run_trials(bench: _Bench, draws: list[Draw], stages: Stages) -> list[Trial]:
    pieces = list(product(draws, bench.splitters))
    pending = [it for it in pieces if not stages.has(_stage(it))]
    gpu = not bench.choice.is_probe and bench.choice.device != "cpu"
    with progress("Comparing splitters", len(pending)) as advance:
        for piece, trial in zip(pending, spread(_try, bench, pending, gpu=gpu), strict=True):
            stages.write(_stage(piece), trial.state())
            advance(1)
    return [Trial.from_state(*stages.read(_stage(it))) for it in pieces]
