"""A network as an ONNX graph, which runs without the code that defined it."""

import copy
from typing import Any

import numpy as np
import torch

from foldwise.arrays import Array, Floats, Ints
from foldwise.embeddings.onnx_runtime import open_session
from foldwise.networks.heat import occlusion_maps
from foldwise.networks.training.classifier import Classifier

GRAPH = "onnx_graph"  # its key among the stored tensors


def export_graph(classifier: Classifier) -> bytes:
    """A graph from "pixels", float (samples, views, *size, channels), to "scores"."""
    from foldwise.networks.training.onnx_export import export_module  # loads onnx, which training need not

    on_cpu = copy.deepcopy(classifier).place(torch.device("cpu"), fastest=False).eval()
    return bytes(export_module(on_cpu, classifier.sample_shape, "scores").SerializeToString())


class GraphScorer:
    """A user's own network, opened from the model folder alone. It runs on the CPU."""

    def __init__(self, settings: dict[str, Any], tensors: dict[str, Array]) -> None:
        self._state = settings, tensors
        self.graph = tensors[GRAPH].tobytes()
        self._session = open_session(self.graph)

    def scores(self, inputs: Array) -> Floats:
        rows = [self._session.run(None, {"pixels": it[None].astype(np.float32)})[0][0] for it in inputs]
        return np.array(rows, dtype=np.float64).reshape(-1, len(self._state[0]["classes"]))

    def heat_maps(self, inputs: Array, class_codes: Ints) -> Floats:
        return occlusion_maps(lambda views: self.scores(views.repeat(inputs.shape[1], axis=1)), inputs, class_codes)

    def state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return self._state
