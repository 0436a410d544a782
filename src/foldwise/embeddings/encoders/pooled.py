"""A frozen network's pooled features: of the picture, of each separate channel, and from a second network."""

from dataclasses import dataclass
from operator import call
from pathlib import Path
from typing import Any

import numpy as np

from foldwise.arrays import Floats, Pixels
from foldwise.embeddings.blocks import CHANNELS, MAIN, SECOND
from foldwise.embeddings.contract import Encoder, Once, Opening
from foldwise.embeddings.frozen import FrozenNetwork
from foldwise.embeddings.hub import SECOND_FOLDER
from foldwise.embeddings.occlusion import WINDOWS_A_SIDE
from foldwise.embeddings.pooling import PLAIN, Mirror
from foldwise.embeddings.weights import find_pinned_weights
from foldwise.graphs import Graph
from foldwise.words import later


@dataclass(frozen=True)
class PooledFeatures(Encoder):
    name = MAIN

    network: FrozenNetwork

    @classmethod
    def open(cls, opening: Opening) -> Encoder | None:
        return cls(opening.network) if opening.network else None

    @property
    def key(self) -> Any:
        return self.network.key, self.network.config.mirrored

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
        return (
            graph.op("Concat", graph.op("Gather", by_mirror, 0), mean, axis=1) if self.network.config.mirrored else mean
        )

    def _covered(self, views: Pixels, mirror: Mirror) -> tuple[Floats, Floats]:
        each = self.network.run_covered(mirror(views))
        whole, changes = each[:, 0].mean(axis=0), (each[:, 1:] - each[:, :1]) / len(views)
        # Mirrored back, so that a window covers the same place in every mirror image.
        back = mirror(changes.reshape(len(views), WINDOWS_A_SIDE, WINDOWS_A_SIDE, -1))
        return whole, whole + back.reshape(changes.shape)


def _joined(by_mirror: list[Floats]) -> Floats:
    plain = by_mirror[0]
    return np.concatenate([plain, np.mean(by_mirror, axis=0)], axis=-1) if len(by_mirror) > 1 else plain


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


class SecondFeatures(PooledFeatures):
    """Only stored models of formats 2 and 3 have a second network."""

    name = SECOND

    @classmethod
    def open(cls, opening: Opening) -> Encoder | None:
        if not (opening.network and (config := opening.config.second)):
            return None
        weights = find_pinned_weights(config, _folder_inside(opening.folder))
        return cls(FrozenNetwork(config, opening.preprocessing, weights, opening.network.device))

    def bundle(self, folder: Path) -> None:
        super().bundle(folder / SECOND_FOLDER)


def _folder_inside(first: str | Path | None) -> str | None:
    folder = Path(first).expanduser() / SECOND_FOLDER if first else None
    return str(folder) if folder and folder.is_dir() else None
