"""Mirror images as further views.

Their mean is steadier than one view's features, but blind to left and right. So it stands beside the plain features,
and the probe chooses between them inside each training part.
"""

from dataclasses import dataclass

from torch import Tensor

from foldwise.embeddings.onnx_graph import Graph

ROWS, COLUMNS = -3, -2  # of pixels with their channels last


@dataclass(frozen=True)
class Mirror:
    """Each is its own inverse."""

    flipped: tuple[int, ...] = ()
    transposed: bool = False

    def __call__(self, pixels: Tensor) -> Tensor:
        return pixels.transpose(ROWS, COLUMNS) if self.transposed else pixels.flip(self.flipped)

    def add_to_graph(self, graph: Graph, images: str) -> str:
        if self.transposed:
            return graph.op("Transpose", images, perm=[0, 2, 1, 3])
        for axis in self.flipped:
            images = graph.op("Slice", images, [-1], [-(2**31)], [axis], [-1])
        return images


def mirrors(size: tuple[int, ...], mirrored: bool) -> tuple[Mirror, ...]:
    """The first changes nothing."""
    if not mirrored:
        return (Mirror(),)
    return Mirror(), Mirror((ROWS, COLUMNS)), Mirror(transposed=True) if size[0] == size[1] else Mirror((COLUMNS,))
