"""The most striking bright and dark spot of each size, such as a microcalcification, which pooled features dilute."""

from dataclasses import dataclass, replace
from functools import lru_cache
from operator import call
from typing import Any

import numpy as np

from foldwise.arrays import Floats, Pixels
from foldwise.embeddings.blocks import SPOTS
from foldwise.embeddings.config import BackboneConfig
from foldwise.embeddings.contract import Encoder, Occasion, Once, Opening
from foldwise.embeddings.occlusion import covered_pixels, one_view_covered
from foldwise.graphs import Graph, open_session
from foldwise.words import later

BLURS = (0.7, 1.4, 2.8)  # pixels
COLUMNS_A_VIEW = 2 * 3 * len(BLURS)  # bright and dark, in each colour


@dataclass(frozen=True)
class Spots(Encoder):
    name = SPOTS
    reason = later("A sign of a few pixels shows as the most striking spot of its tile.")

    size: tuple[int, ...]
    views: int = 1

    @classmethod
    def choose(cls, config: BackboneConfig, occasion: Occasion) -> BackboneConfig:
        return replace(config, spots=occasion.are_tiles)

    @classmethod
    def open(cls, opening: Opening) -> Encoder | None:
        return cls(opening.preprocessing.size, opening.preprocessing.views) if opening.config.spots else None

    def features(self, pixels: Pixels, once: Once = call) -> Floats:
        return self._of_planes(pixels.reshape(-1, *pixels.shape[2:])).reshape(len(pixels), -1)

    def covered_features(self, views: Pixels) -> tuple[Floats, Floats]:
        return one_view_covered(self._of_planes(views), np.stack([self._of_planes(covered_pixels(it)) for it in views]))

    def add_to_graph(self, graph: Graph, pixels: str, once: Once = call) -> str:
        """A spot curves in every direction and an edge in one, so the lesser curvature tells them apart."""
        op, found = graph.op, []
        colours = op("Transpose", op("Reshape", pixels, [-1, *self.size, 3]), perm=[0, 3, 1, 2])
        planes = op("Reshape", colours, [-1, 1, *self.size])
        for blur in BLURS:
            mean, straight, oblique = graph.ops(
                "Split", 3, op("Conv", planes, _curvatures(blur)), axis=1, num_outputs=3
            )
            uneven = op("Sqrt", op("Add", op("Mul", straight, straight), op("Mul", oblique, oblique)))
            found += [op("ReduceMax", op("Sub", it, uneven), [2, 3], keepdims=0) for it in (op("Neg", mean), mean)]
        return op("Reshape", op("Concat", *found, axis=1), [-1, self.views * COLUMNS_A_VIEW])

    def _of_planes(self, planes: Pixels | Floats) -> Floats:
        return np.concatenate(
            [_session(self.size).run(None, {"planes": it[None].astype(np.float32)})[0] for it in planes]
        )


@lru_cache(1)
def _session(size: tuple[int, ...]) -> Any:
    graph = Graph("spots")
    spots = Spots(size).add_to_graph(graph, graph.input("planes", [None, *size, 3]))
    return open_session(graph.model({"spots": (spots, [None, None])}).SerializeToString(), threads=1)


def _curvatures(blur: float) -> Floats:
    """Filters for half the sum and half the difference of the second derivatives, and for the mixed one."""
    reach = int(np.ceil(3 * blur))
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1] / blur
    bell = np.exp(-(x**2 + y**2) / 2) / (2 * np.pi * blur**2)
    filters = np.stack([(x**2 + y**2) / 2 - 1, (x**2 - y**2) / 2, x * y]) * bell
    return (filters - filters.mean(axis=(1, 2), keepdims=True))[:, None]
