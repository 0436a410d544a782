"""Many frames of one scene.

No pair of them stands out, since each frame's look-alikes are more frames. The set as a whole does: close pairs hold
it together, and nothing outside comes near. Mere look-alikes shade off into the rest of the data.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from foldwise.arrays import Flags, Floats, Ints
from foldwise.checks.chains import ALWAYS_JOINED, LARGEST_CHAIN, chains, spanning
from foldwise.checks.judging import ENOUGH_DETAIL, SPECK_MISFIT, SPECK_SHARE, Judge, numbered
from foldwise.checks.neighbours import Neighbours, nearest_outside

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


def are_close(pairs: pd.DataFrame, reach: float = REACHES[-1]) -> pd.Series:
    detailed = (pairs["texture"] >= CLOSE_TEXTURE) & (pairs["detail"] >= ENOUGH_DETAIL)
    is_speck = pairs["detail"] < SPECK_SHARE * pairs["texture"]
    allowed = np.select([detailed, is_speck], [1, SPECK_MISFIT], CLOSE_OUTLINE)
    return pairs["misfit"] <= np.minimum(GAP * reach, allowed)


def find_scenes(judge: Judge, features: Floats, neighbours: Neighbours, rings: Floats) -> tuple[Flags, Flags]:
    """Which of the judge's pairs hold a scene together, and which a set that is too large and too loose to trust."""
    _grow(judge, (features, rings))
    joined, refused = _scene_pairs(judge)
    islands = _island_pairs(judge, features, neighbours, chains(judge.n, *np.divmod(joined, judge.n)))
    return np.isin(judge.numbers, np.union1d(joined, islands)), np.isin(judge.numbers, refused)


def _grow(judge: Judge, descriptions: Sequence[Floats]) -> None:
    """Try each set of close pictures against its nearest outsiders, until none grows. This follows a drifting clip."""
    settled = np.zeros(judge.n, dtype=np.int64)
    while True:
        links = judge.pairs[within := _within(judge.pairs, REACHES[-1])]
        sets = judge.chains(within)
        sizes = np.bincount(sets)[sets]
        closeness = are_close(links).groupby(sets[links["a"]]).mean()
        rows = np.flatnonzero(np.isin(sets, closeness.index[closeness >= 0.5]) & (sizes > np.maximum(settled, 2)))
        if not len(rows):
            return
        settled = sizes
        judge.try_pairs(np.unique(np.concatenate([_ways_out(judge, it, rows, sets) for it in descriptions])))


def _scene_pairs(judge: Judge) -> tuple[Ints, Ints]:
    pairs, n = judge.pairs.sort_values("misfit", kind="stable"), judge.n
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


def _island_pairs(judge: Judge, vectors: Floats, neighbours: Neighbours, linked: Ints) -> Ints:
    """Pairs that hold together the islands in the features whose pictures align at all, unless already `linked`.

    Noise hides what the frames of a bland scene have in common, but leaves their features all but equal.
    """
    rows, ranks = np.nonzero(neighbours.cosines >= ISLAND_COSINE)
    sets = chains(judge.n, rows, neighbours.rows[rows, ranks])
    found: list[Ints] = [np.empty(0, dtype=np.int64)]
    for each in np.flatnonzero(np.bincount(sets) >= FEWEST_FRAMES):
        members = np.flatnonzero(sets == each)
        first, *others = members[np.unique(linked[members], return_index=True)[1]]
        if others and _is_island(vectors, sets == each):
            star = numbered(first, np.array(others), judge.n)
            judge.try_pairs(star[judge.untried(star)])
            tried = judge.pairs[np.isin(judge.numbers, star)]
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


def _ways_out(judge: Judge, vectors: Floats, rows: Ints, sets: Ints) -> Ints:
    """Each set's most promising untried pairs with other sets. A larger set tries more, to be done in few rounds."""
    others, cosines = nearest_outside(vectors, rows, sets)
    ways = pd.DataFrame({"pair": numbered(rows, others, judge.n), "own": sets[rows], "other": sets[others]})
    ways = ways.iloc[np.argsort(-cosines, kind="stable")]
    ways = ways[(ways["own"] != ways["other"]) & judge.untried(ways["pair"].to_numpy())]
    ways = ways.groupby(["own", "other"]).head(TRIED_EACH_ROUND)
    allowed = TRIED_EACH_ROUND + np.bincount(sets)[ways["own"]] // 10
    return ways["pair"][ways.groupby("own").cumcount() < allowed].to_numpy()
