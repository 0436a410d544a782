"""The sets of samples that pairs link, and the limits on their growth."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from foldwise.arrays import Flags, Ints

LARGEST_CHAIN = 0.25  # of the samples
ALWAYS_JOINED = 6  # groups, or samples where there are no groups
LARGEST_NEWCOMER = 0.03  # of the samples: a weak link moves no more, so that it never unites large parts of the data


def chains(n: int, a: Ints, b: Ints) -> Ints:
    """Number the chains from 0: samples share one when pairs link them."""
    links = coo_array((np.ones(len(a), dtype=bool), (a, b)), shape=(n, n))
    return connected_components(links, directed=False)[1].astype(np.int64)


def spanning(units: Ints, a: Ints, b: Ints) -> Flags:
    """The pairs that, taken in order, link two units that were still apart."""
    joined = DisjointSet(range(units.max() + 1))
    return np.array([joined.merge(*ends) for ends in zip(units[a].tolist(), units[b].tolist(), strict=True)], bool)


def apart(units: Ints, known: Flags, a: Ints, b: Ints) -> Flags:
    """The pairs that, taken in order, can be joined without uniting two units whose patients are `known`."""
    joined = DisjointSet(range(units.max() + 1))
    has_patient = np.bincount(units, known) > 0
    allowed = np.ones(len(a), dtype=bool)
    for pair, ends in enumerate(zip(units[a].tolist(), units[b].tolist(), strict=True)):
        one, other = (joined[it] for it in ends)
        allowed[pair] = one == other or not (has_patient[one] and has_patient[other])
        if allowed[pair] and joined.merge(one, other):
            has_patient[joined[one]] = has_patient[one] or has_patient[other]
    return allowed


def stars(units: Ints, a: Ints, b: Ints) -> Flags:
    """The pairs that, taken in order, make no chain: a few units may gather round one that each of them resembles."""
    joined = DisjointSet(range(units.max() + 1))
    sizes, links = np.bincount(units), np.zeros(units.max() + 1, dtype=np.int64)
    allowed = np.ones(len(a), dtype=bool)
    for pair, ends in enumerate(zip(units[a].tolist(), units[b].tolist(), strict=True)):
        if joined.connected(*ends):
            continue
        newcomer, centre = sorted(ends, key=lambda it: (joined.subset_size(it), sizes[it]))
        is_star = not links[newcomer] and links[centre] == joined.subset_size(centre) - 1 < ALWAYS_JOINED - 1
        allowed[pair] = is_star and sizes[newcomer] <= max(ALWAYS_JOINED, LARGEST_NEWCOMER * len(units))
        if allowed[pair]:
            joined.merge(*ends)
            links[list(ends)] += 1
    return allowed
