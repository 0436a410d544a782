"""How much of each brightness, and how much contrast, lies at each distance from a plane's centre.

In a crop around a finding this measures size, density and margin, which a backbone trained on photographs is taught
to overlook.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from operator import call
from typing import Any

import numpy as np

from foldwise.arrays import Floats, Pixels
from foldwise.embeddings.blocks import RADIAL
from foldwise.embeddings.config import BackboneConfig
from foldwise.embeddings.contract import Encoder, Occasion, Once, Opening
from foldwise.embeddings.occlusion import covered_pixels, one_view_covered
from foldwise.graphs import Graph, open_session
from foldwise.words import later

LEVELS = np.linspace(0, 255, 14)[1:-1]
LEVEL_SOFTNESS = 8.0  # grey levels
BLURS = (0.009, 0.02, 0.044)  # of a side
RADII = 0.8 * np.linspace(0, 1, 8) ** 1.5  # in half-sides, closer together where small findings end
RING_WIDTHS = np.maximum(0.6 * np.gradient(RADII), 0.03)
PLANES_AT_ONCE = 8
COLUMNS_A_PLANE = (len(LEVELS) + 2 * len(BLURS)) * len(RADII)


@dataclass(frozen=True)
class RadialProfile(Encoder):
    name = RADIAL
    reason = later("It measures the size, density and margin of the finding in the centre.")

    size: tuple[int, ...]
    views: int = 1

    @classmethod
    def choose(cls, config: BackboneConfig, occasion: Occasion) -> BackboneConfig:
        return replace(config, radial=occasion.are_crops)

    @classmethod
    def open(cls, opening: Opening) -> Encoder | None:
        return cls(opening.preprocessing.size, opening.preprocessing.views) if opening.config.radial else None

    def features(self, pixels: Pixels, once: Once = call) -> Floats:
        """Each view keeps its own columns."""
        return self._of_planes(pixels.reshape(-1, *pixels.shape[2:])).reshape(len(pixels), -1)

    def covered_features(self, views: Pixels) -> tuple[Floats, Floats]:
        each = np.stack([self._of_planes(covered_pixels(view[..., :1])) for view in views])
        return one_view_covered(self._of_planes(views), each)

    def add_to_graph(self, graph: Graph, pixels: str, once: Once = call) -> str:
        rows, columns = self.size
        planes = graph.op("Reshape", graph.op("Slice", pixels, [0], [1], [-1]), [-1, 1, rows, columns])
        above = graph.op("Sigmoid", graph.op("Div", graph.op("Sub", planes, LEVELS[:, None, None]), LEVEL_SOFTNESS))
        blurred = graph.op("MatMul", graph.op("MatMul", _blurs(rows), planes), _blurs(columns).transpose(0, 2, 1))
        contrast = graph.op("Div", graph.op("Sub", planes, blurred), 50.0)
        maps = graph.op("Relu", graph.op("Concat", above, contrast, graph.op("Neg", contrast), axis=1))
        means = graph.op("MatMul", graph.op("Reshape", maps, [-1, rows * columns]), _rings(rows, columns))
        # The root of an area grows as a diameter does.
        return graph.op("Reshape", graph.op("Sqrt", means), [-1, self.views * COLUMNS_A_PLANE])

    def _of_planes(self, planes: Pixels | Floats) -> Floats:
        session, lots = _session(self.size), np.split(planes, range(PLANES_AT_ONCE, len(planes), PLANES_AT_ONCE))
        return np.concatenate([session.run(None, {"planes": it[..., :1].astype(np.float32)})[0] for it in lots])


@lru_cache(1)
def _session(size: tuple[int, ...]) -> Any:
    """Outside the encoder, since a session cannot be sent to a cluster's node."""
    graph = Graph("radial")
    profile = RadialProfile(size).add_to_graph(graph, graph.input("planes", [None, *size, 1]))
    return open_session(graph.model({"profile": (profile, [None, None])}).SerializeToString(), threads=1)


def _blurs(side: int) -> Floats:
    from scipy.ndimage import gaussian_filter1d  # slow to load, and only crops need it

    return np.stack([gaussian_filter1d(np.eye(side), share * side, axis=0) for share in BLURS])


def _rings(rows: int, columns: int) -> Floats:
    """(pixels, rings): the weights of each ring's mean."""
    down, across = ((np.arange(side) + 0.5) * 2 / side - 1 for side in (rows, columns))
    distance = np.hypot(down[:, None], across).reshape(-1, 1)
    weights = np.exp(-(((distance - RADII) / RING_WIDTHS) ** 2) / 2)
    weights[weights < 1e-9] = 0  # subnormal numbers multiply slowly
    return np.asarray(weights / np.maximum(weights.sum(axis=0), 1e-9))
