"""A head for a measurement that adds up over the picture: a length, an area, a volume or a count."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.embeddings.covering import as_heat, windows
from foldwise.embeddings.onnx_graph import Graph
from foldwise.jobs.stored import State
from foldwise.models.contract import Fit, Look, TrainingPart
from foldwise.stats.projection import blocks
from foldwise.stats.tally import Tally
from foldwise.words import tr

INNER_FOLDS, FEWEST_UNITS = 3, 60
STEPS = 400


@dataclass(frozen=True)
class TallyHead:
    tally: Tally

    def scores(self, block: Array) -> Floats:
        return np.concatenate([self.tally.scores(block[it]) for it in blocks(len(block), 64)])

    def drops(self, look: Look, block: str) -> Floats:
        """How far the score falls when the places under each window count for nothing."""
        cells = look.whole(block)
        views, rows, columns = cells.shape[:3]
        shares = self.tally.shares(cells[None])[0].T
        lost = windows(rows, columns).reshape(-1, rows * columns) @ shares.reshape(views, rows * columns, -1)
        whole = shares.mean(axis=0)
        return as_heat(self.tally.read(whole) - self.tally.read((whole - lost / len(shares)).clip(min=0)))

    def add_to_graph(self, graph: Graph, block: str) -> str:
        return self.tally.add_to_graph(graph, block)

    def describe(self, inputs: str) -> str:
        return tr("small neural networks that sum a local density over {inputs}", inputs=inputs)

    def state(self) -> State:
        return {"kind": "tally"}, dict(vars(self.tally))


def load_head(settings: dict[str, Any], tensors: dict[str, Array], device: str) -> TallyHead:
    return TallyHead(Tally(**tensors))


@dataclass(frozen=True)
class TallyLearner:
    """One network for each inner fold, so that every training sample has a held-out score."""

    seed: int = 0
    can_use_gpu: ClassVar[bool] = False

    def fit(self, block: Array, part: TrainingPart) -> Fit | None:
        """None when the first network adds too little to `part.rival`."""
        from foldwise.stats.inner_folds import inner_folds  # not needed to predict
        from foldwise.stats.tally_training import train_tally

        if len(np.unique(part.units)) < FEWEST_UNITS:
            return None
        folds, values = (
            inner_folds(part.strata, part.units, self.seed, INNER_FOLDS),
            part.truth / (part.truth.std() or 1),
        )
        networks, held_out = [], np.zeros((len(folds), 1))
        for fold in range(INNER_FOLDS):
            own, tested = folds != fold, np.flatnonzero(folds == fold)
            networks.append(train_tally(block, part.rows[own], values[own], STEPS, self.seed * INNER_FOLDS + fold))
            for some in (tested[it] for it in blocks(len(tested), 64)):
                held_out[some] = networks[-1].scores(block[part.rows[some]]) + values[own].mean() - values.mean()
            if not fold and not part.gains_from(tested, held_out[tested]):
                return None
        head = TallyHead(Tally.together(networks))
        return Fit(head, np.arange(len(folds)), held_out, {"power": round(float(head.tally.power.mean()), 2)})
