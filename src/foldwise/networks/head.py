"""A trained network: its scores, its heat maps, and its form in the model folder."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from foldwise.arrays import Array, Floats
from foldwise.embeddings.onnx_graph import Graph
from foldwise.errors import FoldwiseError
from foldwise.jobs.progress import say
from foldwise.models.contract import Look
from foldwise.models.network import GRAPH, occlusion
from foldwise.networks.catalogue import build_network
from foldwise.networks.contract import Blueprint
from foldwise.networks.training.checkpoints import snapshot
from foldwise.networks.training.classifier import Classifier
from foldwise.networks.training.devices import pick_device
from foldwise.networks.training.seeding import seeded
from foldwise.words import tr


@dataclass(frozen=True)
class NetworkHead:
    module: Classifier  # from float pixels 0..255, laid out as the inputs, to scores
    blueprint: Blueprint
    own_module: bool = False

    def __getstate__(self) -> dict[str, Any]:
        # A cluster's worker hands its head back to a machine that may have no GPU.
        return vars(self) | {"module": copy.deepcopy(self.module).place(torch.device("cpu"))}

    def scores(self, block: Array) -> Floats:
        return self.module.scores(block)

    def drops(self, look: Look, block: str) -> Floats:
        return occlusion(self.module.for_one_view().scores, look.pixels(), self.blueprint.link)

    def add_to_graph(self, graph: Graph, block: str) -> str:
        return graph.include(self._graph(), block)

    def describe(self, inputs: str) -> str:
        return tr("a neural network trained on {inputs}", inputs=inputs)

    def _graph(self) -> Any:
        """From "pixels", float (samples, views, *size, channels), to "scores"."""
        from foldwise.networks.training.onnx_export import export_module  # loads onnx, which training need not

        on_cpu = copy.deepcopy(self.module).place(torch.device("cpu"), fastest=False).eval()
        return export_module(on_cpu, self.module.sample_shape, "scores")

    def state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        settings = {
            "kind": "network",
            "network": self.blueprint.name,
            "own_module": self.own_module,
            "sample_shape": list(self.module.sample_shape),
            "classes": list(self.blueprint.classes),
            "link": self.blueprint.link,
            "embedding_size": self.blueprint.embedding_size,
        }
        tensors = {name: it.numpy() for name, it in snapshot(self.module).items()}
        if self.own_module:
            # Only the user's code can rebuild their module, but a graph of it runs anywhere, and is no pickle.
            try:
                tensors[GRAPH] = np.frombuffer(self._graph().SerializeToString(), dtype=np.uint8)
            except FoldwiseError as error:
                say(f"{error} Its scores hold and its weights are saved, but `foldwise predict` cannot open them.")
        return settings, tensors


def load_network(settings: dict[str, Any], tensors: dict[str, Array], device: str) -> NetworkHead:
    """Rebuild what `state` stored, with no download."""
    name, shape, link, place = (
        settings["network"],
        tuple(settings["sample_shape"]),
        settings["link"],
        pick_device(device),
    )
    if settings["own_module"]:
        raise FoldwiseError(
            f"This model holds the weights of your own {name}, which torch could not write as an ONNX graph. "
            "Load the tensors of model.safetensors into the module yourself, or train one that torch.onnx exports."
        )
    blueprint = Blueprint(
        name, shape[1:-1], shape[-1], tuple(settings["classes"]), settings["embedding_size"], link=link
    )
    with seeded(place, 0):
        classifier = Classifier(build_network(blueprint), shape, link)
    try:
        classifier.load_state_dict({key: torch.tensor(it) for key, it in tensors.items()})
    except RuntimeError as error:
        raise FoldwiseError(
            f"The stored weights do not fit {name} as it is built here. Use the versions named in the run's plan.json."
        ) from error
    return NetworkHead(classifier.place(place).eval(), blueprint)
