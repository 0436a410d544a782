"""How unlike the training data a sample, or a whole batch, is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom
from sklearn.model_selection import GroupKFold

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.stats.density import Density
from foldwise.stats.threshold import sensitivity_threshold

FOLDS = 4
FEWEST_SAMPLES = 8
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
    def fit(cls, features: Floats, labels: Ints, units: Ints, seed: int = 0) -> "Familiarity":
        return score_rarity(features, labels, units, seed).familiarity

    @property
    def threshold(self) -> float:
        return float(self.limits[1])

    def rarity(self, features: Floats) -> Floats:
        """High where the training data is thin, and where no class fits: an unseen disease often lies between two."""
        return self.density.measure(features) @ self.weights[:2] + self.weights[2]

    def unfamiliar(self, features: Floats) -> Flags:
        return self.rarity(features) > self.threshold

    def tensors(self) -> dict[str, Array]:
        return self.density.tensors() | {"weights": self.weights, "limits": self.limits}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array]) -> "Familiarity":
        return cls(Density.from_tensors(tensors), tensors["weights"], tensors["limits"])


@dataclass(frozen=True)
class Rarity:
    rarity: Floats  # minus the out-of-fold log-likelihood, in spreads from the median; NaN when not run
    rare: Flags
    places: Floats  # (samples, 2), on the map
    familiarity: Familiarity  # fitted on all these samples, for the model folder
    not_run: str | None = None  # why, as a clause


@dataclass(frozen=True)
class Drift:
    drifted: bool | None  # None when it could not be judged
    line: str
    label_first: Ints  # rows of the batch


def score_rarity(features: Floats, labels: Ints, units: Ints, seed: int = 0) -> Rarity:
    n, n_units = len(labels), len(np.unique(units))
    density = Density.fit(features, labels, np.arange(n), seed)
    places = density.places(features)
    if n < FEWEST_SAMPLES or n_units < 2:
        uncalibrated = Familiarity(density, np.array([1.0, 0.0, 0.0]), np.full(2, np.inf))
        reason = f"it needs {FEWEST_SAMPLES} samples from two or more groups"
        return Rarity(np.full(n, np.nan), np.zeros(n, dtype=bool), places, uncalibrated, reason)

    held_out = np.empty((n, 2))
    for train, test in GroupKFold(min(FOLDS, n_units), shuffle=True, random_state=seed).split(labels, groups=units):
        held_out[test] = Density.fit(features, labels, train, seed).measure(features, test)

    low, middle, high = np.quantile(held_out[:, 0], [0.25, 0.5, 0.75])
    spread = max((high - low) / 1.349, 1e-6)  # a normal's deviation, from its quartiles
    rarity = (held_out[:, 0] - middle) / spread
    # The floor stops well separated classes from turning the slightest doubt into an alarm.
    weights = np.array([1 / spread, CLASS_FIT_WEIGHT / max(held_out[:, 1].std(), 0.15)])
    scores = held_out @ weights
    typical = np.median(scores)
    limits = np.array([np.quantile(scores - typical, 0.75), _threshold(scores - typical, units)])
    familiarity = Familiarity(density, np.append(weights, -typical), limits)
    return Rarity(rarity, held_out[:, 0] > high + 4 * spread, places, familiarity)


def _threshold(scores: Floats, units: Ints) -> float:
    """An upper confidence bound on the score that familiar samples stay under. `scores` have a median of 0."""
    bound = sensitivity_threshold(-scores, np.ones(len(scores), dtype=bool), units, FAMILIAR_SHARE, CONFIDENCE)
    threshold = -bound.value * (1.25 if bound.too_few else 1)
    # In a small set the bound is the highest score, and one stray picture there must not blind the check.
    ceiling = 3 * np.quantile(scores, 1 - PROMISED_FALSE_ALARMS, method="lower")
    return max(min(threshold, float(ceiling)), 1.0)


def drift(familiarity: Familiarity, rarity: Floats, ids: Sequence[str], probabilities: Floats) -> Drift:
    """One line on a batch, from each sample's `familiarity.rarity`. It names the samples to label first."""
    n = len(rarity)
    upper_quartile, threshold = familiarity.limits
    unfamiliar, unusual = int((rarity > threshold).sum()), int((rarity > upper_quartile).sum())
    # A label teaches most where the sample is unfamiliar, and next where the model is unsure.
    order = np.lexsort((probabilities.max(axis=1), -np.where(rarity > threshold, rarity, 0)))[:LABEL_FIRST]

    def well_above(count: int, usual_share: float, telling_share: float) -> bool:
        return count >= telling_share * n and binom.sf(count - 1, n, usual_share) < 0.002

    counts = f"{unfamiliar:,} of {n:,} unfamiliar, where up to {PROMISED_FALSE_ALARMS:.0%} is usual"
    drifted: bool | None = None
    if np.isinf(threshold):
        line = "Drift could not be judged: the model was trained on too few samples."
    elif well_above(unfamiliar, PROMISED_FALSE_ALARMS, 0.1):
        drifted, line = True, f"This batch has drifted from the training data: {counts}."
    elif well_above(unusual, 0.25, 0.5):
        share = f"{unusual / n:.0%} of it is as rare as the rarest quarter of those"
        drifted, line = True, f"This batch has drifted from the training samples: {share}."
    elif n < SMALLEST_BATCH:
        line = f"Too few samples to judge drift: {unfamiliar} of {n} unfamiliar."
    else:
        drifted, line = False, f"No sign of drift from the training data: {counts}."
    if n > 1:
        line += f" Label first: {', '.join(ids[row] for row in order)}."
    return Drift(drifted, line, order)
