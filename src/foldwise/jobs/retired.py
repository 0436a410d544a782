"""The arithmetic of heads that are no longer trained, and which stored models of formats 1 to 3 still need."""

import hashlib
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from foldwise.arrays import Array, Floats, Nodes
from foldwise.jobs.tensors import State
from foldwise.stats.projection import blocks, distances, rbf
from foldwise.stats.quadratic import CLIP, standardised
from foldwise.stats.table_ridge import ColumnScaling
from foldwise.words import tr

LEVELS = np.sinh(np.linspace(-1.9, 1.9, 16)).astype(np.float32) * np.float32(1.15)
PAIRS = np.stack(np.meshgrid(LEVELS, LEVELS, indexing="ij"), axis=-1).reshape(-1, 2)  # the two values in each byte
WAVES = 2048
MEASURES_WITH_CLINICAL = "measures with clinical columns"
# Each of these heads read every so many values of a block, and then the clinical columns.
JOINED = {
    MEASURES_WITH_CLINICAL: ("measures of the region", 1),
    "image with clinical columns": ("backbone", 1),
    "layout with clinical columns": ("layout", 3),
}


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

    def state(self) -> State:
        """For `adapt`, which stores such a model again."""
        tensors = {name: it for name, it in vars(self).items() if isinstance(it, np.ndarray)}
        return {"kind": "ridge", "basis": "kernel", "gamma": self.gamma, "first_column": self.first_column}, tensors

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

    def describe(self, inputs: str) -> str:
        if self.support is None:
            return tr("RBF kernel ridge regression on {inputs}, approximated by random features", inputs=inputs)
        return tr("RBF kernel ridge regression on {inputs}", inputs=inputs)

    def _unpacked(self, rows: Array) -> Floats:
        if rows.dtype != np.uint8:
            return rows
        return PAIRS.take(rows, axis=0).reshape(len(rows), -1)[:, : len(self.mean)]


@dataclass(frozen=True)
class JointHead:
    """Each clinical column changes what the image means. Its block is the image's features, and then the columns."""

    image: KernelRidge  # for each output: a score, and how each column changes it
    scaling: ColumnScaling
    lines: Floats  # (columns, outputs)

    def scores(self, block: Array) -> Floats:
        standard = self.scaling(block[:, len(self.image.mean) :])
        each = self.image.scores(block).reshape(len(block), -1, self.lines.shape[1])
        return each[:, 0] + np.einsum("sc,sco->so", standard, each[:, 1:]) + standard @ self.lines

    def drops(self, look: Any, block: str) -> Floats:
        """Heat maps are left to the heads that read the image alone."""
        return np.zeros(self.lines.shape[1])

    def add_to_graph(self, graph: Nodes, block: str) -> str:
        op, width, (columns, outputs) = graph.op, len(self.image.mean), self.lines.shape
        standard = self.scaling.add_to_graph(graph, op("Slice", block, [width], [width + columns], [1]))
        each = op("Reshape", self.image.add_to_graph(graph, block), [-1, 1 + columns, outputs])
        factors = op("Unsqueeze", op("Pad", standard, [0, 1, 0, 0], 1.0), [1])
        return op("Add", op("Flatten", op("MatMul", factors, each)), op("MatMul", standard, self.lines))

    def describe(self, inputs: str) -> str:
        return tr("{method}, and interactions with the clinical variables", method=self.image.describe(inputs))

    def state(self) -> State:
        image, tensors = self.image.state()
        own = {"centre": self.scaling.mean, "inverse": self.scaling.inverse, "lines": self.lines}
        return {"kind": "joint", "image": image}, tensors | own


def load_head(settings: dict[str, Any], tensors: dict[str, Array], device: str) -> JointHead:
    scaling, lines = ColumnScaling(tensors.pop("centre"), tensors.pop("inverse")), tensors.pop("lines")
    return JointHead(KernelRidge.from_state(settings["image"], tensors), scaling, lines)


@cache
def _signs(width: int) -> Floats:
    # From a hash, since NumPy may change its random streams and a stored model must not.
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(b"waves").digest(width * WAVES // 8), dtype=np.uint8))
    return bits.reshape(width, WAVES).astype(np.float32) * 2 - 1
