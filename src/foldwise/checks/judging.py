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


class Judge:
    """Aligns each proposed pair once. `pairs` has a row for each, with a < b, and these columns:

    texture, misfit   how well the fine detail agrees, and how ill detail and edges do, each from 0 to 1
    detail            the share of the picture that has detail which agrees
    alike             they agree as copies do
    sure              so well, and in so much detail, that no comparison is needed
    confirmed         sure, or alike and far more so than the sample's other look-alikes
    same              so nearly perfectly that, if they are joined, they are one picture
    """

    def __init__(self, glances: Sequence[Glance], squares: Pixels, neighbours: Neighbours) -> None:
        self.n, self.glances, self.squares = len(squares), glances, squares
        first = min(FIRST_DECOY, max(self.n // 4, 3))
        self.decoys = neighbours.rows[:, first : first + DECOYS]
        self.decoy_misfit = np.full(self.n, np.nan)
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
        texture, edges = agreement(self.squares, a, b)
        misfit, detail = _misfit(texture, edges), np.zeros(len(a))
        tiny = np.zeros(len(a), dtype=bool)
        aligned = np.flatnonzero(texture >= SIMILAR_TEXTURE)
        for some in (aligned[it] for it in blocks(len(aligned), 256)):
            shares = detailed_share(self.squares[a[some]]), detailed_share(self.squares[b[some]])
            detail[some] = texture[some] * np.minimum(*shares)
            tiny[some] = [is_tiny(self.glances[a[it]]) and is_tiny(self.glances[b[it]]) for it in some]
        sure = (misfit <= SURE_MISFIT) & (detail >= SURE_DETAIL)
        same_edges = (texture >= SIMILAR_TEXTURE) & (edges >= np.where(tiny, SAME_EDGES_WHEN_TINY, SAME_EDGES))
        alike = same_edges | ((texture >= SAME_TEXTURE) & ~tiny)
        # Any two handwritten ones align well. A copy aligns far better than the sample's other look-alikes do.
        self._try_decoys(np.unique(b[alike & ~sure]))
        allowed = np.where(tiny, MOST_MISFIT_WHEN_TINY, MOST_MISFIT) * self.decoy_misfit[b]
        confirmed, same = sure | (alike & (misfit < allowed)), (misfit <= COPY_MISFIT) | (edges >= COPY_EDGES)
        measures = {"a": a, "b": b, "texture": texture, "misfit": misfit, "detail": detail}
        return pd.DataFrame(measures | {"alike": alike, "sure": sure, "confirmed": confirmed, "same": same})

    def _try_decoys(self, rows: Ints) -> None:
        rows = rows[np.isnan(self.decoy_misfit[rows])]
        decoys = self.decoys[rows]
        misfit = _misfit(*agreement(self.squares, decoys.ravel(), rows.repeat(decoys.shape[1])))
        # The second best, as the best may be a copy that the features did not know.
        padded = np.hstack([misfit.reshape(decoys.shape), np.ones((len(rows), 2))])
        self.decoy_misfit[rows] = np.sort(padded, axis=1)[:, 1]


def numbered(a: Ints, b: Ints, n: int) -> Ints:
    """One number for each pair, which `divmod` by n undoes."""
    return np.minimum(a, b) * n + np.maximum(a, b)


def _misfit(texture: Floats, edges: Floats) -> Floats:
    return np.sqrt((1.001 - texture) * (1.001 - edges))
