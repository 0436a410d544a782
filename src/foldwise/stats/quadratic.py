"""A fitted ridge regression on features and on the products of their principal components."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array, Floats, Ints, Nodes
from foldwise.stats.aggregates import shared_directions
from foldwise.stats.projection import blocks, some_rows

CLIP = 8.0  # deviations: a feature that was constant in training must not outvote all others
COMPONENTS, CURVATURE = 64, 0.5  # the products' say, beside that of the features themselves
ROWS_FOR_COMPONENTS = 6000


@dataclass(frozen=True)
class Terms:
    """A constant, the standardised features, and the product of each pair of their leading principal components.

    The products give nearly all that an RBF kernel adds to a linear model, and need no training sample.
    """

    mean: Floats
    scale: Floats
    directions: Floats  # (features, components)
    first_column: int = 0

    @classmethod
    def of(cls, features: Array, rows: Ints, units: Ints, seed: int, first_column: int = 0) -> "Terms":
        """`units` belong to `rows`. `features` start at `first_column` of the block that will be scored."""
        blank, some = cls(*moments(features, rows), np.empty(0)), some_rows(len(rows), ROWS_FOR_COMPONENTS, seed)
        directions = shared_directions(blank.standardise(features[rows[some]]), units[some], COMPONENTS, seed)
        return replace(blank, directions=directions, first_column=first_column)

    def standardise(self, features: Array) -> Floats:
        return standardised(features[:, self.first_column : self.first_column + len(self.mean)], self.mean, self.scale)

    def __call__(self, features: Array) -> Floats:
        rows, (left, right, factors) = self.expand(features), pairs(self.directions.shape[1])
        products = rows.along.take(left, axis=1) * rows.along.take(right, axis=1) * factors
        return np.hstack([np.ones((len(products), 1), dtype=np.float32), rows.linear, products])

    def expand(self, features: Array) -> "Expansion":
        linear = self.standardise(features)
        # A usual sample gets a length of 1 and none more than √2, so that the products of a strange one stay small.
        linear /= np.sqrt((np.einsum("ij,ij->i", linear, linear) + linear.shape[1]) / 2)[:, None]
        return Expansion(linear, linear @ self.directions)

    def add_to_graph(self, graph: Nodes, features: str) -> str:
        op, width, (left, right, factors) = graph.op, len(self.mean), pairs(self.directions.shape[1])
        own = op("Slice", features, [self.first_column], [self.first_column + width], [1])
        standard = op("Clip", op("Div", op("Sub", own, self.mean), self.scale), -CLIP, CLIP)
        lengths = op("Sqrt", op("Div", op("Add", op("ReduceSumSquare", standard, [-1]), float(width)), 2.0))
        along = op("MatMul", short := op("Div", standard, lengths), self.directions)
        products = op("Mul", op("Mul", op("Gather", along, left, axis=1), op("Gather", along, right, axis=1)), factors)
        return op("Pad", op("Concat", short, products, axis=1), [0, 1, 0, 0], 1.0)


@dataclass(frozen=True)
class Expansion:
    """Some samples' terms, with the products not yet multiplied out, which a fit never needs."""

    linear: Floats
    along: Floats  # the principal components

    def kernel(self) -> Floats:
        """The terms times their transpose."""
        kernel = self.linear @ self.linear.T
        for some in blocks(len(kernel), 256):
            kernel[some] += 1 + np.float32(CURVATURE) * np.square(self.along[some] @ self.along.T)
        return kernel

    def weights(self, dual: Floats) -> Floats:
        """The terms' transpose times `dual`."""
        left, right, factors = pairs(self.along.shape[1])
        products = [((self.along.T * it) @ self.along)[left, right] * factors for it in dual.T]
        return np.vstack([dual.sum(axis=0), (dual.T @ self.linear).T, np.transpose(products)])


@dataclass(frozen=True)
class QuadraticRidge:
    terms: Terms
    weights: Floats  # (terms, outputs)

    def scores(self, features: Array) -> Floats:
        return self.terms(features) @ self.weights.astype(np.float64)

    def add_to_graph(self, graph: Nodes, features: str) -> str:
        return graph.op("MatMul", self.terms.add_to_graph(graph, features), self.weights)


def pairs(components: int) -> tuple[Ints, Ints, Floats]:
    """Each pair stands once, with a factor that makes it count for both of its orders."""
    left, right = np.triu_indices(components)
    return left, right, np.sqrt(CURVATURE * (1 + (left != right)), dtype=np.float32)


def moments(features: Array, rows: Ints) -> tuple[Floats, Floats]:
    """The mean and the deviation of `rows`, which are read a few at a time."""
    lots = [rows[it] for it in blocks(len(rows), 256)]
    mean = np.asarray(sum(features[it].sum(axis=0, dtype=np.float64) for it in lots) / len(rows), dtype=np.float32)
    variance = np.sum([np.square(features[it] - mean).sum(axis=0) for it in lots], axis=0, dtype=np.float64) / len(rows)
    return mean, np.sqrt(variance + 1e-6 * variance.mean() + 1e-12).astype(np.float32)


def standardised(features: Array, mean: Floats, scale: Floats) -> Floats:
    standard = np.asarray(features, dtype=np.float32) - mean
    standard /= scale
    return np.clip(standard, -CLIP, CLIP, out=standard)
