"""A frozen network's features, pooled over the picture and averaged over the views."""

import math
from dataclasses import dataclass, replace
from operator import call
from pathlib import Path
from typing import Any

import numpy as np

from foldwise.arrays import Floats, Pixels
from foldwise.embeddings.blocks import MAIN
from foldwise.embeddings.covering import WINDOWS_A_SIDE
from foldwise.embeddings.encoder import Encoder, Occasion, Once, Opening
from foldwise.embeddings.frozen import FrozenNetwork
from foldwise.embeddings.mirroring import Mirror
from foldwise.embeddings.onnx_graph import Graph
from foldwise.embeddings.pin import Pin

MOST_PIXELS_MIRRORED = 400_000_000  # of a data set: 5,000 large pictures, whose mirror images take a core 20 minutes


@dataclass(frozen=True)
class PooledFeatures(Encoder):
    name = MAIN

    network: FrozenNetwork

    @classmethod
    def choose(cls, pin: Pin, occasion: Occasion) -> Pin:
        plan = occasion.preprocessing
        pixels = occasion.samples * plan.views * math.prod(plan.size)
        return replace(pin, mirrored=occasion.options.effort == "high" and pixels <= MOST_PIXELS_MIRRORED)

    @classmethod
    def open(cls, opening: Opening) -> Encoder | None:
        return cls(opening.network) if opening.network else None

    @property
    def key(self) -> Any:
        return self.network.key, self.network.pin.mirrored

    @property
    def can_use_gpu(self) -> bool:
        return self.network.can_use_gpu

    def bundle(self, folder: Path) -> None:
        self.network.weights.copy_to(folder)

    def features(self, pixels: Pixels, once: Once = call) -> Floats:
        return _joined([once(self.network.run, pixels, it)[0].mean(axis=1) for it in self.network.mirrors])

    def covered_features(self, views: Pixels) -> tuple[Floats, Floats]:
        wholes, covered = zip(*(self._covered(views, it) for it in self.network.mirrors), strict=True)
        return _joined(list(wholes)), _joined(list(covered))

    def add_to_graph(self, graph: Graph, pixels: str, once: Once = call) -> str:
        by_mirror = graph.op("ReduceMean", once(self.network.add_to_graph, graph, pixels)[0], [2], keepdims=0)
        mean = graph.op("ReduceMean", by_mirror, [0], keepdims=0)
        return graph.op("Concat", graph.op("Gather", by_mirror, 0), mean, axis=1) if self.network.pin.mirrored else mean

    def _covered(self, views: Pixels, mirror: Mirror) -> tuple[Floats, Floats]:
        each = self.network.run_covered(mirror(views))
        whole, changes = each[:, 0].mean(axis=0), (each[:, 1:] - each[:, :1]) / len(views)
        # Mirrored back, so that a window covers the same place in every mirror image.
        back = mirror(changes.reshape(len(views), WINDOWS_A_SIDE, WINDOWS_A_SIDE, -1))
        return whole, whole + back.reshape(changes.shape)


def _joined(by_mirror: list[Floats]) -> Floats:
    plain = by_mirror[0]
    return np.concatenate([plain, np.mean(by_mirror, axis=0)], axis=-1) if len(by_mirror) > 1 else plain
