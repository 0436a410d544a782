"""Mirror images as further views.

Their mean is steadier than one view's features, but blind to left and right. So it stands beside the plain features,
and the probe chooses between them inside each training part.
"""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.embeddings.onnx_graph import Graph

ROWS, COLUMNS = -3, -2  # of pixels with their channels last


@dataclass(frozen=True)
class Mirror:
    """Each is its own inverse."""

    flipped: tuple[int, ...] = ()
    transposed: bool = False

    def __call__(self, pixels: Array) -> Array:
        return pixels.swapaxes(ROWS, COLUMNS) if self.transposed else np.flip(pixels, self.flipped)

    def add_to_graph(self, graph: Graph, images: str, size: tuple[int, ...]) -> str:
        """The graph fetches each pixel from where this mirror takes it."""
        if self == PLAIN:
            return images
        origins = self(np.arange(np.prod(size), dtype=np.int32).reshape(*size, 1))[..., 0]
        return graph.op("Gather", graph.op("Reshape", images, [0, -1, 3]), origins, axis=1)


PLAIN = Mirror()


def mirrors(size: tuple[int, ...], mirrored: bool) -> tuple[Mirror, ...]:
    if not mirrored:
        return (PLAIN,)
    return PLAIN, Mirror((ROWS, COLUMNS)), Mirror(transposed=True) if size[0] == size[1] else Mirror((COLUMNS,))
