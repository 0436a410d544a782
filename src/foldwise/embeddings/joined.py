"""A backbone with further descriptions of the same pixels beside it."""

from dataclasses import dataclass, replace

from foldwise.arrays import Pixels
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.blocks import MAIN, RADIAL, SECOND, Blocks
from foldwise.embeddings.contract import Backbone, Pin
from foldwise.embeddings.onnx_graph import Graph
from foldwise.embeddings.radial import RadialProfile


@dataclass(frozen=True)
class JoinedBackbone:
    first: Backbone
    second: Backbone | None
    radial: bool

    @property
    def pin(self) -> Pin:
        return replace(self.first.pin, radial=self.radial, second=self.second.pin if self.second else None)

    @property
    def preprocessing(self) -> Preprocessing:
        return self.first.preprocessing

    @property
    def can_use_gpu(self) -> bool:
        return self.first.can_use_gpu

    def features(self, pixels: Pixels) -> Blocks:
        blocks = self.first.features(pixels)
        if self.second:
            blocks[SECOND] = self.second.features(pixels)[MAIN]
        if self.radial:
            blocks[RADIAL] = self._profile.features(pixels)
        return blocks

    def covered_features(self, views: Pixels) -> tuple[Blocks, Blocks]:
        whole, covered = self.first.covered_features(views)
        if self.second:
            whole[SECOND], covered[SECOND] = (it[MAIN] for it in self.second.covered_features(views))
        if self.radial:
            whole[RADIAL], covered[RADIAL] = self._profile.covered_features(views)
        return whole, covered

    def add_to_graph(self, graph: Graph, pixels: str) -> dict[str, str]:
        blocks = self.first.add_to_graph(graph, pixels)
        if self.second:
            blocks[SECOND] = self.second.add_to_graph(graph, pixels)[MAIN]
        if self.radial:
            blocks[RADIAL] = self._profile.add_to_graph(graph, pixels, self.preprocessing.views)
        return blocks

    @property
    def _profile(self) -> RadialProfile:
        """Made afresh, since its session cannot be sent to a cluster's node."""
        return RadialProfile(self.preprocessing.size)
