"""A network as a head. Those with names are rebuilt by torch; a user's own runs from its ONNX graph."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.extras import require_torch
from foldwise.graphs import Graph, on_each_core, open_session
from foldwise.jobs.tensors import State
from foldwise.models.contract import Head, Look
from foldwise.words import tr

GRAPH = "onnx_graph"  # its key among the stored tensors
# Each window spans two cells a side, and starts at every cell: 49 windows on a picture, 125 in a volume.
CELLS_A_SIDE = {2: 8, 3: 6}
LEAST_DROP = 1e-4


@dataclass(frozen=True)
class GraphHead:
    settings: dict[str, Any]
    tensors: dict[str, Array]

    def scores(self, block: Array) -> Floats:
        session = self._session
        rows = on_each_core(lambda it: session.run(None, {"pixels": it[None].astype(np.float32)})[0][0], block)
        return np.array(rows, dtype=np.float64).reshape(-1, len(self.settings["classes"]))

    def drops(self, look: Look, block: str) -> Floats:
        pixels = look.pixels()
        return occlusion(lambda views: self.scores(views.repeat(len(pixels), axis=1)), pixels, self.settings["link"])

    def add_to_graph(self, graph: Graph, block: str) -> str:
        import onnx

        return graph.include(onnx.load_from_string(self.tensors[GRAPH].tobytes()), block)

    def describe(self, inputs: str) -> str:
        return tr("a neural network trained on {inputs}", inputs=inputs)

    def state(self) -> State:
        return self.settings, self.tensors

    @cached_property
    def _session(self) -> Any:
        return open_session(self.tensors[GRAPH].tobytes(), threads=1)


def load_head(settings: dict[str, Any], tensors: dict[str, Array], device: str) -> Head:
    if GRAPH in tensors:
        return GraphHead(settings, tensors)
    require_torch("This model, a trained network,")
    from foldwise.models.neural.end_to_end import load_network

    return load_network(settings, tensors, device)


def occlusion(view_scores: Callable[[Array], Floats], pixels: Array, link: str) -> Floats:
    """(views, *size, outputs): the evidence that is lost when each window is covered.

    This asks only for scores, so it holds for any network. `view_scores` scores samples of a single view: a sample's
    embedding is its views' mean, so each is judged alone.
    """
    drops = np.array([_evidence(view_scores, np.asarray(view), link) for view in pixels])
    drops -= np.median(drops, axis=range(drops.ndim - 1))  # what covering any place would cost
    return drops * (np.abs(drops).max() > LEAST_DROP)


def _evidence(view_scores: Callable[[Array], Floats], view: Array, link: str) -> Floats:
    from scipy.ndimage import gaussian_filter

    *size, channels = view.shape
    cells = CELLS_A_SIDE[len(size)]
    windows = list(itertools.product(*(_spans(side, cells) for side in size)))
    fill = np.median(view.reshape(-1, channels), axis=0)
    covered = np.repeat(view[None], len(windows) + 1, axis=0)
    for copy, window in zip(covered[1:], windows, strict=True):
        copy[window] = fill
    scores = view_scores(covered[:, None])
    if link == "softmax":  # log-odds keep moving where a confident probability would stay at 1
        rest = np.where(np.eye(scores.shape[1], dtype=bool), -np.inf, scores[:, None])
        scores = scores - np.logaddexp.reduce(rest, axis=2)
    lost, visits = np.zeros((*size, scores.shape[1]), dtype=np.float32), np.zeros((*size, 1), dtype=np.float32)
    for window, drop in zip(windows, scores[0] - scores[1:], strict=True):
        lost[window] += drop
        visits[window] += 1
    return gaussian_filter(lost / visits, [*(side / cells / 2 for side in size), 0])


def _spans(side: int, cells: int) -> list[slice]:
    edges = np.unique(np.linspace(0, side, cells + 1).round().astype(int))
    return [slice(start, stop) for start, stop in zip(edges, edges[2:], strict=False)] or [slice(0, side)]
