"""The checks that `run` and `audit` share."""

from dataclasses import replace

import numpy as np

from foldwise.checks.audit import Audit
from foldwise.checks.exposure import check_exposure
from foldwise.checks.labels import LabelDoubts, doubt_labels
from foldwise.checks.rarity import score_rarity
from foldwise.checks.shortcuts import find_shortcuts
from foldwise.checks.survey import Survey
from foldwise.evaluation.cross_validation import Evaluation, Task, cross_validate
from foldwise.evaluation.scoring import Judge
from foldwise.evaluation.side_checks import leakage_cost, source_scores
from foldwise.jobs.stored import Stages
from foldwise.models.probe import QuickProbeLearner
from foldwise.options.split import SplitOptions
from foldwise.splitters import deal
from foldwise.splitters.folds import Folds
from foldwise.stats.scorecard import Scorecard


def quick_task(surveyed: Survey, seed: int) -> Task:
    learner = QuickProbeLearner(surveyed.embedding.features, seed)
    return Task(learner, surveyed.labels, surveyed.units, len(surveyed.dataset.classes))


def quick_evaluation(surveyed: Survey, seed: int, stages: Stages) -> tuple[Folds, Evaluation]:
    """Every sample scored by the quick probe, on plain grouped folds."""
    options = SplitOptions("stratified", folds=min(5, max(2, len(np.unique(surveyed.units)))))
    features, columns = surveyed.embedding.features, surveyed.dataset.columns
    folds = deal(features, surveyed.labels, surveyed.units, options, seed=seed, columns=columns)
    return folds, cross_validate(quick_task(surveyed, seed), folds, stages.within("quick"), "Checking labels")


def audit_survey(surveyed: Survey, scored: Evaluation | str, seed: int) -> Audit:
    """`scored` covers every sample, or says why none could be scored."""
    labels, units, embedding = surveyed.labels, surveyed.units, surveyed.embedding
    if isinstance(scored, str):
        doubts = LabelDoubts.skipped(labels, scored)
    else:
        doubts = doubt_labels(scored.predictions.scores, scored.predictions.probabilities, labels, units)
    return Audit(
        surveyed.duplicates,
        doubts,
        score_rarity(embedding.features, labels, units, seed),
        find_shortcuts(surveyed.dataset, embedding.glances, labels, units, seed),
        check_exposure(embedding.glances),
    )


def with_sources(card: Scorecard, evaluation: Evaluation, surveyed: Survey, audit: Audit, judge: Judge) -> Scorecard:
    if not audit.shortcuts.sources or evaluation.crossing.all():
        return card
    column, counted = audit.shortcuts.sources[0], ~evaluation.crossing
    values = surveyed.dataset.columns[column].fillna("").astype(str).str.strip().to_numpy(dtype=str)
    rows, predictions = evaluation.rows[counted], evaluation.predictions.take(counted)
    probe = quick_task(surveyed, judge.seed)
    return replace(card, sources=source_scores(column, values, rows, predictions, probe, judge))


def with_leakage(card: Scorecard, task: Task, grouped: Evaluation, judge: Judge, stages: Stages) -> Scorecard:
    """`grouped` is the cross-validation of `task`, a probe."""
    judge = replace(judge, cross_validated=True)
    return replace(
        card, leakage=leakage_cost(task, grouped.predictions, len(grouped.records), judge, stages.within("leaky"))
    )
