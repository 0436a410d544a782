"""The model's rivals, which have only some of its inputs: the clinical columns, size, or the images.

They are tested on the model's own folds, and kept in its folder so that outside data can test them too.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from safetensors import SafetensorError

from foldwise.arrays import Floats
from foldwise.cases.measures import SIZE
from foldwise.cases.reader import CLINICAL, MEASURES
from foldwise.data.columns.schema import Column
from foldwise.data.layout import Layout
from foldwise.embeddings.blocks import WINDOW, block_read_by
from foldwise.errors import FoldwiseError
from foldwise.evaluation.cross_validation import Task, cross_validate, fit_once
from foldwise.evaluation.scorecard import AgainstSize, Rival, Scorecard
from foldwise.evaluation.scoring import Scorer
from foldwise.evaluation.survey import EmbeddedDataset
from foldwise.jobs.tensors import Stages, prefixed, read_work, under, write_work
from foldwise.models.folder import model_key
from foldwise.models.heads.table import TableLearner
from foldwise.models.predictor import Predictor
from foldwise.names import has_word
from foldwise.splitters.folds import Folds
from foldwise.targets.predictions import Predictions

FILE = "rivals.safetensors"
CHART, IMAGES, WITH_REGIONS = "clinical", "images", "images_with_regions"  # and SIZE

SIZE_WORDS = {"volume", "vol", "gtv", "size", "diameter", "体积", "大小", "直径", "长径", "最大径"}
OF_OTHER_THINGS = {"pixel", "voxel", "file", "image", "matrix", "spacing", "像素", "体素"}


@dataclass(frozen=True)
class Rivals:
    kept: dict[str, Predictor] = field(default_factory=dict)
    size: Column | None = None  # None for the size of the region
    tested: dict[str, Predictions] = field(default_factory=dict)  # on the samples that count

    @classmethod
    def cross_validated(
        cls, task: Task, embedded: EmbeddedDataset, folds: Folds, stages: Stages, seed: int
    ) -> "Rivals":
        """Size alone is that of the region, or else a column of the table, even if it is no input."""
        layout, tasks = embedded.dataset.layout, {}
        column = None if _region_sizes(embedded) is not None else _size_column(embedded)
        if CLINICAL in task.learners:
            tasks[CHART] = task.only(lambda it: it == CLINICAL)
        if (sizes := _sizes(embedded, column)) is not None:
            tasks[SIZE] = Task(
                {SIZE: TableLearner(seed)}, {SIZE: sizes}, task.target, task.truth, task.units, task.policy
            )
        of_images = task.only(partial(_is_of_images, layout))
        if CHART in tasks or (task.target.needs_rivals and of_images.learners.keys() != task.learners.keys()):
            tasks[IMAGES] = of_images
        if CHART in tasks and layout.has_regions:
            tasks[WITH_REGIONS] = task.only(lambda it: it != CLINICAL)
        found = cls(size=column)
        for name, own in tasks.items():
            tested, _, kept = cross_validate(own, folds, stages.within(name), f"Scoring {name.replace('_', ' ')} alone")
            found.tested[name], found.kept[name] = tested.counted, kept or fit_once(own, stages.within(name))
        return found

    def on_outside_data(self, embedded: EmbeddedDataset, own: Predictions) -> "Rivals":
        """`own` are the model's answers. A rival is left out where the data lack its input."""
        inputs, sizes = dict(embedded.case_inputs), _sizes(embedded, self.size)
        inputs |= {} if sizes is None or np.isnan(sizes).all() else {SIZE: sizes}
        tested = {
            name: it.answer(inputs).tested(own.truth, own.units, crossing=own.crossing).counted
            for name, it in self.kept.items()
            if inputs.keys() >= set(map(block_read_by, it.blend.heads))
        }
        return replace(self, tested=tested)

    def scores(self, model: Predictions, scorer: Scorer) -> dict[str, Rival]:
        main, model = scorer.target.main, model.counted
        return {name: Rival(scorer.estimate(it), scorer.estimate(model, it)[main]) for name, it in self.tested.items()}

    def added_to(self, card: Scorecard, model: Predictions, scorer: Scorer) -> Scorecard:
        main, rivals = scorer.target.main, self.scores(model, scorer)
        card, both = replace(card, rivals=rivals), card.scores.metrics[main]
        if CHART in rivals and IMAGES in rivals:
            added = {name: it.metrics[main] for name, it in rivals.items() if name != SIZE} | {"both": both}
            added |= {f"both_minus_{name}": rivals[name].model_minus_rival for name in (CHART, IMAGES)}
            card = replace(card, added_value=added)
        if not (scorer.target.needs_rivals and (size := rivals.get(SIZE))):
            return card
        images, gap = both, size.model_minus_rival
        if IMAGES in rivals:
            images, gap = rivals[IMAGES].metrics[main], scorer.estimate(self.tested[IMAGES], self.tested[SIZE])[main]
        column = self.size.name if self.size else None
        return replace(card, against_size=AgainstSize(column, size.metrics[main], images, gap, size.model_minus_rival))

    def save(self, model: Predictor, folder: Path) -> None:
        """Beside the model, once that is saved. New pictures are only enlarged where the model itself looks."""
        windows = None, model.record.chosen.get(WINDOW)
        states = {name: it.state() for name, it in self.kept.items() if it.record.chosen.get(WINDOW) in windows}
        if states:
            size = self.size and replace(self.size, range=None, categories=()).to_json()
            settings = {"model": model_key(folder), "size": size, "rivals": {k: it for k, (it, _) in states.items()}}
            tensors = {key: it for name, (_, own) in states.items() for key, it in prefixed(name, own).items()}
            write_work(folder / FILE, (settings, tensors))

    @classmethod
    def load(cls, folder: Path, device: str) -> "Rivals":
        if not (folder / FILE).is_file():
            return cls()
        try:
            settings, tensors = read_work(folder / FILE)
            stored: Mapping[str, dict[str, object]] = (
                settings["rivals"] if settings["model"] == model_key(folder) else {}
            )
            kept = {name: Predictor.from_state(it, under(name, tensors), device) for name, it in stored.items()}
        except (SafetensorError, KeyError, ValueError) as error:
            raise FoldwiseError(f"{folder / FILE}: this file is damaged. Copy it again, or delete it.") from error
        return cls(kept, settings["size"] and Column.from_json(settings["size"]))


def _region_sizes(embedded: EmbeddedDataset) -> Floats | None:
    measures = embedded.reader.measures if embedded.reader else ()
    own = [at for at, name in enumerate(measures) if f": {SIZE} (" in name and " − " not in name]
    return embedded.case_inputs[MEASURES][:, own] if own else None


def _size_column(embedded: EmbeddedDataset) -> Column | None:
    dataset = embedded.dataset
    for name, it in sorted(dataset.schema.items(), key=lambda it: not it[1].named):
        is_size = it.kind == "amount" and has_word(name, SIZE_WORDS) and not has_word(name, OF_OTHER_THINGS)
        if is_size and (it.role == "input" or dataset.target.needs_rivals):
            return it
    return None


def _sizes(embedded: EmbeddedDataset, column: Column | None) -> Floats | None:
    if column is None:
        return _region_sizes(embedded)
    dataset = embedded.dataset
    headings = [name for name, it in dataset.schema.items() if it.name == column.name and it.kind != "category"]
    return column.numbers(dataset.columns[headings[0]]).astype(np.float32)[:, None] if headings else None


def _is_of_images(layout: Layout, learner: str) -> bool:
    # With masks, even the tiles are those that somebody marked.
    drawn = {"region", "tile"} if layout.has_regions else {"region"}
    return learner not in (CLINICAL, MEASURES) and drawn.isdisjoint(_start(learner))


def _start(pool: str) -> list[str]:
    """A pool's name starts with what it looks at, as in "region: main" and "each tile's spots"."""
    return re.split(r"\W", pool.removeprefix("each "))[:1]
