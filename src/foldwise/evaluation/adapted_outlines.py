"""Fitting a stored outliner to a few masks of another hospital.

It is kept, recalibrated or refitted. Each half of the patients tests what the other half gave, and a change must
clearly raise their Dice. Recalibrating moves each structure's threshold, and refitting fine-tunes a stored network.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.data.masks.learnt import LearntMask
from foldwise.evaluation.outlining import OutlineTrainer
from foldwise.evaluation.transfer import Change
from foldwise.extras import require_torch
from foldwise.models.adaptation import KEPT, RECALIBRATED, REFITTED
from foldwise.models.outlining.decoder import OUTPUT
from foldwise.models.outlining.outliner import Outliner
from foldwise.models.outlining.plan import Pass
from foldwise.models.outlining.planes import Cut, Opened
from foldwise.splitters.folds import Round
from foldwise.stats.inner_folds import inner_folds
from foldwise.stats.intervals import Bounded, Draws, Signed
from foldwise.stats.metrics import mean
from foldwise.stats.segmentation import dice as overlap

if TYPE_CHECKING:
    from foldwise.models.neural.outlining import Examples

OFFSETS = (0.0, -1.0, 1.0, -2.0, 2.0, -3.0, 3.0, -4.5, 4.5)  # of a structure's logit. Of equals, the first is taken
SURE = 1.0  # standard errors, by which a way must beat the simpler ones
FEWEST_TO_TUNE = 4  # patients with an outline, in each half

Outlines = dict[int, LearntMask]


class AdaptedOutliner(NamedTuple):
    way: str
    outliner: Outliner
    held_out: Outlines  # of the rows that it was adapted on, each from the other half


@dataclass(frozen=True)
class OutlineAdapter:
    stored: Outliner
    trainer: OutlineTrainer  # it has the local images
    _adapted: dict[bytes, AdaptedOutliner] = field(default_factory=dict)
    _drawn: dict[tuple[float, ...], Outlines] = field(default_factory=dict)  # by the offsets

    def adapt(self, cases: Ints) -> AdaptedOutliner:
        """On those of their images that have a mask."""
        if (key := cases.tobytes()) not in self._adapted:
            self._adapted[key] = self._chosen(np.intersect1d(self._images_of(cases), self.masked))
        return self._adapted[key]

    def outlines(self, adapted: AdaptedOutliner | None, cases: Ints) -> Outlines:
        """By the image's row. None is the stored outliner. No mask has a part in making its own image's outline."""
        rows = self._images_of(cases)
        if adapted is None or adapted.way == KEPT:
            return self._as_stored(rows)
        new = self.trainer.outline(adapted.outliner, np.setdiff1d(rows, list(adapted.held_out)))
        return {it: adapted.held_out.get(it) or new[it] for it in rows.tolist()}

    def change(self, rounds: list[Round], seed: int) -> Change:
        """In the Dice of the tested images that have a mask."""
        each = (self.outlines(self.adapt(it.train), it.test) for it in rounds)
        tested = {row: it for own in each for row, it in own.items()}
        before, after = (self.dice(it) for it in (self._as_stored(self.masked), {it: tested[it] for it in self.masked}))
        units = self.trainer.units[self.masked]
        draws, scale = Draws.of(units, cross_validated=True, seed=seed), Bounded.of(units)
        old, new = (draws.estimate(mean(it, draws.weights), lambda: scale) for it in (before, after))
        return Change(old, new, draws.estimate(mean(after - before, draws.weights), lambda: Signed.difference(scale)))

    @cached_property
    def masked(self) -> Ints:
        return np.flatnonzero(
            [bool(self.trainer.images.members(it)[0].region) for it in range(len(self.trainer.images))]
        )

    @cached_property
    def _masks(self) -> Outlines:
        """The drawn ones, packed, since each round asks for them several times."""
        sources, schema = self.trainer.images.sources, self.stored.schema
        return {
            it: LearntMask.of(self.trainer.labels(it), sources[it].header, schema, 0) for it in self.masked.tolist()
        }

    def _chosen(self, rows: Ints) -> AdaptedOutliner:
        units, is_marked = self.trainer.units[rows], np.array([bool(self._masks[it].box) for it in rows], dtype=int)
        best = AdaptedOutliner(KEPT, self.stored, self._as_stored(rows))
        if len(np.unique(units[is_marked > 0])) < 2 * FEWEST_TO_TUNE:
            return best
        half = inner_folds(is_marked, units, self.trainer.settings.seed, 2)
        halves = [(rows[half != it], rows[half == it]) for it in (0, 1)]
        shifted: Outlines = {}
        refitted: Outlines = {}
        tuned = [self._tuned(number, train) for number, (train, _) in enumerate(halves)]
        for own, (train, test) in zip(tuned, halves, strict=True):
            shifted |= self._shifted_outlines(self._offsets(train), test)
            refitted |= self.trainer.outline(own, test)
        for other in (
            AdaptedOutliner(RECALIBRATED, self._shifted(self._offsets(rows)), dict(sorted(shifted.items()))),
            AdaptedOutliner(REFITTED, Outliner.together(tuned), dict(sorted(refitted.items()))),
        ):
            if _is_clear(self.dice(other.held_out) - self.dice(best.held_out), units):
                best = other
        return best

    def _tuned(self, number: int, rows: Ints) -> Outliner:
        """One of the stored networks, for each pass."""
        from foldwise.models.neural.tuning import tune_decoder

        settings, passes = self.trainer.settings, []
        for it in self.stored.passes:
            start, examples = it.members[number % len(it.members)], self._examples[it.reader.plan]
            own = (
                tune_decoder(start, examples, rows, settings.seed, settings.device)
                if np.isin(examples.rows, rows).any()
                else start
            )
            passes.append(replace(it, members=(own,)))
        return replace(self.stored, passes=tuple(passes))

    @cached_property
    def _examples(self) -> "dict[Pass, Examples]":
        require_torch("Adapting an outliner")
        plain = replace(self.trainer, settings=replace(self.trainer.settings, effort="fast"))  # with no turned copies
        return {it: plain.examples(it) for it in self.stored.plan}

    def _offsets(self, rows: Ints) -> tuple[float, ...]:
        return tuple(
            OFFSETS[it] for it in np.sum([self._dice_by_offset[it] for it in rows.tolist()], axis=0).argmax(axis=0)
        )

    @cached_property
    def _dice_by_offset(self) -> dict[int, Floats]:
        """(offsets, structures) of each image, on the last pass's own cells, so that its networks run only once."""
        last, found = self.stored.passes[-1], {}
        reader, count = last.reader, len(self._codes)
        for row in self.masked.tolist():
            image, labels = Opened(self.trainer.images.sources[row], reader.preprocessing), self._masks[row].labels()
            boxes = reader.plan.windows(labels, image.source.header) if reader.plan.window < 1 else [image.box]
            cuts, sums = [Cut(image, it) for it in boxes], np.zeros((2, len(OFFSETS), count))
            for cut, planes in zip(cuts, reader.read(cuts, keep=False), strict=True):
                chances, drawn = last.answer(planes)[0], np.moveaxis(reader.targets(labels, cut, count), -1, 0) / 255
                for at, code in enumerate(self._codes):
                    rival = np.delete(chances, code, axis=1).max(axis=1)
                    for number, inside in enumerate(chances[:, code] * np.exp(it) > rival for it in OFFSETS):
                        sums[:, number, at] += 2 * drawn[at][inside].sum(), inside.sum() + drawn[at].sum()
            found[row] = (sums[0] + 1e-9) / (sums[1] + 1e-9)
        return found

    def _shifted(self, offsets: tuple[float, ...]) -> Outliner:
        *earlier, last = self.stored.passes
        name, added = f"{OUTPUT}.bias", np.array([0, *offsets], np.float32)
        members = tuple({**it, name: it[name] + added.repeat(len(it[name]) // len(added))} for it in last.members)
        return replace(self.stored, passes=(*earlier, replace(last, members=members)))

    def _as_stored(self, rows: Ints) -> Outlines:
        return self._shifted_outlines((0.0,) * len(self._codes), rows)

    def _images_of(self, cases: Ints) -> Ints:
        return np.flatnonzero(np.isin(self.trainer.images.case_of, cases))

    def _shifted_outlines(self, offsets: tuple[float, ...], rows: Ints) -> Outlines:
        known = self._drawn.setdefault(offsets, {})
        known |= self.trainer.outline(self._shifted(offsets), np.setdiff1d(rows, list(known)))
        return {it: known[it] for it in rows.tolist()}

    def dice(self, outlines: Outlines) -> Floats:
        """Each image's mean over the structures that either mask has. To be rightly empty is perfect."""
        found = []
        for own, drawn in ((it.labels(), self._masks[row].labels()) for row, it in outlines.items()):
            codes = np.union1d(own[own > 0], drawn[drawn > 0])
            found.append(np.mean([overlap(own == it, drawn == it) for it in codes] or 1))
        return np.array(found)

    @property
    def _codes(self) -> range:
        return range(1, len(self.stored.schema.structures) + 1)


def _is_clear(gains: Floats, units: Ints) -> bool:
    each = np.bincount(np.unique(units, return_inverse=True)[1], gains)
    return bool(each.mean() > SURE * each.std(ddof=1) / np.sqrt(len(each)))
