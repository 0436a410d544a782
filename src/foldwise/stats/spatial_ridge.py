"""A fitted ridge on features that keep their place."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array, Floats, Nodes
from foldwise.stats.quadratic import CLIP


@dataclass(frozen=True)
class PlacedRidge:
    """Linear in each place's features, so it holds no training sample, and its score is a sum over the places."""

    mean: Floats  # (places, channels)
    scale: Floats
    slopes: Floats  # (places, channels, outputs)
    offsets: Floats

    def standardise(self, cells: Array) -> Floats:
        standard = cells.reshape(-1, *self.mean.shape).astype(np.float32)
        standard -= self.mean
        standard /= self.scale
        return np.clip(standard, -CLIP, CLIP, out=standard)

    def shares(self, cells: Array) -> Floats:
        """(samples, places, outputs): what each place adds, beside its mean in training."""
        return np.asarray((self.standardise(cells).swapaxes(0, 1) @ self.slopes).swapaxes(0, 1), dtype=np.float64)

    def scores(self, cells: Array) -> Floats:
        return np.asarray(self.shares(cells).sum(axis=1) + self.offsets)

    def add_to_graph(self, graph: Nodes, cells: str) -> str:
        centred = graph.op("Sub", graph.op("Reshape", cells, [-1, self.mean.size]), self.mean.ravel())
        standard = graph.op("Clip", graph.op("Div", centred, self.scale.ravel()), -CLIP, CLIP)
        return graph.op("Gemm", standard, self.slopes.reshape(self.mean.size, -1), self.offsets)
