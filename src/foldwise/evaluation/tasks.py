"""From an embedded data set to what is learnt on it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from foldwise.arrays import Ints
from foldwise.embeddings.blocks import block_read_by
from foldwise.evaluation.cross_validation import Task
from foldwise.evaluation.survey import EmbeddedDataset
from foldwise.evaluation.zoom import Zoom
from foldwise.models.contributions import column_widths
from foldwise.models.learners import ModelChoice, case_learners, costly_last
from foldwise.models.model import inputs_of
from foldwise.targets.policy import Policy


def task_of(
    choice: ModelChoice,
    embedded: EmbeddedDataset,
    checkpoints: Path,
    policy: Policy | None = None,
    embedded_for: Callable[[Ints], EmbeddedDataset] | None = None,
) -> Task:
    """`embedded_for` gives the data as the model that learns from some rows sees it."""
    task = replace(_task(choice, embedded, checkpoints, policy), widths=column_widths(embedded.reader))

    def variant_for(rows: Ints) -> Task | None:
        own = (embedded_for or embedded.for_training)(rows)
        if own.per_image is embedded.per_image and own.leaks == embedded.leaks:
            return None
        return replace(
            _task(choice, own, checkpoints, policy), pools=task.pools, widths=task.widths
        )  # the report knows only these

    return replace(task, variant_for=variant_for) if embedded.screen else task


def _task(choice: ModelChoice, embedded: EmbeddedDataset, checkpoints: Path, policy: Policy | None) -> Task:
    dataset, learners = (
        embedded.dataset,
        choice.learners(embedded.backbone, embedded.dataset.target, checkpoints),
    )
    inputs, pools = embedded.case_inputs or inputs_of(embedded.embedding.records, embedded.network_inputs), None
    if reader := embedded.reader:
        per_image, of_crops = embedded.per_image, {}
        if per_image.crops and per_image.crop_backbone:
            of_crops = choice.learners(per_image.crop_backbone, dataset.target, checkpoints)
        learners = case_learners(reader, learners, of_crops, choice.seed)
        pools = reader.pools
    learners = {name: it for name, it in costly_last(learners) if block_read_by(name) in inputs}
    read = {name: inputs[name] for name in map(block_read_by, learners)}
    zoom = Zoom.of(embedded, choice.seed)
    return Task(learners, read, dataset.target, dataset.truth, embedded.units, policy or Policy(), pools, zoom=zoom)
