"""Each sample's answer from a model that never saw its unit."""

from dataclasses import asdict, dataclass, fields

import numpy as np

from foldwise.arrays import Flags, Ints
from foldwise.errors import FoldwiseError
from foldwise.jobs.progress import progress
from foldwise.jobs.stored import Stages, State
from foldwise.jobs.workers import spread
from foldwise.models.classifier import Answers, Classifier, Record, train_classifier
from foldwise.models.contract import Learner, TrainingPart
from foldwise.models.policy import Policy
from foldwise.splitters.folds import Folds, Round
from foldwise.stats.metrics import Predictions

FINAL = "final"
ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Task:
    """A learner and what it is to learn. The arrays cover the whole data set."""

    learner: Learner
    labels: Ints
    units: Ints
    n_classes: int
    policy: Policy = Policy()  # noqa: RUF009

    @property
    def can_use_gpu(self) -> bool:
        return bool(getattr(self.learner, "can_use_gpu", False))

    def train(self, name: str, rows: Ints, validation: Ints | None = None) -> Classifier:
        if len(np.unique(self.labels[rows])) < 2:
            raise FoldwiseError(
                f'Fold "{name}" leaves one class to train on, because the others come from too few patients. '
                "Add patients, so that at least two classes have two or more each."
            )
        positions = None if validation is None else np.searchsorted(rows, validation)
        part = TrainingPart(name, rows, self.labels[rows], self.units[rows], self.n_classes, positions)
        return train_classifier(self.learner, part, self.policy)


@dataclass(frozen=True)
class Evaluation:
    """The tested samples, in the data set's order."""

    rows: Ints
    predictions: Predictions
    candidates: Flags
    crossing: Flags  # the sample's patient or duplicate was in the training part
    records: tuple[Record, ...]
    classifier: Classifier | None  # with a single split, the one model that was tested


def cross_validate(
    task: Task, folds: Folds, stages: Stages | None = None, title: str = "Cross-validating"
) -> Evaluation:
    stages, rounds = stages or Stages(), folds.rounds()
    classifier = None
    if folds.is_holdout:
        classifier = fit_once(task, stages, rounds[0])
        outcomes = [_outcome(classifier, task, rounds[0])]
    else:
        outcomes = _outcomes(task, rounds, stages, title)
    rows = np.concatenate([it.test for it in rounds])
    order = np.argsort(rows)
    joined = {it.name: np.concatenate([tensors[it.name] for _, tensors in outcomes])[order] for it in fields(Answers)}
    answers, rows = Answers(**joined), rows[order]
    return Evaluation(
        rows,
        Predictions(task.labels[rows], answers.predicted, answers.probabilities, answers.scores, task.units[rows]),
        answers.candidates,
        np.concatenate([np.isin(task.units[it.test], task.units[it.train]) for it in rounds])[order],
        tuple(Record(**settings) for settings, _ in outcomes),
        classifier,
    )


def fit_once(task: Task, stages: Stages, split: Round | None = None) -> Classifier:
    """The model to keep: of the split's training part, or of everything."""
    if stages.has(FINAL):
        return Classifier.from_state(*stages.read(FINAL))
    split = split or Round(FINAL, np.arange(len(task.labels)), np.array([], dtype=np.int64))
    (classifier,) = spread(_train, task, [split], gpu=task.can_use_gpu)
    stages.write(FINAL, classifier.state())
    return classifier


def _outcomes(task: Task, rounds: list[Round], stages: Stages, title: str) -> list[State]:
    outcomes = {it.name: stages.read(it.name) for it in rounds if stages.has(it.name)}
    pending = [it for it in rounds if it.name not in outcomes]
    with progress(title, len(pending)) as advance:
        for split, outcome in zip(pending, spread(_train_and_test, task, pending, gpu=task.can_use_gpu), strict=True):
            outcomes[split.name] = outcome
            stages.write(split.name, outcome)
            advance(1)
    return [outcomes[it.name] for it in rounds]


def _train(task: Task, split: Round) -> Classifier:
    return task.train(split.name, split.train, split.validation)


def _train_and_test(task: Task, split: Round) -> State:
    return _outcome(_train(task, split), task, split)


def _outcome(classifier: Classifier, task: Task, split: Round) -> State:
    blocks = np.split(split.test, range(ROWS_AT_ONCE, len(split.test), ROWS_AT_ONCE))
    answers = [classifier.answer(task.learner.inputs[block]) for block in blocks]
    joined = {it.name: np.concatenate([getattr(block, it.name) for block in answers]) for it in fields(Answers)}
    return asdict(classifier.record), joined
