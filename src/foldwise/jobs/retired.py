"""The arithmetic of heads that are no longer trained, and which stored models of formats 1 to 3 still need."""

import hashlib
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from foldwise.arrays import Array, Floats, Nodes
from foldwise.stats.kernels import distances, rbf
from foldwise.stats.projection import blocks
from foldwise.stats.quadratic import CLIP, standardised

LEVELS = np.sinh(np.linspace(-1.9, 1.9, 16)).astype(np.float32) * np.float32(1.15)
PAIRS = np.stack(np.meshgrid(LEVELS, LEVELS, indexing="ij"), axis=-1).reshape(-1, 2)  # the two values in each byte
WAVES = 2048


@dataclass(frozen=True)
class KernelRidge:
    """With an RBF kernel: to each training sample of the support, or else approximated by fixed random cosines."""

    gamma: float  # multiplies the mean squared difference between standardised features
    first_column: int
    mean: Floats
    scale: Floats
    weights: Floats  # (terms, outputs)
    support: Array | None = None  # standardised, or bytes that stand for PAIRS

    @classmethod
    def from_state(cls, settings: dict[str, Any], tensors: dict[str, Array]) -> "KernelRidge":
        return cls(settings["gamma"], settings["first_column"], **tensors)

    def scores(self, features: Array) -> Floats:
        width = len(self.mean)
        standard = standardised(features[:, self.first_column : self.first_column + width], self.mean, self.scale)
        if self.support is not None:
            lots = (self._unpacked(self.support[it]) for it in blocks(len(self.support), 512))
            terms = rbf(np.hstack([distances(standard, it) for it in lots]), self.gamma)
        else:
            scaled = standard * np.float32(np.sqrt(2 * self.gamma / width))
            fading = np.exp(np.einsum("ij,ij->i", standard, standard) * np.float32(-self.gamma / width))[:, None]
            terms = np.hstack([scaled * fading, np.cos(scaled @ _signs(width)) / np.float32(np.sqrt(WAVES))])
        return terms @ self.weights.astype(np.float64)

    def add_to_graph(self, graph: Nodes, features: str) -> str:
        op, width = graph.op, len(self.mean)
        own = op("Slice", features, [self.first_column], [self.first_column + width], [1])
        standard = op("Clip", op("Div", op("Sub", own, self.mean), self.scale), -CLIP, CLIP)
        squares = op("ReduceSumSquare", standard, [-1])
        if self.support is not None:
            support = op("Identity", self.support)
            if self.support.dtype == np.uint8:
                pairs = op("Gather", PAIRS, op("Cast", support, to=6))  # to int32
                support = op("Slice", op("Flatten", pairs), [0], [width], [1])
            lengths = np.square(self._unpacked(self.support)).sum(axis=1)
            apart = op("Add", op("Gemm", standard, support, lengths, alpha=-2.0, transB=1), squares)
            terms = op("Exp", op("Mul", apart, -self.gamma / width))
        else:
            scaled = op("Mul", standard, np.sqrt(2 * self.gamma / width))
            signs = op("Cast", _signs(width).astype(np.int8), to=1)  # to float
            waves = op("Div", op("Cos", op("MatMul", scaled, signs)), np.sqrt(WAVES))
            terms = op("Concat", op("Mul", scaled, op("Exp", op("Mul", squares, -self.gamma / width))), waves, axis=1)
        return op("MatMul", terms, self.weights)

    def _unpacked(self, rows: Array) -> Floats:
        if rows.dtype != np.uint8:
            return rows
        return PAIRS.take(rows, axis=0).reshape(len(rows), -1)[:, : len(self.mean)]


@cache
def _signs(width: int) -> Floats:
    # From a hash, since NumPy may change its random streams and a stored model must not.
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(b"waves").digest(width * WAVES // 8), dtype=np.uint8))
    return bits.reshape(width, WAVES).astype(np.float32) * 2 - 1
