"""What every splitter is given: the samples, in an order that does not depend on the caller's."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from sklearn.utils.extmath import randomized_svd

from foldwise.arrays import Array, Floats, Ints
from foldwise.errors import FoldwiseError

ROWS_AT_ONCE = 2000
ROWS_FOR_SCALING = 3000
PRINCIPAL_AXES = 32


class Problem:
    """Rows sorted by group, class and content. Whole groups, called units, are to be assigned to parts of `shares`."""

    def __init__(
        self, data: Any, labels: Ints, groups: Ints | None, shares: Floats, random: np.random.Generator, embedder: Any
    ) -> None:
        keys = (_content_ranks(data), labels) if groups is None else (_content_ranks(data), labels, groups)
        self.order = np.lexsort(keys)  # the caller's row behind each of ours
        self.labels = labels[self.order]
        self.units = np.arange(len(labels)) if groups is None else groups[self.order]
        self.sizes = np.bincount(self.units)
        self.shares = shares
        self.random = random
        self.embedder = embedder
        self._data = data

    def __len__(self) -> int:
        return len(self.labels)

    def seed(self) -> int:
        return int(self.random.integers(2**31))

    def totals(self, values: Array) -> Floats:
        """Sum rows of values within each unit."""
        return np.add.reduceat(values, np.cumsum(self.sizes) - self.sizes, axis=0, dtype=np.float64)

    def counts(self, codes: Ints) -> Floats:
        """How many rows of each unit have each code."""
        present, codes = np.unique(codes, return_inverse=True)
        table = np.zeros((len(self.sizes), len(present)))
        np.add.at(table, (self.units, codes), 1)
        return table

    @cached_property
    def class_counts(self) -> Floats:
        return self.counts(self.labels)

    def chunks(self) -> Iterator[Ints]:
        for start in range(0, len(self), ROWS_AT_ONCE):
            yield np.arange(start, min(start + ROWS_AT_ONCE, len(self)))

    def features(self, rows: Ints) -> Floats:
        """Standardised features, a few rows at a time, so that a large matrix is never copied whole."""
        centre, scale = self._scaling
        values = ((self._raw(rows) - centre) / scale).astype(np.float32, copy=False)
        values[~np.isfinite(values)] = 0  # a missing value counts as typical
        return values

    @cached_property
    def points(self) -> Floats:
        """Every row along the leading principal axes."""
        sample = self.features(self._sample)
        axes = randomized_svd(sample, min(PRINCIPAL_AXES, *sample.shape), n_iter=2, random_state=self.seed())[2]
        if len(sample) == len(self):
            return (sample @ axes.T).astype(np.float64)
        return np.concatenate([self.features(rows) @ axes.T for rows in self.chunks()], dtype=np.float64)

    @cached_property
    def _sample(self) -> Ints:
        return np.sort(self.random.permutation(len(self))[:ROWS_FOR_SCALING])

    @cached_property
    def _scaling(self) -> tuple[Floats, Floats]:
        sample = self._raw(self._sample)
        known = np.isfinite(sample)
        count = np.maximum(known.sum(axis=0), 1).astype(sample.dtype)
        centre = (np.where(known, sample, 0).sum(axis=0, dtype=np.float64) / count).astype(sample.dtype)
        variance = (np.where(known, sample - centre, 0) ** 2).sum(axis=0) / count
        if self.embedder is not None:
            # A learnt metric must keep its shape, so all of its columns share one scale.
            variance = variance.mean(keepdims=True)
        return centre, np.sqrt(np.where(variance > 0, variance, 1))

    @cached_property
    def _embedded(self) -> Any:
        embedder = clone(self.embedder)
        unseeded = [name for name, value in embedder.get_params().items() if "random_state" in name and value is None]
        embedder.set_params(**dict.fromkeys(unseeded, self.seed()))
        return embedder.fit_transform(_safe_indexing(self._data, self.order), self.labels)

    def _raw(self, rows: Ints) -> Floats:
        source, rows = (self._data, self.order[rows]) if self.embedder is None else (self._embedded, rows)
        values = _safe_indexing(source, rows)
        values = values.toarray() if sparse.issparse(values) else np.asarray(values)
        precision: Any = np.float32 if values.dtype == np.float32 else np.float64
        try:
            return np.ascontiguousarray(values, precision).reshape(len(rows), -1)
        except (TypeError, ValueError) as error:
            raise FoldwiseError(
                f"This splitter compares samples, but X is not all numbers ({error}). "
                "Pass a feature matrix, or an embedder= that turns X into one."
            ) from error


def _content_ranks(data: Any) -> Ints:
    """An order of the rows that depends only on what they hold."""
    if sparse.issparse(data):
        keys = data @ np.random.default_rng(0).normal(size=data.shape[1])
    else:
        values = np.asarray(data)
        values = values.reshape(len(values), -1)
        if values.dtype == object:
            keys = pd.util.hash_pandas_object(pd.DataFrame(values).astype(str), index=False).to_numpy()
        else:
            keys = np.ascontiguousarray(values).view(f"V{values.shape[1] * values.itemsize}").ravel()
    return np.argsort(np.argsort(keys, kind="stable"))
