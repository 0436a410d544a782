"""How unlike the training data a sample is."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from foldwise.checks.projection import Scaling, main_directions
from foldwise.core.arrays import Array, Flags, Floats, Ints


@dataclass(frozen=True)
class Drift:
    drifted: bool | None  # None when it could not be judged
    line: str
    label_first: Ints  # rows of the batch


@dataclass(frozen=True)
class Familiarity:
    centre: Floats
    scale: Floats
    threshold: Floats

    @classmethod
    def fit(cls, features: Floats, labels: Ints, units: Ints, seed: int = 0) -> "Familiarity":
        scaling = Scaling.of(features)
        return cls(scaling.centre, scaling.scale, np.quantile((scaling(features) ** 2).mean(axis=1), [0.98]))

    def rarity(self, features: Floats) -> Floats:
        return (Scaling(self.centre, self.scale)(features) ** 2).mean(axis=1)

    def unfamiliar(self, features: Floats) -> Flags:
        return self.rarity(features) > self.threshold

    def tensors(self) -> dict[str, Array]:
        return {field.name: np.ascontiguousarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array]) -> "Familiarity":
        return cls(**{field.name: tensors[field.name] for field in fields(cls)})


@dataclass(frozen=True)
class Rarity:
    rarity: Floats  # out of fold; higher is rarer; NaN when not run
    rare: Flags
    places: Floats  # (samples, 2), on the map
    familiarity: Familiarity  # fitted on all these samples, for the model folder
    not_run: str | None = None  # why, as a clause


def score_rarity(features: Floats, labels: Ints, units: Ints, seed: int = 0) -> Rarity:
    familiarity = Familiarity.fit(features, labels, units, seed)
    scaled = Scaling.of(features)(features)
    places = scaled @ main_directions(scaled, 2, seed)
    return Rarity(familiarity.rarity(features), familiarity.unfamiliar(features), places, familiarity)


def drift(familiarity: Familiarity, features: Floats, ids: tuple[str, ...], probabilities: Floats) -> Drift:
    """One line on a batch, which names the samples to label first."""
    rows = np.argsort(-familiarity.rarity(features))[:3]
    return Drift(None, f"Drift was not judged. Label first: {', '.join(ids[row] for row in rows)}.", rows)
