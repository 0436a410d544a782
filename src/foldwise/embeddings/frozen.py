"""A frozen network, on a processor or a GPU. Its pooled features and its patches come from the same pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from foldwise.arrays import Floats, Pixels
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.config import BackboneConfig
from foldwise.embeddings.engines import Engine, GraphEngine, Summaries
from foldwise.embeddings.pooling import (
    LAYOUT_TAPS,
    PLAIN,
    UNPOOLED_TAPS,
    Mirror,
    Op,
    Tap,
    coarsen,
    mirrors,
    pool,
    pool_covered,
)
from foldwise.embeddings.weights import Weights, find_pinned_weights
from foldwise.extras import has_torch, require_torch
from foldwise.graphs import Graph


def finds_gpu(device: str) -> bool:
    if device == "cpu" or (device == "auto" and not has_torch()):
        return False
    require_torch(f"--device {device}")
    from foldwise.networks.training.devices import pick_device

    return pick_device(device).type != "cpu"


@dataclass(frozen=True)
class FrozenNetwork:
    """It is built on first use, which never comes when every feature is in the cache."""

    config: BackboneConfig
    preprocessing: Preprocessing
    weights: Weights
    device: str

    @property
    def key(self) -> tuple[Any, ...]:
        return (
            self.config.sha256,
            self.weights.timm_config,
            self.config.precision,
            self.config.patch_side,
            self.config.blocks,
        )

    @property
    def can_use_gpu(self) -> bool:
        """An int8 model runs on the processor everywhere, so that it sees the features it was trained on."""
        return self.config.precision != "int8" and self.device != "cpu"

    @property
    def mirrors(self) -> tuple[Mirror, ...]:
        return mirrors(self.preprocessing.size, self.config.mirrored)

    def run(self, pixels: Pixels, mirror: Mirror) -> list[Floats]:
        """Pooled features, then any layout, and then any patches, each as (samples, views, values)."""
        summarise = partial(self._summaries, with_patches=mirror == PLAIN)
        each = self._run(mirror(pixels).reshape(-1, *pixels.shape[2:]), summarise)
        return [it.reshape(*pixels.shape[:2], -1) for it in each]

    def run_covered(self, views: Pixels) -> Floats:
        """(views, 1 + windows, features)"""
        return self._run(views, lambda _, taps: [pool_covered(taps)])[0]

    def add_to_graph(self, graph: Graph, pixels: str) -> list[str]:
        """As `run`, with the mirrors as a first axis. They share one copy of the weights."""
        size, views = self.preprocessing.size, self.preprocessing.views
        plain = graph.op("Reshape", pixels, [-1, *size, 3])
        images = graph.op("Concat", *(it.add_to_graph(graph, plain, size) for it in self.mirrors), axis=0)

        def by_mirror(summary: str) -> str:
            flat = graph.op("Flatten", summary)
            shape = graph.op("Concat", [len(self.mirrors), -1, views], graph.op("Shape", flat, start=1), axis=0)
            return graph.op("Reshape", flat, shape)

        return [by_mirror(it) for it in self._engine.add_to_graph(graph, images, self._summaries)]

    def _summaries(self, op: Op, taps: Sequence[Tap], with_patches: bool = True) -> list[Any]:
        grids = (LAYOUT_TAPS, self.config.layout_grid), (UNPOOLED_TAPS, self.config.patch_grid)
        return [pool(op, taps), *(coarsen(op, taps[kept], grid) for kept, grid in grids if grid and with_patches)]

    def _run(self, images: Pixels, summarise: Summaries) -> list[Floats]:
        return [np.concatenate(it) for it in zip(*self._engine.run(images, summarise), strict=True)]

    @cached_property
    def _engine(self) -> Engine:
        size, architecture = self.preprocessing.size, self.weights.architecture
        if architecture.heads and architecture.patch_side and not (self.can_use_gpu and finds_gpu(self.device)):
            return GraphEngine(self.weights, size, self.config, self.config.patch_side or architecture.patch_side)
        from foldwise.embeddings.torch_engine import TorchEngine  # the architecture or the GPU has passed the gate

        return TorchEngine(self.weights, size, self.config, self.device)

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's node is sent the weights' name and hash, and finds them for itself."""
        return _on_this_node, (self.config, self.preprocessing, self.weights.folder.resolve(), self.device)


def _on_this_node(config: BackboneConfig, preprocessing: Preprocessing, folder: Path, device: str) -> FrozenNetwork:
    return FrozenNetwork(
        config, preprocessing, find_pinned_weights(config, str(folder) if folder.is_dir() else None), device
    )
