"""The default head: ridge regression on a block of frozen features, and on products of their principal components."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.embeddings.occlusion import as_heat
from foldwise.graphs import Graph
from foldwise.jobs.retired import KernelRidge
from foldwise.jobs.tensors import State
from foldwise.models.contract import Fit, Look, TrainingPart
from foldwise.stats.projection import some_rows
from foldwise.stats.quadratic import QuadraticRidge, Terms
from foldwise.words import tr

QUICK_SAMPLES, QUICK_PENALTY = 4000, 1.0


@dataclass(frozen=True)
class RidgeHead:
    ridge: QuadraticRidge | KernelRidge

    def scores(self, block: Array) -> Floats:
        return self.ridge.scores(block)

    def drops(self, look: Look, block: str) -> Floats:
        whole, covered = look.whole(block), look.covered(block)
        scores = self.scores(np.vstack([whole, covered.reshape(-1, len(whole))]))
        return as_heat((scores[0] - scores[1:]).reshape(*covered.shape[:2], -1))

    def add_to_graph(self, graph: Graph, block: str) -> str:
        return self.ridge.add_to_graph(graph, block)

    def describe(self, inputs: str) -> str:
        if isinstance(self.ridge, KernelRidge):
            return self.ridge.describe(inputs)
        return tr(
            "ridge regression on {inputs}, with quadratic terms in the leading principal components", inputs=inputs
        )

    def state(self) -> State:
        if isinstance(self.ridge, KernelRidge):
            return self.ridge.state()
        tensors = vars(self.ridge.terms) | {"weights": self.ridge.weights}
        return {"kind": "ridge", "basis": "quadratic", "first_column": tensors.pop("first_column")}, tensors


def load_head(settings: dict[str, Any], tensors: dict[str, Array], device: str) -> RidgeHead:
    if settings["basis"] != "quadratic":
        return RidgeHead(KernelRidge.from_state(settings, tensors))
    weights = tensors.pop("weights")
    return RidgeHead(QuadraticRidge(Terms(**tensors, first_column=settings["first_column"]), weights))


@dataclass(frozen=True)
class RidgeLearner:
    seed: int = 0
    channels: int = 1  # the block's columns are this many whole descriptions of a sample, of which one is chosen
    quick: bool = False  # for side checks: a middling penalty instead of a tuned one, and a sample of a very large set
    can_use_gpu: ClassVar[bool] = False

    def fit(self, block: Array, part: TrainingPart) -> Fit:
        from foldwise.stats.ridge import EXACT_SAMPLES, PENALTIES, Lesson, fit_ridge  # not needed to predict

        count = len(part.rows)
        some = some_rows(count, QUICK_SAMPLES if self.quick and len(block) > EXACT_SAMPLES else count, self.seed)
        lesson = Lesson(part.rows, part.truth, part.units, part.strata, part.target.design, part.target.loss)
        fit = fit_ridge(
            block,
            (lesson if self.quick else replace(lesson, newton_step=part.target.newton_step)).take(some),
            penalties=(QUICK_PENALTY,) if self.quick else PENALTIES,
            versions=self.channels,
            seed=self.seed,
        )
        chosen: dict[str, Any] = {"penalty": fit.penalty}
        if self.channels > 1:
            chosen["channel"] = fit.model.terms.first_column // len(fit.model.terms.mean) + 1
        return Fit(RidgeHead(fit.model), some[fit.held_out], fit.held_out_scores, chosen)
