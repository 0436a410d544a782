"""What the user asks of decisions, checked against the classes."""

import re
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.errors import FoldwiseError
from foldwise.options.common import DecisionOptions

NEGATIVE_NAME = re.compile(r"0|no|false|neg(ative)?|benign|normal|healthy|controls?|absent|uninfected|no[nt]?[ _-].*")


@dataclass(frozen=True)
class Policy:
    positive: int | None = None  # None with more than two classes
    sensitivity: float | None = None
    prevalence: float | None = None

    @property
    def clinic_shares(self) -> Floats | None:
        if self.prevalence is None:
            return None
        return np.where(np.arange(2) == self.positive, self.prevalence, 1 - self.prevalence)


def make_policy(options: DecisionOptions, classes: tuple[str, ...], counts: Ints | Floats) -> Policy:
    for flag, share in (("sensitivity", options.sensitivity), ("prevalence", options.prevalence)):
        if share is not None and not 0 < share < 1:
            raise FoldwiseError(f"--{flag} {share:g} is not between 0 and 1. Give a share: 0.95 for 95 %.")
    if len(classes) != 2:
        if options != DecisionOptions():
            raise FoldwiseError(
                f"--sensitivity, --prevalence and --positive need two classes, and there are {len(classes)}. "
                "Choose two with --classes."
            )
        return Policy()
    return Policy(_positive(options.positive, classes, counts), options.sensitivity, options.prevalence)


def _positive(named: str | None, classes: tuple[str, ...], counts: Ints | Floats) -> int:
    folded = [name.casefold() for name in classes]
    if named is not None:
        if str(named).casefold() not in folded:
            raise FoldwiseError(f'--positive "{named}" is not a class. Choose {" or ".join(classes)}.')
        return folded.index(str(named).casefold())
    negative = [bool(NEGATIVE_NAME.fullmatch(name)) for name in folded]
    return negative.index(False) if sum(negative) == 1 else int(np.argmin(counts))
