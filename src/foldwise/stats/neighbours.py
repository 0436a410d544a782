"""Each sample's nearest others, without an N×N matrix."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.stats.projection import blocks, some_rows, unit_length

EXHAUSTIVE_UP_TO = 12_000
CELL_SIZE = 300
CELLS_SEARCHED = 6
TYPICAL_OF = 10


@dataclass(frozen=True)
class Neighbours:
    rows: Ints  # (samples, k), nearest first
    cosines: Floats

    def standing_out(self, a: Ints, b: Ints, cosines: Floats) -> Floats:
        """Cross-domain similarity local scaling (CSLS)."""
        # Bland images resemble everything, so subtract each image's typical similarity.
        typical = self.cosines[:, :TYPICAL_OF].mean(axis=1)
        return cosines - (typical[a] + typical[b]) / 2


def nearest(pool: Floats, k: int, queries: Floats | None = None, *, strangers: bool = False) -> Neighbours:
    """By cosine, for vectors of unit length. Approximate in a large pool.

    Query i is a view of the pool's row i, and never finds it, unless the queries are `strangers`.
    """
    queries = pool if queries is None else queries
    k = min(k, len(pool) if strangers else len(pool) - 1)
    found = Neighbours(np.empty((len(queries), k), dtype=np.int64), np.empty((len(queries), k), dtype=np.float32))
    for asking, answering in _searches(pool, queries, k):
        among = -pool[answering]
        for block in blocks(len(asking), max(1, 2**22 // len(among))):
            rows = asking[block]
            distances = queries[rows] @ among.T
            if not strangers:
                place = np.searchsorted(answering, rows).clip(max=len(answering) - 1)
                own = np.flatnonzero(answering[place] == rows)
                distances[own, place[own]] = np.inf
            best = distances.argmin(axis=1)[:, None] if k == 1 else np.argpartition(distances, k - 1, axis=1)[:, :k]
            best = np.take_along_axis(best, np.take_along_axis(distances, best, 1).argsort(axis=1, kind="stable"), 1)
            found.rows[rows], found.cosines[rows] = answering[best], -np.take_along_axis(distances, best, 1)
    return found


def nearest_outside(pool: Floats, rows: Ints, sets: Ints) -> tuple[Ints, Floats]:
    """For each of `rows`, its nearest row in another set, and their cosine: -inf where none was found."""
    others, cosines = np.empty(len(rows), dtype=np.int64), np.empty(len(rows), dtype=np.float32)
    for asking, answering in _searches(pool, pool[rows], 1):
        among = pool[answering]
        for block in blocks(len(asking), max(1, 2**22 // len(among))):
            some = asking[block]
            found = pool[rows[some]] @ among.T
            found[sets[rows[some], None] == sets[answering]] = -np.inf
            others[some], cosines[some] = answering[found.argmax(axis=1)], found.max(axis=1)
    return others, cosines


def _searches(pool: Floats, queries: Floats, k: int) -> Iterator[tuple[Ints, Ints]]:
    """Lots of queries, each with the sorted rows of the pool to search."""
    if len(pool) <= EXHAUSTIVE_UP_TO:
        yield np.arange(len(queries)), np.arange(len(pool))
        return
    centres = _cell_centres(pool)
    asks_in = np.concatenate([(queries[rows] @ centres.T).argmax(axis=1) for rows in blocks(len(queries))])
    # A sample answers in several cells, so that a copy just across a border is still found.
    answers_in = np.concatenate(
        [np.argsort(pool[rows] @ -centres.T, axis=1)[:, :CELLS_SEARCHED].ravel() for rows in blocks(len(pool))]
    )
    for cell in np.unique(asks_in):
        answering = np.flatnonzero(answers_in == cell) // CELLS_SEARCHED
        yield np.flatnonzero(asks_in == cell), answering if len(answering) > k else np.arange(len(pool))


def _cell_centres(vectors: Floats) -> Floats:
    count = len(vectors) // CELL_SIZE
    sample = vectors[some_rows(len(vectors), 40 * count)]
    centres = sample[some_rows(len(sample), count)]
    for _ in range(4):
        members = (sample @ centres.T).argmax(axis=1) == np.arange(count)[:, None]
        centres = unit_length(members.astype(np.float32) @ sample)
    return centres
