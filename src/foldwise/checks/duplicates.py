"""Copies of one picture, and the units that keep them in one fold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.checks.exposure import blank
from foldwise.checks.similar import similar_pairs
from foldwise.embeddings.embedding import Embedding

LARGEST_CHAIN = 0.25  # of the samples
ALWAYS_JOINED = 6  # groups, or samples where there are no groups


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
    """Labels play no part. `groups` only tell how large a unit a pair would make."""
    n = len(embedding.glances)
    first = _first_alike([glance.pixel_hash for glance in embedding.glances])
    # Two blank pictures are equal without being of one patient, and would tie strangers together.
    informative = ~blank(embedding.glances)
    repeats = np.flatnonzero((first != np.arange(n)) & informative)
    exact = Duplicates(first[repeats], repeats, np.ones(len(repeats)), np.full(len(repeats), "exact"))

    pairs = similar_pairs(embedding, np.flatnonzero((first == np.arange(n)) & informative))
    a, b, confirmed = pairs["a"].to_numpy(), pairs["b"].to_numpy(), pairs["confirmed"].to_numpy()
    near = confirmed.copy()
    near[confirmed] = _within_bounds(merge_units(n, groups, exact), a[confirmed], b[confirmed])
    score = (pairs["likeness"].to_numpy() + near) * 0.495
    order = np.argsort(-score, kind="stable")
    return Duplicates(
        np.concatenate([exact.a, a[order]]),
        np.concatenate([exact.b, b[order]]),
        np.concatenate([exact.score, score[order]]),
        np.concatenate([exact.kind, np.where(near, "near", "possible")[order]]),
        held_back=int((confirmed & ~near).sum()),
    )


def merge_units(n: int, groups: Sequence[str] | None, duplicates: Duplicates) -> Ints:
    """Number the units from 0: samples share one when a group or a confident pair links them."""
    rows = np.arange(n)
    a = np.concatenate([rows, duplicates.a[duplicates.confident]])
    b = np.concatenate([rows if groups is None else _first_alike(groups), duplicates.b[duplicates.confident]])
    links = coo_array((np.ones(len(a), dtype=bool), (a, b)), shape=(n, n))
    return connected_components(links, directed=False)[1].astype(np.int64)


def _within_bounds(units: Ints, a: Ints, b: Ints) -> Flags:
    """Join the pairs in order, and refuse those that would lengthen a chain which already holds much of the data."""
    chains = DisjointSet(range(units.max() + 1))
    sizes = np.bincount(units)
    joined = np.ones(len(a), dtype=bool)
    for pair, (one, other) in enumerate(zip(units[a].tolist(), units[b].tolist(), strict=True)):
        if chains.connected(one, other):
            continue
        size = sizes[chains[one]] + sizes[chains[other]]
        links = chains.subset_size(one) + chains.subset_size(other)
        # A few groups may always join, however large: a copy between two patients is a leak in any data set.
        if links <= ALWAYS_JOINED or size <= LARGEST_CHAIN * len(units):
            chains.merge(one, other)
            sizes[chains[one]] = size
        else:
            joined[pair] = False
    return joined


def _first_alike(names: Sequence[str]) -> Ints:
    """For each row, the first row with the same name."""
    _, first, which = np.unique(pd.factorize(np.array(names, dtype=object))[0], return_index=True, return_inverse=True)
    return first[which]
