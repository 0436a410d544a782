"""The sets of samples that pairs link, and the limit on their growth."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from foldwise.arrays import Flags, Ints

LARGEST_CHAIN = 0.25  # of the samples
ALWAYS_JOINED = 6  # groups, or samples where there are no groups


def chains(n: int, a: Ints, b: Ints) -> Ints:
    """Number the chains from 0: samples share one when pairs link them."""
    links = coo_array((np.ones(len(a), dtype=bool), (a, b)), shape=(n, n))
    return connected_components(links, directed=False)[1].astype(np.int64)


def spanning(units: Ints, a: Ints, b: Ints) -> Flags:
    """The pairs that, taken in order, link two units that were still apart."""
    joined = DisjointSet(range(units.max() + 1))
    return np.array([joined.merge(*ends) for ends in zip(units[a].tolist(), units[b].tolist(), strict=True)], bool)


def within_bounds(units: Ints, a: Ints, b: Ints) -> Flags:
    """Join the pairs in order, and refuse those that would lengthen a chain which already holds much of the data."""
    joined = DisjointSet(range(units.max() + 1))
    sizes = np.bincount(units)
    allowed = np.ones(len(a), dtype=bool)
    for pair, (one, other) in enumerate(zip(units[a].tolist(), units[b].tolist(), strict=True)):
        if joined.connected(one, other):
            continue
        size = sizes[joined[one]] + sizes[joined[other]]
        links = joined.subset_size(one) + joined.subset_size(other)
        # A few groups may always join, however large: a copy between two patients is a leak in any data set.
        if links <= ALWAYS_JOINED or size <= LARGEST_CHAIN * len(units):
            joined.merge(one, other)
            sizes[joined[one]] = size
        else:
            allowed[pair] = False
    return allowed
