"""A finished model: all that prediction needs."""

from dataclasses import dataclass, replace
from functools import cached_property

from foldwise.arrays import Array, Floats, Pixels
from foldwise.data import prepare
from foldwise.data.dataset import Source
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.blocks import MAIN, Blocks, block_names
from foldwise.embeddings.contract import Backbone
from foldwise.models.contract import NETWORK, Inputs
from foldwise.models.familiarity import Familiarity
from foldwise.models.fingerprints import Fingerprints
from foldwise.models.predictor import Predictor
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
    fingerprints: Fingerprints

    @property
    def target(self) -> Target:
        return self.predictor.target

    @property
    def preprocessing(self) -> Preprocessing:
        """Of the pixels that decide the answer."""
        return self.network_preprocessing or self.backbone.preprocessing

    def answer(self, inputs: Inputs) -> Predictions:
        rarity = self.familiarity.rarity(inputs[MAIN])
        return replace(self.predictor.answer(inputs), rarity=rarity, unfamiliar=rarity > self.familiarity.threshold)

    def explain(self, source: Source) -> tuple[Pixels, Floats]:
        """The sample as the model sees it, and (views, *places, outputs): how far each score rests on each place."""
        pixels = prepare(source.load(), self.preprocessing)
        return pixels, self.predictor.blend.drops(_Look(pixels, self.backbone))


@dataclass(frozen=True)
class _Look:
    views: Pixels
    backbone: Backbone

    def pixels(self) -> Pixels:
        return self.views

    def whole(self, block: str) -> Array:
        return self._features[0][block]

    def covered(self, block: str) -> Floats:
        return self._features[1][block]

    @cached_property
    def _features(self) -> tuple[Blocks, Blocks]:
        return self.backbone.covered_features(self.views)
