"""A fitted Gaussian mixture."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from foldwise.arrays import Array, Floats, Ints, Nodes

ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Mixture:
    """A mixture along the leading principal axes, times one round Gaussian across all the other directions."""

    centre: Floats  # (columns,)
    axes: Floats  # (axes, columns), orthonormal
    weights: Floats  # (components,)
    means: Floats  # (components, axes)
    whiteners: Floats  # (components, axes, axes): Cholesky factors of the precisions
    rest_variance: Floats  # (1,)
    bic: Floats  # (counts tried, starts): row i is for i + 1 components

    @property
    def log_constants(self) -> Floats:
        """Each component's weighted log density at its own mean."""
        count, columns = self.axes.shape
        constant = np.log(self.weights) + np.log(np.diagonal(self.whiteners, axis1=1, axis2=2)).sum(axis=1)
        return constant - (columns * np.log(2 * np.pi) + (columns - count) * np.log(self.rest_variance)) / 2

    def log_likelihood(self, points: Floats) -> Floats:
        return np.logaddexp.reduce(self._joint(points), axis=1)

    def components(self, points: Floats) -> Ints:
        """Each point's most probable component."""
        return self._joint(points).argmax(axis=1)

    def tensors(self) -> dict[str, Array]:
        return {it.name: np.ascontiguousarray(getattr(self, it.name)) for it in fields(self)}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array]) -> "Mixture":
        return cls(**{it.name: tensors[it.name] for it in fields(cls)})

    def add_to_graph(self, graph: Nodes, points: str) -> str:
        """`log_likelihood`, as one column."""
        centred = graph.op("Sub", points, self.centre)
        along = graph.op("MatMul", centred, self.axes.T)
        rest = graph.op("ReduceSumSquare", graph.op("Sub", centred, graph.op("MatMul", along, self.axes)), [-1])
        whitened = graph.op("MatMul", graph.op("Sub", along, self.means[:, None]), self.whiteners)
        distances = graph.op("Transpose", graph.op("ReduceSumSquare", whitened, [2], keepdims=0))
        distances = graph.op("Add", distances, graph.op("Div", rest, self.rest_variance))
        return graph.op("ReduceLogSumExp", graph.op("Sub", self.log_constants, graph.op("Mul", distances, 0.5)), [1])

    def _joint(self, points: Floats) -> Floats:
        """The log density of each point and component together."""
        joint = np.empty((len(points), len(self.weights)))
        for start in range(0, len(points), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            along, rest = project(points[rows] - self.centre, self.axes)
            distances = (((along - self.means[:, None]) @ self.whiteners) ** 2).sum(axis=2).T
            joint[rows] = self.log_constants - (distances + rest[:, None] / self.rest_variance) / 2
        return joint


def project(centred: Floats, axes: Floats) -> tuple[Floats, Floats]:
    """Coordinates along the axes, and the squared distance that they leave out."""
    along = centred @ axes.T
    return along, np.maximum(np.einsum("ij,ij->i", centred, centred) - (along**2).sum(axis=1), 0)
