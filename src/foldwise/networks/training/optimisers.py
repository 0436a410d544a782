"""Optimisers and learning-rate schedules."""

import math
from collections.abc import Callable

import torch
from torch import nn

OPTIMISERS = ("sgd", "adam", "adamw")
WARM_UP = 0.1


def _cosine(done: float) -> float:
    if done < WARM_UP:
        return done / WARM_UP
    return (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2


# From the share of training done to the share of the peak rate. They hold no state, so resuming needs none.
SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda done: 1.0,
    "cosine": _cosine,
    "step": lambda done: 1.0 if done < 0.5 else 0.1 if done < 0.75 else 0.01,
}


def make_optimiser(name: str, network: nn.Module, momentum: float, weight_decay: float) -> torch.optim.Optimizer:
    """The caller sets the learning rate before each step."""
    trained = [it for it in network.parameters() if it.requires_grad]
    groups = [{"params": trained, "weight_decay": 0.0}]
    if weight_decay:
        # Biases and normalisation gains set the scale of a layer, and shrinking them only slows learning.
        groups = [
            {"params": [it for it in trained if it.ndim > 1], "weight_decay": weight_decay},
            {"params": [it for it in trained if it.ndim <= 1], "weight_decay": 0.0},
        ]
    if name == "sgd":
        return torch.optim.SGD(groups, momentum=momentum, fused=True)
    adam = torch.optim.AdamW if name == "adamw" else torch.optim.Adam
    return adam(groups, betas=(momentum, 0.999), fused=True)
