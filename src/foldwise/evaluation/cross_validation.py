"""Each sample's answer from a model that never saw its unit."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array, Ints
from foldwise.cases.pooling import Pool
from foldwise.embeddings.blocks import LAYOUT, TUNED, WINDOW
from foldwise.errors import FoldwiseError
from foldwise.evaluation.zoom import Zoom, ZoomedBlocks
from foldwise.jobs.progress import progress
from foldwise.jobs.tensors import Stages, State
from foldwise.jobs.workers import spread
from foldwise.models.attribution import with_leaders
from foldwise.models.contract import Inputs, Learner, TrainingPart
from foldwise.models.contributions import with_pulls
from foldwise.models.heads.fine_tuned import FoldNetworks, TunedHead
from foldwise.models.predictor import FINAL, Predictor, Record, train_predictor
from foldwise.splitters.folds import Folds, Round
from foldwise.targets.contract import Target
from foldwise.targets.policy import Policy
from foldwise.targets.predictions import Predictions


@dataclass(frozen=True)
class Task:
    """A learner for each block, and what they are to learn. The arrays cover the whole data set."""

    learners: Mapping[str, Learner]
    inputs: Inputs
    target: Target
    truth: Array
    units: Ints
    policy: Policy = field(default_factory=Policy)
    pools: tuple[Pool, ...] | None = None  # of the blocks of cases
    widths: tuple[int, ...] | None = None  # of the clinical columns, where each input's pull is wanted
    zoom: Zoom | None = None
    looks: Mapping[bytes, ZoomedBlocks] = field(default_factory=dict)  # by the training rows that chose each
    # Training rows whose own labels leave out other views or regions have another task.
    variant_for: "Callable[[Ints], Task | None] | None" = None
    variants: "Mapping[bytes, Task]" = field(default_factory=dict)

    @property
    def can_use_gpu(self) -> bool:
        return any(it.can_use_gpu for it in self.learners.values())

    def can_learn(self, rows: Ints) -> bool:
        return bool(len(rows)) and self.target.varies(self.truth[rows])

    def only(self, wanted: Callable[[str], bool]) -> "Task":
        """With some of its learners."""
        variant_for = self.variant_for
        return replace(
            self,
            learners={name: it for name, it in self.learners.items() if wanted(name)},
            pools=None,
            widths=None,
            variant_for=variant_for and (lambda rows: (other := variant_for(rows)) and other.only(wanted)),
        )

    def with_learner(self, name: str, learner: Learner) -> "Task":
        """In place of the one of that name, in its variants too."""
        variant_for = self.variant_for
        return replace(
            self,
            learners={key: learner if key == name else it for key, it in self.learners.items()},
            variant_for=variant_for and (lambda rows: (it := variant_for(rows)) and it.with_learner(name, learner)),
        )

    def on(self, split: Round) -> "Task":
        return self.variants.get(split.train.tobytes(), self)

    def ready_for(self, splits: Iterable[Round]) -> "Task":
        """With their variants and closer looks, which are made here since a cluster's nodes may not see the files."""
        if self.variant_for:
            others = [(it, self.variant_for(it.train)) for it in splits]
            variants = {it.train.tobytes(): other.ready_for([it]) for it, other in others if other}
            return replace(self, variant_for=None, variants=variants).ready_for(it for it, other in others if not other)
        if not self.zoom or LAYOUT not in self.learners:
            return replace(self, zoom=None)
        parts = (self._part(it.name, it.train) for it in splits if self.can_learn(it.train))
        looks = {it.rows.tobytes(): look for it in parts if (look := self.zoom.look(self.inputs[LAYOUT], it))}
        return replace(self, zoom=None, looks=looks)

    def train(self, name: str, rows: Ints, validation: Ints | None = None) -> Predictor:
        if not self.can_learn(rows):
            raise FoldwiseError(
                f'Fold "{name}" leaves one label to train on, because the others come from too few patients. '
                "Add patients, so that at least two labels have two or more each."
            )
        part = self._part(name, rows, None if validation is None else np.searchsorted(rows, validation))
        if not (look := self.looks.get(rows.tobytes())):
            return train_predictor(self.learners, self.inputs, part, self.policy)
        learners = {**self.learners, **look.learners}
        predictor = train_predictor(learners, self._inputs(rows), part, self.policy)
        if look.inputs.keys() & predictor.blend.heads.keys():
            predictor.record.chosen[WINDOW] = look.window
        return predictor

    def test(self, predictor: Predictor, split: Round, fold: int = 0) -> Predictions:
        truth, units = self.truth[split.test], self.units[split.test]
        inputs = self._inputs(split.train)
        answers, terms = predictor.answer_with_terms(inputs, split.test)
        if self.pools is not None:
            answers = with_leaders(answers, terms, predictor, self.pools, inputs, split.test)
        if self.widths is not None:
            answers = with_pulls(answers, predictor.blend, self.widths, inputs, split.test, terms)
        return answers.tested(
            truth,
            units,
            rows=split.test,
            folds=np.full(len(truth), fold),
            learnt=self.target.learnt(truth, self.truth[split.train]),
            crossing=np.isin(units, self.units[split.train]),
        )

    def _part(self, name: str, rows: Ints, validation: Ints | None = None) -> TrainingPart:
        return TrainingPart(name, rows, self.truth[rows], self.units[rows], self.target, validation)

    def _inputs(self, training_rows: Ints) -> Inputs:
        look = self.looks.get(training_rows.tobytes())
        return {**self.inputs, **look.inputs} if look else self.inputs


class Validation(NamedTuple):
    predictions: Predictions  # in the data set's order
    records: tuple[Record, ...]
    predictor: Predictor | None  # with a single split, the one model that was tested


def cross_validate(
    task: Task, folds: Folds, stages: Stages | None = None, title: str = "Cross-validating"
) -> Validation:
    stages, rounds = stages or Stages(), folds.rounds()
    if folds.is_holdout:
        task = task.ready_for(rounds)
        predictor = fit_once(task, stages, rounds[0])
        return Validation(task.on(rounds[0]).test(predictor, rounds[0]), (predictor.record,), predictor)
    done = {it.name: stages.read(it.name) for it in rounds if stages.has(it.name)}
    pending = [(fold, it) for fold, it in enumerate(rounds) if it.name not in done]
    task = task.ready_for(it for _, it in pending)
    with progress(title, len(pending)) as advance:
        for (_, split), (state, network) in zip(
            pending, spread(_train_and_test, task, pending, gpu=task.can_use_gpu), strict=True
        ):
            done[split.name] = state
            if network:
                stages.within(TUNED).write(split.name, network)
            stages.write(split.name, state)
            advance(1)
    if TUNED in task.learners:
        stages.write(TUNED, ({"folds": list(done)}, {}))
    joined = Predictions.joined([Predictions(**done[it.name][1]) for it in rounds])
    return Validation(joined.take(np.argsort(joined.rows)), tuple(Record(**done[it.name][0]) for it in rounds), None)


def fit_once(task: Task, stages: Stages, split: Round | None = None) -> Predictor:
    """The model to keep: of the split's training part, or of everything and with the networks of any folds."""
    if stages.has(FINAL):
        return Predictor.from_state(*stages.read(FINAL))
    if stages.has(TUNED):
        task = task.with_learner(TUNED, FoldNetworks.read(stages.within(TUNED), stages.read(TUNED)[0]["folds"]))
    split = split or Round(FINAL, np.arange(len(task.truth)), np.array([], dtype=np.int64))
    (predictor,) = spread(_train, task.ready_for([split]), [split], gpu=task.can_use_gpu)
    stages.write(FINAL, predictor.state())
    return predictor


def _train(task: Task, split: Round) -> Predictor:
    return task.on(split).train(split.name, split.train, split.validation)


def _train_and_test(task: Task, piece: tuple[int, Round]) -> tuple[State, State | None]:
    """Its record and answers, and any network that it fine-tuned."""
    fold, split = piece
    predictor = _train(task, split)
    answers, head = task.on(split).test(predictor, split, fold), predictor.blend.heads.get(TUNED)
    network = head.networks[0].state() if isinstance(head, TunedHead) and head.networks else None
    return (asdict(predictor.record), dict(vars(answers))), network
