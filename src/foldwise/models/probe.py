"""The default model: kernel ridge on a frozen backbone's features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.jobs.stored import State
from foldwise.models.contract import Fit, TrainingPart
from foldwise.stats.ridge import EXACT_SAMPLES, KernelRidge, fit_ridge

PROBE = "probe"
QUICK_SAMPLES = 4000


@dataclass(frozen=True)
class ProbeScorer:
    ridge: KernelRidge

    def scores(self, inputs: Array) -> Floats:
        return self.ridge.scores(inputs)

    def drops(self, whole: Floats, covered: Floats) -> Floats:
        """(views, windows, classes): how far the scores fall when each window is covered."""
        scores = self.scores(covered.reshape(-1, len(whole))).reshape(*covered.shape[:2], -1)
        return self.scores(whole[None])[0] - scores

    def state(self) -> State:
        ridge = self.ridge
        tensors = {"mean": ridge.mean, "scale": ridge.scale, "support": ridge.support, "weights": ridge.weights}
        return {"kind": PROBE, "gamma": ridge.gamma, "first_column": ridge.first_column}, tensors

    @classmethod
    def from_state(cls, settings: dict[str, Any], tensors: dict[str, Array]) -> "ProbeScorer":
        return cls(KernelRidge(**tensors, gamma=settings["gamma"], first_column=settings["first_column"]))


@dataclass(frozen=True)
class ProbeLearner:
    inputs: Array
    seed: int = 0
    versions: int = 1

    def fit(self, part: TrainingPart) -> Fit:
        fit = fit_ridge(
            self.inputs, part.labels, part.units, part.n_classes, rows=part.rows, versions=self.versions, seed=self.seed
        )
        chosen = {"gamma": fit.model.gamma, "penalty": fit.penalty}
        chosen |= {"mirror_images": fit.model.first_column > 0} if self.versions > 1 else {}
        return Fit(ProbeScorer(fit.model), fit.held_out, fit.held_out_scores, chosen)


@dataclass(frozen=True)
class QuickProbeLearner:
    """The probe for side checks: middling settings instead of tuned ones, and a sample of a very large set."""

    inputs: Array
    seed: int = 0

    def fit(self, part: TrainingPart) -> Fit:
        some = np.arange(len(part.rows))
        if len(self.inputs) > EXACT_SAMPLES:
            some = np.sort(np.random.default_rng(self.seed).permutation(some)[:QUICK_SAMPLES])
        labels, units, rows = part.labels[some], part.units[some], part.rows[some]
        fit = fit_ridge(self.inputs, labels, units, part.n_classes, rows=rows, settings=((0.5, 0.3),))
        return Fit(ProbeScorer(fit.model), some[fit.held_out], fit.held_out_scores)
