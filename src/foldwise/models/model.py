"""A finished model: all that prediction needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.arrays import Array, Floats, Pixels
from foldwise.checks.rarity import Familiarity
from foldwise.data import prepare
from foldwise.data.dataset import Source
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.blocks import MAIN
from foldwise.embeddings.contract import Backbone
from foldwise.embeddings.covering import WINDOWS_A_SIDE
from foldwise.models.classifier import Answers, Classifier
from foldwise.models.fingerprints import Fingerprints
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

    def answer(self, records: Array | None, network_inputs: Array | None) -> Answers:
        inputs = records if network_inputs is None else network_inputs
        assert inputs is not None
        return self.classifier.answer(inputs[MAIN] if isinstance(self.classifier.scorer, ProbeScorer) else inputs)

    def explain(self, source: Source, code: int) -> tuple[Pixels, Floats]:
        """The sample as the model sees it, and for each view how far the score of class `code` rests on each place."""
        pixels = prepare(source.load(), self.network_preprocessing or self.backbone.preprocessing)
        scorer: Any = self.classifier.scorer
        if self.network_preprocessing:
            return pixels, scorer.heat_maps(pixels[None], np.array([code]))[0]
        whole, covered = self.backbone.covered_features(pixels)
        drops = (
            scorer.drops(whole[MAIN], covered[MAIN])
            if isinstance(scorer, ProbeScorer)
            else scorer.drops(whole, covered)
        )
        return pixels, drops[..., code].reshape(len(pixels), WINDOWS_A_SIDE, WINDOWS_A_SIDE)
