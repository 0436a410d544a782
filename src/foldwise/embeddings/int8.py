"""DINO or DINOv2 as an ONNX graph whose dense layers multiply 8-bit integers.

A few channels of a transformer are far larger than the rest, and would take up the whole integer range. So tokens
are held in a rotated basis, which spreads those channels out, and the weights are turned to match.

The graph takes one image, because activations are scaled by their own range: in a batch, one image would change
another's features.
"""

import hashlib
from typing import Any

import numpy as np
import onnx
from scipy.fft import dct
from scipy.linalg import hadamard
from torch import Tensor, nn

from foldwise.arrays import Floats
from foldwise.embeddings.onnx_graph import RUNTIME_DOMAIN, Graph
from foldwise.embeddings.pooling import UNPOOLED_TAPS, WHOLE_PICTURE_TAPS, PooledNetwork, centre_weights, coarsening

# Processors without VNNI add two products in 16 bits, which larger weights would overflow.
WEIGHT_LEVELS = 64
HIDDEN_GROUP = 32  # hidden channels that are mixed at run time: no weight can absorb a rotation after GELU


def supports_int8(architecture: str) -> bool:
    return architecture.endswith("_dinov2") and "giant" not in architecture  # the giant has another kind of block


def int8_model(pooled: PooledNetwork, size: tuple[int, ...]) -> onnx.ModelProto:
    graph = Graph("backbone")
    features = int8_features(graph, graph.input("image", [*size, 3]), pooled, size)
    return graph.model({"features": (features, [None])})


def int8_features(graph: Graph, image: str, pooled: PooledNetwork, size: tuple[int, ...]) -> str:
    """From float (height, width, 3), 0 to 255, to what `pooled` computes, to within rounding."""
    network = pooled.network
    turn = _rotation(network.embed_dim)
    side = network.patch_embed.proj.kernel_size[0]
    grid = size[0] // side, size[1] // side
    tokens = _tokens(graph, image, pooled, grid, turn)
    parts, unpooled = [], []
    for index, block in enumerate(network.blocks):
        tokens = graph.op("Add", tokens, _attention(graph, tokens, block, turn))
        tokens = graph.op("Add", tokens, _feed_forward(graph, tokens, block, turn))
        if index in pooled.tapped_blocks:
            normed = graph.op("MatMul", _normalise(graph, tokens, network.norm), turn.T * _values(network.norm.weight))
            normed = graph.op("Add", normed, _values(network.norm.bias))
            whole = index in pooled.tapped_blocks[-WHOLE_PICTURE_TAPS:]
            unpooled.append(graph.op("Slice", normed, [network.num_prefix_tokens], [2**31], [1]))
            parts += _pool(graph, unpooled[-1], grid, graph.op("Slice", normed, [0], [1], [1]) if whole else None)
    if pooled.patch_grid:
        patches = graph.op("Concat", *unpooled[UNPOOLED_TAPS], axis=2)
        parts.append(graph.op("MatMul", _values(coarsening(grid, pooled.patch_grid)), patches))
    return graph.op("Concat", *(graph.op("Reshape", it, [-1]) for it in parts), axis=0)


def _values(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().numpy().astype(np.float64)


def _rotation(width: int) -> Floats:
    """Dense and orthogonal. It leaves the mean alone, so layer normalisation works in either basis."""
    cosines = dct(np.eye(width), axis=0, norm="ortho")
    signs = np.where(np.frombuffer(hashlib.shake_128(b"foldwise").digest(width), dtype=np.uint8) % 2, 1, -1)
    signs[0] = 1
    return cosines.T @ (signs[:, None] * cosines)


def _in_groups(matrix: Floats, group: int) -> Floats:
    """`matrix` with each group of its columns mixed by a Hadamard matrix, which is its own inverse."""
    return (matrix.reshape(-1, group) @ (hadamard(group) / np.sqrt(group))).reshape(matrix.shape)


def _normalise(graph: Graph, tokens: str, norm: nn.LayerNorm) -> str:
    return graph.op("LayerNormalization", tokens, np.ones(norm.normalized_shape), epsilon=norm.eps)


def _dense(graph: Graph, tokens: str, weight: Floats, bias: Floats) -> str:
    step = np.abs(weight).max(axis=0) / WEIGHT_LEVELS + 1e-20
    levels = np.round(weight / step).astype(np.int8)
    return graph.op("DynamicQuantizeMatMul", tokens, levels, step, "", bias, domain=RUNTIME_DOMAIN)


def _reading(layer: nn.Linear, norm: nn.LayerNorm, turn: Floats) -> tuple[Floats, Floats]:
    """The weight and bias of a layer that reads rotated tokens, with the norm's gain and shift folded in."""
    weight = _values(layer.weight).T
    return turn.T @ (_values(norm.weight)[:, None] * weight), _values(norm.bias) @ weight + _values(layer.bias)


def _writing(layer: nn.Linear, gain: nn.Module, turn: Floats, group: int) -> tuple[Floats, Floats]:
    """The same for a layer that reads mixed groups, and adds to rotated tokens."""
    out = _values(gain(layer.bias.new_ones(len(turn))))[:, None] * turn
    return _in_groups(_values(layer.weight), group).T @ out, _values(layer.bias) @ out


def _attention(graph: Graph, tokens: str, block: Any, turn: Floats) -> str:
    attention = block.attn
    weight, bias = _reading(attention.qkv, block.norm1, turn)
    for matrix in (weight, bias):
        matrix[..., -len(turn) :] = _in_groups(matrix[..., -len(turn) :], attention.head_dim)
    packed = _dense(graph, _normalise(graph, tokens, block.norm1), weight, bias)
    query, key, value = graph.ops("Split", 3, packed, axis=2, num_outputs=3)
    mixed = graph.op("MultiHeadAttention", query, key, value, num_heads=attention.num_heads, domain=RUNTIME_DOMAIN)
    return _dense(graph, mixed, *_writing(attention.proj, block.ls1, turn, attention.head_dim))


def _feed_forward(graph: Graph, tokens: str, block: Any, turn: Floats) -> str:
    hidden = _dense(graph, _normalise(graph, tokens, block.norm2), *_reading(block.mlp.fc1, block.norm2, turn))
    groups = graph.op("Reshape", graph.op("Gelu", hidden), [-1, HIDDEN_GROUP])
    mixed = graph.op("MatMul", groups, _in_groups(np.eye(HIDDEN_GROUP), HIDDEN_GROUP))
    mixed = graph.op("Reshape", mixed, [1, -1, block.mlp.fc2.in_features])
    return _dense(graph, mixed, *_writing(block.mlp.fc2, block.ls2, turn, HIDDEN_GROUP))


def _tokens(graph: Graph, image: str, pooled: PooledNetwork, grid: tuple[int, int], turn: Floats) -> str:
    network, (rows, columns) = pooled.network, grid
    projection, prefix = network.patch_embed.proj, network.num_prefix_tokens
    side = projection.kernel_size[0]
    # Spread along a row of pixels, the scaling runs in long vector loops, not three values at a time.
    mean, deviation = (np.tile(_values(it), columns * side) for it in (pooled.mean, pooled.deviation))
    image = graph.op("Div", graph.op("Sub", graph.op("Reshape", image, [rows * side, -1]), mean), deviation)
    tiles = graph.op("Transpose", graph.op("Reshape", image, [rows, side, columns, side * 3]), perm=[0, 2, 1, 3])
    weight = _values(projection.weight.permute(2, 3, 1, 0)).reshape(-1, len(turn)) @ turn
    patches = graph.op("MatMul", graph.op("Reshape", tiles, [1, rows * columns, -1]), weight)
    # The tokens of an all-zero image hold the class token, the positions and the bias.
    offsets = _values(network._pos_embed(projection.bias.expand(1, rows * columns, -1))) @ turn
    return graph.op("Concat", offsets[:, :prefix], graph.op("Add", patches, offsets[:, prefix:]), axis=1)


def _pool(graph: Graph, places: str, grid: tuple[int, int], class_token: str | None) -> list[str]:
    """As `pooling.pool` does."""
    evenly = np.full((1, grid[0] * grid[1]), 1 / (grid[0] * grid[1]))  # a product is quicker than ReduceMean
    mean = graph.op("MatMul", evenly, places)
    offsets = graph.op("Sub", places, mean)
    variance = graph.op("MatMul", evenly, graph.op("Mul", offsets, offsets))
    deviation = graph.op("Sqrt", variance)
    parts = [graph.op("MatMul", _values(centre_weights(*grid))[None], places), deviation]
    return [*parts, mean, class_token] if class_token else parts
