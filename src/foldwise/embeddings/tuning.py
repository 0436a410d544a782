"""The picture itself, smaller, for a network that is fine-tuned on it."""

from dataclasses import dataclass, replace
from operator import call
from pathlib import Path
from typing import Any

import numpy as np

from foldwise.arrays import Array, Pixels
from foldwise.embeddings.blocks import TUNED
from foldwise.embeddings.encoder import Encoder, Occasion, Once, Opening
from foldwise.embeddings.onnx_graph import Graph
from foldwise.embeddings.pin import Pin
from foldwise.embeddings.resampling import Resampling
from foldwise.words import later

MOST_PIXELS = 176**2
FEWEST_SAMPLES = 500  # with fewer, too few can be held out to tell whether the network helps


@dataclass(frozen=True)
class TuningPixels(Encoder):
    name = TUNED
    reason = later("A network learns from the pictures themselves, and is dropped early where it does not help.")

    shrink: Resampling

    @classmethod
    def choose(cls, pin: Pin, occasion: Occasion) -> Pin:
        """Not with weights in a folder, as on a machine with no network, since the network's would be downloaded."""
        options, plan = occasion.options, occasion.preprocessing
        is_local = options.backbone is not None and Path(options.backbone).expanduser().is_dir()
        if options.effort != "high" or plan.views > 1 or occasion.samples < FEWEST_SAMPLES or is_local:
            return pin
        shrink = min(1.0, MOST_PIXELS / np.prod(plan.size)) ** 0.5
        return replace(pin, tuned_size=tuple(max(1, round(side * shrink)) for side in plan.size))

    @classmethod
    def open(cls, opening: Opening) -> Encoder | None:
        return cls(Resampling(opening.preprocessing.size, size)) if (size := opening.pin.tuned_size) else None

    @property
    def key(self) -> Any:
        return self.shrink.new

    def features(self, pixels: Pixels, once: Once = call) -> Pixels:
        return self.shrink(pixels)

    def covered_features(self, views: Pixels) -> tuple[Array, None]:
        return self.features(views[None])[0], None

    def add_to_graph(self, graph: Graph, pixels: str, once: Once = call) -> str:
        return self.shrink.add_to_graph(graph, pixels)
