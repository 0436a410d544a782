"""The state of training after an epoch, in one safetensors file."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from foldwise.jobs.stored import read_work, write_work


@dataclass
class History:
    curves: dict[str, list[float]] = field(default_factory=dict)
    epochs_run: int = 0
    kept_epoch: int = 0  # counted from 1
    first_loss: float | None = None  # before any step: the yardstick of divergence
    finished: bool = False
    loss_scaler: dict[str, Any] = field(default_factory=dict)


def snapshot(module: nn.Module) -> dict[str, Tensor]:
    return {name: _stored(it) for name, it in module.state_dict().items()}


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> dict[str, Tensor]:
    states = optimiser.state_dict()["state"]
    return {
        f"{index}/{name}": _stored(it)
        for index, state in states.items()
        for name, it in state.items()
        if it is not None
    }


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: dict[str, Tensor]) -> None:
    parameters = [it for group in optimiser.param_groups for it in group["params"]]
    states: dict[int, dict[str, Tensor]] = {}
    for key, value in tensors.items():
        index, name = key.split("/")
        # Fused optimisers walk memory in order, so a moment must be laid out as its parameter is.
        laid_out = value if name == "step" else torch.empty_like(parameters[int(index)]).copy_(value)
        states.setdefault(int(index), {})[name] = laid_out
    optimiser.load_state_dict({"state": states, "param_groups": optimiser.state_dict()["param_groups"]})


def save_checkpoint(path: Path, history: History, **parts: dict[str, Tensor]) -> None:
    tensors = {f"{part}/{name}": it.numpy() for part, named in parts.items() for name, it in named.items()}
    write_work(path, (asdict(history), tensors))


def load_checkpoint(path: Path) -> tuple[History, dict[str, dict[str, Tensor]]]:
    parts: dict[str, dict[str, Tensor]] = {}
    history, tensors = read_work(path)
    for key, values in tensors.items():
        part, _, name = key.partition("/")
        parts.setdefault(part, {})[name] = torch.tensor(values)
    return History(**history), parts


def _stored(tensor: Tensor) -> Tensor:
    return tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
