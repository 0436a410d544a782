"""The head for a block of table columns: a region's measures, or clinical data."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.graphs import Graph
from foldwise.jobs.tensors import State
from foldwise.models.contract import Fit, Look, TrainingPart
from foldwise.stats.table_ridge import CLIP, FOLDS, ColumnScaling, TableRidge, fit_table
from foldwise.words import tr


@dataclass(frozen=True)
class TableHead:
    ridge: TableRidge

    def scores(self, block: Array) -> Floats:
        return self.ridge.scores(block)

    def drops(self, look: Look, block: str) -> Floats:
        """No place in a picture changes a column."""
        return np.zeros(len(self.ridge.offset))

    def add_to_graph(self, graph: Graph, block: str) -> str:
        return self.ridge.add_to_graph(graph, block)

    def describe(self, inputs: str) -> str:
        said = tr(
            "an average of ridge regressions on {inputs}, standardised, clipped at {clip:g} SD and, where inner "
            "validation favoured it, weighted by their correlation with the label",
            inputs=inputs,
            clip=CLIP,
        )
        return tr("{method}, with random Fourier features", method=said) if self.ridge.waves.any() else said

    def state(self) -> State:
        tensors = vars(self.ridge) | vars(self.ridge.scaling)
        return {"kind": "table"}, {name: it for name, it in tensors.items() if name != "scaling"}


def load_head(settings: dict[str, Any], tensors: dict[str, Array], device: str) -> TableHead:
    return TableHead(TableRidge(ColumnScaling(tensors.pop("mean"), tensors.pop("inverse")), **tensors))


@dataclass(frozen=True)
class TableLearner:
    seed: int = 0
    can_use_gpu: ClassVar[bool] = False

    def fit(self, block: Array, part: TrainingPart) -> Fit:
        from foldwise.stats.inner_folds import inner_folds

        folds = inner_folds(part.strata, part.units, self.seed, FOLDS)
        ridge, held_out = fit_table(
            part.without_rare_columns(block),
            part.truth,
            folds,
            part.target.design,
            part.target.loss,
            self.seed,
            part.target.newton_step,
        )
        return Fit(TableHead(ridge), np.arange(len(held_out)), held_out)
