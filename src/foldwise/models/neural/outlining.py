"""Training an outliner's decoder on planes whose tokens are already known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from foldwise.arrays import Array, Floats, Ints, Pixels
from foldwise.models.outlining.decoder import (
    MIDDLE_LEVEL,
    OUTPUT,
    SPREAD_OF_LEVELS,
    TOKENS,
    decode,
    padding,
    places_in_plane,
)
from foldwise.models.outlining.plan import CELL
from foldwise.networks.training.devices import has_bfloat16, pick_device
from foldwise.networks.training.recipe import muon_step

TOKENS_A_STEP, FEWEST_A_STEP, MOST_A_STEP = 2048, 6, 32  # the last two in planes
LARGEST_WHOLE, CROP = 700, 16  # tokens of a plane, and along the side of a crop from a larger one
MOST_EPOCHS, FEWEST_STEPS = 100, 60
MARKED_SHARE = 0.5  # of a step's planes are drawn from those that show a structure, and the rest from all
FILTER_RATE, OTHER_RATE, WARM_UP = 0.03, 0.01, 0.05
DROPOUT = 0.2  # of the tokens' channels
LIGHT, TINT = 0.25, 0.17  # the spread of brightness and of log contrast: of all channels together, and of each
POINTS_OF_CURVE = 20


@dataclass(frozen=True)
class Examples:
    """A row for each plane. The large arrays may be mapped from disk."""

    pixels: Pixels
    tokens: Array
    targets: Pixels
    neighbours: Ints
    depths: Floats
    rows: Ints  # each one's image
    is_marked: Array


def train_decoder(
    examples: Examples, rows: Ints, steps: int, width: int, seed: int, device: str
) -> tuple[dict[str, Array], list[float]]:
    """The weights, from the images at `rows` alone, and the loss along the way."""
    batches, where = Batches(examples, rows, seed), pick_device(device)
    steps = min(steps, max(FEWEST_STEPS, round(MOST_EPOCHS * batches.an_epoch)))
    network = _Network(examples.targets.shape[-1] + 1, width, seed, where, has_bfloat16(where))
    network(*batches.draw(where)[:3])  # which makes the layers
    filters = [it.weight for name, it in network.convs.items() if name != OUTPUT]
    others = [it for it in network.parameters() if all(it is not own for own in filters)]
    adam, velocities = torch.optim.Adam(others, OTHER_RATE, betas=(0.9, 0.99)), list(map(torch.zeros_like, filters))
    losses = []
    for step in range(steps):
        pace = min((step + 1) / (WARM_UP * steps), 1.0, 1.5 * (1 - step / steps))
        *inputs, targets = batches.draw(where)
        loss = outline_loss(network(*inputs), targets)
        network.zero_grad()
        loss.backward()
        adam.param_groups[0]["lr"] = OTHER_RATE * pace
        adam.step()
        muon_step(filters, velocities, FILTER_RATE * pace, network.kind)
        losses.append(loss.item())
    curve = [float(np.mean(it)) for it in np.array_split(losses, min(POINTS_OF_CURVE, steps))]
    return network.folded(batches.token_mean, batches.token_scale), curve


class Batches:
    def __init__(self, examples: Examples, rows: Ints, seed: int) -> None:
        self._examples, self._random = examples, np.random.default_rng(seed)
        self._all = np.flatnonzero(np.isin(examples.rows, rows))
        self._marked = self._all[examples.is_marked[self._all]] if examples.is_marked[self._all].any() else self._all
        grid = examples.tokens.shape[1:3]
        self._is_cropped = np.prod(grid) > LARGEST_WHOLE
        self._crop = np.minimum(grid, CROP) if self._is_cropped else np.array(grid)
        self._count = int(np.clip(TOKENS_A_STEP // self._crop.prod(), FEWEST_A_STEP, MOST_A_STEP))
        self._places = np.moveaxis(places_in_plane(grid), 0, -1)
        self.an_epoch = len(self._all) * np.prod(grid) / (self._count * self._crop.prod())
        some = np.concatenate([self._cut()[2] for _ in range(8)]).astype(np.float32)
        self.token_mean, self.token_scale = some.mean(axis=(0, 1, 2)), 1 / (some.std(axis=(0, 1, 2)) + 1)

    def draw(self, device: torch.device) -> tuple[Tensor, Tensor, Tensor | None, Tensor]:
        """Flips move the tokens and their places with the pixels, so that left and right can still be told apart."""
        random, cut = self._random, self._cut()
        flips = [tuple(np.flatnonzero(it).tolist()) for it in random.random((self._count, 2)) < 0.5]
        pixels, places, tokens, targets = (
            torch.from_numpy(np.array([np.flip(it, axes) for it, axes in zip(own, flips, strict=True)])).to(device)
            for own in cut
        )
        if self._is_cropped and self._crop[0] == self._crop[1] and random.random() < 0.5:
            pixels, places, tokens, targets = (
                it.transpose(1, 2).contiguous() for it in (pixels, places, tokens, targets)
            )
        light = torch.from_numpy(self._light()).to(device)
        pixels = (pixels - MIDDLE_LEVEL) * (light[0].exp() / SPREAD_OF_LEVELS) + light[1]
        kept = (random.random((self._count, 1, 1, tokens.shape[-1])) >= DROPOUT) * self.token_scale / (1 - DROPOUT)
        kind = torch.bfloat16 if has_bfloat16(device) else torch.float32
        mean, scale = (torch.from_numpy(it).to(device, kind) for it in (self.token_mean, kept))
        tokens = tokens.to(kind).sub_(mean).mul_(scale)
        pixels, places, tokens, targets = (it.permute(0, 3, 1, 2) for it in (pixels, places, tokens, targets))
        return pixels, places, tokens if tokens.numel() else None, targets.contiguous() / 255

    def _light(self) -> Floats:
        shape, channels = (2, self._count, 1, 1), self._examples.pixels.shape[-1]
        light = self._random.normal(0, LIGHT, (*shape, 1))
        if channels > 1:
            light = light + np.tile(
                self._random.normal(0, TINT, (*shape, channels)), self._examples.neighbours.shape[1]
            )
        return light.astype(np.float32)

    def _cut(self) -> list[list[Array]]:
        examples, random, found = self._examples, self._random, []
        for is_marked in np.arange(self._count) < MARKED_SHARE * self._count:
            plane = random.choice(self._marked if is_marked else self._all)
            room = np.array(self._places.shape[:2]) - self._crop
            start = random.integers(-self._crop // 4, room + self._crop // 4 + 1)  # so that the edges are seen as often
            if is_marked and room.any() and len(at := np.argwhere(examples.targets[plane, ::4, ::4].any(axis=-1))):
                start = random.choice(at) * 4 // CELL - random.integers(self._crop)
            spans = list(zip(start.clip(0, room), start.clip(0, room) + self._crop, strict=True))
            coarse, fine = (tuple(slice(it * low, it * high) for low, high in spans) for it in (1, CELL))
            pixels = np.concatenate([examples.pixels[it][fine] for it in examples.neighbours[plane]], axis=-1)
            places = self._places[coarse] + np.array([0, 0, examples.depths[plane]], np.float32)
            found.append((pixels, places, examples.tokens[plane][coarse], examples.targets[plane][fine]))
        return list(map(list, zip(*found, strict=True)))


class _Network(nn.Module):
    """Each layer is made when `decode` first asks for it."""

    def __init__(self, classes: int, width: int, seed: int, device: torch.device, in_bfloat16: bool) -> None:
        super().__init__()
        self.convs: Any = nn.ModuleDict()
        self.norms: Any = nn.ModuleDict()
        self.kind = torch.bfloat16 if in_bfloat16 else torch.float32
        self._shape, self._device, self._random = (classes, width), device, torch.Generator().manual_seed(seed)

    def forward(self, pixels: Tensor, places: Tensor, tokens: Tensor | None) -> Tensor:
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self.kind == torch.bfloat16):
            return decode(self, pixels, places, tokens, *self._shape).float().contiguous()

    def conv(
        self, name: str, values: Tensor, width: int, kernel: int = 3, stride: int = 1, dilation: int = 1
    ) -> Tensor:
        if name not in self.convs:
            shape = values.shape[1], width, kernel, stride, padding(kernel, stride, dilation), dilation
            conv, norm = nn.Conv2d(*shape, bias=name == OUTPUT), nn.BatchNorm2d(width)
            nn.init.orthogonal_(conv.weight, 0.1 if name == OUTPUT else 1, self._random)
            nn.init.constant_(norm.weight, 0.3 if name == "places" else 1)
            if conv.bias is not None:
                conv.bias.data = 2.0 * (torch.arange(width) < 4)  # most cells are background
            self.convs[name] = conv.to(self._device).to(memory_format=torch.channels_last)
            self.norms[name] = nn.Identity() if name == OUTPUT else norm.to(self._device)
        return self.norms[name](self.convs[name](values))

    add, relu = staticmethod(torch.add), staticmethod(functional.relu)

    def unfold(self, values: Tensor) -> Tensor:
        return functional.pixel_shuffle(values, 2)

    @torch.no_grad()
    def folded(self, token_mean: Floats, token_scale: Floats) -> dict[str, Array]:
        """Plain convolutions, with all scaling folded into them."""
        found: dict[str, Array] = {}
        for name, conv in self.convs.items():
            own = conv if name == OUTPUT else nn.utils.fuse_conv_bn_eval(conv.eval(), self.norms[name].eval())
            weight, bias = (np.ascontiguousarray(it.cpu().numpy()) for it in (own.weight, own.bias))
            if name == TOKENS:
                weight = weight * token_scale[:, None, None]
                bias = bias - weight[:, :, 0, 0] @ token_mean
            found |= {f"{name}.weight": weight, f"{name}.bias": bias}
        return found


def outline_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Dice both of each plane, so that small structures count, and of all together, so that false ones do."""
    logs = logits.log_softmax(dim=1)
    background = (1 - targets.sum(dim=1)).clamp(min=0)
    entropy = -((logs[:, 1:] * targets).sum(dim=1) + logs[:, 0] * background).mean()
    found = logs[:, 1:].exp()
    shared, both, drawn = (it.sum(dim=(2, 3)) for it in (2 * found * targets, found**2 + targets**2, targets))
    is_there = drawn > CELL
    each = ((1 - shared / (both + 1)) * is_there).sum() / is_there.sum().clamp(min=1)
    return entropy + (each + (1 - (shared.sum(dim=0) + 1) / (both.sum(dim=0) + 1)).mean()) / 2
