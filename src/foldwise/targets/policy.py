"""What the user asks of decisions."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats


@dataclass(frozen=True)
class Policy:
    positive: int | None = None  # only with two classes
    sensitivity: float | None = None
    prevalence: float | None = None

    @property
    def clinic_shares(self) -> Floats | None:
        if self.prevalence is None:
            return None
        return np.where(np.arange(2) == self.positive, self.prevalence, 1 - self.prevalence)
