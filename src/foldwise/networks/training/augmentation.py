"""Random changes to whole batches of pictures or volumes, shaped (samples, channels, *size).

Random numbers are drawn on the CPU, so that a seed means the same changes on every device.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

# A warp is a matrix and an offset a sample. Its axes run (x, y, z), in pixels from the centre.
Warp = tuple[Tensor, Tensor]
# Interpolation smooths fine texture, so some samples stay as sharp as those that will be predicted.
UNWARPED_SHARE = 0.2


def _uniform(reach: float, *shape: int) -> Tensor:
    return (2 * torch.rand(shape) - 1) * reach


def _identity(count: int, dims: int) -> Tensor:
    return torch.eye(dims).repeat(count, 1, 1)


def _turn(count: int, sides: Tensor) -> Warp:
    """Any angle, in the plane of the picture or of the slices."""
    angles, matrix = _uniform(math.pi, count), _identity(count, len(sides))
    matrix[:, 0, 0] = matrix[:, 1, 1] = angles.cos()
    matrix[:, 0, 1], matrix[:, 1, 0] = -angles.sin(), angles.sin()
    return matrix, torch.zeros(count, len(sides))


def _shift(count: int, sides: Tensor) -> Warp:
    """Whole pixels, up to 8 % of each side."""
    return _identity(count, len(sides)), (_uniform(0.08, count, len(sides)) * sides).round()


def _distort(count: int, sides: Tensor) -> Warp:
    """Scaling, squeezing and shearing by up to 12 %, and a shift of up to 5 %."""
    dims = len(sides)
    return _identity(count, dims) + _uniform(0.12, count, dims, dims), _uniform(0.05, count, dims) * sides


def _crop(count: int, sides: Tensor) -> Warp:
    """A window of 70 to 100 % of each side, enlarged to the whole."""
    share = 0.85 + _uniform(0.15, count, 1)
    return _identity(count, len(sides)) * share.unsqueeze(2), _uniform(0.5, count, len(sides)) * (1 - share) * sides


WARPS: dict[str, Callable[[int, Tensor], Warp]] = {"turn": _turn, "shift": _shift, "distort": _distort, "crop": _crop}
AUGMENTATIONS = ("flip", "mirror", *WARPS, "light")


def augment(batch: Tensor, names: tuple[str, ...]) -> Tensor:
    axes = range(2, batch.ndim) if "mirror" in names else [batch.ndim - 1] if "flip" in names else []
    for axis in axes:
        batch = torch.where(_per_sample(torch.rand(len(batch)) < 0.5, batch), batch.flip(axis), batch)
    if warps := [warp for name, warp in WARPS.items() if name in names]:
        batch = _resample(batch, warps)
    if "light" in names:
        # The batch is already scaled to a deviation of about one.
        contrast, brightness = (_per_sample(_uniform(0.2, len(batch)), batch) for _ in range(2))
        batch = batch * (1 + contrast) + brightness
    return batch


def _per_sample(values: Tensor, batch: Tensor) -> Tensor:
    return values.to(batch.device).view(-1, *[1] * (batch.ndim - 1))


def _resample(batch: Tensor, warps: list[Callable[[int, Tensor], Warp]]) -> Tensor:
    """Compose the warps first, so that the batch is interpolated, and blurred, only once."""
    size = batch.shape[2:]
    sides = torch.tensor(size[::-1], dtype=torch.float32)
    matrix, offset = _identity(len(batch), len(size)), torch.zeros(len(batch), len(size), 1)
    for warp in warps:
        next_matrix, next_offset = warp(len(batch), sides)
        matrix, offset = next_matrix @ matrix, next_matrix @ offset + next_offset.unsqueeze(2)
    unwarped = torch.rand(len(batch)) < UNWARPED_SHARE
    matrix[unwarped], offset[unwarped] = torch.eye(len(size)), 0
    # torch measures each axis in its own half side, which would shear an oblong picture as it turned.
    theta = torch.cat([matrix * sides, 2 * offset], dim=2) / sides.unsqueeze(1)
    grid = functional.affine_grid(theta.to(batch.device), list(batch.shape), align_corners=False)
    # Clamping repeats the edge, as padding_mode="border" would, but Apple GPUs lack that mode.
    last_centres = (1 - 1 / sides.to(batch.device)).expand(size[-1], -1).contiguous()
    return functional.grid_sample(batch, grid.clamp(-last_centres, last_centres), align_corners=False)
