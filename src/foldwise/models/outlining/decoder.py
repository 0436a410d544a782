"""A small U-Net whose deepest level reads the backbone's tokens. It is written once, for torch and for ONNX."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.graphs import Graph

Weights = Mapping[str, Array]  # each convolution's "NAME.weight" and "NAME.bias"

MIDDLE_LEVEL, SPREAD_OF_LEVELS = 127.5, 64.0
TOKENS, OUTPUT = "tokens", "output"


class Layers(Protocol):
    """On values of (planes, channels, rows, columns)."""

    def conv(self, name: str, values: Any, width: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> Any: ...

    def add(self, first: Any, second: Any) -> Any: ...

    def relu(self, values: Any) -> Any: ...

    def unfold(self, values: Any) -> Any:
        """Each four channels become two rows and two columns."""


def decode(layers: Layers, pixels: Any, places: Any, tokens: Any, classes: int, width: int) -> Any:
    """Each class's logit, on the grid of `pixels`, which is eight times as fine as that of `places` and `tokens`."""
    conv, add, relu = layers.conv, layers.add, layers.relu
    fine = relu(conv("fine in", pixels, width // 4, kernel=4, stride=2))
    fine = relu(conv("fine", fine, width // 4))
    middle = relu(conv("middle in", fine, width // 2, kernel=2, stride=2))
    deep = add(conv("deep in", middle, width, kernel=2, stride=2), conv("places", places, width, kernel=1))
    deep = relu(deep if tokens is None else add(deep, conv(TOKENS, tokens, width, kernel=1)))
    for dilation in (1, 2, 4):
        deep = add(deep, relu(conv(f"deep {dilation}", deep, width, dilation=dilation)))
    middle = relu(add(middle, layers.unfold(conv("middle up", deep, 2 * width, kernel=1))))
    middle = relu(conv("middle out", middle, width // 2))
    fine = relu(add(fine, layers.unfold(conv("fine up", middle, width, kernel=1))))
    fine = relu(conv("fine out", fine, width // 4))
    return layers.unfold(conv(OUTPUT, fine, 4 * classes))


def padding(kernel: int, stride: int, dilation: int) -> int:
    return (dilation * (kernel - 1) + 1 - stride) // 2


def places_in_plane(grid: Sequence[int]) -> Floats:
    """(3, *grid): each token's row and column, from -1 to 1, and a 0 for the depth of its plane."""
    rows, columns = np.meshgrid(*(np.linspace(-1, 1, it) for it in grid), indexing="ij")
    return np.array([rows, columns, 0 * rows], np.float32)


def add_decoders(
    graph: Graph, members: Sequence[Weights], grid: Sequence[int], pixels: str, depths: str, tokens: str | None
) -> tuple[str, str]:
    """The members' mean probabilities, and each structure's expected errors and size, as (planes, 2, structures).

    `pixels` is (planes, context, *cells, channels). Each member is unsure by itself, and never by differing from the
    others, so that several together are as doubtful as the one that was tested.
    """
    op = graph.op
    pixels = op("Reshape", op("Transpose", pixels, perm=[0, 1, 4, 2, 3]), [0, -1, *(8 * it for it in grid)])
    pixels = op("Div", op("Sub", pixels, MIDDLE_LEVEL), SPREAD_OF_LEVELS)
    depths = op("Mul", op("Reshape", depths, [-1, 1, 1, 1]), np.eye(3)[2].reshape(3, 1, 1))
    places, tokens = op("Add", depths, places_in_plane(grid)), tokens and op("Transpose", tokens, perm=[0, 3, 1, 2])
    each = [op("Softmax", decode(_Nodes(graph, it), pixels, places, tokens, 0, 0), axis=1) for it in members]

    def sums(probabilities: str) -> str:
        # A trace in every cell of a large background would outweigh a small structure.
        own = op("ThresholdedRelu", op("Slice", probabilities, [1], [2**31], [1]), alpha=0.02)
        both = (op("Mul", own, op("Sub", 1.0, own)), own)
        return op("Concat", *(op("Unsqueeze", op("ReduceSum", it, [2, 3], keepdims=0), [1]) for it in both), axis=1)

    return op("Mean", *each), op("Mean", *map(sums, each))


@dataclass(frozen=True)
class _Nodes:
    graph: Graph
    weights: Weights

    def conv(self, name: str, values: str, width: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> str:
        own = (self.weights[f"{name}.{it}"] for it in ("weight", "bias"))
        pads = [padding(kernel, stride, dilation)] * 4
        return self.graph.op("Conv", values, *own, strides=[stride] * 2, dilations=[dilation] * 2, pads=pads)

    def add(self, first: str, second: str) -> str:
        return self.graph.op("Add", first, second)

    def relu(self, values: str) -> str:
        return self.graph.op("Relu", values)

    def unfold(self, values: str) -> str:
        return self.graph.op("DepthToSpace", values, blocksize=2, mode="CRD")
