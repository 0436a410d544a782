"""A fitted kernel ridge, and the terms that it weighs."""

import hashlib
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Protocol

import numpy as np

from foldwise.arrays import Array, Floats, Ints, Nodes
from foldwise.stats.projection import blocks

CLIP = 8.0  # deviations: a feature that was constant in training must not outvote all others
EXACT_VALUES = 8_000_000  # a larger support is kept in four bits a value
LEVELS = np.sinh(np.linspace(-1.9, 1.9, 16)).astype(np.float32) * np.float32(1.15)
PAIRS = np.stack(np.meshgrid(LEVELS, LEVELS, indexing="ij"), axis=-1).reshape(-1, 2)  # the two values in each byte
FINE_STEPS = 16  # to a deviation
NEAREST_LEVEL = np.abs(np.arange(256)[:, None] / FINE_STEPS - CLIP - LEVELS).argmin(axis=1).astype(np.uint8)
ROWS_AT_ONCE = 512
WAVES = 2048


class Basis(Protocol):
    kind: ClassVar[str]

    def terms(self, standard: Floats, gamma: float) -> Floats: ...

    def roughness(self, width: int, gamma: float) -> Floats:
        """(terms, terms): the form of the weights that the ridge penalises."""

    def add_to_graph(self, graph: Nodes, standard: str, width: int, gamma: float) -> str: ...


@dataclass(frozen=True)
class Support:
    """The RBF kernel to each of some training samples."""

    kind: ClassVar[str] = "support"
    support: Array  # standardised, or bytes that stand for PAIRS

    @classmethod
    def of(cls, standard: Floats) -> "Support":
        """Rounded before the fit and not after, so that the weights fit what is kept."""
        if standard.size <= EXACT_VALUES:
            return cls(standard)
        packed = np.zeros((len(standard), (standard.shape[1] + 1) // 2), dtype=np.uint8)
        for start in range(0, len(standard), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            codes = NEAREST_LEVEL.take(np.minimum((standard[rows] + CLIP) * FINE_STEPS + 0.5, 255).astype(np.uint8))
            packed[rows] = codes[:, ::2] << 4
            packed[rows, : standard.shape[1] // 2] |= codes[:, 1::2]
        return cls(packed)

    def rows(self, width: int, some: slice = slice(None)) -> Floats:
        rows = self.support[some]
        return PAIRS.take(rows, axis=0).reshape(len(rows), -1)[:, :width] if rows.dtype == np.uint8 else rows

    def terms(self, standard: Floats, gamma: float) -> Floats:
        lots = (slice(it, it + ROWS_AT_ONCE) for it in range(0, len(self.support), ROWS_AT_ONCE))
        return rbf(np.hstack([distances(standard, self.rows(standard.shape[1], it)) for it in lots]), gamma)

    def roughness(self, width: int, gamma: float) -> Floats:
        return self.terms(self.rows(width), gamma) + 1e-3 * np.eye(len(self.support))

    def add_to_graph(self, graph: Nodes, standard: str, width: int, gamma: float) -> str:
        support = graph.op("Identity", self.support)
        if self.support.dtype == np.uint8:
            pairs = graph.op("Gather", PAIRS, graph.op("Cast", support, to=6))  # to int32
            support = graph.op("Slice", graph.op("Flatten", pairs), [0], [width], [1])
        products = graph.op("Gemm", standard, support, np.square(self.rows(width)).sum(axis=1), alpha=-2.0, transB=1)
        apart = graph.op("Add", products, graph.op("ReduceSumSquare", standard, [-1]))
        return graph.op("Exp", graph.op("Mul", apart, -gamma / width))


@dataclass(frozen=True)
class Waves:
    """Terms whose products come close to the same kernel, and which hold no training sample.

    Fixed random cosines give the kernel's even part, and the features themselves give most of its odd part.
    """

    kind: ClassVar[str] = "waves"

    def terms(self, standard: Floats, gamma: float) -> Floats:
        rate = gamma / standard.shape[1]
        scaled = standard * np.float32(np.sqrt(2 * rate))
        fading = np.exp(np.einsum("ij,ij->i", standard, standard) * np.float32(-rate))[:, None]
        return np.hstack([scaled * fading, np.cos(scaled @ _signs(standard.shape[1])) / np.float32(np.sqrt(WAVES))])

    def roughness(self, width: int, gamma: float) -> Floats:
        return np.eye(width + WAVES)

    def add_to_graph(self, graph: Nodes, standard: str, width: int, gamma: float) -> str:
        scaled = graph.op("Mul", standard, np.sqrt(2 * gamma / width))
        fading = graph.op("Exp", graph.op("Mul", graph.op("ReduceSumSquare", standard, [-1]), -gamma / width))
        signs = graph.op("Cast", _signs(width).astype(np.int8), to=1)  # to float
        waves = graph.op("Div", graph.op("Cos", graph.op("MatMul", scaled, signs)), np.sqrt(WAVES))
        return graph.op("Concat", graph.op("Mul", scaled, fading), waves, axis=1)


BASES: dict[str, Any] = {it.kind: it for it in (Support, Waves)}


def distances(left: Floats, right: Floats) -> Floats:
    """The mean squared difference of each pair of rows."""
    apart = left @ right.T
    apart *= -2
    apart += np.einsum("ij,ij->i", left, left)[:, None]
    apart += np.einsum("ij,ij->i", right, right)[None, :]
    apart /= left.shape[1]
    return np.maximum(apart, 0, out=apart)


def rbf(apart: Floats, gamma: float) -> Floats:
    """Overwrites `apart`."""
    apart *= -gamma
    return np.exp(apart, out=apart)


@cache
def _signs(width: int) -> Floats:
    # From a hash, since NumPy may change its random streams and a stored model must not.
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(b"waves").digest(width * WAVES // 8), dtype=np.uint8))
    return bits.reshape(width, WAVES).astype(np.float32) * 2 - 1


@dataclass(frozen=True)
class KernelRidge:
    mean: Floats
    scale: Floats
    basis: Basis
    weights: Floats  # (terms, outputs)
    gamma: float  # multiplies the mean squared difference between standardised features
    first_column: int = 0

    def standardise(self, features: Array) -> Floats:
        own = features[:, self.first_column : self.first_column + len(self.mean)]
        standard = np.asarray(own, dtype=np.float32) - self.mean
        standard /= self.scale
        return np.clip(standard, -CLIP, CLIP, out=standard)

    def terms(self, features: Array) -> Floats:
        return self.basis.terms(self.standardise(features), self.gamma)

    def scores(self, features: Array) -> Floats:
        return self.terms(features) @ self.weights.astype(np.float64)

    def add_to_graph(self, graph: Nodes, features: str) -> str:
        own = graph.op("Slice", features, [self.first_column], [self.first_column + len(self.mean)], [1])
        standard = graph.op("Clip", graph.op("Div", graph.op("Sub", own, self.mean), self.scale), -CLIP, CLIP)
        return graph.op("MatMul", self.basis.add_to_graph(graph, standard, len(self.mean), self.gamma), self.weights)


def standardiser(features: Array, rows: Ints, first_column: int = 0) -> KernelRidge:
    """A ridge with no weights yet."""
    mean = sum(features[rows[it]].sum(axis=0, dtype=np.float64) for it in blocks(len(rows))) / len(rows)
    mean = np.asarray(mean, dtype=np.float32)
    squares = sum(np.square(features[rows[it]] - mean).sum(axis=0, dtype=np.float64) for it in blocks(len(rows)))
    variance = np.asarray(squares) / len(rows)
    scale = np.sqrt(variance + 1e-6 * variance.mean() + 1e-12).astype(np.float32)
    return KernelRidge(mean, scale, Waves(), np.empty(0), 0.0, first_column)
