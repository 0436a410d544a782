"""Heat maps by occlusion: cover one window at a time, and see how much evidence for the class is lost.

This asks only for scores, so it holds for any network: dense, with attention, or whose last maps are one pixel wide.
"""

import itertools
from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import logsumexp

from foldwise.core.arrays import Array, Floats, Ints

# Each window spans two cells a side, and starts at every cell: 49 windows on a picture, 125 in a volume.
CELLS_A_SIDE = {2: 8, 3: 6}


def occlusion_maps(scores: Callable[[Array], Floats], inputs: Array, class_codes: Ints) -> Floats:
    """(samples, views, *size), from 0 to each sample's peak of 1; all 0 where no window mattered."""
    maps = np.zeros(inputs.shape[:-1], dtype=np.float32)
    for index, code in enumerate(class_codes):
        maps[index] = _map(scores, np.asarray(inputs[index]), int(code))
    return maps


def _map(scores: Callable[[Array], Floats], sample: Array, code: int) -> Floats:
    views, *size, channels = sample.shape
    cells = CELLS_A_SIDE[len(size)]
    windows = list(itertools.product(range(views), *(_spans(side, cells) for side in size)))
    fill = np.median(sample.reshape(-1, channels), axis=0)
    covered = np.repeat(sample[None], len(windows) + 1, axis=0)
    for copy, window in zip(covered[1:], windows, strict=True):
        copy[window] = fill
    # Log-odds keep moving where a confident probability would stay at 1.
    logs = scores(covered)
    odds = logs[:, code] - logsumexp(np.delete(logs, code, axis=1), axis=1)
    lost, visits = np.zeros((2, views, *size))
    for window, drop in zip(windows, odds[0] - odds[1:], strict=True):
        lost[window] += drop
        visits[window] += 1
    heat = gaussian_filter(np.maximum(lost / visits, 0), [0, *(side / cells / 2 for side in size)])
    return heat / heat.max() if heat.max() > 1e-4 else np.zeros_like(heat)


def _spans(side: int, cells: int) -> list[slice]:
    edges = np.unique(np.linspace(0, side, cells + 1).round().astype(int))
    return [slice(start, stop) for start, stop in zip(edges, edges[2:], strict=False)] or [slice(0, side)]
