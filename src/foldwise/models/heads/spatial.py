"""A head on features that keep their place."""

from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.embeddings.occlusion import WINDOWS_A_SIDE, as_heat, windows
from foldwise.embeddings.resampling import WHOLE, Window
from foldwise.graphs import Graph
from foldwise.jobs.tensors import State
from foldwise.models.contract import Fit, Look, TrainingPart
from foldwise.stats.spatial_ridge import PlacedRidge
from foldwise.words import tr

FEWEST_UNITS = 30  # fewer cannot tell where to look

# Few, and the middle first, so that the folds tend to agree: each further closer look costs a pass over the pictures.
HALVES = [(it / 8, it / 8 + 1 / 2) for it in (2, 0, 4, 1, 3)]
THIRDS = [(it / 6, it / 6 + 1 / 3) for it in (2, 0, 4, 1, 3)]
WINDOWS = [
    (*rows, *columns)
    for spans in ((HALVES, HALVES), (HALVES, [(0.0, 1.0)]), ([(0.0, 1.0)], HALVES), (THIRDS, THIRDS))
    for rows, columns in product(*spans)
]
MOST = 0.8  # of the signal


def shares_in_windows(signal: Floats) -> Floats:
    """Of a (rows, columns) map, in each of WINDOWS."""

    def inside(side: int, start: float, stop: float) -> Floats:
        return np.diff(np.arange(side + 1).clip(start * side, stop * side))

    sums = [inside(len(signal), *it[:2]) @ signal @ inside(signal.shape[1], *it[2:]) for it in WINDOWS]
    return np.asarray(np.array(sums) / (signal.sum() + 1e-30))


def window_with_most(signal: Floats) -> Window:
    """The first that holds most of the signal, or else the whole picture."""
    return next((it for it, share in zip(WINDOWS, shares_in_windows(signal), strict=True) if share >= MOST), WHOLE)


@dataclass(frozen=True)
class SpatialHead:
    ridge: PlacedRidge

    def scores(self, block: Array) -> Floats:
        return self.ridge.scores(block)

    def drops(self, look: Look, block: str) -> Floats:
        """How far the scores fall when the places under each window become what is usual there."""
        cells = look.whole(block)
        views, rows, columns = cells.shape[:3]
        shares = self.ridge.shares(cells).reshape(views, rows * columns, -1)
        return as_heat(windows(rows, columns).reshape(-1, rows * columns) @ shares)

    def signal(self, grid: tuple[int, ...]) -> Floats:
        """How much each place of a single picture counted in training."""
        return np.asarray(np.square(self.ridge.slopes).sum(axis=(1, 2)).reshape(grid))

    def emphasis(self, look: Look, block: str) -> Floats:
        """As `drops`, from 0 to 1: how much each window counted in training, whatever this sample shows."""
        views, rows, columns = look.whole(block).shape[:3]
        sizes = np.linalg.norm(self.ridge.slopes, axis=1).reshape(views, rows * columns, -1)
        sums = windows(rows, columns).reshape(-1, rows * columns) @ sizes + 1e-12
        return np.asarray((sums / sums.max(axis=(0, 1))).reshape(views, WINDOWS_A_SIDE, WINDOWS_A_SIDE, -1))

    def add_to_graph(self, graph: Graph, block: str) -> str:
        return self.ridge.add_to_graph(graph, block)

    def describe(self, inputs: str) -> str:
        return tr("ridge regression on {inputs}, with learnt spatial weights", inputs=inputs)

    def state(self) -> State:
        return {"kind": "layout"}, dict(vars(self.ridge))


def load_head(settings: dict[str, Any], tensors: dict[str, Array], device: str) -> SpatialHead:
    return SpatialHead(PlacedRidge(**tensors))


@dataclass(frozen=True)
class SpatialLearner:
    seed: int = 0
    can_use_gpu: ClassVar[bool] = False

    def fit(self, block: Array, part: TrainingPart) -> Fit | None:
        """None too when a first try adds too little to `part.rival`."""
        from foldwise.stats.ridge import Lesson
        from foldwise.stats.spatial import fit_placed  # not needed to predict

        if len(np.unique(part.units)) < FEWEST_UNITS:
            return None
        lesson = Lesson(part.rows, part.truth, part.units, part.strata, part.target.design, part.target.loss)
        if not (fit := fit_placed(block, lesson, self.seed, part.gains_from)):
            return None
        return Fit(SpatialHead(fit.model), np.arange(len(part.rows)), fit.held_out_scores, {"penalty": fit.penalty})
