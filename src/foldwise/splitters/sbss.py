"""SOM-based stratified sampling (May, Maier and Dandy)."""

import numpy as np
from minisom import MiniSom
from sklearn.metrics import pairwise_distances_argmin

from foldwise.arrays import Floats, Ints
from foldwise.splitters.base import GroupSplitter
from foldwise.splitters.dealing import deal_strata
from foldwise.splitters.problem import Problem

MAP_ASPECT = 1.6
STEPS_PER_CELL = 50


class SbssKFold(GroupSplitter):
    """Strata are the cells of a self-organising map of about 2√N cells.

    With ratios, the smaller parts are drawn by Neyman allocation, which takes more from widely spread cells, and the
    largest part keeps the rest. Equal folds must together hold every cell whole, so each gets an equal share of it.
    """

    def _deal(self, problem: Problem) -> Ints:
        cells = np.unique(map_cells(problem.points, problem.seed()), return_inverse=True)[1]
        if problem.shares.min() == problem.shares.max():
            return deal_strata(problem, cells)
        values = np.column_stack([problem.points, np.eye(problem.labels.max() + 1)[problem.labels]])
        # Inputs and outputs count alike in a cell's spread, however many columns each has.
        for block in np.hsplit(values, [problem.points.shape[1]]):
            block /= np.sqrt(block.var(axis=0).sum()) or 1
        sizes = np.bincount(cells)
        spreads = np.array([np.sqrt(values[cells == cell].var(axis=0).sum()) for cell in range(len(sizes))])
        return deal_strata(problem, cells, neyman_quotas(sizes, spreads, problem.shares))


def map_cells(points: Floats, seed: int) -> Ints:
    cells = 2 * np.sqrt(len(points))
    width = max(round(np.sqrt(cells / MAP_ASPECT)), 1)
    height = round(cells / width)
    som = MiniSom(height, width, points.shape[1], sigma=height / 3, random_seed=seed)
    som.random_weights_init(points)
    steps = STEPS_PER_CELL * height * width
    som.train(points[np.random.default_rng(seed).integers(len(points), size=steps)], steps)
    return pairwise_distances_argmin(points, som.get_weights().reshape(height * width, -1))


def neyman_quotas(sizes: Ints, spreads: Floats, shares: Floats) -> Floats:
    """How many samples each part takes from each stratum: in proportion to size × spread, while the stratum lasts."""
    largest = shares.argmax()
    wanted = (1 - shares[largest]) * sizes.sum()
    weights = sizes * (spreads + 1e-9)
    exhausted = np.zeros(len(sizes), dtype=bool)
    while True:
        rate = (wanted - sizes[exhausted].sum()) / weights[~exhausted].sum()
        drawn = np.where(exhausted, sizes, rate * weights)
        if (drawn <= sizes).all():
            break
        exhausted |= drawn > sizes
    quotas = np.outer(shares / (1 - shares[largest]), drawn)
    quotas[largest] = sizes - drawn
    return quotas
