"""A coarse grid of one middle layer's tokens, for anatomy that lies in the same place in every picture."""

from dataclasses import replace

from foldwise.embeddings.blocks import LAYOUT
from foldwise.embeddings.encoder import Occasion
from foldwise.embeddings.patches import Patches
from foldwise.embeddings.pin import Pin
from foldwise.words import later

CELLS_A_VIEW = 49
FEWEST_CELLS, MOST_CELLS = 9, 512  # of a sample
CELLS_IN_ALL = 1_000_000  # under a gigabyte


class Layout(Patches):
    name = LAYOUT
    reason = later("Features keep their place, and each training part shows which places tell the most.")
    summary = 1

    @classmethod
    def choose(cls, pin: Pin, occasion: Occasion) -> Pin:
        patch_side, preprocessing = occasion.weights.architecture.patch_side, occasion.preprocessing
        if not patch_side:
            return pin
        rows, columns = (side // patch_side for side in preprocessing.size)
        room = min(MOST_CELLS, CELLS_IN_ALL / occasion.samples)
        shrink = min(1.0, min(CELLS_A_VIEW, room / preprocessing.views) / (rows * columns)) ** 0.5
        grid = max(1, round(rows * shrink)), max(1, round(columns * shrink))
        fits = FEWEST_CELLS <= preprocessing.views * grid[0] * grid[1] <= 1.5 * room  # rounding may add a little
        return replace(pin, layout_grid=grid) if fits else pin

    @classmethod
    def grid(cls, pin: Pin) -> tuple[int, ...]:
        return pin.layout_grid
