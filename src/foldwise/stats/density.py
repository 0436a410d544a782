"""Where the training samples lie in feature space."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from foldwise.arrays import Array, Floats, Ints, Nodes
from foldwise.stats.gaussians import Mixture
from foldwise.stats.projection import Scaling, blocks, main_directions, some_rows

MOST_ROWS = 6000
MOST_DIRECTIONS = 256
ROWS_PER_DIRECTION = 6
MIXTURE_DIRECTIONS = 16
SHRINKAGE = 0.1  # of the mean variance along the directions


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
    def fit(cls, features: Floats, labels: Ints, rows: Ints, seed: int) -> "Density":
        from foldwise.stats.mixture import fit_mixture  # slow to load, and not needed to predict

        rows = rows[some_rows(len(rows), MOST_ROWS, seed)]
        sample = features[rows]
        scaling = Scaling.of(sample)
        scaled = scaling(sample)
        directions = main_directions(scaled, int(np.clip(len(rows) // ROWS_PER_DIRECTION, 2, MOST_DIRECTIONS)), seed)
        along, rest = _split(scaled, directions)
        spread = along.var(axis=0)
        rest_variance = rest.mean() / max(len(directions) - len(spread), 1)
        variances = np.append(spread, rest_variance).clip(min=1e-3)

        one_hot = labels[rows, None] == np.unique(labels[rows])
        shares = one_hot.mean(axis=0)
        # The directions are uncorrelated, so ridge regression needs no solver.
        slopes = along.T @ (one_hot - shares) / len(rows) / (variances[:-1] + SHRINKAGE * spread.mean())[:, None]
        main = along[:, :MIXTURE_DIRECTIONS]
        mixture = fit_mixture(main, seed=seed, max_components=6, starts=1, max_axes=MIXTURE_DIRECTIONS)
        return cls(scaling.centre, scaling.scale, directions, variances, np.vstack([slopes, shares]), mixture)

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

    def places(self, features: Floats) -> Floats:
        """(samples, 2), along the two main directions."""
        scaling, plane = Scaling(self.centre, self.scale), self.directions[:, :2]
        places = np.concatenate([scaling(features[some]) @ plane for some in blocks(len(features))])
        return np.pad(places, ((0, 0), (0, 2 - plane.shape[1])))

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
