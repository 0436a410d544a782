"""Heat maps by occlusion: cover one window at a time, and see how much evidence for the class is lost.

This asks only for scores, so it holds for any network: dense, with attention, or whose last maps are one pixel wide.
"""

import itertools
from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import logsumexp

from foldwise.arrays import Array, Floats, Ints

# Each window spans two cells a side, and starts at every cell: 49 windows on a picture, 125 in a volume.
CELLS_A_SIDE = {2: 8, 3: 6}


def occlusion_maps(view_scores: Callable[[Array], Floats], inputs: Array, class_codes: Ints) -> Floats:
    """(samples, views, *size), from 0 to each sample's peak of 1; all 0 where no window mattered.

    `view_scores` scores samples of a single view. A sample's embedding is its views' mean, so each is judged alone.
    """
    maps = np.zeros(inputs.shape[:-1], dtype=np.float32)
    for index, code in enumerate(class_codes):
        heat = np.array([_evidence(view_scores, np.asarray(view), int(code)) for view in inputs[index]])
        if heat.max() > 1e-4:
            maps[index] = heat / heat.max()
    return maps


def _evidence(view_scores: Callable[[Array], Floats], view: Array, code: int) -> Floats:
    *size, channels = view.shape
    cells = CELLS_A_SIDE[len(size)]
    windows = list(itertools.product(*(_spans(side, cells) for side in size)))
    fill = np.median(view.reshape(-1, channels), axis=0)
    covered = np.repeat(view[None], len(windows) + 1, axis=0)
    for copy, window in zip(covered[1:], windows, strict=True):
        copy[window] = fill
    # Log-odds keep moving where a confident probability would stay at 1.
    logs = view_scores(covered[:, None])
    odds = logs[:, code] - logsumexp(np.delete(logs, code, axis=1), axis=1)
    lost, visits = np.zeros((2, *size))
    for window, drop in zip(windows, odds[0] - odds[1:], strict=True):
        lost[window] += drop
        visits[window] += 1
    return gaussian_filter(np.maximum(lost / visits, 0), [side / cells / 2 for side in size])


def _spans(side: int, cells: int) -> list[slice]:
    edges = np.unique(np.linspace(0, side, cells + 1).round().astype(int))
    return [slice(start, stop) for start, stop in zip(edges, edges[2:], strict=False)] or [slice(0, side)]
