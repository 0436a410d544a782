"""Copies of one picture, pictures so alike that they stay together, and the units that keep both in one fold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.checks.chains import ALWAYS_JOINED, chains, within_bounds
from foldwise.checks.exposure import blank
from foldwise.checks.similar import similar_pairs
from foldwise.embeddings.embedding import Embedding

KINDS = ("exact", "near", "alike", "possible")
NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Duplicates:
    """Pairs of rows, best first, with a < b. A set of copies or frames is listed by enough pairs to connect it."""

    a: Ints
    b: Ints
    score: Floats  # from 0 to 1
    kind: Array  # one of KINDS
    held_back: int = 0  # pairs listed as possible, because their chain would have swallowed the data set

    def __len__(self) -> int:
        return len(self.a)

    @property
    def confident(self) -> Flags:
        """The pairs that are joined into one unit."""
        return self.kind != "possible"

    @property
    def copies(self) -> Flags:
        """The pairs that are the same picture, and so should have one label and one patient."""
        return np.isin(self.kind, ("exact", "near"))

    def between(self, cases: Ints) -> "Duplicates":
        """The best pair of each two cases, given each row's case."""
        pairs = np.sort(np.column_stack([cases[self.a], cases[self.b]]), axis=1)
        best = np.sort(np.unique(pairs, axis=0, return_index=True)[1])
        best = best[pairs[best, 0] != pairs[best, 1]]
        return Duplicates(pairs[best, 0], pairs[best, 1], self.score[best], self.kind[best], self.held_back)

    def take(self, some: Array) -> "Duplicates":
        return Duplicates(self.a[some], self.b[some], self.score[some], self.kind[some], self.held_back)

    def differing(self, values: Sequence[str] | Array) -> Flags:
        """The pairs whose two samples differ in `values`: labels, groups or parts."""
        column = np.asarray(values)
        return column[self.a] != column[self.b]


def find_duplicates(embedding: Embedding, groups: Sequence[str] | None) -> Duplicates:
    """Labels play no part. `groups` only tell how large a unit a pair would make."""
    n = len(embedding.glances)
    first = _first_alike([glance.pixel_hash for glance in embedding.glances])
    # Two blank pictures are equal without being of one patient, and would tie strangers together.
    informative = ~blank(embedding.glances)
    repeats = np.flatnonzero((first != np.arange(n)) & informative)
    exact = Duplicates(first[repeats], repeats, np.ones(len(repeats)), np.full(len(repeats), "exact"))
    distinct = np.flatnonzero((first == np.arange(n)) & informative)
    if len(distinct) < 2:
        return exact

    pairs = similar_pairs(embedding, distinct)
    a, b, joined = pairs["a"].to_numpy(), pairs["b"].to_numpy(), pairs["in_scene"].to_numpy().copy()
    # What nearly all the samples share is a phantom's or an atlas's outline, unless their fine detail agrees too.
    scenes = chains(n, a[joined], b[joined])
    is_template = np.bincount(scenes)[scenes[a]] > max(NEARLY_ALL * len(distinct), ALWAYS_JOINED)
    is_template &= pairs["sure"].to_numpy()[is_template & joined].sum() < (is_template & joined).sum() / 2
    joined &= ~is_template
    units = merge_units(n, groups, exact)
    units = chains(n, units[a[joined]], units[b[joined]])[units]
    waiting = pairs["confirmed"].to_numpy() & ~joined & ~is_template
    joined[waiting] = within_bounds(units, a[waiting], b[waiting])
    units = chains(n, units[a[joined]], units[b[joined]])[units]
    held_back = (waiting | is_template | pairs["refused"].to_numpy()) & (units[a] != units[b])

    kind = np.select([joined & pairs["same"].to_numpy(), joined], ["near", "alike"], "possible")
    score = (pairs["likeness"].to_numpy() + joined) * 0.495
    linked = chains(n, a[joined], b[joined])
    order = np.argsort(-score, kind="stable")
    order = order[(joined | (linked[a] != linked[b]))[order]]
    return Duplicates(
        np.concatenate([exact.a, a[order]]),
        np.concatenate([exact.b, b[order]]),
        np.concatenate([exact.score, score[order]]),
        np.concatenate([exact.kind, kind[order]]),
        int(held_back.sum()),
    )


def merge_units(n: int, groups: Sequence[str] | None, duplicates: Duplicates) -> Ints:
    """Number the units from 0: samples share one when a group or a confident pair links them."""
    rows = np.arange(n)
    a = np.concatenate([rows, duplicates.a[duplicates.confident]])
    b = np.concatenate([rows if groups is None else _first_alike(groups), duplicates.b[duplicates.confident]])
    return chains(n, a, b)


def _first_alike(names: Sequence[str]) -> Ints:
    """For each row, the first row with the same name."""
    _, first, which = np.unique(pd.factorize(np.array(names, dtype=object))[0], return_index=True, return_inverse=True)
    return first[which]
