"""Networks by name. A new one is a function and one line in NETWORKS."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass

from torch import nn

from foldwise.data.preprocessing import InputNeeds
from foldwise.errors import FoldwiseError
from foldwise.networks import small
from foldwise.networks.contract import Blueprint, Network, output_width
from foldwise.networks.lenet5 import lenet5
from foldwise.networks.own import own_network
from foldwise.networks.resnet3d import resnet10_3d, resnet18_3d, resnet50_3d
from foldwise.networks.small import dense_network
from foldwise.networks.timm_models import has_weights, is_timm_model, timm_names, timm_needs, timm_network


@dataclass(frozen=True)
class NetworkEntry:
    build: Callable[[Blueprint], Network]
    needs: InputNeeds
    usual_input: tuple[int, ...]  # (channels, *size), for describing it without data
    usual_classes: int
    has_weights: bool = False
    sizes_own_embedding: bool = False


_VOLUME = InputNeeds(min_pixels=16**3, max_pixels=32**3, multiple=4, spatial_dims=3)

NETWORKS = {
    "lenet5": NetworkEntry(lenet5, InputNeeds(size=(28, 28)), (1, 32, 32), 10),
    "lenet": NetworkEntry(small.lenet, InputNeeds(size=(32, 32)), (3, 32, 32), 10),
    "cancer-dnn": NetworkEntry(small.cancer_dnn, InputNeeds(size=(64, 64)), (3, 64, 64), 2),
    "cancer-cnn": NetworkEntry(small.cancer_cnn, InputNeeds(size=(32, 32)), (3, 32, 32), 2),
    "conv6": NetworkEntry(
        small.conv6, InputNeeds(min_pixels=16**2, max_pixels=48**2, multiple=4), (1, 28, 28), 10, False, True
    ),
    "resnet10-3d": NetworkEntry(resnet10_3d, _VOLUME, (1, 32, 32, 32), 2),
    "resnet18-3d": NetworkEntry(resnet18_3d, _VOLUME, (1, 32, 32, 32), 2, has_weights=True),
    "resnet50-3d": NetworkEntry(resnet50_3d, _VOLUME, (1, 32, 32, 32), 2, has_weights=True),
}


def architecture(name: str, pretrained: bool = False) -> NetworkEntry:
    if name in NETWORKS:
        return NETWORKS[name]
    if not is_timm_model(name):
        close = difflib.get_close_matches(name, [*NETWORKS, *timm_names()])
        hint = f" Did you mean {' or '.join(close)}?" if close else ""
        raise FoldwiseError(
            f'There is no network called "{name}".{hint} Choose {", ".join(NETWORKS)} or any timm model.'
        )
    needs = timm_needs(name, pretrained)
    return NetworkEntry(timm_network, needs, (3, *(needs.size or (224, 224))), 1000, has_weights(name))


def build_network(blueprint: Blueprint, module: nn.Module | None = None) -> Network:
    """A new network, or a copy of the user's `module`."""
    if module is not None:
        return own_network(module, blueprint)
    entry = architecture(blueprint.name)
    shape = "×".join(map(str, blueprint.size))
    if len(blueprint.size) != entry.needs.spatial_dims:
        raise FoldwiseError(f"{blueprint.name} takes {entry.needs.spatial_dims} sides, not {shape}. Change --size.")
    try:
        network = entry.build(blueprint)
    except (RuntimeError, AssertionError) as error:
        usual = "×".join(map(str, entry.usual_input[1:]))
        raise FoldwiseError(
            f"{blueprint.name} cannot take inputs of {shape} ({error}). Give a --size nearer its usual {usual}."
        ) from error
    if blueprint.embedding_size and not entry.sizes_own_embedding:
        width = output_width(network.body, blueprint)
        return dense_network(width, len(blueprint.classes), blueprint.embedding_size, network)
    return network
