"""A user's own torch module."""

import copy
import hashlib

import torch
from torch import Tensor, nn

from foldwise.data.preprocessing import InputNeeds
from foldwise.errors import FoldwiseError
from foldwise.networks.contract import Blueprint, Network


class Columns(nn.Module):
    """Accepts a lone logit as (samples,) or (samples, 1)."""

    def forward(self, logits: Tensor) -> Tensor:
        return logits.reshape(-1, 1) if logits.ndim < 2 else logits


def needs(module: nn.Module) -> InputNeeds:
    """Read off the first convolution: volumes or pictures, and grey or colour."""
    first = next((it for it in module.modules() if isinstance(it, nn.Conv2d | nn.Conv3d)), None)
    channels = first.in_channels if first is not None and first.in_channels in (1, 3) else None
    if isinstance(first, nn.Conv3d):
        return InputNeeds(max_pixels=32**3, spatial_dims=3, channels=channels)
    return InputNeeds(channels=channels)


def digest(module: nn.Module) -> str:
    """A hash of the module's layers, weights and code."""
    hashed = hashlib.sha256(f"{module!r} {getattr(module, 'pixel_scaling', None)}".encode())
    for name, tensor in module.state_dict().items():
        if not nn.parameter.is_lazy(tensor):
            hashed.update(name.encode() + tensor.detach().cpu().double().numpy().tobytes())
    for layer in module.modules():
        # An edited forward() changes neither the layers nor the weights.
        code = getattr(layer.forward, "__code__", None)
        if code is not None:
            constants = [it for it in code.co_consts if isinstance(it, int | float | str | tuple)]
            hashed.update(code.co_code + repr((code.co_names, constants)).encode())
    return hashed.hexdigest()


def own_network(module: nn.Module, blueprint: Blueprint) -> Network:
    """A copy, so that each fold starts from the weights as given and none sees what another has learnt."""
    body = nn.Sequential(copy.deepcopy(module).cpu(), Columns())
    shape, n_classes = (2, blueprint.channels, *blueprint.size), len(blueprint.classes)
    try:
        with torch.no_grad():
            found = tuple(body.eval()(torch.zeros(shape)).shape)
    except (RuntimeError, ValueError, TypeError, AttributeError) as error:
        raise FoldwiseError(
            f"{blueprint.name} does not turn a batch of shape {shape} into a tensor of logits ({error}). "
            "Choose the input's size with size=, or change the module."
        ) from error
    if found != (2, n_classes) and not (n_classes == 2 and blueprint.link == "softmax" and found == (2, 1)):
        raise FoldwiseError(
            f"{blueprint.name} gives shape {found} for two samples, but the labels need {n_classes} outputs. "
            f"End it in a layer of {n_classes}."
        )
    # Modules often flatten with view(), which fails on channels-last maps.
    return Network(body.train(), nn.Identity(), getattr(module, "pixel_scaling", None), channels_last=False)
