"""A frozen timm network, on a processor or a GPU."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from foldwise.arrays import Floats, Pixels
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.blocks import MAIN, PATCHES, Blocks
from foldwise.embeddings.contract import Pin
from foldwise.embeddings.int8 import int8_features, int8_model
from foldwise.embeddings.mirroring import Mirror, mirrors
from foldwise.embeddings.onnx_graph import Graph
from foldwise.embeddings.onnx_runtime import open_session
from foldwise.embeddings.pooling import PooledNetwork, pool, pool_covered
from foldwise.embeddings.weights import Weights, find_pinned_weights
from foldwise.networks.training.devices import pick_device
from foldwise.networks.training.onnx_export import export_module

IMAGES_AT_ONCE = {"cpu": 16, "cuda": 128, "mps": 32}


@dataclass(frozen=True)
class PretrainedBackbone:
    """The network is built on first use, which never comes when every feature is in the cache."""

    preprocessing: Preprocessing
    weights: Weights
    precision: str
    device: str
    mirrored: bool = False
    patch_side: int | None = None
    patch_grid: tuple[int, ...] = ()

    @classmethod
    def pinned(cls, pin: Pin, preprocessing: Preprocessing, weights: Weights, device: str) -> "PretrainedBackbone":
        return cls(preprocessing, weights, pin.precision, device, pin.mirrored, pin.patch_side, pin.patch_grid)

    @property
    def pin(self) -> Pin:
        weights = self.weights
        return Pin(weights.name, weights.sha256, self.precision, self.mirrored, self.patch_side, self.patch_grid)

    @property
    def can_use_gpu(self) -> bool:
        return self.precision != "int8" and self.device != "cpu"

    @cached_property
    def network(self) -> PooledNetwork:
        return PooledNetwork(self.weights, self.preprocessing.size, self.patch_side, self.patch_grid).to(self._device)

    def features(self, pixels: Pixels) -> Blocks:
        plain = torch.tensor(pixels).flatten(0, 1)
        images = torch.cat([mirror(plain) for mirror in self._mirrors]).numpy()
        each = self._int8_features(images) if self.precision == "int8" else self._float_features(images)
        each = each.reshape(len(self._mirrors), *pixels.shape[:2], -1)
        pooled, patches = np.split(each, [each.shape[-1] - self.network.patch_values], axis=-1)
        blocks = {MAIN: self._joined(pooled.mean(axis=2))}
        if self.patch_grid:
            blocks[PATCHES] = patches[0].reshape(*pixels.shape[:2], *self.patch_grid, -1).astype(np.float16)
        return blocks

    def covered_features(self, views: Pixels) -> tuple[Blocks, Blocks]:
        wholes, covered = zip(*(self._covered(views, mirror) for mirror in self._mirrors), strict=True)
        whole = {MAIN: self._joined(np.stack(wholes))}
        if self.patch_grid:
            patches = self._float_features(views)[:, -self.network.patch_values :]
            whole[PATCHES] = patches.reshape(len(views), *self.patch_grid, -1)
        return whole, {MAIN: self._joined(np.stack(covered))}

    def _joined(self, by_mirror: Floats) -> Floats:
        return np.concatenate([by_mirror[0], by_mirror.mean(axis=0)], axis=-1) if self.mirrored else by_mirror[0]

    @torch.no_grad()
    def _covered(self, views: Pixels, mirror: Mirror) -> tuple[Floats, Floats]:
        wholes, changes = [], []
        for view in torch.tensor(views).to(self._device).float().split(1):
            # Mirrored back, so that a window covers the same place in every mirror image.
            taps = [(mirror(it.movedim(1, -1)).movedim(-1, 1), token) for it, token in self.network.taps(mirror(view))]
            wholes.append(pool(taps))
            changes.append(pool_covered(taps) - wholes[-1])
        whole = torch.cat(wholes).mean(dim=0)
        return whole.cpu().numpy(), (whole + torch.stack(changes) / len(views)).cpu().numpy()

    def add_to_graph(self, graph: Graph, pixels: str) -> dict[str, str]:
        size, views = self.preprocessing.size, self.preprocessing.views
        plain = graph.op("Reshape", pixels, [-1, *size, 3])
        images = graph.op("Concat", *(mirror.add_to_graph(graph, plain) for mirror in self._mirrors), axis=0)
        if self.precision == "int8":
            body = Graph("backbone")
            one = int8_features(body, body.input("image", [*size, 3]), self.network, size)
            each = graph.op("Scan", images, body=body.finish({"features": (one, [None])}), num_scan_inputs=1)
        else:
            each = graph.include(export_module(self.network, (*size, 3)), images)
        shape = graph.op("Concat", [len(self._mirrors), -1, views], graph.op("Shape", each, start=1), axis=0)
        each, blocks = graph.op("Reshape", each, shape), {}
        if values := self.network.patch_values:
            patches = graph.op("Slice", graph.op("Gather", each, 0), [-values], [2**31], [2])
            blocks[PATCHES], each = graph.in_half_precision(patches), graph.op("Slice", each, [0], [-values], [3])
        by_mirror = graph.op("ReduceMean", each, [2], keepdims=0)
        mean = graph.op("ReduceMean", by_mirror, [0], keepdims=0)
        blocks[MAIN] = graph.op("Concat", graph.op("Gather", by_mirror, 0), mean, axis=1) if self.mirrored else mean
        return blocks

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's node is sent the weights' name and hash, and finds them for itself."""
        return _on_this_node, (self.preprocessing, self.pin, self.weights.folder.resolve(), self.device)

    @property
    def _mirrors(self) -> tuple[Mirror, ...]:
        return mirrors(self.preprocessing.size, self.mirrored)

    @cached_property
    def _device(self) -> torch.device:
        # An int8 model runs on the processor everywhere, so that it sees the features it was trained on.
        return pick_device("cpu" if self.precision == "int8" else self.device)

    @cached_property
    def _session(self) -> Any:
        return open_session(int8_model(self.network, self.preprocessing.size).SerializeToString(), threads=1)

    def _int8_features(self, images: Pixels) -> Floats:
        session = self._session
        with ThreadPoolExecutor(torch.get_num_threads()) as cores:
            return np.stack(list(cores.map(lambda it: session.run(None, {"image": it.astype(np.float32)})[0], images)))

    @torch.no_grad()
    def _float_features(self, images: Pixels) -> Floats:
        batches = torch.tensor(images).split(IMAGES_AT_ONCE[self._device.type])
        return torch.cat([self.network(batch.to(self._device).float()) for batch in batches]).cpu().numpy()


def _on_this_node(preprocessing: Preprocessing, pin: Pin, folder: Path, device: str) -> PretrainedBackbone:
    weights = find_pinned_weights(pin.name, str(pin.sha256), str(folder) if folder.is_dir() else None)
    return PretrainedBackbone.pinned(pin, preprocessing, weights, device)
