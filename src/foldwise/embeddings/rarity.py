"""How unlike the others each sample's features are."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.jobs.cache import cached_arrays
from foldwise.stats.aggregates import FEWEST_PATIENTS
from foldwise.stats.density import Density
from foldwise.stats.projection import FITTING_ROWS, Scaling, blocks, main_directions, some_rows
from foldwise.words import later

FOLDS = 4
FEWEST_SAMPLES = 8


@dataclass(frozen=True)
class Rarity:
    rarity: Floats  # minus the out-of-fold log-likelihood, in spreads from the median; NaN when not run
    rare: Flags
    places: Floats  # (samples, 2), on the map
    density: Density  # of all these samples
    held_out: Floats  # each sample's `Density.measure`, without its unit
    not_run: str | None = None  # why, as a clause


def score_rarity(features: Floats, labels: Ints, units: Ints, seed: int = 0) -> Rarity:
    labels = _common_in_every_fold(labels, units, seed)
    n, inputs = len(labels), (features, labels, units, np.array([seed]))
    fitted = cached_arrays("density", inputs, partial(_fit, features, labels, units, seed))
    density, held_out, places = Density.from_tensors(fitted), fitted["held_out"], fitted["places"]
    if not len(held_out):
        reason = later("it needs {count} samples from two or more groups", count=FEWEST_SAMPLES)
        return Rarity(np.full(n, np.nan), np.zeros(n, dtype=bool), places, density, held_out, reason)
    middle, high = np.quantile(held_out[:, 0], [0.5, 0.75])
    spread = robust_spread(held_out[:, 0])
    return Rarity((held_out[:, 0] - middle) / spread, held_out[:, 0] > high + 4 * spread, places, density, held_out)


def _splits(units: Ints, seed: int) -> list[tuple[Ints, Ints]]:
    from sklearn.model_selection import GroupKFold  # slow to load, and not needed to predict

    if len(units) < FEWEST_SAMPLES or (count := len(np.unique(units))) < 2:
        return []
    return list(GroupKFold(min(FOLDS, count), shuffle=True, random_state=seed).split(units, groups=units))


def _common_in_every_fold(labels: Ints, units: Ints, seed: int) -> Ints:
    """A class that only the final density had enough patients to fit would make every new sample look unfamiliar.

    Each patient of such a class becomes a class of their own, which no density fits.
    """
    is_rare = np.zeros(len(labels), dtype=bool)
    for train, _ in _splits(units, seed):
        for code in np.unique(labels):
            is_rare |= (labels == code) & (len(np.unique(units[train][labels[train] == code])) < FEWEST_PATIENTS)
    return np.where(is_rare, labels.max() + 1 + units, labels)


def _fit(features: Floats, labels: Ints, units: Ints, seed: int) -> dict[str, Array]:
    n, splits = len(labels), _splits(units, seed)
    held_out = np.empty((n if splits else 0, 2))
    for train, test in splits:
        held_out[test] = Density.fit(features, labels, units, train, seed).measure(features, test)
    density = Density.fit(features, labels, units, np.arange(n), seed)
    return density.tensors() | {"held_out": held_out, "places": _places(features, seed)}


def _places(features: Floats, seed: int) -> Floats:
    """(samples, 2), along the two main directions."""
    scaling = Scaling.of(features)
    plane = main_directions(scaling(features[some_rows(len(features), FITTING_ROWS)]), 2, seed)
    places = np.concatenate([scaling(features[some]) @ plane for some in blocks(len(features))])
    return np.pad(places, ((0, 0), (0, 2 - plane.shape[1])))


def robust_spread(values: Floats) -> float:
    """A normal's deviation, from its quartiles."""
    return max(float(np.ptp(np.quantile(values, [0.25, 0.75]))) / 1.349, 1e-6)
