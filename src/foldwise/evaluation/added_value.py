"""What the images add to the clinical columns, on the same folds."""

from dataclasses import replace

from foldwise.cases.reader import CLINICAL, OF_CLINICAL
from foldwise.evaluation.cross_validation import Task, cross_validate
from foldwise.evaluation.scoring import Judge
from foldwise.jobs.stored import Stages
from foldwise.splitters.folds import Folds
from foldwise.stats.estimate import Estimate
from foldwise.targets.predictions import Predictions


def added_value(
    task: Task, folds: Folds, both: Predictions, judge: Judge, stages: Stages
) -> dict[str, Estimate] | None:
    """In the target's main metric. `both` is the cross-validation of `task`."""
    if CLINICAL not in task.learners:
        return None

    def alone(name: str, blocks: list[str]) -> Predictions:
        own = replace(task, learners={it: task.learners[it] for it in blocks}, pools=None)
        return cross_validate(own, folds, stages.within(name), f"Scoring the {name} alone").predictions.counted

    clinical, main = alone("columns", [CLINICAL]), task.target.main
    images = alone("images", [it for it in task.learners if it not in OF_CLINICAL])
    return {
        "clinical": judge.estimate(clinical)[main],
        "images": judge.estimate(images)[main],
        "both": judge.estimate(both.counted)[main],
        "both_minus_clinical": judge.estimate(both.counted, clinical)[main],
        "both_minus_images": judge.estimate(both.counted, images)[main],
    }
