"""How unlike a model's training data a new sample, or a whole batch, is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array, Floats, Ints, Nodes
from foldwise.embeddings.rarity import Rarity, robust_spread
from foldwise.stats.density import Density
from foldwise.stats.thresholds import sensitivity_threshold
from foldwise.targets.predictions import Predictions
from foldwise.words import listed, paragraph, tr

CLASS_FIT_WEIGHT = 1.0  # beside the likelihood, each in units of its own spread
FAMILIAR_SHARE, CONFIDENCE = 0.97, 0.9  # the promise is 95 %: the margin is for the luck of the next patients
PROMISED_FALSE_ALARMS = 0.05
SMALLEST_BATCH = 10
LABEL_FIRST = 5


@dataclass(frozen=True)
class Familiarity:
    """What a model keeps of its training data, to tell when a new sample is unlike it."""

    density: Density
    weights: Floats  # of the density's two measures, then an offset that puts a typical new sample at 0
    limits: Floats  # the held-out samples' upper quartile, and the threshold; infinite when not calibrated

    @classmethod
    def of(cls, found: Rarity, units: Ints) -> "Familiarity":
        held_out = found.held_out
        if found.not_run:
            return cls(found.density, np.array([1.0, 0.0, 0.0]), np.full(2, np.inf))
        # The floor stops well separated classes from turning the slightest doubt into an alarm.
        weights = np.array([1 / robust_spread(held_out[:, 0]), CLASS_FIT_WEIGHT / max(held_out[:, 1].std(), 0.15)])
        typical = np.median(held_out @ weights)
        scores = held_out @ weights - typical
        limits = np.array([np.quantile(scores, 0.75), _threshold(scores, units)])
        return cls(found.density, np.append(weights, -typical), limits)

    @property
    def threshold(self) -> float:
        return float(self.limits[1])

    def rarity(self, features: Floats) -> Floats:
        """High where the training data is thin, and where no class fits: an unseen disease often lies between two."""
        return self.density.measure(features) @ self.weights[:2] + self.weights[2]

    def add_to_graph(self, graph: Nodes, features: str) -> str:
        measures = self.density.add_to_graph(graph, features)
        return graph.op("Add", graph.op("MatMul", measures, self.weights[:2]), self.weights[2])

    def tensors(self) -> dict[str, Array]:
        return self.density.tensors() | {"weights": self.weights, "limits": self.limits}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array]) -> "Familiarity":
        return cls(Density.from_tensors(tensors), tensors["weights"], tensors["limits"])


@dataclass(frozen=True)
class Drift:
    drifted: bool | None  # None when it could not be judged
    line: str
    label_first: Ints  # rows of the batch


def _threshold(scores: Floats, units: Ints) -> float:
    """An upper confidence bound on the score that familiar samples stay under. `scores` have a median of 0."""
    threshold = -sensitivity_threshold(-scores, units, FAMILIAR_SHARE, CONFIDENCE)
    # In a small set, one stray picture must not blind the check.
    ceiling = 3 * np.quantile(scores, 1 - PROMISED_FALSE_ALARMS, method="lower")
    return max(min(threshold, float(ceiling)), 1.0)


def drift(familiarity: Familiarity, answers: Predictions, ids: Sequence[str] = ()) -> Drift:
    """One line on a batch. Given the `ids` of unlabelled samples, it names those to label first."""
    n, rarity = len(answers), answers.rarity
    upper_quartile, threshold = familiarity.limits
    unfamiliar, unusual = int((rarity > threshold).sum()), int((rarity > upper_quartile).sum())
    # A label teaches most where the sample is unfamiliar, and next where the model is unsure.
    order = np.lexsort((answers.probabilities.max(axis=1, initial=0), -np.where(rarity > threshold, rarity, 0)))[
        :LABEL_FIRST
    ]

    def well_above(count: int, usual_share: float, telling_share: float) -> bool:
        from scipy.special import bdtrc

        return bool(bdtrc(count - 1, n, usual_share) < 0.002) if count >= telling_share * n else False

    counts = tr(
        "{count:,} of {total:,} unfamiliar, where up to {usual:.0%} is usual",
        count=unfamiliar,
        total=n,
        usual=PROMISED_FALSE_ALARMS,
    )
    drifted: bool | None = None
    if np.isinf(threshold):
        line = tr("Drift could not be judged: the model was trained on too few samples.")
    elif well_above(unfamiliar, PROMISED_FALSE_ALARMS, 0.1):
        drifted, line = True, tr("This batch has drifted from the training data: {counts}.", counts=counts)
    elif well_above(unusual, 0.25, 0.5):
        share = tr("{share:.0%} of it is as rare as the rarest quarter of those", share=unusual / n)
        drifted, line = True, tr("This batch has drifted from the training samples: {share}.", share=share)
    elif n < SMALLEST_BATCH:
        line = tr("Too few samples to judge drift: {count} of {total} unfamiliar.", count=unfamiliar, total=n)
    else:
        drifted, line = False, tr("No sign of drift from the training data: {counts}.", counts=counts)
    if len(ids) > 1:
        line = paragraph([line, tr("Label first: {ids}.", ids=listed(ids[row] for row in order))])
    return Drift(drifted, line, order)
