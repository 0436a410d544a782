"""How an outliner looks at images, from their sizes and from the masks of one training part."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.arrays import Floats, Pixels
from foldwise.cases.crops import around_pieces
from foldwise.data.regions import Box, Outline, box_around, sides, within
from foldwise.data.scan import Header

CELL = 8  # the decoder answers for this many cells along a token's side
MOST_ENLARGED = 1.3  # cells to a pixel
FEWEST_TOKENS = 4  # along a side
VOLUME_SHARE = 0.8  # of a picture's tokens along a side, since a volume has many planes
FEWEST_PLANES, MOST_PLANES = 32, 192  # of a volume that has more
CELLS_ACROSS = 3  # that a structure's thickness should span
PLANES_ACROSS = 2.5
TO_FIND = 0.25  # of that many cells are enough to find a structure, if a close pass then outlines it
MOST_TILES = 6  # along a side
WINDOWS = (1 / 8, 1 / 4, 1 / 2)  # few, so that the folds tend to agree and share their tokens
WORTH_CLOSER = 1.5  # pixels to a cell, or slices to a plane


@dataclass(frozen=True)
class Budget:
    side: int  # of a square picture, in tokens
    tokens: int  # in all. Each takes about a kilobyte
    copies: int  # of an image, at most. All but the first are turned, moved and relit
    steps: int
    width: int  # of the decoder on the tokens' grid


BUDGETS = {
    "fast": Budget(14, 200_000, 1, 300, 64),
    "normal": Budget(20, 520_000, 4, 1000, 64),
    "high": Budget(26, 2_000_000, 8, 5000, 96),
}


@dataclass(frozen=True)
class Pass:
    """One look at an image: planes across one axis, each stretched over a grid of tokens. A picture is one plane."""

    tile: tuple[int, ...]  # the rows and columns of tokens that the backbone sees at once
    tiles: int = 1  # along each side
    axis: int = 0
    planes: int = 1  # at most. The slices between them are interpolated
    window: float = 1.0  # under 1, it looks at this share of each side, around what the pass before it found

    @property
    def grid(self) -> tuple[int, ...]:
        return tuple(self.tiles * it for it in self.tile)

    @property
    def cells(self) -> tuple[int, ...]:
        return tuple(CELL * it for it in self.grid)

    def slices(self, depth: int) -> Floats:
        return np.linspace(0, depth - 1, min(depth, self.planes)).round().astype(np.int64)

    def stack(self, values: Pixels, rank: int) -> Pixels:
        """A view with the planes first."""
        return np.moveaxis(values, self.axis, 0) if rank == 3 else values[None]

    def windows(self, labels: Pixels, header: Header) -> list[Box]:
        """One around each piece, which is larger than usual if the piece is."""
        shape = np.array(header.shape)
        least = np.ceil(self.window * shape).astype(int)
        if len(shape) == 3:
            least[self.axis] = min(least[self.axis], self.planes)
        found = []
        for box in _piece_boxes(labels, header):
            size = np.maximum(sides(box), least)
            start = ((np.sum(box, axis=1) - size) // 2).clip(0, shape - size)
            found.append(tuple(zip(start.tolist(), (start + size).tolist(), strict=True)))
        return list(dict.fromkeys(found))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Pass":
        return replace(cls(**stored), tile=tuple(stored["tile"]))


@dataclass(frozen=True)
class MaskShape:
    """What planning needs of one mask. Lengths are shares of the image's sides."""

    thickness: Floats  # of each structure within the planes, and NaN for one that is absent
    extent: float  # of the largest piece with its margin, within the planes
    depth: float  # the share of the slices that show any structure

    @classmethod
    def of(cls, labels: Pixels, header: Header, whole: Pass, structures: int) -> "MaskShape":
        thickness, stack = np.full(structures, np.nan), whole.stack(labels, labels.ndim)
        if (box := box_around(stack)) is None:
            return cls(thickness, np.nan, np.nan)
        depth, height, width = stack.shape
        near = np.pad(stack[within(box)], ((0, 0), (1, 1), (1, 1)))
        for at in range(structures):
            if area := np.count_nonzero(inside := near == at + 1):
                across, down = (np.count_nonzero(np.diff(inside, axis=axis)) for axis in (2, 1))
                thickness[at] = 2 * area / (across * width + down * height)
        shares = np.array([sides(it) for it in _piece_boxes(labels, header)]) / header.shape
        extent = (np.delete(shares, whole.axis, axis=1) if labels.ndim == 3 else shares).max()
        return cls(thickness, float(extent), near.any(axis=(1, 2)).sum() / depth)


def whole_pass(headers: Sequence[Header], budget: Budget) -> Pass:
    """From the images alone."""
    shape = np.median([it.shape for it in headers], axis=0)
    if len(shape) == 2:
        return Pass(_tile(shape, shape, budget.side))
    voxel = np.median([it.spacing for it in headers if it.spacing] or [(1, 1, 1)], axis=0)
    # The scanner's own slices are the sharpest planes. With even voxels, the widest planes show the most.
    axis = int(voxel.argmax() if voxel.max() > 1.2 * voxel.min() else shape.argmin())
    tile = _tile(np.delete(shape, axis), np.delete(shape * voxel, axis), VOLUME_SHARE * budget.side)
    planes = np.clip(budget.tokens // (len(headers) * math.prod(tile)), FEWEST_PLANES, MOST_PLANES)
    return Pass(tile, axis=axis, planes=int(planes))


def plan_passes(whole: Pass, headers: Sequence[Header], masks: Sequence[MaskShape], budget: Budget) -> tuple[Pass, ...]:
    """A small structure in a large image gets a second, close pass. A thin one gets tiles."""
    each = np.array([it.thickness for it in masks]).T
    thinnest = min(np.nanmedian(it) for it in each if np.isfinite(it).any())
    shape = np.median([it.shape for it in headers], axis=0)
    depth, plane = (shape[whole.axis], np.delete(shape, whole.axis)) if len(shape) == 3 else (1, shape)
    cells = math.prod(whole.cells) ** 0.5
    wanted, offered = CELLS_ACROSS / (thinnest * cells), plane.prod() ** 0.5 / cells
    extent = np.nanpercentile([it.extent for it in masks], 90)
    is_lost = (wanted > 0.5 and offered >= WORTH_CLOSER) or depth >= WORTH_CLOSER * whole.planes
    window = next((it for it in WINDOWS if is_lost and it >= extent), None)
    # The first pass must still meet a structure that spans few slices.
    while whole.planes < min(depth, PLANES_ACROSS / np.nanpercentile([it.depth for it in masks], 25)):
        whole = replace(whole, planes=2 * whole.planes)
    affordable = (2 * budget.tokens / (len(headers) * min(depth, whole.planes) * math.prod(whole.tile))) ** 0.5
    tiles = min(math.ceil(wanted * (TO_FIND if window else 1)), round(offered), int(affordable), MOST_TILES)
    whole = replace(whole, tiles=max(1, tiles))
    return (whole, replace(whole, window=window)) if window else (whole,)


def _tile(pixels: Floats, lengths: Floats, side: float) -> tuple[int, ...]:
    tokens = min(side**2, pixels.prod() * (MOST_ENLARGED / CELL) ** 2)
    return tuple(max(FEWEST_TOKENS, round(it)) for it in lengths * (tokens / lengths.prod()) ** 0.5)


def _piece_boxes(labels: Pixels, header: Header) -> tuple[Box, ...]:
    if (box := box_around(labels)) is None:
        return ()
    return around_pieces(Outline(box, labels[within(box)], ()), header.shape, header.spacing)
