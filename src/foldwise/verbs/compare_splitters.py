"""`foldwise compare --splitters`."""

import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, Ints
from foldwise.checks.survey import Survey, require_classes, survey
from foldwise.data import read_dataset
from foldwise.data.dataset import Dataset
from foldwise.data.description import data_line, grouping_warning
from foldwise.data.identity import dataset_key
from foldwise.errors import FoldwiseError
from foldwise.evaluation.cross_validation import Task
from foldwise.evaluation.dealing import Dealer, check_split
from foldwise.evaluation.splitter_trials import (
    METRICS,
    MOST_SET_ASIDE,
    Draw,
    Predict,
    Split,
    Trial,
    make_draws,
    try_splitter,
)
from foldwise.jobs.cache import key_of
from foldwise.jobs.job import open_job
from foldwise.jobs.progress import progress
from foldwise.jobs.result import Result
from foldwise.jobs.stored import Stages
from foldwise.jobs.tables import write_csv, write_json
from foldwise.jobs.workers import spread
from foldwise.models.learners import ModelChoice
from foldwise.options.common import FeatureOptions, JobOptions, ModelOptions
from foldwise.options.data import DataOptions
from foldwise.options.keywords import Options
from foldwise.options.split import SplitOptions, TrialOptions
from foldwise.options.training import TrainingOptions
from foldwise.report.blocks import Page
from foldwise.report.outputs import data_summary, excluded_table
from foldwise.report.page import write_page
from foldwise.report.plan import Plan
from foldwise.report.sections.data import data_section, plan_section
from foldwise.report.sections.splitters import splitter_sections, splitter_verdict
from foldwise.splitters import SPLITTERS
from foldwise.splitters.references import REFERENCES, reference_folds
from foldwise.stats.split_errors import split_errors

USUAL_DRAW_SIZE = 500
KINDS = (TrialOptions, DataOptions, FeatureOptions, ModelOptions, TrainingOptions, SplitOptions, JobOptions)


def compare_splitters(data: Any, *, out: str | Path, **keywords: Any) -> Result:
    """Measure `splitters` against data that is set aside before splitting, over `draws` draws of `draw_size` samples.

    The other keywords are those of `run`. `result.table("trials")` has every fold's score beside its truth.
    """
    options = Options(keywords, *KINDS)
    seed, trial = options[JobOptions].seed, options[TrialOptions]
    choice = ModelChoice(options[ModelOptions].model, options[TrainingOptions], options[FeatureOptions].device, seed)
    with open_job(out, options, data) as job:
        dataset = read_dataset(data, options[DataOptions])
        require_classes(dataset)
        arms = _arms(trial, options[SplitOptions], dataset)
        size = _draw_size(trial, len(dataset), options[SplitOptions].folds)
        needs = choice.input_needs(dataset.sources[0].header.kind)
        if finished := job.begin("compare splitters", options.to_json(), choice.identity, dataset_key(dataset)):
            return finished
        surveyed = survey(dataset, options[FeatureOptions], options[DataOptions].window, needs)
        draws = list(make_draws(surveyed.units, trial.draws, size, options[SplitOptions].folds, seed))
        splitters = {name: _splitter(name, arm, surveyed, choice.device) for name, arm in arms.items()}
        bench = _Bench(surveyed, choice, splitters, trial.validation_fold, job.work / "networks")
        trials = _run_trials(bench, draws, job.stages)
        _write_outputs(trials, draws, surveyed, choice, options, job.staging)
        return job.publish()


def _arms(trial: TrialOptions, options: SplitOptions, dataset: Dataset) -> dict[str, SplitOptions]:
    """Each splitter's own options: --balance and the --dml options go to those that take them."""
    if options.holdout_by or options.splitter != SplitOptions.splitter:
        raise FoldwiseError("--splitters names the ways of splitting. Drop --splitter and --holdout-by.")
    known = [*SPLITTERS, *REFERENCES]
    names = trial.splitters
    if names in ((), ("all",)):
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


def _splitter(name: str, options: SplitOptions, surveyed: Survey, device: str) -> Split:
    if name in REFERENCES:
        return partial(reference_folds, name, surveyed.labels, surveyed.units, options.folds)
    return Dealer.of(surveyed, options, device).deal


@dataclass(frozen=True)
class _Bench:
    """All that a draw needs, wherever it runs."""

    surveyed: Survey
    choice: ModelChoice
    splitters: Mapping[str, Split]
    validation_fold: bool
    checkpoints: Path

    def train(self, draw: Draw, rows: Ints, validation: Ints | None) -> Predict:
        surveyed, classes = self.surveyed, self.surveyed.dataset.classes
        # Each call trains on other rows, so none may resume another.
        folder = self.checkpoints / key_of(draw.number, rows.tolist())[:16]
        learner = self.choice.learner(surveyed.embedding, surveyed.network_inputs, classes, folder)
        task = Task(learner, surveyed.labels, surveyed.units, len(classes))
        classifier = task.train(f"draw {draw.number}", rows, validation)

        def predict(rows: Ints) -> tuple[Floats, Ints]:
            answers = classifier.answer(learner.inputs[rows])
            return answers.scores, answers.predicted

        return predict


def _try(bench: _Bench, piece: tuple[Draw, str]) -> Trial:
    draw, name = piece
    bench = replace(bench, checkpoints=bench.checkpoints / _stage(piece))
    split, train = bench.splitters[name], partial(bench.train, draw)
    trial = try_splitter(draw, name, split, train, bench.surveyed.labels, validation_fold=bench.validation_fold)
    shutil.rmtree(bench.checkpoints, ignore_errors=True)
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


def _predictions_table(trial: Trial, surveyed: Survey) -> pd.DataFrame:
    classes = np.array(surveyed.dataset.classes, dtype=object)
    return pd.DataFrame(
        {
            **trial.table.iloc[0][["draw", "splitter"]],
            "id": [surveyed.dataset.ids[row] for row in trial.rows],
            "label": classes[surveyed.labels[trial.rows]],
            "fold": trial.folds,
            "predicted": classes[trial.predicted],
            **{f"score_{name}": trial.scores[:, code] for code, name in enumerate(classes)},
            "unit": surveyed.units[trial.rows],
        }
    )


def _write_outputs(
    tried: list[Trial], draws: list[Draw], surveyed: Survey, choice: ModelChoice, options: Options, folder: Path
) -> None:
    trials = pd.concat([it.table for it in tried], ignore_index=True)
    dataset, backbone = surveyed.dataset, surveyed.backbone
    errors = {
        metric: {
            name: split_errors(it) for name, it in trials[trials["metric"] == metric].groupby("splitter", sort=False)
        }
        for metric in METRICS
    }
    drawn = sum(len(it.rows) for it in draws) // len(draws)
    aside = sum(len(it.aside) for it in draws) // len(draws)
    method = (
        f"In {'one draw' if len(draws) == 1 else f'each of {len(draws):,} draws'}, "
        f"about {drawn:,} samples were split and about {aside:,} from other groups "
        f"were set aside. Each fold's {choice.name} model was scored on its own fold and on the set-aside data."
    )
    plan = Plan(
        choice.name,
        backbone.pin.to_json(),
        backbone.preprocessing,
        choice.seed,
        network_preprocessing=surveyed.network_preprocessing,
        reasons=surveyed.reasons,
        options=options.to_json(),
    )
    write_json(folder / "plan.json", plan.to_json())
    write_csv(folder / "excluded.csv", excluded_table(dataset))
    write_csv(folder / "trials.csv", trials)
    predictions = pd.concat([_predictions_table(it, surveyed) for it in tried], ignore_index=True)
    write_csv(folder / "predictions.csv", predictions)
    warning = grouping_warning(dataset)
    sections = [*splitter_sections(errors, method, warning), data_section(dataset), plan_section(plan)]
    write_page(Page("Splitters compared", data_line(dataset), sections), folder, pictures=options[JobOptions].pictures)
    lines = [it for it in (warning, data_line(dataset), method, *splitter_verdict(errors["auc"])) if it]
    found = {name: {metric: asdict(errors[metric][name]) for metric in METRICS} for name in errors["auc"]}
    summary = data_summary("compare", dataset, surveyed.units, lines)
    write_json(folder / "summary.json", summary | {"draws": len(draws), "draw_size": drawn, "splitters": found})
