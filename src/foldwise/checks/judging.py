"""Whether two pictures, once laid over each other, agree better than strangers can."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from foldwise.arrays import Flags, Floats, Ints, Pixels
from foldwise.checks.alignment import agreement, detailed_share
from foldwise.checks.chains import chains
from foldwise.checks.neighbours import Neighbours
from foldwise.checks.texture import is_tiny
from foldwise.data.glancing import Glance
from foldwise.stats.projection import blocks

DECOYS = 4
FIRST_DECOY = 24  # among a sample's neighbours: far enough down not to be one more copy

SAME_TEXTURE = 0.75
SIMILAR_TEXTURE, SAME_EDGES = 0.6, 0.95  # for pictures such as cells, whose inside is mostly JPEG noise
SAME_EDGES_WHEN_TINY = 0.975
MOST_MISFIT = 0.4  # of a good decoy's
MOST_MISFIT_WHEN_TINY = 0.25
SURE_MISFIT, SURE_DETAIL = 0.08, 0.68  # strangers do not agree so well over so much of a picture
COPY_MISFIT, COPY_EDGES = 0.033, 0.98  # either will do. Two chest films of one patient fall just short of both
COPY_INSIDE = 0.8
EDITED_MISFIT, EDITED_INSIDE = 0.06, 0.92  # turning and cropping blur the edges more than what lies between
ENOUGH_DETAIL, BLAND_MISFIT = 0.45, 0.1  # with less detail, noise keeps an edited copy further from its original
LEAST_EVEN, EVEN_THROUGHOUT = 0.5, 0.9  # below the first, two pictures share an outline and no more
SPECK_SHARE, SPECK_MISFIT = 0.17, 0.02  # any two small blobs on an empty ground can be laid over each other
RIVALS, RIVAL_MISFIT = 6, 0.5  # a sample's nearest neighbours, and a share of the third best one's misfit


class Judge:
    """Aligns each proposed pair once. `pairs` has a row for each, with a < b, and these columns:

    texture, misfit   how well the fine detail agrees, and how ill detail and edges do, each from 0 to 1
    detail            the share of the picture that has detail which agrees
    even              how well the faint parts agree, as a share of `texture`: low if only an outline is shared
    alike             they agree as copies do
    sure              so well, and in so much detail, that no comparison is needed
    confirmed         sure, or alike and far more so than the sample's other look-alikes
    unrivalled        they agree as an edited copy does, and far better than either sample's very nearest do
    same              they are one picture: the agreement is nearly perfect, and is no mere outline that others share
    """

    def __init__(self, glances: Sequence[Glance], squares: Pixels, neighbours: Neighbours) -> None:
        self.n, self.glances, self.squares = len(squares), glances, squares
        first = min(FIRST_DECOY, max(self.n // 4, 3))
        # Not the very best of either, which may be copies too.
        self.decoys = _Yardstick(squares, neighbours.rows[:, first : first + DECOYS], place=1)
        self.rivals = _Yardstick(squares, neighbours.rows[:, :RIVALS], place=2)
        self.pairs = self._judge(*np.empty((2, 0), dtype=np.int64))

    @property
    def numbers(self) -> Ints:
        return numbered(self.pairs["a"].to_numpy(), self.pairs["b"].to_numpy(), self.n)

    def chains(self, which: Flags | pd.Series) -> Ints:
        return chains(self.n, self.pairs["a"].to_numpy()[which], self.pairs["b"].to_numpy()[which])

    def untried(self, queue: Ints) -> Flags:
        return ~np.isin(queue, self.numbers)

    def try_pairs(self, queue: Ints) -> pd.DataFrame:
        verdicts = self._judge(*np.divmod(queue, self.n))
        self.pairs = pd.concat([self.pairs, verdicts], ignore_index=True)
        return verdicts

    def work_through(self, queue: Ints, runs_dry: Callable[[pd.DataFrame], bool]) -> None:
        """Aligning is the slow step, so pass over pairs that are linked already, and stop where the queue runs dry."""
        queue, batch = queue[self.untried(queue)], int(np.clip(self.n // 4, 16, 1000))
        while True:
            linked = self.chains(self.pairs["confirmed"])
            queue = queue[linked[queue // self.n] != linked[queue % self.n]]
            if not len(queue) or runs_dry(self.try_pairs(queue[:batch])):
                return
            queue = queue[batch:]

    def _judge(self, a: Ints, b: Ints) -> pd.DataFrame:
        texture, edges, inside = agreement(self.squares, a, b)
        misfit, detail = _misfit(texture, edges), np.zeros(len(a))
        tiny = np.zeros(len(a), dtype=bool)
        aligned = np.flatnonzero(texture >= SIMILAR_TEXTURE)
        for some in (aligned[it] for it in blocks(len(aligned), 256)):
            shares = detailed_share(self.squares[a[some]]), detailed_share(self.squares[b[some]])
            detail[some] = texture[some] * np.minimum(*shares)
            tiny[some] = [is_tiny(self.glances[a[it]]) and is_tiny(self.glances[b[it]]) for it in some]
        even = inside / np.maximum(texture, SIMILAR_TEXTURE)
        sure = (misfit <= SURE_MISFIT) & (detail >= SURE_DETAIL) & (even >= EVEN_THROUGHOUT)
        same_edges = (texture >= SIMILAR_TEXTURE) & (edges >= np.where(tiny, SAME_EDGES_WHEN_TINY, SAME_EDGES))
        alike = same_edges | ((texture >= SAME_TEXTURE) & ~tiny)
        alike &= (detail >= SPECK_SHARE * texture) | (misfit <= SPECK_MISFIT)
        # Any two handwritten ones align well. A copy aligns far better than the sample's other look-alikes do.
        allowed = np.where(tiny, MOST_MISFIT_WHEN_TINY, MOST_MISFIT)
        confirmed = sure | self.decoys.beaten(b, misfit / allowed, among=alike & ~sure)
        perfect = (misfit <= COPY_MISFIT) | (edges >= COPY_EDGES)
        close = perfect | (misfit <= EDITED_MISFIT)
        needed = np.where(misfit <= COPY_MISFIT, COPY_INSIDE, EDITED_INSIDE)
        same = close & (inside >= needed) & (detail >= ENOUGH_DETAIL)
        bland = (detail < ENOUGH_DETAIL) & (misfit <= BLAND_MISFIT) & (even >= LEAST_EVEN)
        unrivalled = (close | bland) & confirmed & ~same
        for rows in (a, b):
            unrivalled = self.rivals.beaten(rows, misfit / RIVAL_MISFIT, among=unrivalled)
        same |= perfect & unrivalled
        measures = {"a": a, "b": b, "texture": texture, "misfit": misfit, "detail": detail, "even": even}
        verdicts = {"alike": alike, "sure": sure, "confirmed": confirmed, "unrivalled": unrivalled, "same": same}
        return pd.DataFrame(measures | verdicts)


class _Yardstick:
    """How well each sample aligns with some `others`: the misfit in this `place` from the best, found when needed."""

    def __init__(self, squares: Pixels, others: Ints, place: int) -> None:
        self.squares, self.others, self.place = squares, others, place
        self.misfit = np.full(len(squares), np.nan)

    def beaten(self, rows: Ints, misfit: Floats, among: Flags) -> Flags:
        new = np.unique(rows[among & np.isnan(self.misfit[rows])])
        others = self.others[new]
        texture, edges, _ = agreement(self.squares, others.ravel(), new.repeat(others.shape[1]))
        padded = np.hstack([_misfit(texture, edges).reshape(others.shape), np.ones((len(new), self.place + 1))])
        self.misfit[new] = np.sort(padded, axis=1)[:, self.place]
        return among & (misfit < self.misfit[rows])


def numbered(a: Ints, b: Ints, n: int) -> Ints:
    """One number for each pair, which `divmod` by n undoes."""
    return np.minimum(a, b) * n + np.maximum(a, b)


def _misfit(texture: Floats, edges: Floats) -> Floats:
    return np.sqrt((1.001 - texture) * (1.001 - edges))
