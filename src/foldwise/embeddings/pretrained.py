"""A frozen timm network, on a processor or a GPU."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import interpolate

from foldwise.core.arrays import Floats, Pixels
from foldwise.core.onnx_graph import Graph
from foldwise.core.onnx_runtime import open_session
from foldwise.core.preprocessing import Preprocessing
from foldwise.embeddings.contract import Pin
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

    def heat_maps(self, pixels: Pixels, directions: Floats) -> Floats:
        return np.stack([self._heat_map(views, direction) for views, direction in zip(pixels, directions, strict=True)])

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

    def _heat_map(self, views: Pixels, direction: Floats) -> Floats:
        taps = self.network.taps(torch.tensor(views).to(self._device).float())
        taps = [(places.clone().requires_grad_(), token) for places, token in taps]
        with torch.enable_grad():
            push = pool(taps).mean(dim=0) @ torch.tensor(direction, dtype=torch.float32, device=self._device)
        maps = [places for places, _ in taps]
        heat = torch.zeros(len(views), 1, *maps[0].shape[2:], device=self._device)
        for places, slope in zip(maps, torch.autograd.grad(push, maps), strict=True):
            # Against the picture's own average, so that what every place shares lights up none.
            contrast = (places - places.mean(dim=(2, 3), keepdim=True)).detach()
            heat += interpolate((slope * contrast).sum(dim=1, keepdim=True), size=heat.shape[2:], mode="bilinear")
        return heat[:, 0].cpu().numpy()


def _on_this_node(preprocessing: Preprocessing, pin: Pin, folder: Path, device: str) -> PretrainedBackbone:
    weights = find_pinned_weights(pin.name, str(pin.sha256), str(folder) if folder.is_dir() else None)
    return PretrainedBackbone(preprocessing, weights, pin.precision, device)
