"""What each addition to the default model gains, on the ten sets and on the locked list.

python benchmarks/ablation.py DATA WORK [--tasks NAME …]

Each line gives a task's score, that of a plain linear model, and what is lost when one addition is left out: in the
score's own units, or as a share of an error. Small tasks are dealt three times, and averaged.
"""

import argparse
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from locked import locked_questions
from questions import QUESTIONS
from real_data import DATA_HELP, default_task
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foldwise.data import read_dataset
from foldwise.evaluation.cross_validation import cross_validate
from foldwise.evaluation.splitting import make_folds
from foldwise.evaluation.survey import embed_dataset
from foldwise.options.data import DataOptions
from foldwise.options.split import SplitOptions

# Each addition's heads, by a part of their names.
HEADS = {
    "layout": "layout",
    "tally": "tally",
    "radial profile": "radial profile",
    "spots": "spots",
    "worst instance": "each ",
    "views together": "all views",
    "measures": "measures",
}
SMALL, DEALS = 400, 3


@dataclass(frozen=True)
class Once:
    """A learner that fits each training part once, since most heads are the same with and without another."""

    learner: object
    fits: dict = field(default_factory=dict)
    can_use_gpu = False

    def fit(self, block, part):
        key = part.rows.tobytes(), part.truth.tobytes()
        self.fits[key] = self.fits.get(key) or self.learner.fit(block, part)
        return self.fits[key]


def variants(task, records):
    """For each addition that had a part in this task: the task without it, and what is patched meanwhile."""
    for name, word in HEADS.items():
        if any(word in it for it in task.learners):
            looks = {} if name == "layout" else task.looks
            yield name, replace(task.only(lambda it, word=word: word not in it), looks=looks), nullcontext()
    if task.looks:
        yield "closer look", replace(task, looks={}), nullcontext()
    if any("ruler" in it.chosen for it in records):
        yield "ruler", task, patch("foldwise.models.blend.find_scale_covariate", return_value=None)
    anew = {name: it.learner if "layout" not in name and name != "tally" else it for name, it in task.learners.items()}
    yield "quadratic terms", replace(task, learners=anew), patch("foldwise.stats.quadratic.CURVATURE", 0)


def plain_answers(features, task, folds, tested):
    """scikit-learn's logistic regression on the pooled features, or its ridge for a measurement."""
    predicted, scores = tested.predicted.copy(), tested.scores.copy()
    for split in folds.rounds():
        linear = (
            RidgeCV(np.logspace(1, 5, 9))
            if task.target.is_amount
            else LogisticRegression(class_weight="balanced", max_iter=500)
        )
        model = make_pipeline(StandardScaler(), linear).fit(features[split.train], task.truth[split.train])
        predicted[split.test] = model.predict(features[split.test])
        if scores.shape[1] > 1:
            scores[split.test] = model.predict_proba(features[split.test])
    return replace(tested, predicted=predicted, scores=scores)


def ablate(question, root, is_locked):
    request = question.request(root)
    found = embed_dataset(read_dataset(request.data, request[DataOptions]), request)
    whole = replace(default_task(found), variant_for=None, pools=None)
    metric, scores = question.metric_key, {}

    def note(name, tested):
        scores.setdefault(name, []).append(whole.target.measure(tested, np.ones((1, len(tested))))[metric][0])

    for seed in range(DEALS if len(found.units) <= SMALL else 1):
        folds = make_folds(found, SplitOptions(), seed, "cpu", Path())
        task = replace(whole, learners={name: Once(it) for name, it in whole.learners.items()}).ready_for(
            folds.rounds()
        )
        tested, records, _ = cross_validate(task, folds)
        note("whole", tested)
        if is_locked:
            note("plain", plain_answers(found.embedding.features, task, folds, tested))
        for name, without, patched in variants(task, records):
            with patched:
                note(name, cross_validate(without, folds).predictions)
    means = {name: np.mean(it + scores["whole"][len(it) :]) for name, it in scores.items()}
    shown = [f"{it} {means.pop(it):.4f}" for it in ("whole", "plain") if it in means]
    score = np.mean(scores["whole"])
    return ", ".join(
        shown
        + [
            f"{name} {1 - score / it:+.1%}" if metric == "mae" else f"{name} {score - it:+.4f}"
            for name, it in means.items()
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("work", type=Path, help="a folder for the locked list's tables and pictures")
    parser.add_argument("--tasks", nargs="+")
    given = parser.parse_args()
    questions = QUESTIONS | locked_questions(given.data, given.work)
    for name in given.tasks or questions:
        found = ablate(questions[name], given.data, name not in QUESTIONS)
        print(f"{name} ({questions[name].metric}): {found}", flush=True)


if __name__ == "__main__":
    main()
