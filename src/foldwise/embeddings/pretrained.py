"""A frozen timm network, on a processor or a GPU."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from foldwise.core.arrays import Floats, Pixels
from foldwise.core.onnx_graph import Graph
from foldwise.core.onnx_runtime import open_session
from foldwise.core.preprocessing import Preprocessing
from foldwise.embeddings.contract import Pin
from foldwise.embeddings.covering import windows
from foldwise.embeddings.int8 import int8_features, int8_model
from foldwise.embeddings.mirroring import Mirror, mirrors
from foldwise.embeddings.pooling import PooledNetwork, pool
from foldwise.embeddings.weights import Weights, find_pinned_weights
from foldwise.training.devices import pick_device
from foldwise.training.onnx_export import export_module

IMAGES_AT_ONCE = {"cpu": 16, "cuda": 128, "mps": 32}


@dataclass(frozen=True)
class PretrainedBackbone:
    """The network is built on first use, which never comes when every feature is in the cache."""

    preprocessing: Preprocessing
    weights: Weights
    precision: str
    device: str
    mirrored: bool = False

    @property
    def pin(self) -> Pin:
        return Pin(self.weights.name, self.weights.sha256, self.precision, self.mirrored)

    @property
    def can_use_gpu(self) -> bool:
        return self.precision != "int8" and self.device != "cpu"

    @cached_property
    def network(self) -> PooledNetwork:
        return PooledNetwork(self.weights, self.preprocessing.size).to(self._device)

    def features(self, pixels: Pixels) -> Floats:
        plain = torch.tensor(pixels).flatten(0, 1)
        images = torch.cat([mirror(plain) for mirror in self._mirrors]).numpy()
        each = self._int8_features(images) if self.precision == "int8" else self._float_features(images)
        return self._joined(each.reshape(len(self._mirrors), *pixels.shape[:2], -1).mean(axis=2))

    def covered_features(self, views: Pixels) -> tuple[Floats, Floats]:
        wholes, covered = zip(*(self._covered(views, mirror) for mirror in self._mirrors), strict=True)
        return self._joined(np.stack(wholes)), self._joined(np.stack(covered))

    def _joined(self, by_mirror: Floats) -> Floats:
        return np.concatenate([by_mirror[0], by_mirror.mean(axis=0)], axis=-1) if self.mirrored else by_mirror[0]

    @torch.no_grad()
    def _covered(self, views: Pixels, mirror: Mirror) -> tuple[Floats, Floats]:
        """Places are blanked after the network and before pooling, so one pass serves every window."""

        def blanked(grid: Tensor, token: Tensor | None) -> tuple[Tensor, Tensor | None]:
            cover = torch.tensor(windows(*grid.shape[2:])[:, None], device=grid.device)
            typical = grid.flatten(2).median(dim=2).values[..., None, None]
            return grid + cover * (typical - grid), None if token is None else token.expand(len(cover), -1)

        wholes, changes = [], []
        for view in torch.tensor(views).to(self._device).float().split(1):
            # Mirrored back, so that a window covers the same place in every mirror image.
            taps = [(mirror(it.movedim(1, -1)).movedim(-1, 1), token) for it, token in self.network.taps(mirror(view))]
            wholes.append(pool(taps))
            changes.append(pool([blanked(*tap) for tap in taps]) - wholes[-1])
        whole = torch.cat(wholes).mean(dim=0)
        return whole.cpu().numpy(), (whole + torch.stack(changes) / len(views)).cpu().numpy()

    def add_to_graph(self, graph: Graph, pixels: str) -> str:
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
        by_mirror = graph.op("ReduceMean", graph.op("Reshape", each, shape), [2], keepdims=0)
        mean = graph.op("ReduceMean", by_mirror, [0], keepdims=0)
        return graph.op("Concat", graph.op("Gather", by_mirror, 0), mean, axis=1) if self.mirrored else mean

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
    return PretrainedBackbone(preprocessing, weights, pin.precision, device, pin.mirrored)
