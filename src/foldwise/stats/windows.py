"""Which window of the picture holds much more than its share of the signal."""

from itertools import product

import numpy as np

from foldwise.arrays import Floats

# Few, and the middle first, so that the folds tend to agree: each further window costs a pass over the pictures.
HALVES = [(it / 8, it / 8 + 1 / 2) for it in (2, 0, 4, 1, 3)]
THIRDS = [(it / 6, it / 6 + 1 / 3) for it in (2, 0, 4, 1, 3)]
WINDOWS = [
    (*rows, *columns)
    for spans in ((HALVES, HALVES), (HALVES, [(0.0, 1.0)]), ([(0.0, 1.0)], HALVES), (THIRDS, THIRDS))
    for rows, columns in product(*spans)
]
NEARLY = 0.85


def telling_window(signal: Floats, least_excess: float) -> tuple[float, ...] | None:
    """`signal` is (rows, columns). A window's excess is its share of that, less its share of the area."""

    def inside(side: int, start: float, stop: float) -> Floats:
        return np.diff(np.arange(side + 1).clip(start * side, stop * side))

    beyond = signal / (signal.sum() + 1e-30) - 1 / signal.size
    excess = np.array([inside(len(signal), *it[:2]) @ beyond @ inside(signal.shape[1], *it[2:]) for it in WINDOWS])
    return WINDOWS[int(np.argmax(excess >= NEARLY * excess.max()))] if excess.max() >= least_excess else None
