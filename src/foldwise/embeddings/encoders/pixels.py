"""The picture itself, smaller: as plain features, and for a network that is fine-tuned on it."""

from dataclasses import dataclass, replace
from operator import call
from pathlib import Path
from typing import Any

import numpy as np

from foldwise.arrays import Array, Floats, Pixels
from foldwise.data.preprocessing import InputNeeds
from foldwise.embeddings.blocks import MAIN, TUNED
from foldwise.embeddings.config import BackboneConfig
from foldwise.embeddings.contract import Encoder, Occasion, Once, Opening
from foldwise.embeddings.occlusion import covered_pixels, one_view_covered
from foldwise.embeddings.resampling import Resampling
from foldwise.graphs import Graph
from foldwise.words import later

PIXELS = "pixels"
PIXEL_NEEDS = InputNeeds(max_pixels=24 * 24)

FEWEST_SAMPLES = 500  # with fewer, too few can be held out to tell whether the network helps


class PixelFeatures(Encoder):
    """The shrunken picture itself. It needs no weights, and serves images too small for a pretrained network."""

    name = MAIN

    @classmethod
    def open(cls, opening: Opening) -> Encoder | None:
        return None if opening.network else cls()

    def features(self, pixels: Pixels, once: Once = call) -> Floats:
        return pixels.reshape(len(pixels), -1).astype(np.float32) / 255

    def covered_features(self, views: Pixels) -> tuple[Floats, Floats]:
        scaled = views.astype(np.float32) / 255
        return one_view_covered(scaled, np.stack([covered_pixels(view) for view in scaled]))

    def add_to_graph(self, graph: Graph, pixels: str, once: Once = call) -> str:
        return graph.op("Div", graph.op("Flatten", pixels), 255.0)


@dataclass(frozen=True)
class TuningPixels(Encoder):
    name = TUNED
    reason = later("A network learns from the pictures themselves, and is dropped early where it does not help.")

    shrink: Resampling

    @classmethod
    def choose(cls, config: BackboneConfig, occasion: Occasion) -> BackboneConfig:
        """Not with weights in a folder, as on a machine with no network, since the network's would be downloaded."""
        options, plan = occasion.options, occasion.preprocessing
        is_local = options.backbone is not None and Path(options.backbone).expanduser().is_dir()
        suits = occasion.are_whole and plan.views == 1 and occasion.samples >= FEWEST_SAMPLES and not is_local
        return replace(config, tuned_size=plan.size) if suits and options.effort_preset.trains_networks else config

    @classmethod
    def open(cls, opening: Opening) -> Encoder | None:
        return cls(Resampling(opening.preprocessing.size, size)) if (size := opening.config.tuned_size) else None

    @property
    def key(self) -> Any:
        return self.shrink.new

    def features(self, pixels: Pixels, once: Once = call) -> Pixels:
        return self.shrink(pixels)

    def covered_features(self, views: Pixels) -> tuple[Array, None]:
        return self.features(views[None])[0], None

    def add_to_graph(self, graph: Graph, pixels: str, once: Once = call) -> str:
        return self.shrink.add_to_graph(graph, pixels)
