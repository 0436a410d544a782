"""`foldwise compare --splitters`."""

import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from foldwise.api.folds import Dealer, check_split
from foldwise.api.job import dataset_key, open_job
from foldwise.api.options import Options
from foldwise.api.result import Result
from foldwise.api.survey import Survey, require_classes, survey
from foldwise.core.arrays import Floats, Ints
from foldwise.core.cache import key_of
from foldwise.core.data_options import DataOptions
from foldwise.core.dataset import Dataset
from foldwise.core.errors import FoldwiseError
from foldwise.core.options import FeatureOptions, JobOptions, ModelOptions
from foldwise.core.plan import Plan
from foldwise.core.progress import progress
from foldwise.core.split_options import SplitOptions, TrialOptions
from foldwise.core.stored import Stages
from foldwise.core.training_options import TrainingOptions
from foldwise.core.workers import spread
from foldwise.data import read_dataset
from foldwise.evaluation.cross_validation import Task
from foldwise.evaluation.splitter_trials import METRICS, Draw, Predict, Split, make_draws, try_splitters
from foldwise.models.learners import ModelChoice
from foldwise.reporting.blocks import Page
from foldwise.reporting.files import write_csv, write_json
from foldwise.reporting.outputs import data_summary, excluded_table
from foldwise.reporting.page import write_page
from foldwise.reporting.sections.data import data_line, data_section, grouping_warning, plan_section
from foldwise.reporting.sections.splitters import splitter_sections, splitter_verdict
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
    with open_job(out, data, overwrite=options[JobOptions].overwrite, ray=options[JobOptions].ray) as job:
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
        trials = _run_trials(_Bench(surveyed, choice, splitters, job.work / "networks"), draws, job.stages)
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
    arms = {}
    for name in names:
        if name not in known:
            raise FoldwiseError(f'--splitters: there is no "{name}". Choose from {", ".join(known)}.')
        if name in REFERENCES and options.ratios is not None:
            raise FoldwiseError(f"--splitters: {name} makes only equal folds. Drop it, or drop --ratios.")
        arm = replace(options, splitter=name if name in SPLITTERS else "random")
        if name != "balanced":
            arm = replace(arm, balance=())
        if name == "balanced" or not SPLITTERS[arm.splitter].reads_features:
            arm = replace(arm, dml_loss=None, dml_network=None, dml_epochs=None)
        check_split(arm, dataset)
        arms[name] = arm
    return arms


def _draw_size(trial: TrialOptions, samples: int, folds: int) -> int:
    if trial.draws < 2:
        raise FoldwiseError(f"--draws is {trial.draws}. An interval needs 2 or more.")
    size = min(samples // 2, USUAL_DRAW_SIZE) if trial.draw_size is None else trial.draw_size
    fewest, most = 4 * folds, samples * 4 // 5
    if not fewest <= size <= most:
        remedy = f"Give a --draw-size from {fewest} to {most:,}" if fewest <= most else "Add samples, or lower --folds"
        raise FoldwiseError(
            f"Draws of {size:,} from {samples:,} samples cannot both fill {folds} folds and leave a fifth aside. "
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
    checkpoints: Path

    def train(self, draw: Draw, rows: Ints) -> Predict:
        surveyed, classes = self.surveyed, self.surveyed.dataset.classes
        # Each call trains on other rows, so none may resume another.
        folder = self.checkpoints / key_of(draw.number, rows.tolist())[:16]
        learner = self.choice.learner(surveyed.embedding.features, surveyed.network_inputs, classes, folder)
        classifier = Task(learner, surveyed.labels, surveyed.units, len(classes)).train(f"draw {draw.number}", rows)
        shutil.rmtree(folder, ignore_errors=True)

        def predict(rows: Ints) -> tuple[Floats, Ints]:
            answers = classifier.answer(learner.inputs[rows])
            return answers.scores, answers.predicted

        return predict


def _try_draw(bench: _Bench, draw: Draw) -> pd.DataFrame:
    return try_splitters(draw, bench.splitters, partial(bench.train, draw), bench.surveyed.labels)


def _run_trials(bench: _Bench, draws: list[Draw], stages: Stages) -> pd.DataFrame:
    pending = [it for it in draws if not stages.has(f"draw-{it.number}")]
    with progress("Comparing splitters", len(pending)) as advance:
        for draw, table in zip(pending, spread(_try_draw, bench, pending), strict=True):
            stages.write(f"draw-{draw.number}", (table.to_dict("list"), {}))
            advance(1)
    return pd.concat([pd.DataFrame(stages.read(f"draw-{it.number}")[0]) for it in draws], ignore_index=True)


def _write_outputs(
    trials: pd.DataFrame, draws: list[Draw], surveyed: Survey, choice: ModelChoice, options: Options, folder: Path
) -> None:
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
        f"In each of {len(draws):,} draws, about {drawn:,} samples were split and about {aside:,} from other groups "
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
    warning = grouping_warning(dataset)
    sections = [*splitter_sections(errors, method, warning), data_section(dataset), plan_section(plan)]
    write_page(Page("Splitters compared", data_line(dataset), sections), folder)
    lines = [it for it in (warning, data_line(dataset), method, *splitter_verdict(errors["auc"])) if it]
    found = {name: {metric: asdict(errors[metric][name]) for metric in METRICS} for name in errors["auc"]}
    summary = data_summary("compare", dataset, surveyed.units, lines)
    write_json(folder / "summary.json", summary | {"draws": len(draws), "draw_size": drawn, "splitters": found})
