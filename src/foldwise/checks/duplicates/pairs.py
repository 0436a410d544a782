"""Propose pairs from the features and from the pixels, and join the frames of one scene."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from foldwise.arrays import Flags, Floats, Ints, Pixels
from foldwise.checks.duplicates.alignment import (
    DECOYS,
    ENOUGH_DETAIL,
    FIRST_DECOY,
    SPECK_MISFIT,
    SPECK_SHARE,
    PairMatcher,
    numbered,
)
from foldwise.checks.duplicates.chains import ALWAYS_JOINED, LARGEST_CHAIN, chains, spanning
from foldwise.embeddings import texture
from foldwise.embeddings.contract import Embedding
from foldwise.embeddings.texture import grey_squares
from foldwise.jobs.cache import cached_arrays
from foldwise.stats.neighbours import Neighbours, nearest, nearest_outside
from foldwise.stats.projection import Scaling, blocks, main_directions, some_rows, unit_length

REACHES = (0.05, 0.08, 0.12, 0.2, 0.33)  # misfits: a scene is all that pairs within one of these link
GAP = 0.6  # a close pair's misfit, as a share of the reach
CLOSE_TEXTURE = 0.7
CLOSE_OUTLINE = 0.1  # the misfit allowed with less than those in common: strangers can share an outline
CLOSE_SHARE = 0.8  # of the pairs that hold a scene together
EVEN_SCENE = 0.6  # their median. Strangers on one scanner agree in its fan and lettering, and little else
FEWEST_FRAMES = 4
TRIED_EACH_ROUND = 3
PLAIN_MISFIT = 0.12
ANY_ALIGNMENT = 0.5
ISLAND_COSINE = 0.7
ISLAND_WIDTH, LARGE_ISLAND_WIDTH = 1 / 3, 0.2  # as shares of the distance to the nearest outsider

DIRECTIONS = 256
PROPOSED_EACH = 3
POSSIBLE_LEAD = 0.15  # in cosine, over the samples' typical neighbours


# Many frames of one scene.
#
# No pair of them stands out, since each frame's look-alikes are more frames. The set as a whole does: close pairs hold
# it together, and nothing outside comes near. Mere look-alikes shade off into the rest of the data.


def are_close(pairs: pd.DataFrame, reach: float = REACHES[-1]) -> pd.Series:
    detailed = (pairs["texture"] >= CLOSE_TEXTURE) & (pairs["detail"] >= ENOUGH_DETAIL)
    is_speck = pairs["detail"] < SPECK_SHARE * pairs["texture"]
    allowed = np.select([detailed, is_speck], [1, SPECK_MISFIT], CLOSE_OUTLINE)
    return pairs["misfit"] <= np.minimum(GAP * reach, allowed)


def find_scenes(matcher: PairMatcher, features: Floats, neighbours: Neighbours, rings: Floats) -> tuple[Flags, Flags]:
    """Which of the matcher's pairs hold a scene together, and which a set that is too large and too loose to trust."""
    _grow(matcher, (features, rings))
    joined, refused = _scene_pairs(matcher)
    islands = _island_pairs(matcher, features, neighbours, chains(matcher.n, *np.divmod(joined, matcher.n)))
    return np.isin(matcher.numbers, np.union1d(joined, islands)), np.isin(matcher.numbers, refused)


def _grow(matcher: PairMatcher, descriptions: Sequence[Floats]) -> None:
    """Try each set of close pictures against its nearest outsiders, until none grows. This follows a drifting clip."""
    settled = np.zeros(matcher.n, dtype=np.int64)
    while True:
        links = matcher.pairs[within := _within(matcher.pairs, REACHES[-1])]
        sets = matcher.chains(within)
        sizes = np.bincount(sets)[sets]
        closeness = are_close(links).groupby(sets[links["a"]]).mean()
        rows = np.flatnonzero(np.isin(sets, closeness.index[closeness >= 0.5]) & (sizes > np.maximum(settled, 2)))
        if not len(rows):
            return
        settled = sizes
        matcher.try_pairs(np.unique(np.concatenate([_ways_out(matcher, it, rows, sets) for it in descriptions])))


def _scene_pairs(matcher: PairMatcher) -> tuple[Ints, Ints]:
    pairs, n = matcher.pairs.sort_values("misfit", kind="stable"), matcher.n
    a, b = pairs["a"].to_numpy(), pairs["b"].to_numpy()
    joined, refused = pairs["sure"].to_numpy().copy(), np.zeros(len(pairs), dtype=bool)
    # Scans that were registered to one atlas are all alike too, and must not become one unit.
    plain = pairs["confirmed"] | ((pairs["misfit"] <= PLAIN_MISFIT) & (pairs["detail"] >= ENOUGH_DETAIL))
    for reach in REACHES:
        links = np.flatnonzero(_within(pairs, reach) | joined)
        sets = chains(n, a[links], b[links])
        links = links[spanning(chains(n, a[joined], b[joined]), a[links], b[links])]
        of_set = pd.DataFrame({"close": are_close(pairs, reach), "plain": plain}).iloc[links].groupby(sets[a[links]])
        shares, count = of_set.transform("mean"), of_set["close"].transform("size").to_numpy()
        frames = np.bincount(sets)[sets[a[links]]]
        scene = (shares["close"].to_numpy() >= CLOSE_SHARE) & (frames >= FEWEST_FRAMES)
        scene &= pairs["even"].iloc[links].groupby(sets[a[links]]).transform("median").to_numpy() >= EVEN_SCENE
        trusted = (frames <= LARGEST_CHAIN * n) | (count < ALWAYS_JOINED) | (shares["plain"].to_numpy() >= 0.5)
        joined[links[scene & trusted]] = True
        refused[links[scene & ~trusted]] = True
    return numbered(a[joined], b[joined], n), numbered(a[refused], b[refused], n)


def _island_pairs(matcher: PairMatcher, vectors: Floats, neighbours: Neighbours, linked: Ints) -> Ints:
    """Pairs that hold together the islands in the features whose pictures align at all, unless already `linked`.

    Noise hides what the frames of a bland scene have in common, but leaves their features all but equal.
    """
    rows, ranks = np.nonzero(neighbours.cosines >= ISLAND_COSINE)
    sets = chains(matcher.n, rows, neighbours.rows[rows, ranks])
    found: list[Ints] = [np.empty(0, dtype=np.int64)]
    for each in np.flatnonzero(np.bincount(sets) >= FEWEST_FRAMES):
        members = np.flatnonzero(sets == each)
        first, *others = members[np.unique(linked[members], return_index=True)[1]]
        if others and _is_island(vectors, sets == each):
            star = numbered(first, np.array(others), matcher.n)
            matcher.try_pairs(star[matcher.untried(star)])
            tried = matcher.pairs[np.isin(matcher.numbers, star)]
            if (_within(tried, ANY_ALIGNMENT) & (tried["even"] >= EVEN_SCENE)).mean() >= 0.5:
                found.append(star)
    return np.concatenate(found)


def _is_island(vectors: Floats, members: Flags) -> bool:
    centre = vectors[members].mean(axis=0)
    outside = (vectors @ centre)[~members]
    # A large island could also be a whole class, or all the scans of one kind.
    width = ISLAND_WIDTH if members.mean() <= LARGEST_CHAIN else LARGE_ISLAND_WIDTH
    return len(outside) > 0 and 1 - centre @ centre <= width * (1 - outside.max())


def _within(pairs: pd.DataFrame, reach: float) -> Flags:
    return pairs["misfit"].to_numpy() <= reach


def _ways_out(matcher: PairMatcher, vectors: Floats, rows: Ints, sets: Ints) -> Ints:
    """Each set's most promising untried pairs with other sets. A larger set tries more, to be done in few rounds."""
    others, cosines = nearest_outside(vectors, rows, sets)
    ways = pd.DataFrame({"pair": numbered(rows, others, matcher.n), "own": sets[rows], "other": sets[others]})
    ways = ways.iloc[np.argsort(-cosines, kind="stable")]
    ways = ways[(ways["own"] != ways["other"]) & matcher.untried(ways["pair"].to_numpy())]
    ways = ways.groupby(["own", "other"]).head(TRIED_EACH_ROUND)
    allowed = TRIED_EACH_ROUND + np.bincount(sets)[ways["own"]] // 10
    return ways["pair"][ways.groupby("own").cumcount() < allowed].to_numpy()


def similar_pairs(embedding: Embedding, rows: Ints) -> pd.DataFrame:
    """Pairs among two or more `rows` that are worth listing, best first. They are kept in the cache.

    To the matcher's columns it adds `likeness`, from 0 to 1, and `in_scene` and `refused`, from `find_scenes`.
    """
    inputs = chain(
        (embedding.features, rows), (np.frombuffer(it.thumbnail, np.uint8)[None] for it in embedding.previews)
    )
    return pd.DataFrame(cached_arrays("pairs", inputs, lambda: _find_pairs(embedding, rows).to_dict("series")))


def _find_pairs(embedding: Embedding, rows: Ints) -> pd.DataFrame:
    previews = [embedding.previews[row] for row in rows]
    squares = grey_squares(previews)
    vectors, ring_vectors = _feature_vectors(embedding.features, rows), _ring_vectors(squares)
    neighbours, ring_neighbours = nearest(vectors, FIRST_DECOY + DECOYS), nearest(ring_vectors[0], 10)
    matcher = PairMatcher(previews, squares, neighbours)

    for queue in (_feature_queue(neighbours), *_ring_queues(ring_vectors, ring_neighbours)):
        matcher.work_through(queue, lambda batch: batch["confirmed"].mean() < 0.01)
    # Those queues put first what stands out from a sample's other neighbours, which frames never do.
    for found in (ring_neighbours, neighbours):
        matcher.work_through(_queue(found.rows[:, :1], found.cosines[:, :1]), lambda it: are_close(it).mean() < 0.05)
    in_scene, refused = find_scenes(matcher, vectors, neighbours, ring_vectors[0])

    pairs = matcher.pairs.assign(in_scene=in_scene, refused=refused)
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
    sample = texture.describe(squares[some_rows(n, 2000)])[0]
    scaling = Scaling.of(sample)
    directions = main_directions(scaling(sample), DIRECTIONS)
    views = (texture.WHOLE, *texture.crops_to_try(n))
    vectors = np.empty((len(views), n, directions.shape[1]), dtype=np.float32)
    for some in blocks(n, 256):
        vectors[:, some] = unit_length(scaling(texture.describe(squares[some], views)) @ directions)
    return vectors


def _ring_queues(vectors: Floats, whole: Neighbours) -> Iterator[Ints]:
    cropped = [nearest(vectors[0], 1, view) for view in vectors[1:]]
    proposed = np.hstack([whole.rows[:, :1], *(found.rows for found in cropped)])
    cosines = np.hstack([whole.cosines[:, :1], *(found.cosines for found in cropped)])
    room = np.maximum(1 - whole.cosines[:, -1], 1e-3)
    closeness = (cosines - 1) / (room[:, None] + room[proposed])
    # Shifted views propose many more strangers, which must not crowd out the others.
    centred = 1 + len(texture.CENTRED_CROPS)
    for columns in (slice(centred), slice(centred, None)):
        yield _queue(proposed[:, columns], closeness[:, columns])


def _queue(proposed: Ints, promise: Floats) -> Ints:
    """Each sample's proposals as distinct pairs, the most promising first."""
    pairs = numbered(np.arange(len(proposed))[:, None], proposed, len(proposed))
    return pd.unique(pairs.ravel()[np.argsort(-promise.ravel(), kind="stable")])
