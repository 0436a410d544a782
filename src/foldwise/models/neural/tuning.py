"""A short fine-tuning of a stored decoder on local masks, pulled towards the weights that it had."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from foldwise.arrays import Array, Ints
from foldwise.models.neural.outlining import Batches, Examples, outline_loss
from foldwise.models.outlining.decoder import TOKENS, Weights, decode, padding
from foldwise.networks.training.devices import has_bfloat16, pick_device

EPOCHS, FEWEST_STEPS, MOST_STEPS = 12, 20, 150
RATE, PULL = 0.03, 0.3  # of a layer's typical weight; and of the way back to the old weights, at that rate
SMALLEST_BIAS = 0.3


def tune_decoder(stored: Weights, examples: Examples, rows: Ints, seed: int, device: str) -> dict[str, Array]:
    """From the images at `rows` alone."""
    batches, where = Batches(examples, rows, seed), pick_device(device)
    steps = int(np.clip(EPOCHS * batches.an_epoch, FEWEST_STEPS, MOST_STEPS))
    mean, scale = batches.token_mean, batches.token_scale
    start = {name: torch.tensor(it, device=where) for name, it in _reading(stored, -mean * scale, 1 / scale).items()}
    # Batch normalisation is folded in, so the layers differ much in size, and each moves in a unit of its own.
    units = {name: it.square().mean().sqrt().clamp(min=SMALLEST_BIAS * (it.ndim == 1)) for name, it in start.items()}
    moves = {name: torch.zeros_like(it, requires_grad=True) for name, it in start.items()}
    adam = torch.optim.AdamW(moves.values(), RATE, betas=(0.8, 0.99), weight_decay=PULL)

    def weights() -> dict[str, Tensor]:
        return {name: it + units[name] * moves[name] for name, it in start.items()}

    for step in range(steps):
        adam.param_groups[0]["lr"] = RATE * min((step + 1) / 4, 1, 1.5 * (1 - step / steps))
        pixels, places, tokens, targets = batches.draw(where)
        with torch.autocast(where.type, torch.bfloat16, enabled=has_bfloat16(where)):
            logits = decode(_Layers(weights()), pixels, places, tokens, 0, 0)
        adam.zero_grad()
        outline_loss(logits.float().contiguous(), targets).backward()
        adam.step()
    return _reading({name: it.detach().cpu().numpy() for name, it in weights().items()}, mean, scale)


def _reading(weights: Weights, mean: Array, scale: Array) -> dict[str, Array]:
    """The weights that answer to tokens as these do to (tokens - mean) × scale."""
    if f"{TOKENS}.weight" not in weights:
        return dict(weights)
    scaled = weights[f"{TOKENS}.weight"] * scale[:, None, None]
    bias = weights[f"{TOKENS}.bias"] - scaled[:, :, 0, 0] @ mean
    return {**weights, f"{TOKENS}.weight": scaled, f"{TOKENS}.bias": bias}


@dataclass(frozen=True)
class _Layers:
    weights: dict[str, Tensor]

    def conv(
        self, name: str, values: Tensor, width: int, kernel: int = 3, stride: int = 1, dilation: int = 1
    ) -> Tensor:
        weight, bias = (self.weights[f"{name}.{it}"] for it in ("weight", "bias"))
        return functional.conv2d(values, weight, bias, stride, padding(kernel, stride, dilation), dilation)

    add, relu = staticmethod(torch.add), staticmethod(functional.relu)

    def unfold(self, values: Tensor) -> Tensor:
        return functional.pixel_shuffle(values, 2)
