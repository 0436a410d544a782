"""From a network's maps at several depths, and from mirror images, to features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.embeddings.occlusion import windows
from foldwise.graphs import Graph

TAPPED_BLOCKS = 6  # of a transformer: early blocks hold the texture that later ones abstract away
TAPPED_STAGES = 3  # of any other network
WHOLE_PICTURE_TAPS = 2  # the deepest taps also give their plain mean and class token
UNPOOLED_TAPS = slice(1, None, 2)  # whose tokens are kept, if any are
LAYOUT_TAPS = slice(2, 3)  # deep enough to know anatomy, and not so deep that it has forgotten fine detail
CENTRE_SPREAD = 0.4  # in half-sides

Op = Callable[..., Any]

IN_NUMPY: dict[str, Op] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "MatMul": np.matmul,
    "Sqrt": np.sqrt,
    "Relu": lambda values: np.maximum(values, 0),
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
}

ROWS, COLUMNS = -3, -2  # of pixels with their channels last


# From a network's maps at several depths to features.
#
# Each formula is written once, in ONNX's operators: `Graph.op` adds them to a graph, and `compute` works them out.


@dataclass(frozen=True)
class Tap:
    """One layer's output, as arrays or as the names of a graph's values."""

    places: Any  # (images, rows × columns, channels)
    grid: tuple[int, ...]
    class_token: Any = None  # (images, 1, channels)


def compute(kind: str, *inputs: Floats, **attributes: Any) -> Floats:
    return IN_NUMPY[kind](*(it.astype(np.float32, copy=False) for it in inputs), **attributes)


def tapped_blocks(depth: int, blocks: int | None) -> list[int]:
    """Among the first `blocks`, if given."""
    spread = range(depth - 1, -1, -max(1, depth // TAPPED_BLOCKS))[:TAPPED_BLOCKS]
    return sorted(it for it in spread if it < (blocks or depth))


@cache
def centre_weights(rows: int, columns: int) -> Floats:
    """Pictures are framed on their subject, so the middle counts most."""
    down, across = (np.linspace(-1, 1, side) ** 2 for side in (rows, columns))
    weights = np.exp(-(down[:, None] + across).ravel() / (2 * CENTRE_SPREAD**2))
    return np.asarray(weights / weights.sum(), dtype=np.float32)


def pool(op: Op, taps: Sequence[Tap]) -> Any:
    """(images, 1, features)"""

    def uncovered(tap: Tap) -> tuple[Floats, Any]:
        kept = np.ones((1, np.prod(tap.grid)))
        return kept, op("MatMul", kept / kept.size, tap.places)  # a product is quicker than ReduceMean

    return _pool(op, taps, uncovered)


def pool_covered(taps: Sequence[Tap]) -> Floats:
    """(images, 1 + windows, features): as they are, then with the places under each window turned into the typical one.

    Places are blanked after the network, so one pass serves every window.
    """

    def covered(tap: Tap) -> tuple[Floats, Floats]:
        cover = windows(*tap.grid).reshape(-1, tap.places.shape[1])
        return 1 - np.pad(cover, ((1, 0), (0, 0))), np.quantile(tap.places, [0.5], 1, method="lower").swapaxes(0, 1)

    return np.asarray(_pool(compute, taps, covered))


def _pool(op: Op, taps: Sequence[Tap], covering: Callable[[Tap], tuple[Floats, Any]]) -> Any:
    """`covering` gives how much of each place is kept, and what stands in for the rest."""
    parts = []
    for depth, tap in enumerate(taps):
        kept, typical = covering(tap)
        offsets, places = op("Sub", tap.places, typical), kept.shape[1]
        shift = op("MatMul", kept / places, offsets)
        squares = op("MatMul", kept**2 / places, op("Mul", offsets, offsets))
        # The deviation over places shows a sign wherever it lies, where a mean would dilute it.
        deviation = op("Sqrt", op("Relu", op("Sub", squares, op("Mul", shift, shift))))
        parts += [op("Add", typical, op("MatMul", kept * centre_weights(*tap.grid), offsets)), deviation]
        if depth >= len(taps) - WHOLE_PICTURE_TAPS:
            parts.append(op("Add", typical, shift))
            if tap.class_token is not None:
                parts.append(op("Add", tap.class_token, np.zeros((len(kept), 1))))
    return op("Concat", *parts, axis=2)


def coarsen(op: Op, kept: Sequence[Tap], coarse: tuple[int, ...]) -> Any:
    """(images, coarse places, channels): each is the mean of the tokens in the area that it covers."""
    return op("MatMul", _area_means(kept[0].grid, coarse), op("Concat", *(it.places for it in kept), axis=2))


@cache
def _area_means(grid: tuple[int, ...], coarse: tuple[int, ...]) -> Floats:
    def along(side: int, fewer: int) -> Floats:
        edges = np.linspace(0, side, fewer + 1)[:, None] - np.arange(side)
        return np.diff(edges.clip(0, 1), axis=0) * fewer / side

    return np.kron(*map(along, grid, coarse)).astype(np.float32)


# Mirror images as further views.
#
# Their mean is steadier than one view's features, but blind to left and right. So it stands beside the plain features,
# and the probe chooses between them inside each training part.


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
