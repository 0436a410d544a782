"""Where to look in an image: masks and boxes, on that image's own grid."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from foldwise.arrays import Array, Floats, Pixels
from foldwise.data.scan import Header, Scan, Source
from foldwise.errors import UnreadableSample
from foldwise.jobs.cache import key_of

MOST_STRUCTURES = 16  # more are the numbers of cells or lesions, or the grey edges of one structure
SAME_SHAPE = 0.03  # two grids cover the same scene if their proportions differ by less

Box = tuple[tuple[int, int], ...]  # a start and a stop along each axis


@dataclass(frozen=True)
class Outline:
    box: Box
    labels: Pixels  # inside the box: 0, or one more than the structure's place in `names`
    names: tuple[str, ...]


@dataclass(frozen=True)
class Region(ABC):
    image: Header

    @abstractmethod
    def digest(self) -> str: ...

    @abstractmethod
    def pieces(self) -> list[Outline]: ...

    def outline(self) -> Outline | None:
        """None if nothing is marked."""
        if not (pieces := self.pieces()):
            return None
        names = tuple(sorted({name for it in pieces for name in it.names}))
        box = enclosing([it.box for it in pieces])
        labels = np.zeros(sides(box), np.uint8)
        for piece in pieces:
            codes = np.array([0, *(names.index(it) + 1 for it in piece.names)], np.uint8)
            np.copyto(labels[within(piece.box, box)], codes[piece.labels], where=piece.labels > 0)
        return Outline(box, labels, names)

    def mask(self) -> Pixels:
        whole = np.zeros(self.image.shape, np.uint8)
        if outline := self.outline():
            whole[within(outline.box)] = outline.labels
        return whole


@dataclass(frozen=True)
class Boxes(Region):
    boxes: tuple[Box, ...]

    def digest(self) -> str:
        return key_of(self.boxes)

    def pieces(self) -> list[Outline]:
        return [Outline(it, np.ones(sides(it), np.uint8), ("box",)) for it in self.boxes]


@dataclass(frozen=True)
class Masks(Region):
    files: tuple[tuple[str, Source], ...]  # each with the name that tells it from the image's other masks

    def digest(self) -> str:
        return key_of([(name, it.digest(), it.header.place) for name, it in self.files], self.image.place)

    def pieces(self) -> list[Outline]:
        found = []
        for name, source in self.files:
            try:
                scan = source.load()
            except UnreadableSample as error:
                raise UnreadableSample(f"its mask cannot be used: {error}") from error
            if (own := _structures(scan)) and (moved := _on_grid(own, scan.header, self.image)):
                named = (name,) if name and len(moved.names) == 1 else (f"{name} {it}".strip() for it in moved.names)
                found.append(replace(moved, names=tuple(named)))
        return found


@dataclass(frozen=True)
class Cropped:
    """A box of an image, as a source of its own."""

    whole: Header
    box: Box
    key: Callable[[], str]  # the whole image's digest
    open: Callable[[], Scan]  # the whole image

    @property
    def header(self) -> Header:
        return replace(self.whole, shape=sides(self.box), place=self.whole.place and self.whole.place.inside(self.box))

    def digest(self) -> str:
        return key_of(self.key(), self.box)

    def load(self) -> Scan:
        scan, cut = self.open(), within(self.box)
        viewed = scan.viewed
        return Scan(scan.values[cut].copy(), self.header, viewed and (lambda: viewed()[cut]))


class LastOpened:
    """Holds the image that was decoded last, so that all its crops cost one decoding."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last: tuple[Source, Scan] | None = None

    def __call__(self, source: Source) -> Scan:
        with self._lock:
            if self._last is None or self._last[0] is not source:
                self._last = None  # so that two whole scans are never in memory
                self._last = source, source.load()
            return self._last[1]

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """It goes to a cluster's node empty."""
        return LastOpened, ()


def sides(box: Box) -> tuple[int, ...]:
    return tuple(stop - start for start, stop in box)


def within(box: Box, outer: Box | None = None) -> tuple[slice, ...]:
    corner = [start for start, _ in outer] if outer else [0] * len(box)
    return tuple(slice(start - it, stop - it) for (start, stop), it in zip(box, corner, strict=True))


def enclosing(boxes: list[Box]) -> Box:
    return tuple((min(it[0] for it in axis), max(it[1] for it in axis)) for axis in zip(*boxes, strict=True))


def clipped(starts: Floats, stops: Floats, shape: tuple[int, ...]) -> Box | None:
    """The whole pixels that cover this span. None if it lies outside the image."""
    low, high = np.clip(np.floor(starts), 0, shape), np.clip(np.ceil(stops), 0, shape)
    return tuple(zip(map(int, low), map(int, high), strict=True)) if (high > low).all() else None


def grown(box: Box, margins: Floats, shape: tuple[int, ...]) -> Box:
    starts, stops = np.array(box).T
    return clipped(starts - margins, stops + margins, shape) or box


def box_around(marked: Array) -> Box | None:
    axes = range(marked.ndim)
    spans = [np.flatnonzero(marked.any(axis=tuple(it for it in axes if it != axis))) for axis in axes]
    return tuple((int(it[0]), int(it[-1]) + 1) for it in spans) if len(spans[0]) else None


def _structures(scan: Scan) -> Outline | None:
    values, rank = scan.values, len(scan.header.shape)
    if scan.cover is not None and scan.cover.min() < scan.cover.max():
        values = np.maximum(values, 1) * (scan.cover > scan.cover.max() / 2)
    is_colour = values.ndim > rank and values.shape[-1] > 1 and bool((values != values[..., :1]).any())
    if rank == 2 and scan.header.eight_bit and _has_white_ground(values):
        values = 255 - values if not is_colour else np.where((values > 245).all(axis=-1, keepdims=True), 0, values)
    if is_colour:
        codes = (values > values.max() / 2) @ 2 ** np.arange(values.shape[-1], dtype=np.int32)
        is_exact = scan.header.eight_bit and values.shape[-1] == 3 and scan.header.file_type != "JPEG"
        packed = values @ np.array([65536, 256, 1], np.int32) if is_exact else codes
        values = packed if len(np.unique(packed)) <= MOST_STRUCTURES else codes
    elif values.ndim > rank:
        values = values[..., 0]
    if (box := box_around(values > 0)) is None:
        return None
    inside = values[within(box)]
    present = np.unique(inside[inside > 0])
    # Compression, smoothing and a network's probabilities all leave in-between values around one structure.
    is_soft = (present != present.round()).any() or (len(present) > MOST_STRUCTURES and present[-1] == 255)
    if is_soft or (scan.header.file_type == "JPEG" and not is_colour):
        return _structures(Scan((values > present[-1] / 2).view(np.uint8), replace(scan.header, file_type="")))
    if len(present) > MOST_STRUCTURES:
        return Outline(box, (inside > 0).astype(np.uint8), ("1",))
    labels = np.zeros(inside.shape, np.uint8)
    for code, value in enumerate(present, 1):
        labels[inside == value] = code
    return Outline(box, labels, tuple(f"#{int(it):06x}" if is_colour else str(int(it)) for it in present))


def _has_white_ground(values: Array) -> bool:
    edge = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    return bool((edge > 245).mean() > 0.9 and (values < 128).any())


def _on_grid(outline: Outline, own: Header, image: Header) -> Outline | None:
    from scipy.ndimage import affine_transform

    matrix, offset = _to_mask(own, image)
    if own.shape == image.shape and np.allclose(matrix, np.eye(len(matrix)), atol=1e-3) and abs(offset).max() < 0.1:
        return outline
    corners = np.linalg.solve(matrix, (np.array(list(product(*outline.box))) - 0.5 - offset).T) + 0.5
    if (box := clipped(corners.min(axis=1), corners.max(axis=1), image.shape)) is None:
        raise UnreadableSample("its mask lies outside it. Save the mask with the scan's own position and orientation")
    offset = offset + matrix @ np.array(box)[:, 0] - np.array(outline.box)[:, 0]
    labels = affine_transform(outline.labels, matrix, offset, sides(box), order=0, mode="grid-constant")
    return Outline(box, labels, outline.names) if labels.any() else None


def _to_mask(mask: Header, image: Header) -> tuple[Floats, Floats]:
    """From an index of the image to one of the mask."""
    ratios = np.array(mask.shape) / image.shape if mask.kind == image.kind else np.array([np.nan])
    if mask.place and image.place:
        affine = np.linalg.solve(mask.place.matrix, image.place.matrix)
        centre = affine[:3] @ [*np.array(image.shape) / 2, 1] - np.array(mask.shape) / 2
        # A mask that was saved without its scan's header has the right size in the wrong place.
        if sorted(mask.shape) == sorted(image.shape) and (abs(centre) > 1 + np.array(mask.shape) / 10).any():
            raise UnreadableSample(
                "its mask has its size but lies elsewhere. Save the mask with the scan's own position and orientation"
            )
        return affine[:3, :3], affine[:3, 3]
    if image.place and not image.place.is_as_stored:
        raise UnreadableSample("its mask states no orientation. Save the mask in the scan's format, with its header")
    if not np.ptp(ratios[-2:]) <= SAME_SHAPE * ratios.max():
        sizes = (" × ".join(map(str, it.shape)) for it in (mask, image))
        raise UnreadableSample("its mask has other proportions: {} against {}".format(*sizes))
    return np.diag(ratios), (ratios - 1) / 2
