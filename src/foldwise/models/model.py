"""A finished model: all that prediction needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from foldwise.arrays import Array, Floats, Pixels
from foldwise.cases.embedded import EmbeddedImages, embed_images, measure_regions, with_crops
from foldwise.cases.reader import CaseReader
from foldwise.data import prepare
from foldwise.data.dataset import Dataset
from foldwise.data.layout import PLAIN, Layout
from foldwise.data.preprocessing import Preprocessing
from foldwise.data.scan import Source
from foldwise.embeddings.blocks import MAIN, Blocks, block_names
from foldwise.embeddings.contract import Backbone
from foldwise.models.attribution import drops, shows_what_adds, with_leaders
from foldwise.models.contract import NETWORK, Inputs
from foldwise.models.familiarity import Familiarity
from foldwise.models.fingerprints import Fingerprints
from foldwise.models.outlining.outliner import Outliner
from foldwise.models.predictor import Predictor
from foldwise.stats.intervals import Estimate
from foldwise.targets.contract import Target
from foldwise.targets.predictions import Predictions


def inputs_of(records: Array | None, network_pixels: Array | None) -> Inputs:
    assert records is not None
    blocks = {name: records[name] for name in block_names(records)}
    return blocks if network_pixels is None else blocks | {NETWORK: network_pixels}


@dataclass(frozen=True)
class Model:
    name: str
    predictor: Predictor
    backbone: Backbone  # a network has one too, for rarity and for finding copies
    network_preprocessing: Preprocessing | None  # None for the probe
    familiarity: Familiarity
    fingerprints: Fingerprints | None  # of the training images. They are the run folder's, and do not travel with it
    reader: CaseReader | None = None  # unless a case is one plain image
    holds_patients: bool = False  # as earlier formats did
    outliner: Outliner | None = None  # if it learnt from masks to draw its own
    development: dict[str, Estimate] = field(default_factory=dict)  # its scores where it was made, or last adapted
    lineage: tuple[dict[str, Any], ...] = ()  # each time that it was adapted: from which model, how, on how many

    @property
    def target(self) -> Target:
        return self.predictor.target

    @property
    def preprocessing(self) -> Preprocessing:
        """Of the pixels that decide the answer."""
        return self.network_preprocessing or self.backbone.preprocessing

    @property
    def layout(self) -> Layout:
        return self.reader.layout if self.reader else PLAIN

    def embed(self, images: Dataset) -> EmbeddedImages:
        """Without the images that cannot be read."""
        images = self.outliner.completed(images) if self.outliner and self.layout.learns_masks else images
        images, cropper, regions = measure_regions(images, self.backbone)
        embedded = embed_images(images, self.backbone, self.network_preprocessing)
        return with_crops(embedded, cropper, regions, lambda _: self.reader.crop_backbone if self.reader else None)

    def answer(self, inputs: Inputs) -> Predictions:
        rarity, rows = self.familiarity.rarity(inputs[MAIN]), np.arange(len(inputs[MAIN]))
        answers, terms = self.predictor.answer_with_terms(inputs, rows)
        if self.reader:
            answers = with_leaders(answers, terms, self.predictor, self.reader.pools, inputs, rows)
        return replace(answers, rarity=rarity, unfamiliar=rarity > self.familiarity.threshold)

    def explain(self, source: Source) -> tuple[Pixels, Floats]:
        """The sample, and (views, *places, outputs): how far each score rests on each place, beside a typical one.

        A picture has its own size, and a volume is as the model sees it.
        """
        scan, plan = source.load(), self.preprocessing
        pixels = prepare(scan, plan)
        shown = prepare(scan, replace(plan, size=scan.values.shape[:2])) if plan.kind == "image" else pixels
        return shown, drops(self.predictor.blend, _Look(pixels, self.backbone))

    def evidence(self, source: Source, signs: Mapping[int, float]) -> tuple[Pixels, dict[int, Floats]]:
        """The same for some outputs, each turned by its sign to face the answer."""
        (shown, heat), adds = self.explain(source), shows_what_adds(self.predictor.blend)
        return shown, {output: heat[..., output] * (1 if adds else it) for output, it in signs.items()}


@dataclass(frozen=True)
class _Look:
    views: Pixels
    backbone: Backbone
    _known: dict[str, tuple[Blocks, Blocks]] = field(default_factory=dict)

    @property
    def window(self) -> tuple[float, ...]:
        return self.backbone.config.closer

    def pixels(self) -> Pixels:
        return self.views

    def whole(self, block: str) -> Array:
        return self._features(block)[0][block]

    def covered(self, block: str) -> Floats:
        return self._features(block)[1][block]

    def _features(self, block: str) -> tuple[Blocks, Blocks]:
        if block not in self._known:
            self._known[block] = self.backbone.covered_features(self.views, [block])
        return self._known[block]
