"""The head for cases in which one image or tile in many shows the disease: a case scores as its worst one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from foldwise.arrays import Array, Floats, Ints
from foldwise.graphs import Graph
from foldwise.jobs.retired import KernelRidge
from foldwise.jobs.tensors import State
from foldwise.models.contract import Fit, Look, TrainingPart
from foldwise.models.heads import ridge
from foldwise.stats.projection import BLOCK, blocks
from foldwise.stats.quadratic import QuadraticRidge, Terms
from foldwise.words import tr

if TYPE_CHECKING:
    from foldwise.stats.inner_folds import CrossFitter

PENALTY = 1.0
REFITS = 4
MOST_INSTANCES = 40_000  # of a larger training part, whole cases are drawn


@dataclass(frozen=True)
class InstanceHead:
    """Its block holds a bag for each case: an array, or what gives one, with a row for each instance."""

    instance: QuadraticRidge | KernelRidge
    slopes: Floats  # for each output, of its highest instance. Negative where that one speaks against the output
    offsets: Floats

    def scores(self, block: Array) -> Floats:
        sizes, scores = np.array([len(it) for it in block]), np.zeros((len(block), len(self.slopes)))
        if sizes.any():
            each = np.concatenate([self.instance.scores(it) for it in in_lots(block)])
            scores[sizes > 0] = _highest(each, sizes[sizes > 0]) * self.slopes + self.offsets
        return scores

    @property
    def of_one(self) -> ridge.RidgeHead:
        """For a case of one instance, but for the offsets."""
        return ridge.RidgeHead(replace(self.instance, weights=self.instance.weights * self.slopes))

    def drops(self, look: Look, block: str) -> Floats:
        return self.of_one.drops(look, block)

    def add_to_graph(self, graph: Graph, block: str) -> str:
        nothing = np.full((1, len(self.slopes)), -np.inf)
        highest = graph.op(
            "ReduceMax", graph.op("Concat", self.instance.add_to_graph(graph, block), nothing, axis=0), [0]
        )
        scores = graph.op("Add", graph.op("Mul", highest, self.slopes), self.offsets)
        return graph.op("Where", graph.op("IsInf", highest), 0.0, scores)

    def describe(self, inputs: str) -> str:
        return tr("max-pooled multiple-instance {method}", method=self.of_one.describe(inputs))

    def state(self) -> State:
        settings, tensors = ridge.RidgeHead(self.instance).state()
        return {"kind": "instances", "instance": settings}, tensors | {"slopes": self.slopes, "offsets": self.offsets}


def load_head(settings: dict[str, Any], tensors: dict[str, Array], device: str) -> InstanceHead:
    slopes, offsets = tensors.pop("slopes"), tensors.pop("offsets")
    return InstanceHead(ridge.load_head(settings["instance"], tensors, device).ridge, slopes, offsets)


@dataclass(frozen=True)
class InstanceLearner:
    """Every instance starts with its case's label. Then only each case's highest keeps it, and the fit is repeated."""

    seed: int = 0
    can_use_gpu: ClassVar[bool] = False

    def fit(self, block: Array, part: TrainingPart) -> Fit | None:
        from foldwise.stats.inner_folds import CrossFitter, inner_folds

        sizes = np.array([len(it) for it in block[part.rows]])
        drawn = np.random.default_rng(self.seed).permutation(len(sizes))
        some = np.sort(drawn[np.cumsum(sizes[drawn]) <= MOST_INSTANCES])
        filled = some[sizes[some] > 0]
        if (
            len(np.unique(part.units[filled])) < 4
            or not part.hides(filled)
            or not part.target.varies(part.truth[filled])
        ):
            return None
        instances, sizes = np.concatenate(list(block[part.rows[filled]])), sizes[filled]
        model = Terms.of(instances, np.arange(len(instances)), np.repeat(part.units[filled], sizes), self.seed)
        terms = np.empty((len(instances), model(instances[:1]).shape[1]), dtype=np.float32)
        for lot in blocks(len(instances)):
            terms[lot] = model(instances[lot])
        del instances
        folds = inner_folds(part.strata[filled], part.units[filled], self.seed)
        fitter, wanted = CrossFitter(terms, np.repeat(folds, sizes), PENALTY), part.target.design(part.truth[filled])[0]

        # One odd instance may speak for an output, as for "infected", or against it, as for "clear".
        both = np.hstack([wanted, -wanted])
        targets, highest = _refitted(fitter, both, sizes)
        centred, known = highest - highest.mean(axis=0), np.nan_to_num(both)
        shared = (centred * known).sum(axis=0)
        slopes = np.maximum(shared, 0) / (np.square(centred).sum(axis=0) + 1e-12)
        against = np.subtract(*np.split(slopes * shared, 2)) < 0
        kept = np.arange(len(against)) + len(against) * against
        slopes = slopes[kept] * np.where(against, -1, 1)
        head = InstanceHead(
            QuadraticRidge(model, fitter.weights(targets[:, kept])), slopes, -slopes * highest[:, kept].mean(axis=0)
        )
        held_out = np.zeros((len(some), len(slopes)))
        held_out[np.searchsorted(some, filled)] = centred[:, kept] * slopes
        return Fit(head, some, held_out)


def in_lots(bags: Array) -> Iterator[Floats]:
    """The instances of these cases, in order, a few thousand at a time."""
    starts = np.cumsum([0, *map(len, bags)])[:-1]
    for some in np.split(bags, np.flatnonzero(np.diff(starts // BLOCK)) + 1):
        instances = np.concatenate(list(some))
        yield from (instances[it] for it in blocks(len(instances)))


def _highest(scores: Floats, sizes: Ints) -> Floats:
    return np.maximum.reduceat(scores, np.cumsum(sizes) - sizes, axis=0)


def _refitted(fitter: "CrossFitter", wanted: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """The instances' last targets, and each case's highest held-out score under them."""
    cases = np.repeat(np.arange(len(sizes)), sizes)
    above = (wanted - np.nanmin(wanted, axis=0, initial=0))[cases]
    chosen = np.ones(above.shape, dtype=bool)
    for _ in range(1 + REFITS):
        targets = above * chosen
        targets = np.nan_to_num(targets - np.nansum(targets, axis=0) / np.maximum(np.isfinite(targets).sum(axis=0), 1))
        scores = fitter.held_out(targets)
        highest = _highest(scores, sizes)
        chosen = scores == highest[cases]
    return targets, highest
