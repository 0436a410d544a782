"""A transformer's tokens on a grid, for the heads that learn where to look."""

from dataclasses import dataclass, replace
from operator import call
from typing import Any, ClassVar

import numpy as np

from foldwise.arrays import Array, Pixels
from foldwise.embeddings.blocks import LAYOUT, PATCHES
from foldwise.embeddings.config import BackboneConfig
from foldwise.embeddings.contract import Encoder, Occasion, Once, Opening
from foldwise.embeddings.frozen import FrozenNetwork
from foldwise.embeddings.pooling import PLAIN
from foldwise.graphs import Graph
from foldwise.words import later

CELLS_A_VIEW = 49
FEWEST_CELLS, MOST_CELLS = 9, 512  # of a sample
CELLS_IN_ALL = 1_000_000  # under a gigabyte


@dataclass(frozen=True)
class Patches(Encoder):
    """The outliner reads them, and so does attention in stored models of formats 2 and 3."""

    name = PATCHES
    summary: ClassVar[int] = -1  # among those of `FrozenNetwork.run`

    network: FrozenNetwork

    @classmethod
    def grid(cls, config: BackboneConfig) -> tuple[int, ...]:
        return config.patch_grid

    @classmethod
    def open(cls, opening: Opening) -> Encoder | None:
        return cls(opening.network) if opening.network and cls.grid(opening.config) else None

    @property
    def key(self) -> Any:
        return self.network.key, self.grid(self.network.config)

    @property
    def can_use_gpu(self) -> bool:
        return self.network.can_use_gpu

    def features(self, pixels: Pixels, once: Once = call) -> Array:
        tokens = once(self.network.run, pixels, PLAIN)[self.summary]
        return np.asarray(tokens.reshape(*pixels.shape[:2], *self.grid(self.network.config), -1), dtype=np.float16)

    def covered_features(self, views: Pixels) -> tuple[Array, None]:
        return self.features(views[None])[0], None

    def add_to_graph(self, graph: Graph, pixels: str, once: Once = call) -> str:
        by_mirror = once(self.network.add_to_graph, graph, pixels)[self.summary]
        return graph.in_half_precision(graph.op("Gather", by_mirror, 0))


class SpatialGrid(Patches):
    name = LAYOUT
    reason = later("Features keep their place, and each training part shows which places tell the most.")
    summary = 1

    @classmethod
    def choose(cls, config: BackboneConfig, occasion: Occasion) -> BackboneConfig:
        patch_side, preprocessing = occasion.weights.architecture.patch_side, occasion.preprocessing
        if not patch_side:
            return config
        rows, columns = (side // patch_side for side in preprocessing.size)
        room = min(MOST_CELLS, CELLS_IN_ALL / occasion.samples)
        shrink = min(1.0, min(CELLS_A_VIEW, room / preprocessing.views) / (rows * columns)) ** 0.5
        grid = max(1, round(rows * shrink)), max(1, round(columns * shrink))
        fits = FEWEST_CELLS <= preprocessing.views * grid[0] * grid[1] <= 1.5 * room  # rounding may add a little
        return replace(config, layout_grid=grid) if fits else config

    @classmethod
    def grid(cls, config: BackboneConfig) -> tuple[int, ...]:
        return config.layout_grid
