"""A user's own torch module."""

import copy

import torch
from torch import Tensor, nn

from foldwise.core.errors import FoldwiseError
from foldwise.networks.contract import Blueprint, Network


class Columns(nn.Module):
    """Accepts a lone logit as (samples,) or (samples, 1)."""

    def forward(self, logits: Tensor) -> Tensor:
        return logits.reshape(-1, 1) if logits.ndim < 2 else logits


def spatial_dims(module: nn.Module) -> int:
    return 3 if any(isinstance(layer, nn.Conv3d) for layer in module.modules()) else 2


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
    if found != (2, n_classes) and not (n_classes == 2 and found == (2, 1)):
        raise FoldwiseError(
            f"{blueprint.name} gives shape {found} for two samples, but the data has {n_classes} classes. "
            f"End it in a layer of {n_classes} logits."
        )
    # Modules often flatten with view(), which fails on channels-last maps.
    return Network(body.train(), nn.Identity(), getattr(module, "pixel_scaling", None), channels_last=False)
