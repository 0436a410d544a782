"""--learn-masks: models that look at their own outlines, in training as in the test.

An outline of an image that the outliner learnt from is better than a new patient's will be. So each image of a
training part is outlined by a network that learnt from the rest of that part, and the test part by all of those.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from foldwise.arrays import Array, Ints
from foldwise.cases.leaks import Leak, find_leaks
from foldwise.cases.training_inputs import LeakScreen
from foldwise.data.dataset import Dataset
from foldwise.data.masks.learnt import LearntMask, labels_of, manual_masks
from foldwise.data.regions import Region
from foldwise.errors import FoldwiseError
from foldwise.evaluation.cross_validation import Task, cross_validate
from foldwise.evaluation.outlining import OutlineSettings, OutlineTrainer
from foldwise.evaluation.scoring import Scorer
from foldwise.evaluation.survey import EmbeddedDataset
from foldwise.extras import require_torch
from foldwise.jobs.tensors import Stages
from foldwise.models.outlining.outliner import Outliner
from foldwise.splitters.folds import Folds, Round
from foldwise.stats.inner_folds import inner_folds
from foldwise.stats.intervals import Bounded, Draws, Estimate
from foldwise.stats.metrics import mean
from foldwise.stats.segmentation import dice
from foldwise.targets.predictions import Predictions

SHARING_FOLDS = range(4, 6)  # with so many, the network that leaves two folds out serves both
INNER_FOLDS = 3
NETWORKS_OF_WORK, LEAST_SHARE = 5, 0.4  # all networks together take as many steps as five would

Regions = Mapping[int, Region | None]  # by the image's row


def learning_masks(dataset: Dataset) -> Dataset:
    if not dataset.layout.masks:
        raise FoldwiseError("--learn-masks learns from masks, and none were given. Say where they are with --masks.")
    if dataset.target.is_drawn:
        raise FoldwiseError("--learn-masks goes with another label. Give one with --labels, or leave the flag out.")
    require_torch("--learn-masks")
    return replace(dataset, layout=replace(dataset.layout, learns_masks=True))


@dataclass(frozen=True)
class OwnOutlines:
    drawn: EmbeddedDataset
    folds: Folds
    outliner: Outliner  # to be stored
    by_round: dict[bytes, dict[int, LearntMask]]  # every image's outline, by the training cases
    _seen: dict[tuple[str, bytes], EmbeddedDataset] = field(default_factory=dict)

    @classmethod
    def learn(
        cls, drawn: EmbeddedDataset, folds: Folds, settings: OutlineSettings, stages: Stages
    ) -> "OwnOutlines | None":
        """None unless it was asked for."""
        if not drawn.dataset.layout.learns_masks:
            return None
        images, rounds = _screen(drawn).images, folds.rounds()
        inner = {it.name: _inner_rounds(it, rounds, images, drawn.units, settings.seed) for it in rounds}
        unique = {it.train.tobytes(): it for own in inner.values() for it in own}
        share = float(np.clip(NETWORKS_OF_WORK / len(unique), LEAST_SHARE, 1)) * settings.share_of_steps
        units = drawn.units[images.case_of]
        trainer = OutlineTrainer(images, units, drawn.backbone, replace(settings, share_of_steps=share))
        trained = {key: it for key, (it, _) in zip(unique, trainer.train(list(unique.values()), stages), strict=True)}
        by_round, last = {}, dict[int, LearntMask]()
        for split in rounds:
            own, found = [trained[it.train.tobytes()] for it in inner[split.name]], dict[int, LearntMask]()
            for part, outliner in zip(inner[split.name], own, strict=True):
                found |= trainer.outline(outliner, part.test)
            found |= trainer.outline(Outliner.together(own), np.setdiff1d(np.arange(len(images)), list(found)))
            if not any(it.box for it in found.values()):
                raise FoldwiseError(
                    f'--learn-masks: the outliner of fold "{split.name}" finds nothing in any image. Draw masks for '
                    "more patients, or leave the flag out."
                )
            by_round[split.train.tobytes()] = found
            last |= {it: found[it] for it in _images_of(images, split.test).tolist()}
        if not folds.is_holdout:  # the kept model learns from the outlines that were tested
            by_round[np.arange(len(drawn.dataset)).tobytes()] = last
        return cls(drawn, folds, Outliner.together(list(trained.values())), by_round)

    @cached_property
    def kept(self) -> EmbeddedDataset:
        """As the stored model learns from it."""
        rounds = self.folds.rounds()
        own = self.learnt(rounds[0].train if self.folds.is_holdout else np.arange(len(self.drawn.dataset)))
        return own.for_folds([it.train for it in rounds], keeps_first=self.folds.is_holdout)

    @property
    def manual_masks(self) -> Ints:
        return manual_masks(_screen(self.drawn).images.by_case())

    def learnt(self, rows: Ints) -> EmbeddedDataset:
        """For the model that learns from these cases."""
        return self._with("learnt", rows, self.by_round[rows.tobytes()])

    def scores(
        self, task_with: Callable[..., Task], tested: Predictions, scorer: Scorer, stages: Stages
    ) -> dict[str, Estimate]:
        """All but "dice" are in the main metric. `task_with` takes a data set, and each training part's own."""

        def score(found: Predictions, less: Predictions | None = None) -> Estimate:
            return scorer.estimate(found.counted, less and less.counted)[self.drawn.dataset.target.main]

        def validated(name: str, embedded_for: Callable[[Ints], EmbeddedDataset]) -> Predictions:
            task = task_with(embedded_for(self.folds.rounds()[0].train), embedded_for=embedded_for)
            return cross_validate(task, self.folds, stages.within(name), f"Scoring with {name}").predictions

        self._seen.clear()  # the folds' learnt regions have been scored, and the drawn ones need as much memory
        bare = validated("no masks", self._bare)
        found = {"none": score(bare), "learnt": score(tested), "learnt_minus_none": score(tested, bare)}
        found["dice"] = self._dice(tested.counted, scorer)
        whole = _screen(self.drawn).whole.per_image
        if Leak("regions") in find_leaks(whole, np.arange(len(self.drawn.dataset))):
            return found
        return found | {"drawn": score(validated("drawn masks", self._drawn_in_the_test))}

    def _dice(self, tested: Predictions, scorer: Scorer) -> Estimate:
        """Of the tested outlines that have a drawn mask, by the rules of --target masks."""
        images, schema, each = _screen(self.drawn).images, self.outliner.schema, {}
        for split in self.folds.rounds():
            for row in _images_of(images, np.intersect1d(split.test, tested.rows)).tolist():
                if region := images.members(row)[0].region:
                    own, drawn = self.by_round[split.train.tobytes()][row].labels(), labels_of(region, schema)
                    if scores := [dice(own == it, drawn == it) for it in np.union1d(own[own > 0], drawn[drawn > 0])]:
                        each[row] = np.mean(scores)
        if not each:
            return Estimate(None, None, None)
        units = self.drawn.units[images.case_of[list(each)]]
        draws = Draws.of(units, cross_validated=scorer.cross_validated, seed=scorer.seed)
        return draws.estimate(mean(np.array(list(each.values())), draws.weights), lambda: Bounded.of(units))

    def _bare(self, rows: Ints) -> EmbeddedDataset:
        return self.drawn.without((*_screen(self.drawn).leaks(rows), Leak("regions")))

    def _drawn_in_the_test(self, rows: Ints) -> EmbeddedDataset:
        """The same model, given what `predict` would give it: a drawn mask wherever there is one."""
        images, own = _screen(self.drawn).images, self.by_round[rows.tobytes()]
        others = np.setdiff1d(np.arange(len(images)), _images_of(images, rows)).tolist()
        return self._with("drawn", rows, own | {it: images.members(it)[0].region or own[it] for it in others})

    def _with(self, name: str, rows: Ints, regions: Regions) -> EmbeddedDataset:
        if (key := (name, rows.tobytes())) not in self._seen:
            screen = _screen(self.drawn).redrawn(regions)
            own = replace(self.drawn, screen=screen).without(screen.leaks(rows))
            # The blocks of whole images are the same for every fold, and large.
            first = self.drawn.case_inputs
            same = {name: first[name] for name, it in own.case_inputs.items() if _is_copy(it, first.get(name))}
            self._seen[key] = replace(own, case_inputs=own.case_inputs | same)
        return self._seen[key]


def _inner_rounds(split: Round, rounds: list[Round], images: Dataset, units: Ints, seed: int) -> list[Round]:
    """In rows of images. Their tests divide the training part."""
    if len(rounds) in SHARING_FOLDS:
        others = (it for it in rounds if it is not split)
        parts = [
            (it.name, np.intersect1d(split.train, it.train), np.intersect1d(split.train, it.test)) for it in others
        ]
    else:
        has_mask = np.bincount(images.case_of, [bool(images.members(it)[0].region) for it in range(len(images))]) > 0
        folds = inner_folds(has_mask[split.train].astype(np.int64), units[split.train], seed, INNER_FOLDS)
        parts = [(f"part {it}", split.train[folds != it], split.train[folds == it]) for it in np.unique(folds)]
    return [Round(f"{split.name}, {name}", *(_images_of(images, it) for it in both)) for name, *both in parts]


def _is_copy(block: Array, other: Array | None) -> bool:
    return other is not None and np.array_equal(block, other, equal_nan=True)


def _images_of(images: Dataset, cases: Ints) -> Ints:
    return np.flatnonzero(np.isin(images.case_of, cases))


def _screen(embedded: EmbeddedDataset) -> LeakScreen:
    assert embedded.screen
    return embedded.screen
