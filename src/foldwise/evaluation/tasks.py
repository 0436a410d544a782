"""From a survey to what is learnt on it."""

from dataclasses import replace
from pathlib import Path

from foldwise.arrays import Ints
from foldwise.checks.survey import Survey
from foldwise.embeddings.blocks import block_read_by
from foldwise.evaluation.closer_look import Looker
from foldwise.evaluation.cross_validation import Task
from foldwise.models.case_learners import case_learners
from foldwise.models.learners import ModelChoice, costly_last
from foldwise.models.model import inputs_of
from foldwise.targets.policy import Policy


def task_of(choice: ModelChoice, surveyed: Survey, checkpoints: Path, policy: Policy | None = None) -> Task:
    task = _task(choice, surveyed, checkpoints, policy)

    def variant_for(rows: Ints) -> Task | None:
        if (own := surveyed.for_training(rows)).leaks == surveyed.leaks:
            return None
        return replace(_task(choice, own, checkpoints, policy), pools=task.pools)  # the report knows only these

    return replace(task, variant_for=variant_for) if surveyed.screen else task


def _task(choice: ModelChoice, surveyed: Survey, checkpoints: Path, policy: Policy | None) -> Task:
    dataset, learners = surveyed.dataset, choice.learners(surveyed, checkpoints)
    inputs, pools = surveyed.case_inputs or inputs_of(surveyed.embedding.records, surveyed.network_inputs), None
    if reader := surveyed.reader:
        seen, of_crops = surveyed.seen, {}
        if seen.crops and seen.crop_backbone:
            of_crops = choice.learners(
                replace(surveyed, backbone=seen.crop_backbone, embedding=seen.crops), checkpoints
            )
        learners = case_learners(reader, learners, of_crops, choice.seed)
        pools = reader.pools
    learners = {name: it for name, it in costly_last(learners) if block_read_by(name) in inputs}
    read = {name: inputs[name] for name in map(block_read_by, learners)}
    looker = Looker.of(surveyed, choice.seed)
    return Task(learners, read, dataset.target, dataset.truth, surveyed.units, policy or Policy(), pools, looker)
