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

    @property
    def pin(self) -> Pin:
        return Pin(self.weights.name, self.weights.sha256, self.precision)

    @property
    def can_use_gpu(self) -> bool:
        return self.precision != "int8" and self.device != "cpu"

    @cached_property
    def network(self) -> PooledNetwork:
        return PooledNetwork(self.weights, self.preprocessing.size).to(self._device)

    def features(self, pixels: Pixels) -> Floats:
        images = pixels.reshape(-1, *pixels.shape[2:])
        each = self._int8_features(images) if self.precision == "int8" else self._float_features(images)
        return each.reshape(*pixels.shape[:2], -1).mean(axis=1)

    @torch.no_grad()
    def covered_features(self, views: Pixels) -> tuple[Floats, Floats]:
        """Places are blanked after the network and before pooling, so one pass serves every window."""

        def blanked(grid: Tensor, token: Tensor | None) -> tuple[Tensor, Tensor | None]:
            cover = torch.tensor(windows(*grid.shape[2:])[:, None], device=grid.device)
            typical = grid.flatten(2).median(dim=2).values[..., None, None]
            return grid + cover * (typical - grid), None if token is None else token.expand(len(cover), -1)

        wholes, changes = [], []
        for view in torch.tensor(views).to(self._device).float().split(1):
            taps = self.network.taps(view)
            wholes.append(pool(taps))
            changes.append(pool([blanked(*tap) for tap in taps]) - wholes[-1])
        whole = torch.cat(wholes).mean(dim=0)
        return whole.cpu().numpy(), (whole + torch.stack(changes) / len(views)).cpu().numpy()

    def add_to_graph(self, graph: Graph, pixels: str) -> str:
        size, views = self.preprocessing.size, self.preprocessing.views
        images = graph.op("Reshape", pixels, [-1, *size, 3])
        if self.precision == "int8":
            body = Graph("backbone")
            one = int8_features(body, body.input("image", [*size, 3]), self.network, size)
            each = graph.op("Scan", images, body=body.finish({"features": (one, [None])}), num_scan_inputs=1)
        else:
            each = graph.include(export_module(self.network, (*size, 3)), images)
        shape = graph.op("Concat", [-1, views], graph.op("Shape", each, start=1), axis=0)
        return graph.op("ReduceMean", graph.op("Reshape", each, shape), [1], keepdims=0)

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's node is sent the weights' name and hash, and finds them for itself."""
        return _on_this_node, (self.preprocessing, self.pin, self.weights.folder.resolve(), self.device)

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
    return PretrainedBackbone(preprocessing, weights, pin.precision, device)
