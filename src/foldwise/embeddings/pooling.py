"""A timm network as a function from pixels to pooled features of several depths."""

import math
from typing import Any

import timm
import torch
from timm.models import VisionTransformer
from torch import Tensor, nn

from foldwise.embeddings.covering import windows
from foldwise.embeddings.weights import Weights
from foldwise.errors import FoldwiseError

TAPPED_BLOCKS = 6  # of a transformer: early blocks hold the texture that later ones abstract away
TAPPED_STAGES = 3  # of a convolutional network
WHOLE_PICTURE_TAPS = 2  # the deepest taps also give their plain mean and class token
UNPOOLED_TAPS = slice(1, None, 2)  # whose tokens are kept, if any are
CENTRE_SPREAD = 0.4  # in half-sides


class PooledNetwork(nn.Module):
    network: Any  # timm's models share no typed interface
    mean: Tensor
    deviation: Tensor

    def __init__(
        self, weights: Weights, size: tuple[int, ...], patch_side: int | None = None, patch_grid: tuple[int, ...] = ()
    ) -> None:
        """`Pin` explains the last two, which are for transformers."""
        super().__init__()
        self.patch_grid = patch_grid
        config = weights.config
        sizing: dict[str, Any] = {"img_size": size} if config.get("fixed_input_size") else {}
        sizing |= {"patch_size": patch_side} if patch_side else {}
        try:
            self.network = timm.create_model(
                config["architecture"],
                pretrained=True,
                pretrained_cfg={name: it for name, it in config.items() if name != "architecture"},
                pretrained_cfg_overlay={"file": str(weights.folder / "model.safetensors"), "custom_load": False},
                num_classes=0,
                **sizing,
            )
        except Exception as error:  # timm, torch and safetensors each raise their own
            raise FoldwiseError(
                f"{weights.folder}: the backbone cannot be loaded ({error}). Download it again, or choose another."
            ) from error
        if not hasattr(self.network, "forward_intermediates"):
            raise FoldwiseError(f"{weights.name} does not expose its layers. Choose another --backbone.")
        self.register_buffer("mean", 255 * torch.tensor(config["mean"]))
        self.register_buffer("deviation", 255 * torch.tensor(config["std"]))
        self.eval().requires_grad_(False)

    @property
    def tapped_blocks(self) -> list[int]:
        depth = len(self.network.blocks)
        step = max(1, depth // TAPPED_BLOCKS)
        return sorted(range(depth - 1, -1, -step)[:TAPPED_BLOCKS])

    @property
    def patch_values(self) -> int:
        """How many of an image's features, at their end, are unpooled tokens."""
        if not self.patch_grid:
            return 0
        return math.prod(self.patch_grid) * len(self.tapped_blocks[UNPOOLED_TAPS]) * int(self.network.embed_dim)

    def taps(self, pixels: Tensor) -> list[tuple[Tensor, Tensor | None]]:
        """Each tapped layer's (samples, channels, rows, columns) map, and its class token if it has one."""
        image = ((pixels - self.mean) / self.deviation).permute(0, 3, 1, 2)
        if isinstance(self.network, VisionTransformer) and self.network.has_class_token:
            layers: Any = self.network.forward_intermediates(
                image, indices=self.tapped_blocks, return_prefix_tokens=True, norm=True, intermediates_only=True
            )
            return [(places, prefix[:, 0]) for places, prefix in layers]
        maps = self.network.forward_intermediates(image, intermediates_only=True)
        return [(places, None) for places in maps[-TAPPED_STAGES:]]

    def forward(self, pixels: Tensor) -> Tensor:
        """From (samples, height, width, 3), 0 to 255, to (samples, features)."""
        taps = self.taps(pixels)
        if not self.patch_grid:
            return pool(taps)
        tokens = torch.cat([grid for grid, _ in taps[UNPOOLED_TAPS]], dim=1)
        patches = coarsening(tokens.shape[2:], self.patch_grid).to(tokens) @ tokens.flatten(2).mT
        return torch.cat([pool(taps), patches.flatten(1)], dim=1)


def coarsening(grid: tuple[int, ...], coarse: tuple[int, ...]) -> Tensor:
    """(coarse places, places): each is the mean of the area that it covers."""

    def along(side: int, fewer: int) -> Tensor:
        edges = torch.linspace(0, side, fewer + 1)[:, None] - torch.arange(side)
        return edges.clip(0, 1).diff(dim=0) * fewer / side

    return torch.kron(*map(along, grid, coarse))


def centre_weights(rows: int, columns: int) -> Tensor:
    """Pictures are framed on their subject, so the middle counts most."""
    down, across = (torch.linspace(-1, 1, side) ** 2 for side in (rows, columns))
    return torch.softmax(-(down[:, None] + across).flatten() / (2 * CENTRE_SPREAD**2), dim=0)


def pool(taps: list[tuple[Tensor, Tensor | None]]) -> Tensor:
    """The deviation over places shows a sign wherever it lies, where a mean would dilute it."""
    parts = []
    for depth, (grid, token) in enumerate(taps):
        places = grid.flatten(2)
        mean = places.mean(dim=2, keepdim=True)
        deviation = ((places - mean).square().mean(dim=2)).sqrt()
        parts += [places @ centre_weights(*grid.shape[2:]).to(places), deviation]
        if depth >= len(taps) - WHOLE_PICTURE_TAPS:
            parts += [mean[..., 0]] + ([] if token is None else [token])
    return torch.cat(parts, dim=1)


def pool_covered(taps: list[tuple[Tensor, Tensor | None]]) -> Tensor:
    """(windows, features): `pool` of one image, with the places under each window turned into the typical one.

    Places are blanked after the network, so one pass serves every window.
    """
    parts = []
    for depth, (grid, token) in enumerate(taps):
        places = grid[0].flatten(1).T
        typical = places.median(dim=0).values
        kept, offsets = 1 - torch.tensor(windows(*grid.shape[2:])).flatten(1).to(places), places - typical
        mean = kept @ offsets / len(places)
        variance = kept.square() @ offsets.square() / len(places) - mean.square()
        parts += [typical + (kept * centre_weights(*grid.shape[2:]).to(places)) @ offsets, variance.relu().sqrt()]
        if depth >= len(taps) - WHOLE_PICTURE_TAPS:
            parts += [typical + mean] + ([] if token is None else [token.expand(len(kept), -1)])
    return torch.cat(parts, dim=1)
