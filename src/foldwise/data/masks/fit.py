"""Whether masks lie on something: how well their borders follow edges in the images, as they are and when moved.

The measure is that of normalised gradient fields, as used to register scans of two modalities. It asks only whether an
edge runs the same way as the border, so it serves a bright, a dark or a ringed structure alike.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np

from foldwise.arrays import Array, Floats, Ints
from foldwise.data.regions import Outline, Region, grown, within
from foldwise.data.scan import Header, Scan, Source
from foldwise.errors import UnreadableSample

MOST_IMAGES, FEWEST_IMAGES = 32, 6
POINTS = 200  # on each border
LONGEST = {2: 256, 3: 160}  # cells along an axis
FURTHEST = {2: 40, 3: 16}  # cells of shift
SLIGHT = 2  # cells: a smaller shift is within the error of drawing
# A move fits clearly better if it gains this much, this share of the fit, and this many standard errors.
LEAST_GAIN, LEAST_SHARE, LEAST_T = 0.03, 0.5, 4.0
FLIPS = ("head to foot", "top to bottom", "left to right")
SHIFTS = (("slices to the feet", "slices to the head"), ("pixels up", "pixels down"), ("pixels left", "pixels right"))


class Edges:
    """Structure tensors on a coarser grid, of gradients that are near 1 long unless they are as faint as noise."""

    def __init__(self, scan: Scan, step: Ints) -> None:
        self.shape, self.step = np.array(scan.header.shape), step
        self.cell = step * np.array(scan.header.spacing or 1.0)
        values = _shrunk(scan.values, step).reshape(*-(-self.shape // step), -1)
        self.levels = values.mean(axis=-1)
        slopes = np.stack([_gradient(it, self.cell) for it in np.moveaxis(values, -1, 0)[:4]])
        squares = (slopes**2).sum(axis=(0, -1))
        noise = np.median(squares[squares > 0]) if squares.any() else 1.0
        slopes = (slopes / np.sqrt(squares + 4 * noise)[..., None]).reshape(len(slopes), squares.size, -1)
        tensors = np.einsum("cpa,cpb->pab", slopes, slopes).reshape(squares.size, -1)
        self.tensors = np.pad(tensors, ((0, 1), (0, 0)))  # the last, of no edge, is for all that lies outside the image

    def border(self, outline: Outline) -> tuple[Floats, Floats]:
        """Points on the structures' borders, in pixels, and the direction across the border at each."""
        box = grown(outline.box, 4.0 * self.step, tuple(self.shape))
        box = tuple((start - start % it, stop) for (start, stop), it in zip(box, self.step, strict=True))
        labels = np.zeros([stop - start for start, stop in box], np.uint8)
        labels[within(outline.box, box)] = outline.labels
        codes = range(1, labels.max() + 1)
        slopes = np.stack([_gradient(_shrunk(labels == it, self.step), self.cell) for it in codes])
        weights = (slopes**2).sum(axis=-1)
        if not weights.any():
            raise UnreadableSample("its mask has no border")
        ranks = (np.arange(POINTS) + 0.5) / POINTS * weights.sum(dtype=np.float64)
        chosen = np.unravel_index(np.searchsorted(weights.cumsum(dtype=np.float64), ranks), weights.shape)
        points = (np.column_stack(chosen[1:]) + 0.5) * self.step + np.array(box)[:, 0]
        return points, slopes[chosen] / np.sqrt(weights[chosen])[:, None]

    def fit(self, points: Floats, normals: Floats, shifts: Ints | None = None) -> Floats:
        """For each shift, in cells: 0 if edges run every way, and towards 1 - 1/rank if all run along the border."""
        sides = np.array(self.levels.shape)
        shifts = np.zeros((1, len(sides)), int) if shifts is None else shifts
        cells = (points // self.step).astype(int).clip(0, sides - 1)
        reach = abs(shifts).max(axis=0)
        places = np.pad(np.arange(sides.prod()).reshape(sides), [(it, it) for it in reach], constant_values=-1)
        strides = np.array(places.strides) // places.itemsize
        starts, moves = (cells + reach) @ strides, shifts @ strides
        wanted = normals[:, :, None] * normals[:, None] - np.eye(len(sides), dtype=np.float32) / len(sides)
        each = zip(starts, wanted.reshape(len(points), -1).astype(np.float32), strict=True)
        return np.mean([self.tensors.take(places.take(start + moves), axis=0) @ it for start, it in each], axis=0)


@dataclass(frozen=True)
class MaskFit:
    """One image's fits, each above that of its mask at a typical wrong place."""

    own: float
    turned: dict[str, float]
    shifted: Floats
    surrounds: bool  # its mask takes the picture's whole border
    contrast: float  # inside the mask against outside, in standard deviations


def cell_size(headers: Sequence[Header]) -> Ints:
    typical = np.median([it.shape for it in headers], axis=0)
    return np.ceil(typical / LONGEST[len(typical)]).astype(int)


def spread_out(count: int) -> list[int]:
    return np.unique(np.linspace(0, count - 1, MOST_IMAGES).round().astype(int)).tolist() if count else []


def misfit(pairs: Sequence[tuple[Source, Region]]) -> str | None:
    """What is wrong with the masks, if something clearly is."""
    return fault_in(*try_moves(pairs))


def try_moves(pairs: Sequence[tuple[Source, Region]]) -> tuple[list[MaskFit], Ints, Ints]:
    """Each image's trial, the shifts in cells, and a cell's sides in pixels."""
    headers = [source.header for source, _ in pairs]
    step = cell_size(headers)
    reach = np.minimum(FURTHEST[len(step)], np.median([it.shape for it in headers], axis=0) / step / 3)
    strides = np.where((len(step) == 3) & (reach > 6), 2, 1)
    counts = (reach // strides).astype(int)
    shifts = np.array(list(product(*(range(-it, it + 1) for it in counts)))) * strides
    fits = []
    for source, region in pairs:
        with suppress(UnreadableSample):  # it is listed when all are decoded
            if outline := region.outline():
                fits.append(_mask_fit(Edges(source.load(), step), outline, shifts))
    return fits, shifts, step


def fault_in(fits: Sequence[MaskFit], shifts: Ints, step: Ints) -> str | None:
    if len(fits) < FEWEST_IMAGES:
        return None
    if _are_partly_inverted(fits):
        return "those that take the whole border seem to be inverted, since they mark what the others leave out"
    own = np.array([it.own for it in fits])
    moves = {name: np.array([it.turned[name] for it in fits]) for name in fits[0].turned}
    if (is_far := abs(shifts).max(axis=1) > SLIGHT).any():
        shifted = np.array([it.shifted[is_far] for it in fits])
        best = shifts[is_far][shifted.sum(axis=0).argmax()] * step
        ways = zip(best, SHIFTS[-len(step) :], strict=True)
        how = " and ".join(f"{abs(it)} {way[int(it > 0)]}" for it, way in ways if it)
        # Each image's shift is chosen by the others, since among thousands some shift suits any few images.
        chosen = (shifted.sum(axis=0) - shifted).argmax(axis=1)
        moves[f"they are shifted about {how}"] = shifted[np.arange(len(fits)), chosen]
    name = max(moves, key=lambda it: moves[it].mean())
    gains = moves[name] - own
    if gains.mean() <= max(LEAST_GAIN, LEAST_SHARE * own.mean(), LEAST_T * gains.std(ddof=1) / np.sqrt(len(gains))):
        return None
    return f"they fit clearly better when {name}, in {(gains > 0).sum()} of the {len(gains)} images that were tried"


def _mask_fit(edges: Edges, outline: Outline, shifts: Ints) -> MaskFit:
    points, normals = edges.border(outline)
    shifted = edges.fit(points, normals, shifts)
    chance = np.median(shifted)
    turned = {name: float(edges.fit(*it)[0] - chance) for name, it in _turns(points, normals, edges.shape)}
    marked = np.zeros(edges.shape, bool)
    marked[within(outline.box)] = outline.labels > 0
    inside, levels = _shrunk(marked, edges.step), edges.levels
    contrast = np.average(levels, weights=inside) - np.average(levels, weights=1.0001 - inside)
    surrounds = bool(np.concatenate([marked[..., [0, -1]].ravel(), marked[..., [0, -1], :].ravel()]).mean() > 0.9)
    return MaskFit(
        float(shifted[len(shifts) // 2] - chance), turned, shifted - chance, surrounds, contrast / (levels.std() or 1)
    )


def _turns(points: Floats, normals: Floats, shape: Ints) -> Iterator[tuple[str, tuple[Floats, Floats]]]:
    rank = len(shape)
    for is_swapped, *flips in product((False, True), repeat=rank + 1):
        order = [*range(rank - 2), rank - 1, rank - 2] if is_swapped else list(range(rank))
        flipped = " and ".join(name for name, it in zip(FLIPS[-rank:], flips, strict=True) if it)
        names = ["their rows and columns are exchanged"] * is_swapped + [f"they are flipped {flipped}"] * any(flips)
        if names:
            moved = (points / shape)[:, order] * shape
            yield (
                ", and ".join(names),
                (np.where(flips, shape - moved, moved), normals[:, order] * np.where(flips, -1, 1)),
            )


def _are_partly_inverted(fits: Sequence[MaskFit]) -> bool:
    around, others = (np.array([it.contrast for it in fits if it.surrounds == side]) for side in (True, False))
    if min(len(around), len(others)) < 3:
        return False
    sign = np.sign(np.median(others))
    return bool((sign * others > 0.3).mean() >= 0.9 and (sign * around < -0.3).mean() >= 0.9)


def _shrunk(values: Array, step: Ints) -> Array:
    """Slab by slab, so that a large scan is never held as floats."""
    for axis, it in enumerate(step):
        if it > 1:
            slabs = np.split(values, range(it, values.shape[axis], it), axis)
            values = np.stack([slab.mean(axis, np.float32) for slab in slabs], axis)
    return values.astype(np.float32, copy=False)


def _gradient(values: Array, cell: Floats) -> Array:
    from scipy import ndimage

    sigmas = np.maximum(cell.min() / cell, 0.5)
    orders = np.eye(len(cell), dtype=int)
    slopes = [ndimage.gaussian_filter(values, sigmas, order, mode="nearest") for order in orders]
    return np.stack(slopes, axis=-1) * (cell.min() / cell).astype(np.float32)
