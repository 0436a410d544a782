"""What the images add to the clinical columns and to size, on the same folds."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from foldwise.arrays import Floats
from foldwise.cases.measures import SIZE
from foldwise.cases.reader import CLINICAL, MEASURES
from foldwise.data.layout import Layout
from foldwise.evaluation.cross_validation import Task, cross_validate
from foldwise.evaluation.scorecard import AgainstSize
from foldwise.evaluation.scoring import Scorer
from foldwise.evaluation.survey import EmbeddedDataset
from foldwise.jobs.tensors import Stages
from foldwise.models.heads.table import TableLearner
from foldwise.names import has_word
from foldwise.splitters.folds import Folds
from foldwise.stats.intervals import Estimate
from foldwise.targets.predictions import Predictions

SIZE_WORDS = {"volume", "vol", "gtv", "size", "diameter", "体积", "大小", "直径", "长径", "最大径"}
OF_OTHER_THINGS = {"pixel", "voxel", "file", "image", "matrix", "spacing", "像素", "体素"}


def added_value(
    task: Task, layout: Layout, folds: Folds, both: Predictions, scorer: Scorer, stages: Stages
) -> dict[str, Estimate] | None:
    """In the target's main metric. `both` is the cross-validation of `task`."""
    if CLINICAL not in task.learners:
        return None

    def alone(name: str, wanted: Callable[[str], bool]) -> Predictions:
        return cross_validate(task.only(wanted), folds, stages.within(name), f"Scoring the {name}").predictions.counted

    def score(tested: Predictions, less: Predictions | None = None) -> Estimate:
        return scorer.estimate(tested, less)[task.target.main]

    clinical = alone("columns alone", lambda it: it == CLINICAL)
    images = alone("images alone", partial(_is_of_images, layout))
    added = {
        "clinical": score(clinical),
        "images": score(images),
        "both": score(both.counted),
        "both_minus_clinical": score(both.counted, clinical),
        "both_minus_images": score(both.counted, images),
    }
    if layout.has_regions:
        added["images_with_regions"] = score(alone("images with their regions", lambda it: it != CLINICAL))
    return added


def against_size(
    task: Task, embedded: EmbeddedDataset, folds: Folds, tested: Predictions, scorer: Scorer, stages: Stages
) -> AgainstSize | None:
    """A model of size alone: that of the drawn region, or else a column of the table, even if it is no input."""
    column, sizes = _sizes(embedded)
    if not task.target.needs_rivals or sizes is None:
        return None
    of_size = Task({SIZE: TableLearner(scorer.seed)}, {SIZE: sizes}, task.target, task.truth, task.units)
    size = cross_validate(of_size, folds, stages.within("size alone"), "Scoring size alone").predictions.counted
    images, of_images = tested, task.only(partial(_is_of_images, embedded.dataset.layout))
    if of_images.learners.keys() != task.learners.keys():
        images = cross_validate(of_images, folds, stages.within("images alone"), "Scoring the images alone").predictions
    pairs = (size, None), (images.counted, None), (images.counted, size), (tested.counted, size)
    return AgainstSize(column, *(scorer.estimate(*it)[task.target.main] for it in pairs))


def _sizes(embedded: EmbeddedDataset) -> tuple[str | None, Floats | None]:
    dataset, measures = embedded.dataset, embedded.reader.measures if embedded.reader else ()
    if own := [at for at, name in enumerate(measures) if f": {SIZE} (" in name and " − " not in name]:
        return None, embedded.case_inputs[MEASURES][:, own]
    for name, it in sorted(dataset.schema.items(), key=lambda it: not it[1].named):
        if it.kind == "amount" and has_word(name, SIZE_WORDS) and not has_word(name, OF_OTHER_THINGS):
            return name, dataset.values(name).to_numpy(dtype=np.float32)[:, None]
    return None, None


def _is_of_images(layout: Layout, learner: str) -> bool:
    # With masks, even the tiles are those that somebody marked.
    drawn = {"region", "tile"} if layout.has_regions else {"region"}
    return learner not in (CLINICAL, MEASURES) and drawn.isdisjoint(_start(learner))


def _start(pool: str) -> list[str]:
    """A pool's name starts with what it looks at, as in "region: main" and "each tile's spots"."""
    return re.split(r"\W", pool.removeprefix("each "))[:1]
