"""A network's layer table, measured by running it."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from foldwise.networks.contract import Network


@dataclass(frozen=True)
class Layer:
    name: str
    kind: str
    output: tuple[int, ...]  # maps last, as papers print it
    neurons: int
    parameters: int  # trained
    fixed_parameters: int
    connections: int  # weighted inputs, biases included, summed over the neurons


def measure_layers(network: Network, input_shape: tuple[int, ...]) -> list[Layer]:
    """The layers that hold parameters or pool, in the order that they finish. `input_shape` is (channels, *size)."""
    layers: list[Layer] = []
    names = {module: name.removeprefix("body.").removeprefix("head.") for name, module in network.named_modules()}
    uncounted = set(network.parameters())

    def record(module: nn.Module, inputs: Any, output: Any) -> None:
        # A parent may use its children's weights without calling them, and then answers for them.
        held = [it for it in module.parameters() if it in uncounted]
        uncounted.difference_update(held)
        shape = tuple(output.shape[1:]) if isinstance(output, Tensor) else ()
        connections = _connections(module, shape)
        pools = "Pool" in type(module).__name__ and not any(module.children())
        if not (held or pools or connections):
            return
        layers.append(
            Layer(
                names[module],
                type(module).__name__,
                shape if isinstance(module, nn.Linear | nn.LayerNorm) else (*shape[1:], *shape[:1]),
                math.prod(shape) if pools or connections else 0,
                sum(it.numel() for it in held if it.requires_grad),
                sum(it.numel() for it in held if not it.requires_grad),
                connections,
            )
        )

    hooks = [module.register_forward_hook(record) for module in names]
    try:
        with torch.no_grad():
            network.eval()(torch.zeros(1, *input_shape))
    finally:
        for hook in hooks:
            hook.remove()
    return layers


def _connections(module: Any, shape: tuple[int, ...]) -> int:
    if hasattr(module, "connections_per_position"):
        return int(module.connections_per_position()) * math.prod(shape[1:])
    if isinstance(module, nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d):
        return math.prod(shape) * (module.weight[0].numel() + (module.bias is not None))
    return 0
