"""The checks that `run` and `audit` share."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd

from foldwise.arrays import Ints
from foldwise.checks.audit import Audit, run_checks
from foldwise.checks.contract import Subject
from foldwise.checks.survey import Survey
from foldwise.errors import FoldwiseError
from foldwise.evaluation.cross_validation import Task, cross_validate
from foldwise.evaluation.quick import on_one_kernel, quick_task, some_units
from foldwise.evaluation.scorecard import Leakage, Scorecard
from foldwise.evaluation.scoring import Judge
from foldwise.evaluation.side_checks import leakage_cost, source_scores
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
        """With the cost of leakage, and the scores within the values of a source that gives the label away."""
        card, columns = replace(card, leakage=self.leakage), self.audit.shortcuts.sources
        if not columns or judge.sources or tested.crossing.all():
            return card
        values = self.surveyed.dataset.values(columns[0]).astype(object).fillna("").to_numpy(dtype=str)
        if not with_cells:  # they may be people's names
            values = np.where(values == "", "", np.char.mod("value %d", np.unique(values, return_inverse=True)[1] + 1))
        probe = quick_task(self.surveyed, judge.seed)
        return replace(card, sources=source_scores(columns[0], values, tested.counted, probe, judge))


def assess(surveyed: Survey, own: Predictions | None, stages: Stages, seed: int) -> Assessment:
    """`own` has an answer for every sample from the run's model. Without it, the quick model gives them."""
    dataset, embedding, units = surveyed.dataset, surveyed.embedding, surveyed.units
    some = some_units(units, seed)
    is_whole, shared = len(some) == len(units), cache(partial(on_one_kernel, surveyed, some))
    folds, tested = None, own
    if own is None:
        task = shared() if is_whole else quick_task(surveyed, seed)
        folds, tested = _validated(surveyed, task, stages.within("quick"), seed)
    answers = tested or later("it needs two labels that each come from several groups")
    audit = run_checks(Subject(dataset, embedding, surveyed.labels, units, surveyed.duplicates, answers, seed))
    leakage = None
    if tested and len(np.unique(units[some])) < len(some):
        grouped = tested if is_whole and not own else _validated(surveyed, shared(), Stages(), seed, some)[1]
        leakage = leakage_cost(shared(), grouped, seed) if grouped else None
    return Assessment(surveyed, audit, folds, tested, leakage)


def _validated(
    surveyed: Survey, task: Task, stages: Stages, seed: int, rows: Ints | slice = slice(None)
) -> tuple[Folds | None, Predictions | None]:
    """`task` is of `rows`. Nothing, where its labels cannot be dealt and learnt."""
    options = SplitOptions(splitter="stratified", folds=min(5, max(2, len(np.unique(task.units)))))
    features = surveyed.embedding.features[rows]
    with suppress(FoldwiseError):
        folds = deal(features, surveyed.labels[rows], task.units, options, seed=seed, columns=pd.DataFrame())
        return folds, cross_validate(task, folds, stages, "Checking with a quick model").predictions
    return None, None
