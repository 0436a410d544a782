"""The checks that `run` and `audit` share."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from foldwise.checks.audit import Audit, run_checks
from foldwise.checks.contract import Subject
from foldwise.checks.survey import Survey
from foldwise.errors import FoldwiseError
from foldwise.evaluation.cross_validation import Task, cross_validate
from foldwise.evaluation.scorecard import Leakage, Scorecard
from foldwise.evaluation.scoring import Judge
from foldwise.evaluation.side_checks import leakage_cost, source_scores
from foldwise.evaluation.tasks import quick_task
from foldwise.jobs.stored import Stages
from foldwise.options.split import SplitOptions
from foldwise.splitters import deal
from foldwise.splitters.folds import Folds
from foldwise.targets.predictions import Predictions
from foldwise.words import later


@dataclass(frozen=True)
class Assessment:
    surveyed: Survey
    audit: Audit
    folds: Folds | None  # of the quick model, if it was needed
    tested: Predictions | None  # every sample, unless none could be
    leakage: Leakage | None

    def added_to(self, card: Scorecard, tested: Predictions, judge: Judge, *, with_cells: bool) -> Scorecard:
        """With the cost of leakage, and the scores within the values of a column that gives the label away."""
        card, columns = replace(card, leakage=self.leakage), self.audit.shortcuts.sources
        if not columns or judge.sources or tested.crossing.all():
            return card
        values = self.surveyed.dataset.columns[columns[0]].fillna("").astype(str).str.strip().to_numpy(dtype=str)
        if not with_cells:  # they may be people's names
            values = np.where(values == "", "", np.char.mod("value %d", np.unique(values, return_inverse=True)[1] + 1))
        probe = quick_task(self.surveyed, judge.seed)
        return replace(card, sources=source_scores(columns[0], values, tested.counted, probe, judge))


def assess(surveyed: Survey, own: tuple[Task, Predictions] | None, stages: Stages, seed: int) -> Assessment:
    """`own` is a cross-validation that is cheap to repeat. Without one, the quick model gives it."""
    task, tested = own or (quick_task(surveyed, seed), None)
    folds = None
    if tested is None:
        with suppress(FoldwiseError):
            folds, tested = quick_validation(surveyed, task, stages, seed)
    answers = tested or later("it needs two labels that each come from several groups")
    dataset, embedding, units = surveyed.dataset, surveyed.embedding, surveyed.units
    audit = run_checks(Subject(dataset, embedding, surveyed.labels, units, surveyed.duplicates, answers, seed))
    leakage = leakage_cost(task, tested, seed, stages.within("leaky")) if tested else None
    return Assessment(surveyed, audit, folds, tested, leakage)


def quick_validation(surveyed: Survey, task: Task, stages: Stages, seed: int) -> tuple[Folds, Predictions]:
    options = SplitOptions(splitter="stratified", folds=min(5, max(2, len(np.unique(surveyed.units)))))
    features, columns = surveyed.embedding.features, surveyed.dataset.columns
    folds = deal(features, surveyed.labels, surveyed.units, options, seed=seed, columns=columns)
    return folds, cross_validate(task, folds, stages.within("quick"), "Checking labels").predictions
