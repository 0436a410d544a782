"""Every setting of the training loop, with its optimisers and learning-rate schedules."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from foldwise.errors import FoldwiseError
from foldwise.networks.training.augmentation import AUGMENTATIONS
from foldwise.networks.training.losses import LOSSES

OPTIMISERS = ("sgd", "adam", "adamw")
WARM_UP = 0.1
MUON_MOMENTUM = 0.9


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


@torch.no_grad()
def muon_step(
    filters: Sequence[Tensor], velocities: list[Tensor], rate: float, kind: torch.dtype, rounds: int = 4
) -> None:
    """Momentum whose singular values are all brought near 1 (Jordan et al., 2024), which needs far fewer steps."""
    for weight, velocity in zip(filters, velocities, strict=True):
        assert weight.grad is not None
        velocity.mul_(MUON_MOMENTUM).add_(weight.grad)
        update = weight.grad.add(velocity, alpha=MUON_MOMENTUM).flatten(1)
        update = (update / (update.norm() + 1e-12)).to(kind)
        for _ in range(rounds):
            gram = update @ update.T
            update = torch.addmm(update, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), update, beta=3.4445)
        weight.sub_(update.view(weight.shape), alpha=rate)


@dataclass(frozen=True)
class Recipe:
    """The fields are explained in `TrainingOptions`."""

    epochs: int = 20
    batch_size: int = 32
    learning_rate: float = 1e-3
    optimiser: str = "adamw"
    momentum: float = 0.9
    weight_decay: float = 0.01
    schedule: str = "cosine"
    loss: str = "cross-entropy"
    metric_weight: float | None = None  # None: the loss's own
    class_weights: bool = True
    augment: tuple[str, ...] = ()
    stop_on: str = "loss"
    patience: int | None = None

    def __post_init__(self) -> None:
        _choose("optimiser", self.optimiser, OPTIMISERS)
        _choose("schedule", self.schedule, SCHEDULES)
        _choose("loss", self.loss, LOSSES)
        _choose("stop-on", self.stop_on, ("loss", "accuracy", "last"))
        for name in self.augment:
            _choose("augment", name, AUGMENTATIONS)
        for name in ("epochs", "batch_size", "learning_rate", "patience"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise FoldwiseError(f"--{name.replace('_', '-')} is {value}. Give a number above 0.")
        for name in ("weight_decay", "metric_weight"):
            if not 0 <= (getattr(self, name) or 0) < math.inf:
                raise FoldwiseError(f"--{name.replace('_', '-')} is {getattr(self, name)}. Give 0 or more.")
        if not 0 <= self.momentum < 1:
            raise FoldwiseError(f"--momentum is {self.momentum}. Give at least 0 and less than 1.")
        if self.patience and self.stop_on == "last":
            raise FoldwiseError("--patience has nothing to watch in this recipe. Add --stop-on loss.")


def _choose(flag: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise FoldwiseError(f'--{flag}: there is no "{value}". Choose from {", ".join(choices)}.')
