"""A DINO or DINOv2 transformer as nodes of an ONNX graph, written from its tensors alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.arrays import Floats
from foldwise.embeddings.architectures import Architecture
from foldwise.embeddings.arithmetic import ARITHMETICS, Float32
from foldwise.embeddings.onnx_graph import Graph
from foldwise.embeddings.pin import Pin
from foldwise.embeddings.pooling import Tap, tapped_blocks
from foldwise.embeddings.resizing import resize_filters, resize_positions
from foldwise.embeddings.weights import Weights

HIDDEN_GROUP = 32  # hidden channels that are mixed at run time: no weight can absorb a rotation after GELU
EPSILON = 1e-6  # of every layer normalisation


def add_transformer(
    graph: Graph, images: str, weights: Weights, pin: Pin, grid: tuple[int, ...], patch_side: int
) -> list[Tap]:
    """From float (images, height, width, 3), 0 to 255, to the tapped blocks' normalised tokens."""
    architecture = weights.architecture
    assert architecture.heads
    with weights.tensors() as tensors:
        arithmetic = ARITHMETICS[pin.precision](graph, len(tensors.get_tensor("norm.bias")), architecture.heads)
        writer = _Writer(graph, tensors, architecture, arithmetic)
        return writer.taps(writer.patches(images, weights.config, grid, patch_side), grid, pin.blocks)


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

    def patches(self, images: str, config: dict[str, Any], grid: tuple[int, ...], side: int) -> str:
        op, (rows, columns) = self.graph.op, grid
        # Spread along a row of pixels, the scaling runs in long vector loops, not three values at a time.
        mean, deviation = (np.tile(255 * np.float32(config[it]), columns * side) for it in ("mean", "std"))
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
