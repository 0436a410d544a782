"""A finished model: all that prediction needs."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from foldwise.checks.fingerprints import Fingerprints
from foldwise.checks.rarity import Familiarity
from foldwise.core.arrays import Array, Floats, Pixels
from foldwise.core.dataset import Source
from foldwise.core.preprocessing import Preprocessing
from foldwise.data import prepare
from foldwise.embeddings.contract import Backbone
from foldwise.models.classifier import Answers, Classifier
from foldwise.models.probe import ProbeScorer


@dataclass(frozen=True)
class Model:
    name: str
    classes: tuple[str, ...]
    classifier: Classifier
    backbone: Backbone  # a network has one too, for rarity and for finding copies
    network_preprocessing: Preprocessing | None  # None for the probe
    familiarity: Familiarity
    fingerprints: Fingerprints

    def answer(self, features: Floats, network_inputs: Array | None) -> Answers:
        return self.classifier.answer(features if network_inputs is None else network_inputs)

    def explain(self, source: Source, features: Floats, code: int) -> tuple[Pixels, Floats]:
        """The sample as the model sees it, and for each view the evidence for class `code`."""
        pixels = prepare(source.load(), self.network_preprocessing or self.backbone.preprocessing)
        scorer, codes = self.classifier.scorer, np.array([code])
        if isinstance(scorer, ProbeScorer):
            return pixels, self.backbone.heat_maps(pixels[None], scorer.directions(features[None], codes))[0]
        return pixels, cast(Any, scorer).heat_maps(pixels[None], codes)[0]
