"""Adapting, cross-validated as a whole: every choice and fit is made anew inside each training part."""

from dataclasses import replace

import numpy as np

from foldwise.arrays import Ints
from foldwise.embeddings.blocks import MAIN
from foldwise.errors import FoldwiseError
from foldwise.evaluation.adapted_outlines import OutlineAdapter, Outlines
from foldwise.evaluation.cross_validation import cross_validate, fit_once
from foldwise.evaluation.segmentation import score_rounds
from foldwise.evaluation.survey import EmbeddedDataset
from foldwise.evaluation.transfer import AdaptingTask, Trial
from foldwise.jobs.progress import progress
from foldwise.jobs.tensors import Stages
from foldwise.models.adaptation import ADAPTATION
from foldwise.models.model import Model, inputs_of
from foldwise.models.predictor import FINAL, Predictor, Record
from foldwise.splitters.folds import Folds
from foldwise.targets.policy import Policy
from foldwise.targets.predictions import Predictions

WITH_HALF = "Adapting with half of the cases"


def try_labels(
    stored: Model,
    embedded: EmbeddedDataset,
    adapter: OutlineAdapter | None,
    folds: Folds,
    policy: Policy,
    seed: int,
    stages: Stages,
) -> tuple[Predictor, Trial]:
    """With `adapter`, each training part first adapts the outliner, whose outlines its model then reads."""

    def task_of(own: EmbeddedDataset, policy: Policy) -> AdaptingTask:
        inputs = own.case_inputs or inputs_of(own.embedding.records, own.network_inputs)
        data = inputs, stored.target, own.dataset.truth, own.units
        return AdaptingTask(
            {}, *data, policy, stored.reader.pools if stored.reader else None, stored=stored.predictor, seed=seed
        )

    def whole(policy: Policy) -> AdaptingTask:
        vary = (lambda rows: task_of(with_outlines(stored, embedded, adapter, rows), policy)) if adapter else None
        return replace(task_of(embedded, policy), variant_for=vary)

    def repeat(halved: Folds) -> Predictions:
        """A threshold does not bear on the scores, and half of the cases may be too few to set one."""
        return cross_validate(whole(stored.predictor.rule.policy), halved, title=WITH_HALF).predictions

    task = whole(policy)
    tested, records, _ = cross_validate(task, folds, stages)
    unchanged = Predictions.joined([task.test(stored.predictor, it, fold) for fold, it in enumerate(folds.rounds())])
    return fit_once(task, stages), Trial(tested, unchanged.take(np.argsort(unchanged.rows)), records, repeat, {})


def with_outlines(stored: Model, embedded: EmbeddedDataset, adapter: OutlineAdapter, cases: Ints) -> EmbeddedDataset:
    """With the outlines of the outliner that was adapted on these cases."""
    assert stored.reader
    images = embedded.per_image.images
    outlines = adapter.outlines(adapter.adapt(cases), np.arange(len(embedded.dataset)))
    own = stored.embed(images.with_regions(outlines))
    for lost in own.images.excluded[len(images.excluded) :]:
        raise FoldwiseError(f"{lost.id}: it could be read at first, and now {lost.reason}. Run the command again.")
    own = replace(own, images=replace(own.images, notes=images.notes))
    inputs = stored.reader.inputs(own)
    return replace(
        embedded, per_image=own, case_inputs=inputs, dataset=own.images.by_case(), embedding=own.by_case(inputs[MAIN])
    )


def try_outlines(stored: Model, adapter: OutlineAdapter, folds: Folds) -> tuple[Predictor, Trial]:
    images, units, rounds = adapter.trainer.images, adapter.trainer.units, folds.rounds()

    def outlined(own: Folds, title: str) -> Outlines:
        found: Outlines = {}
        with progress(title, len(rounds)) as advance:
            for split in own.rounds():
                found |= adapter.outlines(adapter.adapt(split.train), split.test)
                advance(1)
        return found

    def scored(outlines: Outlines) -> Predictions:
        return score_rounds(images, units, rounds, outlines)

    everyone, outlines = np.arange(len(images)), outlined(folds, "Adapting the outliner")
    records = tuple(Record(it.name, {ADAPTATION: adapter.adapt(it.train).way}, {}, []) for it in rounds)
    kept = Record(FINAL, {ADAPTATION: adapter.adapt(everyone).way}, {}, stored.predictor.record.warnings)
    unchanged = scored(adapter.outlines(None, everyone))
    trial = Trial(scored(outlines), unchanged, records, lambda it: scored(outlined(it, WITH_HALF)), outlines)
    return replace(stored.predictor, record=kept), trial
