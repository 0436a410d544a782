"""What classes, findings and grades come down to in a clinic: is it there, or not?"""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.stats.intervals import Scale, Share
from foldwise.stats.metrics import auc_within
from foldwise.targets.predictions import Predictions

AT_LEAST = "≥ "


@dataclass(frozen=True)
class Question:
    """Every array has a value for each tested sample of which the answer is known."""

    name: str
    code: int  # of the class, finding or grade
    at: Ints  # among the tested samples
    units: Ints
    folds: Ints
    present: Flags
    called: Flags
    scores: Floats
    probabilities: Floats
    margins: Floats  # past the threshold; NaN where no one threshold decides

    @classmethod
    def of(cls, name: str, code: int, tested: Predictions, known: Flags, *answers: Array) -> "Question":
        return cls(name, code, np.arange(len(tested)), tested.units, tested.folds, *answers).take(known)

    def take(self, some: Array) -> "Question":
        return replace(self, **{name: it[some] for name, it in vars(self).items() if name not in ("name", "code")})

    @property
    def has_both_answers(self) -> bool:
        return 0 < self.present.sum() < len(self.present)

    def auc(self, weights: Floats) -> Floats:
        return auc_within(self.folds, self.present, self.scores, weights)

    def scale(self, metric: str) -> Share:
        if metric == "auc":
            return Share.of_auc(self.present, self.units, self.folds)
        among = {
            "specificity": ~self.present,
            "precision": self.called,
            "negative_predictive_value": ~self.called,
            "f1": self.present | self.called,
        }
        return Share.among(among.get(metric, self.present), self.units)


def mean_scale(questions: list[Question], *metrics: str) -> Scale:
    return Share.of_mean([it.scale(metric) for it in questions for metric in metrics])
