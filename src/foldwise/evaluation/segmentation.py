"""Masks as the label: the model's outlines, scored against the drawn ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from foldwise.arrays import Array, Flags, Floats, Ints, Pixels
from foldwise.data.dataset import Dataset
from foldwise.data.masks.labels import voxel_of
from foldwise.data.masks.learnt import LearntMask, labels_of
from foldwise.errors import FoldwiseError, UnreadableSample
from foldwise.evaluation.auditing import Assessment, assess_outlined
from foldwise.evaluation.outlining import OutlineSettings, cross_outline
from foldwise.evaluation.splitting import make_folds
from foldwise.evaluation.survey import EmbeddedDataset
from foldwise.jobs.progress import progress
from foldwise.jobs.tensors import Stages
from foldwise.models.blend import Blend
from foldwise.models.model import Model
from foldwise.models.outlining.answers import outline_images, outline_scores
from foldwise.models.outlining.outliner import Outliner
from foldwise.models.predictor import FINAL, TOO_FEW_TO_SHARE, Predictor, Record
from foldwise.options.split import SplitOptions
from foldwise.splitters.folds import Folds, Round
from foldwise.stats.aggregates import FEWEST_PATIENTS
from foldwise.stats.projection import some_rows
from foldwise.stats.segmentation import agreement, dice
from foldwise.targets.masks import Masks
from foldwise.targets.masks.answers import OutlineRule
from foldwise.targets.predictions import Predictions

MEAN_MASK_SIDES = {2: 128, 3: 32}
AUDIT_FOLDS = 3
MOST_AVERAGED = 300
LEVELS = np.arange(1, 20) / 20


@dataclass(frozen=True)
class Segmentation:
    tested: Predictions
    outlines: dict[int, LearntMask]  # of each tested row
    records: tuple[Record, ...]
    predictor: Predictor  # it has no heads
    outliner: Outliner


def cross_segment(embedded: EmbeddedDataset, folds: Folds, settings: OutlineSettings, stages: Stages) -> Segmentation:
    dataset, units, rounds, rule = embedded.dataset, embedded.units, folds.rounds(), OutlineRule()
    outlines, outliner, records = cross_outline(dataset, units, rounds, embedded.backbone, settings, stages)
    is_few = len(np.unique(units[rounds[0].train] if folds.is_holdout else units)) < 2 * FEWEST_PATIENTS
    kept = records[0] if folds.is_holdout else Record(FINAL, {}, {}, [])
    # The curves are of single validation patients, which a model folder must not hold.
    kept = replace(kept, curves={}, warnings=[TOO_FEW_TO_SHARE] * is_few)
    records = tuple(replace(it, curves={}) for it in records)
    predictor = Predictor(dataset.target, Blend({}, {}), rule, kept)
    return Segmentation(score_rounds(dataset, units, rounds, outlines), outlines, records, predictor, outliner)


def score_rounds(
    dataset: Dataset, units: Ints, rounds: Sequence[Round], outlines: Mapping[int, LearntMask]
) -> Predictions:
    scoring, parts = OutlineScoring(dataset, OutlineRule()), []
    for fold, split in enumerate(rounds):
        tested = scoring.test({it: outlines[it] for it in split.test.tolist()}, units, split.train)
        crossing = np.isin(tested.units, units[split.train])
        parts.append(replace(tested, folds=np.full(len(tested), fold), crossing=crossing))
    joined = Predictions.joined(parts)
    return joined.take(np.argsort(joined.rows))


def assess_masks(
    embedded: EmbeddedDataset, settings: OutlineSettings, stages: Stages
) -> tuple[Assessment, dict[int, LearntMask]]:
    """The audit by itself, with fewer folds than a run has. Without an outliner, the other checks still run."""
    options = SplitOptions(splitter="stratified", folds=min(AUDIT_FOLDS, max(2, len(np.unique(embedded.units)))))
    try:
        folds = make_folds(embedded, options, settings.seed, settings.device, Path())
        found = cross_segment(embedded, folds, settings, stages)
    except FoldwiseError as error:
        return assess_outlined(embedded, str(error).rstrip("."), settings.seed), {}
    return replace(assess_outlined(embedded, found.tested, settings.seed), folds=folds), found.outlines


def score_outliner(model: Model, embedded: EmbeddedDataset) -> tuple[Predictions, dict[int, LearntMask]]:
    """A stored model holds no mean mask, so each half of the patients is set beside that of the other half."""
    dataset, answers, outlines = outline_images(model, embedded.dataset)
    for lost in dataset.excluded[len(embedded.dataset.excluded) :]:
        raise FoldwiseError(f"{lost.id}: it could be read at first, and now {lost.reason}. Run the command again.")
    rule, by_row = model.predictor.rule, dict(enumerate(outlines))
    assert isinstance(rule, OutlineRule)
    scoring, is_odd = OutlineScoring(dataset, rule), np.unique(embedded.units, return_inverse=True)[1] % 2 == 1
    halves = [np.flatnonzero(it) for it in (~is_odd, is_odd) if it.any()]
    tested = Predictions.joined(
        [
            scoring.test({it: outlines[it] for it in own.tolist()}, embedded.units, other)
            for own, other in zip(halves, halves[::-1], strict=True)
        ]
    )
    tested = tested.take(np.argsort(tested.rows))
    return replace(tested, rarity=answers.rarity, unfamiliar=answers.unfamiliar), by_row


class OutlineScoring:
    def __init__(self, dataset: Dataset, rule: OutlineRule) -> None:
        assert isinstance(dataset.target, Masks)
        self._dataset, self._target, self._rule = dataset, dataset.target, rule
        self._codes, self._small = range(1, len(dataset.target.names) + 1), dict[int, Pixels]()

    def test(self, outlines: Mapping[int, LearntMask], units: Ints, averaged: Ints) -> Predictions:
        """`units` covers the data set. The mean mask, which the model must beat, is that of the rows `averaged`."""
        guesses, rows, measures = self._mean_masks(averaged), np.array(list(outlines)), []
        with progress("Scoring outlines", len(rows)) as advance:
            for row, mask in outlines.items():
                measures.append(self._measures(self._drawn(row), mask, guesses))
                advance(1)
        scores = np.array([outline_scores(it, self._target) for it in outlines.values()])
        return self._rule.tested(scores, np.array(measures)).tested(self._dataset.truth[rows], units[rows], rows=rows)

    def _measures(self, drawn: Pixels, mask: LearntMask, guesses: Sequence[Flags]) -> list[tuple[float, ...]]:
        predicted, voxel = mask.labels(), voxel_of(mask.image, self._target.in_millimetres).tolist()
        return [
            (
                *agreement(drawn == code, predicted == code, voxel, self._target.tolerance),
                dice(drawn == code, _stretched(guess, drawn.shape)),
            )
            for code, guess in zip(self._codes, guesses, strict=True)
        ]

    def _mean_masks(self, rows: Ints) -> list[Flags]:
        """For each structure: where enough of the masks have it, at the share that gives the highest Dice."""
        sides, rows = (
            (MEAN_MASK_SIDES[self._target.rank],) * self._target.rank,
            rows[some_rows(len(rows), MOST_AVERAGED)],
        )
        self._small |= {it: _stretched(self._drawn(it), sides) for it in rows.tolist() if it not in self._small}
        small, found = np.array([self._small[it].ravel() for it in rows.tolist()]), []
        for own in ((small == code).astype(np.float32) for code in self._codes):
            options = own.mean(axis=0) >= LEVELS[:, None] * max(own.mean(axis=0).max(), 1e-9)
            scores: Floats = own @ options.T / (own.sum(axis=1)[:, None] + options.sum(axis=1) + 1e-9)
            found.append(options[scores.mean(axis=0).argmax()].reshape(sides))
        return found

    def _drawn(self, row: int) -> Pixels:
        region = self._dataset.members(row)[0].region
        assert region and region.schema
        try:
            return labels_of(region, region.schema)
        except UnreadableSample as error:
            name = self._dataset.ids[row]
            raise FoldwiseError(
                f"{name}: it could be read at first, and now {error}. Run the command again."
            ) from error


def _stretched(values: Array, shape: tuple[int, ...]) -> Array:
    for axis, side in enumerate(shape):
        values = values.take(((np.arange(side) + 0.5) * values.shape[axis] / side).astype(int), axis)
    return values
