"""What the images add to the clinical columns, on the same folds."""

import re
from collections.abc import Callable

from foldwise.cases.reader import CLINICAL, MEASURES
from foldwise.data.layout import Layout
from foldwise.evaluation.cross_validation import Task, cross_validate
from foldwise.evaluation.scoring import Scorer
from foldwise.jobs.tensors import Stages
from foldwise.splitters.folds import Folds
from foldwise.stats.intervals import Estimate
from foldwise.targets.predictions import Predictions


def added_value(
    task: Task, layout: Layout, folds: Folds, both: Predictions, scorer: Scorer, stages: Stages
) -> dict[str, Estimate] | None:
    """In the target's main metric. `both` is the cross-validation of `task`."""
    if CLINICAL not in task.learners:
        return None
    # With masks, even the tiles are those that somebody marked.
    drawn = {"region", "tile"} if layout.has_regions else {"region"}

    def alone(name: str, wanted: Callable[[str], bool]) -> Predictions:
        return cross_validate(task.only(wanted), folds, stages.within(name), f"Scoring the {name}").predictions.counted

    def score(tested: Predictions, less: Predictions | None = None) -> Estimate:
        return scorer.estimate(tested, less)[task.target.main]

    clinical = alone("columns alone", lambda it: it == CLINICAL)
    images = alone("images alone", lambda it: it not in (CLINICAL, MEASURES) and drawn.isdisjoint(_start(it)))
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


def _start(pool: str) -> list[str]:
    """A pool's name starts with what it looks at, as in "region: main" and "each tile's spots"."""
    return re.split(r"\W", pool.removeprefix("each "))[:1]
