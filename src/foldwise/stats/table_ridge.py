"""Ridge on a table's columns and on smooth functions of them. It holds no training row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array, Floats, Ints, Nodes, Working

CLIP = 4.0  # deviations
WAVES = 192
SHARPNESS = (0.0, 1.0, 3.0)  # how strongly columns are weighted by their relevance
PENALTIES = (0.02, 0.15, 1.0, 8.0)
FOLDS = 8
MOST_STEPS, SETTLED = 20, 0.01  # of Newton's, and the root mean square of a step that ends them
AVERAGED = 2  # for each sharpness


@dataclass(frozen=True)
class ColumnScaling:
    """A missing cell takes the column's mean, and a column that was constant counts for nothing."""

    mean: Floats
    inverse: Floats

    @classmethod
    def of(cls, table: Floats) -> "ColumnScaling":
        known = np.isfinite(table)
        count = np.maximum(known.sum(axis=0), 1)
        mean = np.where(known, table, 0).sum(axis=0, dtype=np.float64) / count
        spread = np.sqrt(np.square(np.where(known, table - mean, 0)).sum(axis=0) / count)
        # A rare category must not be blown up into an outlier.
        spread = np.where(spread > 1e-7 * np.abs(mean), spread, 0)
        spread = np.where((spread > 0) & np.isin(table, (0, 1)).all(axis=0), 0.5, spread)
        return cls(mean.astype(np.float32), np.divide(1, spread, out=0 * spread, where=spread > 0).astype(np.float32))

    def __call__(self, table: Floats) -> Floats:
        return np.clip(np.nan_to_num((table - self.mean) * self.inverse), -CLIP, CLIP)

    def add_to_graph(self, graph: Nodes, table: str) -> str:
        standard = graph.op("Mul", graph.op("Sub", table, self.mean), self.inverse)
        return graph.op("Clip", graph.op("Where", graph.op("IsNaN", standard), 0.0, standard), -CLIP, CLIP)


@dataclass(frozen=True)
class TableRidge:
    scaling: ColumnScaling
    lines: Floats  # (columns, outputs)
    directions: Floats  # (columns, waves)
    waves: Floats  # (2 × waves, outputs): for the cosines, and then the sines
    offset: Floats

    def scores(self, table: Floats) -> Floats:
        standard = self.scaling(table)
        return standard @ self.lines + _waves(standard @ self.directions) @ self.waves + self.offset

    def add_to_graph(self, graph: Nodes, table: str) -> str:
        standard = self.scaling.add_to_graph(graph, table)
        phases = graph.op("MatMul", standard, self.directions)
        waves = graph.op("Concat", graph.op("Cos", phases), graph.op("Sin", phases), axis=1)
        return graph.op(
            "Add", graph.op("Gemm", standard, self.lines, self.offset), graph.op("MatMul", waves, self.waves)
        )


Design = Callable[[Array], tuple[Floats, Floats]]


def fit_table(
    table: Floats,
    truth: Array,
    folds: Ints,
    design: Design,
    loss: Callable[[Floats, Array], float],
    seed: int,
    newton_step: Callable[[Array], Working | None] = lambda _: None,
) -> tuple[TableRidge, Floats]:
    """The model, and its held-out scores. Each inner fold fills, scales and weighs the columns anew."""
    targets, weights = design(truth)
    directions = np.random.default_rng(seed).normal(size=(table.shape[1], WAVES))
    # A single column has no others to be weighed against.
    sharpnesses = SHARPNESS if np.count_nonzero(ColumnScaling.of(table).inverse) > 1 else SHARPNESS[:1]
    everything = list(_candidates(table, targets, weights, directions, sharpnesses, newton_step(truth)))
    held_out = np.zeros((len(everything), *targets.shape))
    for test in (folds == it for it in np.unique(folds)):
        if not test.all():
            for scores, it in zip(
                held_out,
                _candidates(
                    table[~test], targets[~test], weights[~test], directions, sharpnesses, newton_step(truth[~test])
                ),
                strict=True,
            ):
                scores[test] = it.scores(table[test])
    # Held-out scores tell near settings apart only by luck, so the best few are averaged, each with the same say.
    best = np.argsort([loss(it, truth) for it in held_out], kind="stable")[: AVERAGED * len(sharpnesses)]
    spreads = held_out[best].std(axis=1).mean(axis=1) + 1e-9
    shares = spreads[0] / spreads / len(best)
    return _summed([everything[it] for it in best], shares), np.tensordot(shares, held_out[best], 1)


def _summed(models: list[TableRidge], shares: Floats) -> TableRidge:
    def weighed(name: str) -> Floats:
        return np.array([share * getattr(it, name) for it, share in zip(models, shares, strict=True)])

    waves = np.concatenate([np.concatenate(it) for it in np.split(weighed("waves"), 2, axis=1)])
    directions = np.hstack([it.directions for it in models])
    return TableRidge(models[0].scaling, weighed("lines").sum(axis=0), directions, waves, weighed("offset").sum(axis=0))


def _waves(phases: Floats) -> Floats:
    return np.hstack([np.cos(phases), np.sin(phases)])


def _candidates(
    table: Floats,
    targets: Floats,
    weights: Floats,
    directions: Floats,
    sharpnesses: tuple[float, ...],
    step: Working | None,
) -> Iterator[TableRidge]:
    scaling = ColumnScaling.of(table)
    standard = scaling(table).astype(np.float64)
    relevance = _relevance(standard, targets)
    for sharpness in sharpnesses:
        shares = (scaling.inverse > 0) * relevance**sharpness
        shares = np.sqrt(shares / max(shares.sum(), 1e-300))
        own = directions * shares[:, None]
        terms = np.hstack([standard * shares, _waves(standard @ own) / np.sqrt(WAVES)])
        blank = TableRidge(scaling, np.empty(0), own.astype(np.float32), np.empty(0), np.empty(0))
        for used in (len(shares),) if step else (len(shares), terms.shape[1]):
            for solved, offset in (
                _by_steps(terms[:, :used], step) if step else _ridges(terms[:, :used], targets, weights)
            ):
                lines, waves = np.split(np.pad(solved, ((0, terms.shape[1] - used), (0, 0))), [len(shares)])
                yield replace(blank, lines=lines * shares[:, None], waves=waves / np.sqrt(WAVES), offset=offset)


def _relevance(standard: Floats, targets: Floats) -> Floats:
    """Each column's squared correlation with the outputs. The largest for an output counts alike for all."""
    centred = np.nan_to_num(targets)
    shared = np.square(standard.T @ centred) / (np.square(standard).sum(axis=0)[:, None] + 1e-9)
    shared /= np.square(centred).sum(axis=0) + 1e-9
    return shared.max(axis=1) + 1 / len(standard)


def _ridges(terms: Floats, targets: Floats, weights: Floats) -> Iterator[tuple[Floats, Floats]]:
    """For each penalty, the terms' weights and the offset. A target of NaN takes no part in its own column."""
    from foldwise.stats.ridge import known_patterns  # SciPy is not needed to predict

    solved = np.zeros((len(PENALTIES), terms.shape[1], targets.shape[1]))
    offsets = np.zeros((len(PENALTIES), targets.shape[1]))
    for rows, columns in known_patterns(targets):
        centre, roots = np.average(terms[rows], axis=0, weights=weights[rows]), np.sqrt(weights[rows])[:, None]
        own, wanted = (terms[rows] - centre) * roots, targets[np.ix_(rows, columns)] * roots
        is_dual = len(own) < own.shape[1]
        products = own @ own.T if is_dual else own.T @ own
        for at, penalty in enumerate(PENALTIES):
            found = np.linalg.solve(products + penalty * np.eye(len(products)), wanted if is_dual else own.T @ wanted)
            solved[at][:, columns] = own.T @ found if is_dual else found
            offsets[at, columns] = -centre @ solved[at][:, columns]
    return zip(solved, offsets, strict=True)


def _by_steps(terms: Floats, step: Working) -> Iterator[tuple[Floats, Floats]]:
    """The same for a likelihood, which has no offset. Each fit starts from that of the next larger penalty."""
    scores = np.zeros((len(terms), 1))
    for penalty in PENALTIES[::-1]:
        for _ in range(MOST_STEPS):
            targets, weights = step(scores)
            weighed = (terms - np.average(terms, axis=0, weights=weights)).T * weights
            solved = np.linalg.solve(weighed @ terms + penalty * np.eye(len(weighed)), weighed @ targets)
            scores, before = terms @ solved, scores
            if np.std(scores - before) < SETTLED:
                break
        yield solved, np.zeros(1)
