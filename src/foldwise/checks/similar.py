"""Propose pairs from the features and from the pixels, and have them judged."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, Ints, Pixels
from foldwise.checks import rings
from foldwise.checks.judging import DECOYS, FIRST_DECOY, Judge, numbered
from foldwise.checks.neighbours import Neighbours, nearest
from foldwise.checks.scenes import are_close, find_scenes
from foldwise.checks.texture import grey_squares
from foldwise.embeddings.embedding import Embedding
from foldwise.jobs.remembering import remembered
from foldwise.stats.projection import Scaling, blocks, main_directions, some_rows, unit_length

DIRECTIONS = 256
PROPOSED_EACH = 3
POSSIBLE_LEAD = 0.15  # in cosine, over the samples' typical neighbours


def similar_pairs(embedding: Embedding, rows: Ints) -> pd.DataFrame:
    """Pairs among two or more `rows` that are worth listing, best first. They are kept in the cache.

    To the judge's columns it adds `likeness`, from 0 to 1, and `in_scene` and `refused`, from `find_scenes`.
    """
    inputs = chain(
        (embedding.features, rows), (np.frombuffer(it.thumbnail, np.uint8)[None] for it in embedding.glances)
    )
    return pd.DataFrame(remembered("pairs", inputs, lambda: _find_pairs(embedding, rows).to_dict("series")))


def _find_pairs(embedding: Embedding, rows: Ints) -> pd.DataFrame:
    glances = [embedding.glances[row] for row in rows]
    squares = grey_squares(glances)
    vectors, ring_vectors = _feature_vectors(embedding.features, rows), _ring_vectors(squares)
    neighbours, ring_neighbours = nearest(vectors, FIRST_DECOY + DECOYS), nearest(ring_vectors[0], 10)
    judge = Judge(glances, squares, neighbours)

    for queue in (_feature_queue(neighbours), *_ring_queues(ring_vectors, ring_neighbours)):
        judge.work_through(queue, lambda batch: batch["confirmed"].mean() < 0.01)
    # Those queues put first what stands out from a sample's other neighbours, which frames never do.
    for found in (ring_neighbours, neighbours):
        judge.work_through(_queue(found.rows[:, :1], found.cosines[:, :1]), lambda it: are_close(it).mean() < 0.05)
    in_scene, refused = find_scenes(judge, vectors, neighbours, ring_vectors[0])

    pairs = judge.pairs.assign(in_scene=in_scene, refused=refused)
    a, b = pairs["a"].to_numpy(), pairs["b"].to_numpy()
    cosines = np.concatenate([(vectors[a[some]] * vectors[b[some]]).sum(axis=1) for some in blocks(len(a))])
    lead = neighbours.standing_out(a, b, cosines)
    pairs = pairs.assign(a=rows[a], b=rows[b], likeness=(pairs["texture"] + (2 * lead).clip(0, 1)) / 2)
    listed = pairs[["confirmed", "in_scene", "refused", "alike"]].any(axis=1) | (lead >= POSSIBLE_LEAD)
    return pairs[listed].sort_values("likeness", ascending=False, kind="stable")


def _feature_queue(neighbours: Neighbours) -> Ints:
    proposed, cosines = neighbours.rows[:, :PROPOSED_EACH], neighbours.cosines[:, :PROPOSED_EACH]
    return _queue(proposed, neighbours.standing_out(np.arange(len(proposed))[:, None], proposed, cosines))


def _feature_vectors(features: Floats, rows: Ints) -> Floats:
    sample = features[rows[some_rows(len(rows), 2000)]]
    scaling = Scaling.of(sample)
    directions = main_directions(scaling(sample), DIRECTIONS)
    return np.concatenate([unit_length(scaling(features[rows[some]]) @ directions) for some in blocks(len(rows))])


def _ring_vectors(squares: Pixels) -> Floats:
    """(views, samples, columns). Features change when a picture is turned or flipped. Rings do not."""
    n = len(squares)
    sample = rings.describe(squares[some_rows(n, 2000)])[0]
    scaling = Scaling.of(sample)
    directions = main_directions(scaling(sample), DIRECTIONS)
    views = (rings.WHOLE, *rings.crops_to_try(n))
    vectors = np.empty((len(views), n, directions.shape[1]), dtype=np.float32)
    for some in blocks(n, 256):
        vectors[:, some] = unit_length(scaling(rings.describe(squares[some], views)) @ directions)
    return vectors


def _ring_queues(vectors: Floats, whole: Neighbours) -> Iterator[Ints]:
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
    """Each sample's proposals as distinct pairs, the most promising first."""
    pairs = numbered(np.arange(len(proposed))[:, None], proposed, len(proposed))
    return pd.unique(pairs.ravel()[np.argsort(-promise.ravel(), kind="stable")])
