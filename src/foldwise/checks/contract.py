"""What every check is given, and the one shape in which it answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.data.dataset import Dataset
from foldwise.embeddings.contract import Embedding
from foldwise.targets.predictions import Predictions
from foldwise.words import paragraph, tr_n

if TYPE_CHECKING:
    from foldwise.checks.duplicates import Duplicates

Evidence = TypeVar("Evidence")


@dataclass(frozen=True)
class AuditInput:
    """The data under audit. Every array is in the data set's order."""

    dataset: Dataset
    embedding: Embedding
    labels: Ints  # the target's strata
    units: Ints
    duplicates: "Duplicates"
    answers: Predictions | str  # out of fold; or why no sample could be scored, as a clause
    seed: int = 0


class Finding(NamedTuple):
    gravity: float  # about 1 when it undoes the score, and near 0 when it is housekeeping
    text: str  # whole sentences, which name no sample, file or cell


@dataclass(frozen=True)
class Check:
    """A check's answer. The first three have a value for each sample."""

    score: Floats  # higher is more suspect; NaN where the sample was not checked
    flagged: Flags
    reason: Array  # a few words on each flagged sample, to go beside its picture; "" for the others
    summary: Mapping[str, Any]  # its keys under "audit" in summary.json
    findings: Sequence[Finding] = ()
    columns: Mapping[str, Array | pd.Series] = field(default_factory=dict)  # of audit.csv
    not_run: str | None = None  # why, as a clause
    is_told: bool = False  # the score already tells of that cause, so it need not be given the same weight twice


@dataclass(frozen=True)
class Checker(Generic[Evidence]):
    """`examine` does the work, in whatever form suits it, and `answer` puts that evidence in the common shape."""

    name: str  # follows "The check for"
    examine: Callable[[AuditInput], Evidence]
    answer: Callable[[Evidence, Dataset], Check]


def flag_column(flags: Flags, scores: Floats) -> pd.Series:
    """Empty where the sample was not checked, which must not read as clean."""
    return pd.Series(flags, dtype="boolean").mask(np.isnan(scores))


def about_samples(flags: Flags, gravity: float, one: str, many: str, advice: str) -> list[Finding]:
    if not (count := int(flags.sum())):
        return []
    return [Finding(gravity + min(2 * count / len(flags), 0.3), paragraph([tr_n(count, one, many), advice]))]
