"""Where the training samples lie in feature space, as a fitted Gaussian mixture."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from foldwise.arrays import Array, Floats, Ints, Nodes
from foldwise.stats.aggregates import FEWEST_PATIENTS, shared_directions
from foldwise.stats.projection import Scaling, blocks, some_rows

ROWS_AT_ONCE = 2048

MOST_ROWS = 6000
MOST_DIRECTIONS = 256
MIXTURE_DIRECTIONS = 16
SHRINKAGE = 0.1  # of the mean variance along the directions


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


@dataclass(frozen=True)
class Density:
    """A Gaussian mixture along the main directions, one Gaussian along the lesser ones, and a round one for the rest.

    Most of what sets a strange picture apart is in that rest: the part which no training direction explains.
    """

    centre: Floats
    scale: Floats
    directions: Floats  # (columns, directions)
    variances: Floats  # along each direction, then of the rest
    class_weights: Floats  # (directions + 1, classes): a linear fit to the one-hot labels
    mixture: Mixture

    @classmethod
    def fit(cls, features: Floats, labels: Ints, units: Ints, rows: Ints, seed: int) -> "Density":
        """It is stored with the model, so no direction, class or component rests on fewer than ten patients."""
        rows = rows[some_rows(len(rows), MOST_ROWS, seed)]
        sample = features[rows]
        scaling = Scaling.of(sample)
        scaled = scaling(sample)
        directions = shared_directions(scaled, units[rows], MOST_DIRECTIONS, seed)
        along, rest = _split(scaled, directions)
        spread = along.var(axis=0)
        rest_variance = rest.mean() / max(len(directions) - len(spread), 1)
        variances = np.append(spread, rest_variance).clip(min=1e-3)

        class_weights = _class_fit(along, labels[rows], units[rows], variances[:-1] + SHRINKAGE * spread.mean())
        mixture = _mixture(along[:, :MIXTURE_DIRECTIONS], units[rows], seed)
        return cls(scaling.centre, scaling.scale, directions, variances, class_weights, mixture)

    def measure(self, features: Floats, rows: Ints | None = None) -> Floats:
        """(samples, 2): minus the log-likelihood for each column, up to a constant; and how ill the best class fits."""
        rows = np.arange(len(features)) if rows is None else rows
        result = np.empty((len(rows), 2))
        for some in blocks(len(rows)):
            along, rest = self._place(features[rows[some]])
            lesser = (along**2 / self.variances[:-1])[:, MIXTURE_DIRECTIONS:].sum(axis=1)
            surprise = (lesser + rest / self.variances[-1]) / 2
            surprise -= self.mixture.log_likelihood(along[:, :MIXTURE_DIRECTIONS])
            best_class = (along @ self.class_weights[:-1] + self.class_weights[-1]).max(axis=1)
            result[some] = np.column_stack([surprise / len(self.centre), 1 - best_class.clip(0, 1)])
        return result

    def add_to_graph(self, graph: Nodes, features: str) -> str:
        """As `measure`."""
        standard = graph.op("Div", graph.op("Sub", features, self.centre), self.scale)
        along = graph.op("MatMul", standard, self.directions)
        rest = graph.op("Sub", standard, graph.op("Gemm", along, self.directions, transB=1))
        is_lesser = np.arange(self.directions.shape[1]) >= MIXTURE_DIRECTIONS
        lesser = graph.op("Mul", along, is_lesser / np.sqrt(self.variances[:-1]))
        whitened = graph.op("Concat", lesser, graph.op("Div", rest, np.sqrt(self.variances[-1])), axis=1)
        surprise = graph.op("Mul", graph.op("ReduceSumSquare", whitened, [-1]), 0.5)
        main = graph.op("Slice", along, [0], [MIXTURE_DIRECTIONS], [1])
        surprise = graph.op("Sub", surprise, self.mixture.add_to_graph(graph, main))
        fits = graph.op("Gemm", along, self.class_weights[:-1], self.class_weights[-1])
        misfit = graph.op("Sub", 1.0, graph.op("Clip", graph.op("ReduceMax", fits, [1]), 0.0, 1.0))
        return graph.op("Concat", graph.op("Div", surprise, float(len(self.centre))), misfit, axis=1)

    def tensors(self) -> dict[str, Array]:
        own = {it.name: np.ascontiguousarray(getattr(self, it.name)) for it in fields(self)[:-1]}
        return own | {f"mixture_{name}": tensor for name, tensor in self.mixture.tensors().items()}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array]) -> "Density":
        mixture = Mixture.from_tensors({it.name: tensors[f"mixture_{it.name}"] for it in fields(Mixture)})
        return cls(**{it.name: tensors[it.name] for it in fields(cls)[:-1]}, mixture=mixture)

    def _place(self, features: Floats) -> tuple[Floats, Floats]:
        # In double precision, or the rest, a small difference of large sums, would change with the batch's size.
        scaled = Scaling(self.centre, self.scale)(features).astype(np.float64)
        return _split(scaled, self.directions.astype(np.float64))


def _split(scaled: Floats, directions: Floats) -> tuple[Floats, Floats]:
    along = scaled @ directions
    return along, np.maximum(np.einsum("ij,ij->i", scaled, scaled) - (along**2).sum(axis=1), 0)


def _patients(kinds: Ints, units: Ints) -> Ints:
    """For each kind, from 0."""
    return np.bincount(np.unique(np.column_stack([kinds, units]), axis=0)[:, 0])


def _class_fit(along: Floats, labels: Ints, units: Ints, variances: Floats) -> Floats:
    common = np.flatnonzero(_patients(labels, units) >= FEWEST_PATIENTS)
    if len(common) < 2:  # then every sample fits
        return np.vstack([np.zeros((len(variances), 1)), 1])
    one_hot, along = labels[np.isin(labels, common), None] == common, along[np.isin(labels, common)]
    shares = one_hot.mean(axis=0)
    # The directions are nearly uncorrelated, so ridge regression needs no solver.
    return np.vstack([along.T @ (one_hot - shares) / len(along) / variances[:, None], shares])


def _mixture(main: Floats, units: Ints, seed: int, most: int = 6) -> Mixture:
    from foldwise.stats.mixture import fit_mixture  # slow to load, and not needed to predict

    mixture = fit_mixture(main, seed=seed, max_components=most, starts=1, max_axes=MIXTURE_DIRECTIONS)
    count, patients = len(mixture.weights), _patients(mixture.components(main), units)
    is_shared = count == 1 or np.count_nonzero(patients >= FEWEST_PATIENTS) == count
    return mixture if is_shared else _mixture(main, units, seed, count - 1)
