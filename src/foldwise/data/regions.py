"""Where to look in an image: masks and boxes, on that image's own grid."""

import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from foldwise.arrays import Array, Floats, Pixels
from foldwise.data.masks.schema import Mark, MaskSchema
from foldwise.data.scan import Header, Scan, Source
from foldwise.jobs.cache import key_of

Box = tuple[tuple[int, int], ...]  # a start and a stop along each axis


@dataclass(frozen=True)
class Outline:
    box: Box
    labels: Pixels  # inside the box: 0, or one more than the structure's place in `names`
    names: tuple[str, ...]


@dataclass(frozen=True)
class Segments:
    """The structures of a file that names them."""

    marks: tuple[Mark, ...]
    # For an image, and the places of some marks: parts of those marks, each with that place and its own grid.
    draw: Callable[[Header, Collection[int]], Iterable[tuple[int, Outline | None, Header]]]
    is_all: bool = True  # the file is no plain array of values as well


@dataclass(frozen=True)
class Region(ABC):
    image: Header
    schema: MaskSchema | None = field(default=None, kw_only=True)  # None under models of formats 1 to 3

    @abstractmethod
    def digest(self) -> str: ...

    @abstractmethod
    def pieces(self) -> list[Outline]: ...

    def outline(self) -> Outline | None:
        """None if nothing is marked."""
        if not (pieces := self.pieces()):
            return None
        if self.schema:  # where structures overlap, the smaller lies on top, as a lesion does in its organ
            sizes: Counter[tuple[str, ...]] = Counter()
            for piece in pieces:
                sizes[piece.names] += int(np.count_nonzero(piece.labels))
            pieces.sort(key=lambda it: (-sizes[it.names], it.names))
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
        return [Outline(it, np.ones(sides(it), np.uint8), ("box",)) for it in self.counted()]

    def counted(self) -> list[Box]:
        """With the slices in the schema's order."""
        boxes, place = np.array(self.boxes), self.image.place
        if place and self.schema and place.numbered(self.schema.slice_order) != place:
            across = place.file_axes.index(2)
            boxes[:, across] = self.image.shape[across] - boxes[:, across, ::-1]
        return [tuple(map(tuple, it)) for it in boxes.tolist()]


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
