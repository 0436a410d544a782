"""What the training loop asks of any network."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

# Per-channel means and deviations, on the 0 to 255 scale.
Scaling = tuple[tuple[float, ...], tuple[float, ...]]


@dataclass(frozen=True)
class Blueprint:
    """Everything that decides a network's layers and its starting weights."""

    name: str
    size: tuple[int, ...]
    channels: int
    classes: tuple[str, ...]  # one for each output
    embedding_size: int | None = None
    train_prototypes: bool = False
    pretrained: bool = False
    weights: Path | None = None
    link: str = "softmax"  # as `Target.link`


class Network(nn.Module):
    """`body` maps scaled inputs (samples, channels, *size) to the embedding, and `head` maps that to class logits."""

    def __init__(
        self, body: nn.Module, head: nn.Module, scaling: Scaling | None = None, *, channels_last: bool = True
    ) -> None:
        super().__init__()
        self.body = body
        self.head = head
        self.scaling = scaling  # None: measure it on the training part
        self.channels_last = channels_last  # whether the layers accept that faster memory layout

    def classify(self, embedding: Tensor, link: str = "softmax") -> Tensor:
        logits: Tensor = self.head(embedding)
        if logits.shape[1] == 1 and link == "softmax":
            # A lone logit is the second class's log-odds, which is what a softmax over (0, logit) gives.
            return torch.cat([torch.zeros_like(logits), logits], dim=1)
        return logits

    def forward(self, inputs: Tensor) -> Tensor:
        return self.classify(self.body(inputs))


def output_width(layers: nn.Module, blueprint: Blueprint) -> int:
    """The number of values that `layers` make of one sample."""
    was_training = layers.training
    with torch.no_grad():
        width: int = layers.eval()(torch.zeros(1, blueprint.channels, *blueprint.size)).numel()
    layers.train(was_training)
    return width
