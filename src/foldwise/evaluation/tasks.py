"""From a survey to what is learnt on it."""

from pathlib import Path

from foldwise.checks.survey import Survey
from foldwise.embeddings.blocks import MAIN
from foldwise.evaluation.cross_validation import Task
from foldwise.models.learners import ModelChoice
from foldwise.models.model import inputs_of
from foldwise.models.ridge import RidgeLearner
from foldwise.targets.policy import Policy


def task_of(choice: ModelChoice, surveyed: Survey, checkpoints: Path, policy: Policy | None = None) -> Task:
    dataset, learners = surveyed.dataset, choice.learners(surveyed, checkpoints)
    inputs = inputs_of(surveyed.embedding.records, surveyed.network_inputs)
    read = {name: inputs[name] for name in learners}
    return Task(learners, read, dataset.target, dataset.truth, surveyed.units, policy or Policy())


def quick_task(surveyed: Survey, seed: int) -> Task:
    """The default model's main head with fixed settings, for checks that train many times."""
    dataset, learners = surveyed.dataset, {MAIN: RidgeLearner(seed, quick=True)}
    return Task(learners, {MAIN: surveyed.embedding.features}, dataset.target, dataset.truth, surveyed.units)
