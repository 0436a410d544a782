"""A head for a block that some cases lack. There, a second head answers from the case's other images."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.graphs import Graph
from foldwise.jobs.tensors import State
from foldwise.models.blend import Blend
from foldwise.models.contract import Fit, Head, Learner, Look, TrainingPart

OWN, STAND_IN = "own", "stand-in"


@dataclass(frozen=True)
class FallbackHead:
    """Its block is the own features, flattened, and then the stand-in's. Either may be NaN."""

    heads: dict[str, Head]
    shape: tuple[int, ...]  # of the own features
    outputs: int

    def scores(self, block: Array) -> Floats:
        scores, parts = np.zeros((len(block), self.outputs)), _parts(block, self.shape)
        for name in reversed(self.heads):
            if (present := _is_present(parts[name])).any():
                scores[present] = self.heads[name].scores(parts[name][present])
        return scores

    def drops(self, look: Look, block: str) -> Floats:
        return self.heads[OWN].drops(look, block)

    def add_to_graph(self, graph: Graph, block: str) -> str:
        width = int(np.prod(self.shape))
        spans, scores = {OWN: (0, width), STAND_IN: (width, 2**31)}, graph.op("Identity", np.zeros((1, self.outputs)))
        for name in reversed(self.heads):
            start, stop = spans[name]
            part = graph.op("Slice", block, [start], [stop], [1])
            own = self.heads[name].add_to_graph(
                graph, graph.op("Reshape", part, [-1, *self.shape]) if name == OWN else part
            )
            scores = graph.op("Where", graph.op("IsNaN", graph.op("Slice", part, [0], [1], [1])), scores, own)
        return scores

    def describe(self, inputs: str) -> str:
        return self.heads[OWN].describe(inputs)

    def state(self) -> State:
        settings, tensors = Blend(self.heads, {}).state()
        return {"kind": "gaps", "shape": self.shape, "outputs": self.outputs, **settings}, tensors


def load_head(settings: dict[str, Any], tensors: dict[str, Array], device: str) -> FallbackHead:
    heads = Blend.from_state(settings, tensors, device).heads
    return FallbackHead(
        {it: heads[it] for it in (OWN, STAND_IN) if it in heads}, tuple(settings["shape"]), settings["outputs"]
    )


@dataclass(frozen=True)
class FallbackLearner:
    own: Learner
    stand_in: Learner
    shape: tuple[int, ...]

    @property
    def can_use_gpu(self) -> bool:
        return self.own.can_use_gpu

    def fit(self, block: Array, part: TrainingPart) -> Fit | None:
        parts, outputs = _parts(block, self.shape), len(part.target.outputs)
        scores, is_scored = np.zeros((len(part.rows), outputs)), np.ones(len(part.rows), dtype=bool)
        fits: dict[str, Fit] = {}
        for name, learner in ((STAND_IN, self.stand_in), (OWN, self.own)):
            some = np.flatnonzero(_is_present(parts[name])[part.rows])
            own = part.take(some)
            if part.hides(some) and part.target.varies(own.truth) and (fit := learner.fit(parts[name], own)):
                fits[name], is_scored[some] = fit, False
                scores[some[fit.held_out]], is_scored[some[fit.held_out]] = fit.held_out_scores, True
        if OWN not in fits:
            return None
        head = FallbackHead({name: fits[name].head for name in reversed(fits)}, self.shape, outputs)
        return Fit(head, np.flatnonzero(is_scored), scores[is_scored], fits[OWN].chosen)


def _parts(block: Array, shape: tuple[int, ...]) -> dict[str, Floats]:
    own, stand_in = np.split(block, [int(np.prod(shape))], axis=1)
    return {OWN: own.reshape(len(block), *shape), STAND_IN: stand_in}


def _is_present(part: Floats) -> Array:
    return np.isfinite(part.reshape(len(part), -1)[:, 0])
