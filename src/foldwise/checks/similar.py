"""Propose pairs from the features and from the pixels, and confirm them by laying one over the other."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, Ints, Pixels
from foldwise.checks import rings
from foldwise.checks.alignment import agreement
from foldwise.checks.neighbours import Neighbours, nearest
from foldwise.checks.texture import grey_squares, is_tiny
from foldwise.data.glancing import Glance
from foldwise.embeddings.embedding import Embedding
from foldwise.stats.projection import Scaling, blocks, main_directions, some_rows, unit_length

DIRECTIONS = 256
PROPOSED_EACH = 3
DECOYS = 4
FIRST_DECOY = 24  # among a sample's neighbours: far enough down not to be one more copy

SAME_TEXTURE = 0.75
SIMILAR_TEXTURE, SAME_EDGES = 0.6, 0.95  # for pictures such as cells, whose inside is mostly JPEG noise
SAME_EDGES_WHEN_TINY = 0.975
MOST_MISFIT = 0.4  # of a good decoy's
MOST_MISFIT_WHEN_TINY = 0.25
POSSIBLE_LEAD = 0.15  # in cosine, over the samples' typical neighbours


def similar_pairs(embedding: Embedding, rows: Ints) -> pd.DataFrame:
    """Pairs among `rows` that are worth listing, best first: a < b, confirmed, and likeness from 0 to 1."""
    if len(rows) < 2:
        return pd.DataFrame({"a": rows[:0], "b": rows[:0], "confirmed": np.zeros(0, bool), "likeness": np.zeros(0)})
    glances = [embedding.glances[row] for row in rows]
    vectors = _feature_vectors(embedding.features, rows)
    neighbours = nearest(vectors, FIRST_DECOY + DECOYS)
    squares = grey_squares(glances)
    judge = _Judge(glances, squares, neighbours)

    proposed = neighbours.rows[:, :PROPOSED_EACH]
    lead = neighbours.standing_out(np.arange(len(rows))[:, None], proposed, neighbours.cosines[:, :PROPOSED_EACH])
    judge.work_through(_queue(proposed, lead))
    for queue in _pixel_queues(squares):
        judge.work_through(queue)

    pairs = pd.concat(judge.verdicts, ignore_index=True)
    a, b = pairs["a"].to_numpy(), pairs["b"].to_numpy()
    cosines = np.concatenate([(vectors[a[some]] * vectors[b[some]]).sum(axis=1) for some in blocks(len(a))])
    lead = neighbours.standing_out(a, b, cosines)
    pairs = pairs.assign(a=rows[a], b=rows[b], likeness=(pairs["texture"] + (2 * lead).clip(0, 1)) / 2)
    listed = pairs["confirmed"] | (lead >= POSSIBLE_LEAD) | pairs["alike"]
    return pairs[listed].sort_values("likeness", ascending=False, kind="stable")


class _Judge:
    """Aligns each proposed pair once."""

    def __init__(self, glances: Sequence[Glance], squares: Pixels, neighbours: Neighbours) -> None:
        self.glances, self.squares = glances, squares
        first = min(FIRST_DECOY, max(len(squares) // 4, 3))
        self.decoys = neighbours.rows[:, first : first + DECOYS]
        self.decoy_misfit = np.full(len(squares), np.nan)
        self.seen = np.empty(0, dtype=np.int64)
        self.verdicts: list[pd.DataFrame] = []

    def work_through(self, queue: Ints) -> None:
        """Aligning is the slow step, so stop where the queue runs dry."""
        n = len(self.squares)
        queue = queue[~np.isin(queue, self.seen)]
        for batch in blocks(len(queue), int(np.clip(n // 4, 16, 1000))):
            verdict = self._judge(*np.divmod(queue[batch], n))
            self.verdicts.append(verdict)
            self.seen = np.concatenate([self.seen, queue[batch]])
            if verdict["confirmed"].mean() < 0.01:
                return

    def _judge(self, a: Ints, b: Ints) -> pd.DataFrame:
        texture, edges = agreement(self.squares, a, b)
        tiny = np.array([is_tiny(self.glances[row]) for row in b]) & [is_tiny(self.glances[row]) for row in a]
        same_edges = (texture >= SIMILAR_TEXTURE) & (edges >= np.where(tiny, SAME_EDGES_WHEN_TINY, SAME_EDGES))
        alike = same_edges | ((texture >= SAME_TEXTURE) & ~tiny)
        # Any two handwritten ones align well. A copy aligns far better than the sample's other look-alikes do.
        self._try_decoys(np.unique(b[alike]))
        allowed = np.where(tiny, MOST_MISFIT_WHEN_TINY, MOST_MISFIT) * self.decoy_misfit[b]
        confirmed = alike & (_misfit(texture, edges) < allowed)
        return pd.DataFrame({"a": a, "b": b, "texture": texture, "alike": alike, "confirmed": confirmed})

    def _try_decoys(self, rows: Ints) -> None:
        rows = rows[np.isnan(self.decoy_misfit[rows])]
        decoys = self.decoys[rows]
        misfit = _misfit(*agreement(self.squares, decoys.ravel(), rows.repeat(decoys.shape[1])))
        # The second best, as the best may be a copy that the features did not know.
        padded = np.hstack([misfit.reshape(decoys.shape), np.ones((len(rows), 2))])
        self.decoy_misfit[rows] = np.sort(padded, axis=1)[:, 1]


def _misfit(texture: Floats, edges: Floats) -> Floats:
    return np.sqrt((1.001 - texture) * (1.001 - edges))


def _feature_vectors(features: Floats, rows: Ints) -> Floats:
    sample = features[rows[some_rows(len(rows), 2000)]]
    scaling = Scaling.of(sample)
    directions = main_directions(scaling(sample), DIRECTIONS)
    return np.concatenate([unit_length(scaling(features[rows[some]]) @ directions) for some in blocks(len(rows))])


def _pixel_queues(squares: Pixels) -> Iterator[Ints]:
    """Features change when a picture is turned, and weight-free ones when it is flipped. Rings do not."""
    n = len(squares)
    sample = rings.describe(squares[some_rows(n, 2000)])[0]
    scaling = Scaling.of(sample)
    directions = main_directions(scaling(sample), DIRECTIONS)
    views = (rings.WHOLE, *rings.crops_to_try(n))
    vectors = np.empty((len(views), n, directions.shape[1]), dtype=np.float32)
    for some in blocks(n, 256):
        vectors[:, some] = unit_length(scaling(rings.describe(squares[some], views)) @ directions)

    whole = nearest(vectors[0], 10)
    cropped = [nearest(vectors[0], 1, view) for view in vectors[1:]]
    proposed = np.hstack([whole.rows[:, :1], *(found.rows for found in cropped)])
    cosines = np.hstack([whole.cosines[:, :1], *(found.cosines for found in cropped)])
    room = np.maximum(1 - whole.cosines[:, -1], 1e-3)
    closeness = (cosines - 1) / (room[:, None] + room[proposed])
    # Shifted views propose many more strangers, which must not crowd out the others.
    centred = 1 + len(rings.CENTRED_CROPS)
    for columns in (slice(centred), slice(centred, None)):
        yield _queue(proposed[:, columns], closeness[:, columns])


def _queue(proposed: Ints, promise: Floats) -> Ints:
    """Each sample's proposals as distinct pairs, the most promising first, numbered a × n + b."""
    rows = np.arange(len(proposed))[:, None]
    pairs = np.minimum(rows, proposed) * len(proposed) + np.maximum(rows, proposed)
    return pd.unique(pairs.ravel()[np.argsort(-promise.ravel(), kind="stable")])
