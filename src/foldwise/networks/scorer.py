"""A trained network: its scores, its heat maps, and its form in the model folder."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from foldwise.arrays import Array, Floats, Ints
from foldwise.errors import FoldwiseError
from foldwise.jobs.progress import say
from foldwise.networks.catalogue import build_network
from foldwise.networks.contract import Blueprint
from foldwise.networks.graph import GRAPH, GraphScorer, export_graph
from foldwise.networks.heat import occlusion_maps
from foldwise.networks.training.checkpoints import snapshot
from foldwise.networks.training.classifier import Classifier
from foldwise.networks.training.seeding import seeded


@dataclass(frozen=True)
class NetworkScorer:
    module: Classifier  # from float pixels 0..255, laid out as the inputs, to scores
    blueprint: Blueprint
    own_module: bool = False

    def __getstate__(self) -> dict[str, Any]:
        # A cluster's worker hands its scorer back to a machine that may have no GPU.
        return vars(self) | {"module": copy.deepcopy(self.module).place(torch.device("cpu"))}

    def scores(self, inputs: Array) -> Floats:
        return self.module.scores(inputs)

    def embeddings(self, inputs: Array) -> Floats:
        return self.module.embeddings(inputs)

    def heat_maps(self, inputs: Array, class_codes: Ints) -> Floats:
        return occlusion_maps(self.module.for_one_view().scores, inputs, class_codes)

    def state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        settings = {
            "kind": "network",
            "network": self.blueprint.name,
            "own_module": self.own_module,
            "sample_shape": list(self.module.sample_shape),
            "classes": list(self.blueprint.classes),
            "embedding_size": self.blueprint.embedding_size,
        }
        tensors = {name: it.numpy() for name, it in snapshot(self.module).items()}
        if self.own_module:
            # Only the user's code can rebuild their module, but a graph of it runs anywhere, and is no pickle.
            try:
                tensors[GRAPH] = np.frombuffer(export_graph(self.module), dtype=np.uint8)
            except FoldwiseError as error:
                say(f"{error} Its scores hold and its weights are saved, but `foldwise predict` cannot open them.")
        return settings, tensors


def load_scorer(
    settings: dict[str, Any], tensors: dict[str, Array], device: torch.device, module: nn.Module | None = None
) -> NetworkScorer | GraphScorer:
    """Rebuild what `state` stored, with no download. A user's own network runs from its graph, or in `module`."""
    name, shape, own_module = settings["network"], tuple(settings["sample_shape"]), settings["own_module"]
    if own_module and module is None:
        if GRAPH not in tensors:
            raise FoldwiseError(
                f"This model holds the weights of your own {name}, which torch could not write as an ONNX graph. "
                "Load the tensors of model.safetensors into the module yourself, or train one that torch.onnx exports."
            )
        return GraphScorer(settings, tensors)
    blueprint = Blueprint(name, shape[1:-1], shape[-1], tuple(settings["classes"]), settings["embedding_size"])
    with seeded(device, 0):
        classifier = Classifier(build_network(blueprint, module if own_module else None), shape)
    try:
        classifier.load_state_dict({key: torch.tensor(it) for key, it in tensors.items() if key != GRAPH})
    except RuntimeError as error:
        remedy = "Pass the module that was trained" if own_module else "Use the versions named in the run's plan.json"
        raise FoldwiseError(f"The stored weights do not fit {name} as it is built here. {remedy}.") from error
    return NetworkScorer(classifier.place(device).eval(), blueprint, own_module)
