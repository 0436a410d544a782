"""A DINO or DINOv2 transformer as nodes of an ONNX graph, in float32 or 8 bits and at any size."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import dct
from scipy.linalg import hadamard

from foldwise.arrays import Floats
from foldwise.embeddings.config import Architecture, BackboneConfig
from foldwise.embeddings.pooling import Tap, tapped_blocks
from foldwise.embeddings.weights import Weights
from foldwise.graphs import RUNTIME_DOMAIN, Graph

# Processors without VNNI add two products in 16 bits, which larger weights would overflow.
WEIGHT_LEVELS = 64

LANES = 4  # torch adds rounded products in fours, and fuses the multiplication into the sum for the rest

HIDDEN_GROUP = 32  # hidden channels that are mixed at run time: no weight can absorb a rotation after GELU
EPSILON = 1e-6  # of every layer normalisation


@dataclass(frozen=True)
class Float32:
    """Standard operators only, so that any runtime can run an export."""

    graph: Graph
    width: int  # of a token
    heads: int

    def turned(self, rows: Floats) -> Floats:
        """In the basis that tokens are held in."""
        return rows

    def mixed(self, matrix: Floats, group: int) -> Floats:
        """With each group of its columns in the basis that a layer reads them in. It is its own inverse."""
        return matrix

    def mix(self, values: str, width: int, group: int) -> str:
        """`mixed`, at run time."""
        return values

    def dense(self, tokens: str, weight: Floats, bias: Floats) -> str:
        return self.graph.op("Add", self.graph.op("MatMul", tokens, weight), bias)

    def attend(self, query: str, key: str, value: str) -> str:
        op = self.graph.op

        def by_head(tokens: str, order: list[int]) -> str:
            return op("Transpose", op("Reshape", tokens, [0, 0, self.heads, -1]), perm=order)

        products = op("MatMul", by_head(query, [0, 2, 1, 3]), by_head(key, [0, 2, 3, 1]))
        attention = op("Softmax", op("Mul", products, (self.heads / self.width) ** 0.5))
        found = op("Transpose", op("MatMul", attention, by_head(value, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        return op("Reshape", found, [0, 0, -1])


class Int8(Float32):
    """For one image at a time: activations are scaled by their own range, so in a batch one would change another.

    A few channels of a transformer are far larger than the rest, and would take up the whole integer range. So tokens
    are held in a rotated basis, which spreads those channels out, and the weights are turned to match.
    """

    def turned(self, rows: Floats) -> Floats:
        return rows @ self._rotation

    def mixed(self, matrix: Floats, group: int) -> Floats:
        return (matrix.reshape(-1, group) @ (hadamard(group) / np.sqrt(group))).reshape(matrix.shape)

    def mix(self, values: str, width: int, group: int) -> str:
        op = self.graph.op
        mixed = op("MatMul", op("Reshape", values, [-1, group]), self.mixed(np.eye(group), group))
        return op("Reshape", mixed, [1, -1, width])

    def dense(self, tokens: str, weight: Floats, bias: Floats) -> str:
        step = np.abs(weight).max(axis=0) / WEIGHT_LEVELS + 1e-20
        levels = np.round(weight / step).astype(np.int8)
        return self.graph.op("DynamicQuantizeMatMul", tokens, levels, step, "", bias, domain=RUNTIME_DOMAIN)

    def attend(self, query: str, key: str, value: str) -> str:
        return self.graph.op("MultiHeadAttention", query, key, value, num_heads=self.heads, domain=RUNTIME_DOMAIN)

    @cached_property
    def _rotation(self) -> Floats:
        """Dense and orthogonal. It leaves the mean alone, so layer normalisation works in either basis."""
        cosines = dct(np.eye(self.width), axis=0, norm="ortho")
        signs = np.where(np.frombuffer(hashlib.shake_128(b"foldwise").digest(self.width), dtype=np.uint8) % 2, 1, -1)
        signs[0] = 1
        return cosines.T @ (signs[:, None] * cosines)


ARITHMETICS = {"float32": Float32, "int8": Int8}


# A transformer's weights for another size of picture or of patch, as timm works them out.
#
# int8 turns a difference in the last bit into one as large as its own rounding. So positions are rounded step by step
# as torch rounds them on x86, where most stored models were trained.


def resize_positions(positions: Floats, grid: tuple[int, ...]) -> Floats:
    """From (places of a square, channels) to (places of `grid`, channels)."""
    side = math.isqrt(len(positions))
    square = positions.astype(np.float32).reshape(side, side, -1)
    narrower = _resize(square.swapaxes(0, 1), grid[1]).swapaxes(0, 1)
    return _resize(narrower, grid[0]).reshape(-1, positions.shape[1])


def resize_filters(filters: Floats, side: int) -> Floats:
    """(…, side, side) filters that answer a resized patch as the old ones answered the patch itself."""
    if side == filters.shape[-1]:
        return filters
    back = np.linalg.pinv(_resize(np.eye(filters.shape[-1]), side))
    return np.asarray(back.T @ filters @ back)


def _resize(rows: Floats, count: int) -> Floats:
    """Bicubic along the first axis, with the kernel widened when shrinking so that nothing aliases."""
    scale = np.float32(len(rows) / count)
    reach, resized = max(scale, np.float32(1)), []
    for centre in _fused(scale, np.arange(count) + 0.5, 0):
        first, end = max(int(centre - 2 * reach + 0.5), 0), min(int(centre + 2 * reach + 0.5), len(rows))
        offsets = np.arange(first, end, dtype=np.float32) - centre
        weights = _cubic(np.abs(_fused(offsets.astype(float) + 0.5, 1 / reach, 0)))
        resized.append(_weighted_sum(weights / np.cumsum(weights)[-1], rows[first:end]))
    return np.array(resized, dtype=rows.dtype)


def _cubic(distance: Floats) -> Floats:
    """Keys's kernel."""
    near = _fused(_fused(1.5, distance, -2.5) * distance, distance, 1)
    far = _fused(_fused(_fused(-0.5, distance, 2.5), distance, -4), distance, 2)
    return np.select([distance < 1, distance < 2], [near, far], np.float32(0))


def _weighted_sum(weights: Floats, rows: Floats) -> Floats:
    total, in_lanes = weights[0] * rows[0], (len(rows) - 1) // LANES * LANES
    for at in range(1, len(rows)):
        total = total + weights[at] * rows[at] if at <= in_lanes else _fused(weights[at], rows[at], total)
    return np.asarray(total)


def _fused(factor: ArrayLike, other: ArrayLike, term: ArrayLike) -> Floats:
    """factor × other + term, rounded to float32 only once."""
    return np.asarray(np.add(np.multiply(factor, other, dtype=np.float64), term), dtype=np.float32)


def add_transformer(
    graph: Graph, images: str, weights: Weights, config: BackboneConfig, grid: tuple[int, ...], patch_side: int
) -> list[Tap]:
    """From float (images, height, width, 3), 0 to 255, to the tapped blocks' normalised tokens."""
    architecture = weights.architecture
    assert architecture.heads
    with weights.tensors() as tensors:
        arithmetic = ARITHMETICS[config.precision](graph, len(tensors.get_tensor("norm.bias")), architecture.heads)
        writer = _Writer(graph, tensors, architecture, arithmetic)
        return writer.taps(writer.patches(images, weights.timm_config, grid, patch_side), grid, config.blocks)


@dataclass(frozen=True)
class _Writer:
    graph: Graph
    tensors: Any  # an open safetensors file
    architecture: Architecture
    arithmetic: Float32

    def taps(self, patches: str, grid: tuple[int, ...], blocks: int | None) -> list[Tap]:
        op, taps = self.graph.op, []
        offsets = self._offsets(grid)
        prefix = len(offsets) - grid[0] * grid[1]
        tokens = op("Add", op("Pad", patches, [0, prefix, 0, 0, 0, 0]), self.arithmetic.turned(offsets))
        depth = sum(name.endswith(".attn.qkv.weight") for name in self.tensors.keys())  # noqa: SIM118
        tapped = tapped_blocks(depth, blocks)
        for index in range(tapped[-1] + 1):
            tokens = op("Add", tokens, self._attention(tokens, f"blocks.{index}"))
            tokens = op("Add", tokens, self._feed_forward(tokens, f"blocks.{index}"))
            if index in tapped:
                back = self.arithmetic.turned(np.diag(self._read("norm.weight"))).T
                normed = op("Add", op("MatMul", self._normalise(tokens), back), self._read("norm.bias"))
                taps.append(Tap(op("Slice", normed, [prefix], [2**31], [1]), grid, op("Slice", normed, [0], [1], [1])))
        return taps

    def _read(self, name: str) -> Floats:
        return np.asarray(self.tensors.get_tensor(name), dtype=np.float64)

    def patches(self, images: str, timm_config: dict[str, Any], grid: tuple[int, ...], side: int) -> str:
        op, (rows, columns) = self.graph.op, grid
        # Spread along a row of pixels, the scaling runs in long vector loops, not three values at a time.
        mean, deviation = (np.tile(255 * np.float32(timm_config[it]), columns * side) for it in ("mean", "std"))
        scaled = op("Div", op("Sub", op("Reshape", images, [0, rows * side, -1]), mean), deviation)
        tiles = op("Transpose", op("Reshape", scaled, [-1, side, columns, side * 3]), perm=[0, 2, 1, 3])
        filters = resize_filters(self._read("patch_embed.proj.weight"), side).transpose(2, 3, 1, 0)
        weight = self.arithmetic.turned(filters.reshape(-1, self.arithmetic.width))
        return op("MatMul", op("Reshape", tiles, [-1, rows * columns, len(weight)]), weight)

    def _offsets(self, grid: tuple[int, ...]) -> Floats:
        """The tokens of an all-zero image: the class token, any registers, and each patch's position and bias."""
        prefix, positions = self._read("cls_token")[0], self._read("pos_embed")[0]
        if self.architecture.registers:
            prefix = np.vstack([prefix, self._read("reg_token")[0]])
        else:
            prefix, positions = prefix + positions[:1], positions[1:]
        offsets = np.vstack([prefix, resize_positions(positions, grid) + self._read("patch_embed.proj.bias")])
        return offsets.astype(np.float32).astype(np.float64)  # `resizing` says why the rounding matters

    def _attention(self, tokens: str, block: str) -> str:
        arithmetic, width = self.arithmetic, self.arithmetic.width
        weight, bias = self._reading(f"{block}.attn.qkv", f"{block}.norm1")
        for matrix in (weight, bias):
            matrix[..., -width:] = arithmetic.mixed(matrix[..., -width:], width // arithmetic.heads)
        packed = arithmetic.dense(self._normalise(tokens), weight, bias)
        found = arithmetic.attend(*self.graph.ops("Split", 3, packed, axis=2, num_outputs=3))
        return arithmetic.dense(found, *self._writing(f"{block}.attn.proj", f"{block}.ls1", width // arithmetic.heads))

    def _feed_forward(self, tokens: str, block: str) -> str:
        weight, bias = self._reading(f"{block}.mlp.fc1", f"{block}.norm2")
        hidden = self.graph.op("Gelu", self.arithmetic.dense(self._normalise(tokens), weight, bias))
        mixed = self.arithmetic.mix(hidden, len(bias), HIDDEN_GROUP)
        return self.arithmetic.dense(mixed, *self._writing(f"{block}.mlp.fc2", f"{block}.ls2", HIDDEN_GROUP))

    def _normalise(self, tokens: str) -> str:
        return self.graph.op("LayerNormalization", tokens, np.ones(self.arithmetic.width), epsilon=EPSILON)

    def _reading(self, layer: str, norm: str) -> tuple[Floats, Floats]:
        """The weight and bias of a layer that reads tokens, with the norm's gain and shift folded in."""
        weight = self._read(f"{layer}.weight")
        bias = weight @ self._read(f"{norm}.bias") + self._read(f"{layer}.bias")
        return self.arithmetic.turned(weight * self._read(f"{norm}.weight")).T, bias

    def _writing(self, layer: str, scale: str, group: int) -> tuple[Floats, Floats]:
        """The same for a layer that reads mixed groups and adds to tokens, with DINOv2's layer scale folded in."""
        gain = self._read(f"{scale}.gamma") if f"{scale}.gamma" in self.tensors.keys() else 1  # noqa: SIM118
        weight = self.arithmetic.mixed(self._read(f"{layer}.weight"), group).T
        return self.arithmetic.turned(weight * gain), self.arithmetic.turned(self._read(f"{layer}.bias") * gain)
