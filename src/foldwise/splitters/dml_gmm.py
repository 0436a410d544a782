"""Distance metric learning with a Gaussian mixture model (Zheng, Yang, Xie, Ni and Li)."""

from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, Ints
from foldwise.errors import FoldwiseError
from foldwise.splitters.base import GroupSplitter
from foldwise.splitters.dealing import deal_strata, equalise
from foldwise.splitters.likelihood import likelihood_table
from foldwise.splitters.problem import Problem
from foldwise.splitters.regions import region_table
from foldwise.stats.mixture import fit_mixture

MOST_LIKELIHOOD_BANDS = 5
SAMPLES_PER_STRATUM_AND_PART = 3


class DmlGmmKFold(GroupSplitter):
    """Embed the samples, fit a mixture, and give each fold its share of each component and each band of likelihood.

    With `embedder=foldwise.embeddings.metric.MetricNetwork()` this is the published method. That network has seen
    every label, so it makes hard samples look typical. Without an embedder no torch is needed: the components are found
    without the labels, and a sample's likelihood comes from a map that never saw its group.

    `outcomes` is for a model that predicts something other than the classes in y, and is not used with an embedder.
    It has a row for each sample: a measurement, a grade, or 0 and 1 for each finding, with NaN where that is unknown.
    """

    def __init__(self, n_splits: int = 5, *, random_state: Any = 0, embedder: Any = None, outcomes: Any = None) -> None:
        super().__init__(n_splits, random_state=random_state, embedder=embedder)
        self.outcomes = outcomes

    def _deal(self, problem: Problem) -> Ints:
        if self.embedder is not None:
            return deal_strata(problem, mixture_strata(problem.points, len(problem.shares), problem.seed()))
        likelihood = likelihood_table(problem, self._centred_outcomes(problem))
        return equalise(problem, np.column_stack([region_table(problem), likelihood]))

    def _centred_outcomes(self, problem: Problem) -> Floats | None:
        if self.outcomes is None:
            return None
        try:
            table = pd.DataFrame(self.outcomes).astype(np.float64)
        except (TypeError, ValueError) as error:
            raise FoldwiseError(f"outcomes is not a table of numbers ({error}). Code findings as 0 and 1.") from error
        if len(table) != len(problem):
            raise FoldwiseError(f"outcomes has {len(table)} rows, but X has {len(problem)}. Pass one for each sample.")
        table = table.iloc[problem.order].replace([np.inf, -np.inf], np.nan)
        return (table - table.mean()).to_numpy()


def mixture_strata(points: Floats, parts: int, seed: int) -> Ints:
    mixture = fit_mixture(points, seed=seed, max_components=20, starts=3)
    components, likelihood = mixture.components(points), mixture.log_likelihood(points)
    strata = components * MOST_LIKELIHOOD_BANDS
    for component in np.unique(components):
        members = np.flatnonzero(components == component)
        bands = np.clip(len(members) // (SAMPLES_PER_STRATUM_AND_PART * parts), 1, MOST_LIKELIHOOD_BANDS)
        strata[members[np.argsort(likelihood[members], kind="stable")]] += (
            np.arange(len(members)) * bands // len(members)
        )
    return strata
