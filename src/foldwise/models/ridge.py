"""The default head: kernel ridge on a block of frozen features."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.embeddings.covering import as_heat
from foldwise.embeddings.onnx_graph import Graph
from foldwise.jobs.stored import State
from foldwise.models.contract import Fit, Look, TrainingPart
from foldwise.stats.kernels import BASES, KernelRidge
from foldwise.stats.projection import some_rows

QUICK_SAMPLES, QUICK_SETTINGS = 4000, (0.5, 0.3)


@dataclass(frozen=True)
class RidgeHead:
    ridge: KernelRidge

    def scores(self, block: Array) -> Floats:
        return self.ridge.scores(block)

    def drops(self, look: Look, block: str) -> Floats:
        whole, covered = look.whole(block), look.covered(block)
        scores = self.scores(np.vstack([whole, covered.reshape(-1, len(whole))]))
        return as_heat((scores[0] - scores[1:]).reshape(*covered.shape[:2], -1))

    def add_to_graph(self, graph: Graph, block: str) -> str:
        return self.ridge.add_to_graph(graph, block)

    def state(self) -> State:
        ridge = self.ridge
        settings = {
            "kind": "ridge",
            "basis": ridge.basis.kind,
            "gamma": ridge.gamma,
            "first_column": ridge.first_column,
        }
        return settings, {"mean": ridge.mean, "scale": ridge.scale, "weights": ridge.weights, **vars(ridge.basis)}


def load_head(settings: dict[str, Any], tensors: dict[str, Array], device: str) -> RidgeHead:
    mean, scale, weights = (tensors.pop(it) for it in ("mean", "scale", "weights"))
    basis = BASES[settings["basis"]](**tensors)
    return RidgeHead(KernelRidge(mean, scale, basis, weights, settings["gamma"], settings["first_column"]))


@dataclass(frozen=True)
class RidgeLearner:
    seed: int = 0
    versions: int = 1  # the block's columns are this many whole descriptions of a sample
    keeps_samples: bool = True
    quick: bool = False  # for side checks: middling settings instead of tuned ones, and a sample of a very large set
    of_channels: bool = False  # the versions are channels, and not the features without and with mirror images
    can_use_gpu: ClassVar[bool] = False

    def fit(self, block: Array, part: TrainingPart) -> Fit:
        from foldwise.stats.ridge import EXACT_SAMPLES, SETTINGS, Lesson, fit_ridge  # not needed to predict

        count = len(part.rows)
        some = some_rows(count, QUICK_SAMPLES if self.quick and len(block) > EXACT_SAMPLES else count, self.seed)
        fit = fit_ridge(
            block,
            Lesson(part.rows, part.truth, part.units, part.strata, part.target.design, part.target.loss).take(some),
            settings=(QUICK_SETTINGS,) if self.quick else SETTINGS,
            versions=self.versions,
            keeps_samples=self.keeps_samples,
            seed=self.seed,
        )
        chosen: dict[str, Any] = {"gamma": fit.model.gamma, "penalty": fit.penalty}
        version = fit.model.first_column // len(fit.model.mean)
        if self.versions > 1:
            chosen |= {"channel": version + 1} if self.of_channels else {"mirror_images": version > 0}
        return Fit(RidgeHead(fit.model), some[fit.held_out], fit.held_out_scores, chosen)
