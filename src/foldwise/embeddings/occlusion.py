"""The overlapping windows that a heat map covers, one at a time."""

import numpy as np

from foldwise.arrays import Array, Floats

WINDOWS_A_SIDE = 9
WINDOW_SHARE = 0.25  # of a side
BLUR = 0.7  # of the step between windows, since the peak of a rough map is luck


def windows(rows: int, columns: int) -> Floats:
    """(windows, rows, columns): how much of each place each window covers, in reading order."""

    def along(side: int) -> Floats:
        middles, edges = (np.arange(WINDOWS_A_SIDE)[:, None] + 0.5) / WINDOWS_A_SIDE, np.linspace(0, 1, side + 1)
        overlap = np.minimum(middles + WINDOW_SHARE / 2, edges[1:]) - np.maximum(middles - WINDOW_SHARE / 2, edges[:-1])
        return np.maximum(overlap * side, 0).astype(np.float32)

    return np.einsum("ar,bc->abrc", along(rows), along(columns)).reshape(-1, rows, columns)


def as_heat(drops: Floats) -> Floats:
    """From (views, windows, outputs) to (views, rows, columns, outputs), less what covering any place would cost.

    Blanking a place makes a picture blander wherever it is done, which speaks for one class throughout. That part
    grows with the covered area, which is smaller at the edges.
    """
    areas = windows(1, 1).reshape(-1, 1)
    own = drops - areas * np.median(drops / areas, axis=(0, 1))
    blur = np.exp(-np.square(np.subtract.outer(*[np.arange(WINDOWS_A_SIDE)] * 2) / BLUR) / 2)
    smooth = np.kron(blur, blur) @ own / blur.sum(axis=0).max() ** 2
    return np.asarray(smooth.reshape(len(drops), WINDOWS_A_SIDE, WINDOWS_A_SIDE, -1))


def in_whole(heat: Floats, window: tuple[float, ...]) -> Floats:
    """The heat of one window of the picture, on the whole picture's grid."""
    middles = (np.arange(WINDOWS_A_SIDE) + 0.5) / WINDOWS_A_SIDE

    def along(start: float, stop: float) -> Floats:
        apart = np.abs(middles[:, None] - start - middles * (stop - start)) / WINDOW_SHARE
        return np.asarray((1 - 2 * apart).clip(min=0) * 2 / (WINDOW_SHARE * WINDOWS_A_SIDE))

    return np.asarray(np.einsum("ar,bc,vrco->vabo", along(*window[:2]), along(*window[2:]), heat, optimize=True))


def covered_pixels(view: Array) -> Floats:
    """(windows, height, width, channels): the view with each window filled in with its median."""
    values = view.astype(np.float32)
    return np.asarray(values + windows(*view.shape[:2])[..., None] * (np.median(values, axis=(0, 1)) - values))


def one_view_covered(whole: Floats, each: Floats) -> tuple[Floats, Floats]:
    """For views that keep their own columns: from (views, …) as they are, and (views, windows, …) covered."""
    covered = np.broadcast_to(whole, (*each.shape[:2], *whole.shape)).copy()
    covered[np.arange(len(whole)), :, np.arange(len(whole))] = each
    return whole.ravel(), covered.reshape(*each.shape[:2], -1)
