"""Attention pooling over a grid of frozen tokens."""

from torch import Tensor, nn

from foldwise.networks.contract import Network, Scaling

HIDDEN, HEADS, DROPOUT = 128, 4, 0.3


class AttentionPooling(nn.Module):
    prior: Tensor

    def __init__(self, channels: int, prior: Tensor) -> None:
        super().__init__()
        self.reading = nn.Linear(channels, HIDDEN)
        self.attending = nn.Linear(HIDDEN, HEADS, bias=False)
        self.register_buffer("prior", prior)

    def forward(self, grid: Tensor) -> Tensor:
        hidden = self.reading(grid.flatten(2).mT).relu()
        found: Tensor = (self.attending(hidden) + self.prior).softmax(dim=1).mT @ hidden
        return found.flatten(1)


def attention_network(prior: Tensor, n_classes: int, scaling: Scaling) -> Network:
    """`prior` is (patches, heads), and is added to the attention's logits."""
    head = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(HEADS * HIDDEN, n_classes))
    return Network(AttentionPooling(len(scaling[0]), prior), head, scaling)
