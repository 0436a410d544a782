"""The pooled features of each separate channel, side by side, so that one that tells is not drowned by the rest."""

from dataclasses import dataclass
from operator import call
from typing import Any

import numpy as np

from foldwise.arrays import Floats, Pixels
from foldwise.embeddings.blocks import CHANNELS
from foldwise.embeddings.encoder import Encoder, Once, Opening
from foldwise.embeddings.frozen import FrozenNetwork
from foldwise.embeddings.mirroring import PLAIN
from foldwise.embeddings.onnx_graph import Graph
from foldwise.words import later


@dataclass(frozen=True)
class ChannelFeatures(Encoder):
    name = CHANNELS
    reason = later("Each training part picks the channel that tells most by itself.")

    network: FrozenNetwork

    @classmethod
    def open(cls, opening: Opening) -> Encoder | None:
        return cls(opening.network) if opening.network and opening.preprocessing.separate_channels else None

    @property
    def key(self) -> Any:
        return self.network.key

    @property
    def can_use_gpu(self) -> bool:
        return self.network.can_use_gpu

    def features(self, pixels: Pixels, once: Once = call) -> Floats:
        return (self._shares @ once(self.network.run, pixels, PLAIN)[0]).reshape(len(pixels), -1)

    def covered_features(self, views: Pixels) -> tuple[Floats, Floats]:
        each = self.network.run_covered(views)
        whole, changes = (self._shares @ each[:, 0]).ravel(), each[:, 1:] - each[:, :1]
        return whole, whole + np.einsum("cv,vwf->vwcf", self._shares, changes).reshape(*changes.shape[:2], -1)

    def add_to_graph(self, graph: Graph, pixels: str, once: Once = call) -> str:
        plain = graph.op("Gather", once(self.network.add_to_graph, graph, pixels)[0], 0)
        return graph.op("Flatten", graph.op("MatMul", self._shares, plain))

    @property
    def _shares(self) -> Floats:
        """(channels, views): each channel's mean. The first views are of the blend."""
        layers = 1 + self.network.preprocessing.separate_channels
        planes = self.network.preprocessing.views // layers
        return np.eye(layers, dtype=np.float32)[1:].repeat(planes, axis=1) / planes
