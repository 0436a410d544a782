"""The two ways in which a transformer's graph multiplies: in float32, and in 8-bit integers."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.fft import dct
from scipy.linalg import hadamard

from foldwise.arrays import Floats
from foldwise.embeddings.onnx_graph import RUNTIME_DOMAIN, Graph

# Processors without VNNI add two products in 16 bits, which larger weights would overflow.
WEIGHT_LEVELS = 64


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
