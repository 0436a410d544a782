"""Outliners that each learn from the masks of one training part, and the outlines of the images that they never saw."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from foldwise.arrays import Array, Flags, Floats, Ints, Pixels
from foldwise.data.dataset import Dataset
from foldwise.data.masks.learnt import LearntMask, labels_of
from foldwise.data.masks.schema import MaskSchema
from foldwise.data.regions import Box
from foldwise.embeddings.contract import Backbone
from foldwise.errors import FoldwiseError, UnreadableSample
from foldwise.extras import require_torch
from foldwise.jobs.progress import progress
from foldwise.jobs.tensors import Rows, Stages
from foldwise.jobs.workers import spread
from foldwise.models.outlining.outliner import Decoders, Outliner
from foldwise.models.outlining.plan import BUDGETS, MaskShape, Pass, plan_passes, whole_pass
from foldwise.models.outlining.planes import Cut, Opened, PlaneReader, depths, neighbours
from foldwise.models.predictor import Record
from foldwise.options.verbs import Training
from foldwise.splitters.folds import Round

if TYPE_CHECKING:
    from foldwise.models.neural.outlining import Examples

FEWEST_TO_VALIDATE, VALIDATION_SHARE, MOST_VALIDATING = 20, 0.08, 30  # patients
ALWAYS = 0.97  # of the training masks
FEWEST_KEPT = 8  # planes of a volume
MOST_MISPLACED = 0.12  # of a training window's side, since the first pass will not centre it exactly


@dataclass(frozen=True)
class OutlineSettings:
    effort: str = "normal"
    seed: int = 0
    device: str = "auto"
    share_of_steps: float = 1.0

    @classmethod
    def of(cls, request: Training) -> "OutlineSettings":
        return cls(request.effort, request.seed, request.device)


class CrossOutlines(NamedTuple):
    outlines: dict[int, LearntMask]  # of each tested row
    outliner: Outliner  # the networks of every round together
    records: tuple[Record, ...]


def cross_outline(
    images: Dataset, units: Ints, rounds: Sequence[Round], backbone: Backbone, settings: OutlineSettings, stages: Stages
) -> CrossOutlines:
    """Rows without a region are not learnt from. A region that marks nothing teaches that nothing is there."""
    trainer = OutlineTrainer(images, units, backbone, settings)
    trained, outlines = trainer.train(rounds, stages), dict[int, LearntMask]()
    for split, (outliner, _) in zip(rounds, trained, strict=True):
        outlines |= trainer.outline(outliner, split.test)
    return CrossOutlines(outlines, Outliner.together([it for it, _ in trained]), tuple(it for _, it in trained))


class _Piece(NamedTuple):
    plan: Pass
    rows: Ints
    steps: int
    width: int
    seed: int
    device: str


@dataclass(frozen=True)
class OutlineTrainer:
    images: Dataset
    units: Ints
    backbone: Backbone
    settings: OutlineSettings
    _readers: dict[Pass, PlaneReader] = field(default_factory=dict)

    def train(self, rounds: Sequence[Round], stages: Stages) -> list[tuple[Outliner, Record]]:
        stages = stages.within("outliners")
        done = {it.name: stages.read(it.name) for it in rounds if stages.has(it.name)}
        for outliner, record in self._train([it for it in rounds if it.name not in done]):
            settings, tensors = outliner.state()
            done[record.name] = {"outliner": settings, "record": vars(record)}, tensors
            stages.write(record.name, done[record.name])
        each = (done[it.name] for it in rounds)
        return [(self._reopened(it["outliner"], tensors), Record(**it["record"])) for it, tensors in each]

    def outline(self, outliner: Outliner, rows: Ints) -> dict[int, LearntMask]:
        found = {}
        with progress("Outlining", len(rows)) as advance:
            each = outliner.outline_each((self.images.sources[it] for it in rows), keep=self._fits(outliner.plan[0]))
            for row, mask in zip(rows.tolist(), each, strict=True):
                if isinstance(mask, UnreadableSample):
                    name = self.images.ids[row]
                    raise FoldwiseError(f"{name}: it could be read at first, and now {mask}. Run the command again.")
                found[row] = mask
                advance(1)
        return found

    def _train(self, rounds: Sequence[Round]) -> Iterator[tuple[Outliner, Record]]:
        if not rounds:
            return
        require_torch("Learning to outline")
        schema = self._schema
        budget, headers = BUDGETS[self.settings.effort], [it.header for it in self.images.sources]
        whole, parts = whole_pass(headers, budget), [self._divided(it) for it in rounds]
        masked = np.unique(np.concatenate([rows for rows, _ in parts])).tolist()
        shapes = {it: MaskShape.of(self.labels(it), headers[it], whole, len(schema.structures)) for it in masked}
        plans = []
        for split, (rows, _) in zip(rounds, parts, strict=True):
            if not any(np.isfinite(shapes[it].extent) for it in rows):
                raise FoldwiseError(
                    f'Fold "{split.name}" leaves no outline to learn from, because too few patients have one. '
                    "Draw masks for more patients."
                )
            plans.append(plan_passes(whole, headers, [shapes[it] for it in rows], budget))
        examples = {it: self.examples(it) for it in dict.fromkeys(own for plan in plans for own in plan)}
        steps = round(budget.steps * self.settings.share_of_steps)
        pieces = [
            _Piece(it, rows, steps // len(plan), budget.width, self.settings.seed, self.settings.device)
            for plan, (rows, _) in zip(plans, parts, strict=True)
            for it in plan
        ]
        trained = spread(_train_decoder, examples, pieces, gpu=self.settings.device != "cpu")
        with progress("Learning to outline", len(rounds)) as advance:
            for split, plan, (rows, held) in zip(rounds, plans, parts, strict=True):
                own = {it: next(trained) for it in plan}
                passes = tuple(Decoders(self._reader(it), (own[it][0],)) for it in plan)
                shares = np.isfinite([shapes[it].thickness for it in rows]).mean(axis=0)
                always = tuple(it.name for it, share in zip(schema.structures, shares, strict=True) if share >= ALWAYS)
                outliner = Outliner(schema, passes, always_there=always)
                outliner, curves = self._validated(outliner, held)
                chosen: dict[str, Any] = {"passes": list(map(vars, plan)), "largest_only": list(outliner.largest_only)}
                chosen["training_samples"] = len(rows)
                yield outliner, Record(split.name, chosen, curves | {"train_loss": own[plan[-1]][1]}, [])
                advance(1)

    def _divided(self, split: Round) -> tuple[Ints, Ints]:
        """The training rows that have masks: those to learn from, and a few whole patients to choose the clean-up."""
        rows = np.array([it for it in split.train if self.images.members(it)[0].region], dtype=np.int64)
        if split.validation is not None:
            is_held = np.isin(rows, split.validation)
        else:
            units = np.random.default_rng(self.settings.seed).permutation(np.unique(self.units[rows]))
            count = min(math.ceil(VALIDATION_SHARE * len(units)), MOST_VALIDATING)
            is_held = np.isin(self.units[rows], units[: count * (len(units) >= FEWEST_TO_VALIDATE)])
        return rows[~is_held], rows[is_held]

    def _validated(self, outliner: Outliner, rows: Ints) -> tuple[Outliner, dict[str, list[float]]]:
        names, masks = [it.name for it in outliner.schema.structures], self.outline(outliner, rows)
        strict, scores = outliner.keeping_largest(names), np.zeros((2, len(rows), len(names)))
        for at, (row, mask) in enumerate(masks.items()):
            drawn = self.labels(row)
            scores[:, at] = [_dice(it.labels(), drawn, len(names)) for it in (mask, strict.cleaned(mask))]
        gains = (scores[1] - scores[0]).sum(axis=0) > 0
        dice = np.where(gains, scores[1], scores[0]).mean(axis=1)
        curves = {"val_doubt": [it.doubt for it in masks.values()], "val_dice": dice.tolist()}
        return outliner.keeping_largest(name for name, it in zip(names, gains, strict=True) if it), curves

    def examples(self, plan: Pass) -> "Examples":
        """Of every image that has a mask, or of as many planes as the budget allows. A round picks its own rows."""
        from foldwise.models.neural.outlining import Examples

        schema = self._schema
        budget, reader = BUDGETS[self.settings.effort], self._reader(plan)
        masked = np.array([it for it in range(len(self.images)) if self.images.members(it)[0].region])
        room = budget.tokens / self._tokens(plan, masked)
        copies, random = int(np.clip(room, 1, budget.copies)), np.random.default_rng(self.settings.seed)
        of_planes = min(1, max(2 * room, FEWEST_KEPT / plan.planes))  # more patients teach more than more slices do
        masked = np.sort(random.permutation(masked)[: round(2 * room / of_planes * len(masked))])
        waiting: deque[tuple[int, Pixels]] = deque()

        def cuts() -> Iterator[Cut]:
            for row in masked.tolist():
                image, labels = Opened(self.images.sources[row], reader.preprocessing), self.labels(row)
                boxes = plan.windows(labels, image.source.header) if plan.window < 1 else [image.box]
                for cut in (Cut(image, box, copy) for box in boxes for copy in range(copies)):
                    cut = cut._replace(box=_misplaced(cut)) if plan.window < 1 else cut
                    waiting.append((row, reader.targets(labels, cut, len(schema.structures))))
                    yield cut
                advance(1)

        large, small, start = (Rows(), Rows(), Rows()), [], 0
        with progress("Reading for outlines", len(masked)) as advance:
            for pixels, tokens in reader.read(cuts(), keep=room >= 0.5, are_many=True):
                row, targets = waiting.popleft()
                count, is_marked = len(targets), np.asarray(targets.any(axis=(1, 2, 3)))
                kept = _some_planes(is_marked, math.ceil(of_planes * count), [self.settings.seed, row])
                for gathered, values in zip(large, (pixels, tokens[kept], targets[kept]), strict=True):
                    for it in values:
                        gathered.append(it)
                near = start + neighbours(count, reader.preprocessing.kind)
                small.append([it[kept] for it in (near, depths(count), np.full(count, row), is_marked)])
                start += count
        return Examples(*(it.finish() for it in large), *map(np.concatenate, zip(*small, strict=True)))

    def _tokens(self, plan: Pass, rows: Ints) -> int:
        shapes = (self.images.sources[it].header.shape for it in rows)
        return sum(min(it[plan.axis], plan.planes) for it in shapes) * math.prod(plan.grid)

    def _fits(self, plan: Pass) -> bool:
        """Whether every image's tokens are few enough for the cache."""
        return self._tokens(plan, np.arange(len(self.images))) <= 2 * BUDGETS[self.settings.effort].tokens

    def labels(self, row: int) -> Pixels:
        region = self.images.members(row)[0].region
        assert region
        return labels_of(region, self._schema)

    @property
    def _schema(self) -> MaskSchema:
        assert self.images.layout.mask_schema
        return self.images.layout.mask_schema

    def _reader(self, plan: Pass) -> PlaneReader:
        """One for all rounds, since each opens the backbone anew."""
        return self._readers.setdefault(plan, PlaneReader.of(plan, self.backbone))

    def _reopened(self, settings: dict, tensors: Mapping[str, Array]) -> Outliner:
        outliner = Outliner.from_state(settings, tensors, self.backbone)
        return replace(
            outliner, passes=tuple(replace(it, reader=self._reader(it.reader.plan)) for it in outliner.passes)
        )


def _train_decoder(examples: "Mapping[Pass, Examples]", piece: _Piece) -> tuple[dict[str, Array], list[float]]:
    from foldwise.models.neural.outlining import train_decoder

    return train_decoder(examples[piece.plan], *piece[1:])


def _some_planes(is_marked: Flags, count: int, seed: list[int]) -> Ints:
    """About as many with a structure as without."""
    weights = 1 / np.bincount(is_marked)[is_marked.astype(int)]
    return np.sort(np.random.default_rng(seed).choice(len(weights), count, replace=False, p=weights / weights.sum()))


def _misplaced(cut: Cut) -> Box:
    spans, shape = np.array(cut.box), np.array(cut.image.source.header.shape)
    shift = np.rint(MOST_MISPLACED * cut.chances()[-len(shape) :] * (spans[:, 1] - spans[:, 0])).astype(int)
    return tuple(map(tuple, (spans + shift.clip(-spans[:, 0], shape - spans[:, 1])[:, None]).tolist()))


def _dice(found: Pixels, drawn: Pixels, structures: int) -> Floats:
    shared, *both = (
        np.bincount(it[it > 0], minlength=structures + 1)[1:] for it in (found[found == drawn], found, drawn)
    )
    return np.asarray((2 * shared + 1e-9) / (sum(both) + 1e-9))
