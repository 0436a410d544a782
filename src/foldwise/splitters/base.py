"""The scikit-learn cross-validator that every splitter is."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state, indexable
from sklearn.utils.multiclass import type_of_target

from foldwise.arrays import Floats, Ints
from foldwise.errors import FoldwiseError
from foldwise.splitters.assignment import fill_empty_parts
from foldwise.splitters.problem import Problem


class GroupSplitter(BaseCrossValidator):
    """Assigns whole groups to folds. The result depends on the seed, and not on the order of the rows.

    Parameters
    ----------
    n_splits : the number of folds.
    random_state : a seed, a RandomState, or None for other folds at every call.
    embedder : a scikit-learn transformer, fitted on all of X and y, in whose output the samples are compared.
    """

    stratifies: ClassVar[bool] = True  # whether each class reaches every fold that its groups allow
    reads_features: ClassVar[bool] = True

    # With metadata routing on, scikit-learn hands `groups` only to the splitters that ask for it.
    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(self, n_splits: int = 5, *, random_state: Any = 0, embedder: Any = None) -> None:
        self.n_splits = n_splits
        self.random_state = random_state
        self.embedder = embedder

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Yield each fold's training rows and test rows. With no groups, each row is its own."""
        folds = self.assign(X, y, groups)
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)

    def assign(self, X: Any, y: Any = None, groups: Any = None, *, ratios: Sequence[float] | None = None) -> Ints:
        """Each row's fold number or, with ratios such as (8, 1, 1), the position of its part among them."""
        shares = self._shares(ratios)
        X, y, groups = indexable(X, y, groups)
        labels = self._class_codes(y, np.shape(X)[0])
        units = None if groups is None else _codes(groups, "groups")
        available = len(labels) if units is None else len(np.unique(units))
        if available < len(shares):
            raise FoldwiseError(_too_few_groups(available, len(shares), ratios is not None))
        seed = self.random_state
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1)
        problem = Problem(X, labels, units, shares, np.random.default_rng(int(seed) % 2**64), self.embedder)

        parts = fill_empty_parts(self._assign_units(problem), problem.sizes, shares)
        folds = np.empty(len(problem), dtype=np.int64)
        folds[problem.order] = parts[problem.units]
        return folds

    def _assign_units(self, problem: Problem) -> Ints:
        """Each unit's part."""
        raise NotImplementedError

    def _shares(self, ratios: Sequence[float] | None) -> Floats:
        if ratios is None:
            if not isinstance(self.n_splits, Integral) or self.n_splits < 2:
                raise FoldwiseError(f"Cannot make {self.n_splits!r} folds. Ask for a whole number, 2 or more.")
            return np.full(self.n_splits, 1 / self.n_splits)
        shares = np.asarray(ratios, dtype=np.float64)
        if shares.ndim != 1 or len(shares) < 2 or not (np.isfinite(shares) & (shares > 0)).all():
            raise FoldwiseError(f"Cannot split by {ratios!r}. Give two or more positive numbers, such as (8, 1, 1).")
        return shares / shares.sum()

    def _class_codes(self, y: Any, count: int) -> Ints:
        if y is None:
            if self.stratifies:
                raise FoldwiseError(f"{type(self).__name__} balances classes, but got no y. Pass each row's class.")
            return np.zeros(count, dtype=np.int64)
        codes = _codes(y, "y")
        if np.asarray(y).dtype.kind == "f" and type_of_target(y) == "continuous":
            if self.stratifies:
                raise FoldwiseError("y holds measurements, not classes. Bin it first, for example with pandas.qcut.")
            return np.zeros(count, dtype=np.int64)
        return codes


def _codes(values: Any, name: str) -> Ints:
    array = np.asarray(values)
    if array.size != len(array):
        raise FoldwiseError(f"{name} has the shape {array.shape}. Pass one value for each row.")
    codes = pd.factorize(array.ravel(), sort=True)[0]
    if (codes < 0).any():
        raise FoldwiseError(f"{name} is missing in {(codes < 0).sum()} rows. Fill those in, or leave the rows out.")
    return codes


def _too_few_groups(available: int, parts: int, by_ratios: bool) -> str:
    if available < 2:
        return (
            "All samples are in one group, so none can be held out for testing. "
            "Add samples from other patients, or check that the group names the patient."
        )
    remedy = "two parts, such as --ratios 8:2" if by_ratios else f"--folds {available} (n_splits={available} in Python)"
    return (
        f"{available} groups cannot fill {parts} {'parts' if by_ratios else 'folds'}, as a group is never divided. "
        f"Use {remedy}, or add samples from other patients."
    )
