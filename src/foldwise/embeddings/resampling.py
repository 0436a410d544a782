"""A part of prepared pictures at another size, the same to the last bit in NumPy and in an export."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from foldwise.arrays import Floats, Pixels
from foldwise.graphs import Graph

STEPS = 64  # weights are whole numbers, so that every sum is exact

Window = tuple[float, ...]  # the top, bottom, left and right, as shares of the picture's sides
WHOLE: Window = (0, 1, 0, 1)


@dataclass(frozen=True)
class Resampling:
    old: tuple[int, ...]
    new: tuple[int, ...]
    window: Window = WHOLE

    def __call__(self, pixels: Pixels) -> Pixels:
        """Of (…, height, width, channels)."""
        if self._changes_nothing:
            return pixels
        rows, columns = self._matrices()
        sums = rows @ np.moveaxis(pixels, -1, -3).astype(np.float32) @ columns.T
        return np.moveaxis(np.round(sums / STEPS**2), -3, -1).astype(np.uint8, order="C")

    def add_to_graph(self, graph: Graph, pixels: str) -> str:
        """Of (samples, views, height, width, channels)."""
        if self._changes_nothing:
            return pixels
        op, (rows, columns) = graph.op, self._matrices()
        sums = op("MatMul", op("MatMul", rows, op("Transpose", pixels, perm=[0, 1, 4, 2, 3])), columns.T)
        return op("Transpose", op("Round", op("Div", sums, float(STEPS**2))), perm=[0, 1, 3, 4, 2])

    @property
    def _changes_nothing(self) -> bool:
        return (self.old, self.window) == (self.new, WHOLE)

    def _matrices(self) -> tuple[Floats, Floats]:
        return _areas(self.old[0], self.new[0], *self.window[:2]), _areas(self.old[1], self.new[1], *self.window[2:])


@lru_cache(8)  # every batch asks for the same few
def _areas(old: int, new: int, start: float, stop: float) -> Floats:
    """(new, old): how much of each new pixel each old one covers, in steps. Enlarging interpolates linearly."""
    step = (stop - start) * old / new
    middles = start * old + step * (np.arange(new)[:, None] + 0.5)
    covered = ((np.arange(old + 1) - middles) / max(step, 1) + 0.5).clip(0, 1)
    covered[:, 0], covered[:, -1] = 0, 1
    return np.diff(np.round(covered * STEPS), axis=1).astype(np.float32)
