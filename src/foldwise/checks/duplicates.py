"""Copies of one picture, and the units that keep them in one fold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from foldwise.checks.exposure import blank
from foldwise.core.arrays import Array, Flags, Floats, Ints
from foldwise.core.embedding import Embedding


@dataclass(frozen=True)
class Duplicates:
    """Pairs of rows, best first, with a < b. A set of copies is listed by enough pairs to connect it."""

    a: Ints
    b: Ints
    score: Floats  # from 0 to 1
    kind: Array  # "exact", "near" or "possible"
    held_back: int = 0  # near pairs listed as possible, because their chain would have swallowed the data set

    def __len__(self) -> int:
        return len(self.a)

    @property
    def confident(self) -> Flags:
        return self.kind != "possible"

    def differing(self, values: Sequence[str] | Array) -> Flags:
        """The confident pairs whose two samples differ in `values`: labels, groups or parts."""
        column = np.asarray(values)
        return self.confident & (column[self.a] != column[self.b])


def find_duplicates(embedding: Embedding, groups: Sequence[str] | None) -> Duplicates:
    first = _first_alike([glance.pixel_hash for glance in embedding.glances])
    b = np.flatnonzero((first != np.arange(len(first))) & ~blank(embedding.glances))
    return Duplicates(first[b], b, np.ones(len(b)), np.full(len(b), "exact"))


def merge_units(n: int, groups: Sequence[str] | None, duplicates: Duplicates) -> Ints:
    """Number the units from 0: samples share one when a group or a confident pair links them."""
    rows = np.arange(n)
    a = np.concatenate([rows, duplicates.a[duplicates.confident]])
    b = np.concatenate([rows if groups is None else _first_alike(groups), duplicates.b[duplicates.confident]])
    links = coo_array((np.ones(len(a), dtype=bool), (a, b)), shape=(n, n))
    return connected_components(links, directed=False)[1].astype(np.int64)


def _first_alike(names: Sequence[str]) -> Ints:
    """For each row, the first row with the same name."""
    _, first, which = np.unique(pd.factorize(np.array(names, dtype=object))[0], return_index=True, return_inverse=True)
    return first[which]
