"""Mask files as structures on their image's grid."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Flags
from foldwise.data.masks.grids import KEEP_THE_HEADER, on_grid, polygon, to_mask
from foldwise.data.masks.schema import Mark
from foldwise.data.masks.values import guessed_structures, outline_of, structures
from foldwise.data.regions import Outline, Region, Segments, within
from foldwise.data.scan import Header, Source
from foldwise.errors import UnreadableSample
from foldwise.jobs.cache import key_of


@dataclass(frozen=True)
class Shape:
    """A filled polygon, whose points are an x and a y from the picture's top left corner, or a whole bitmap."""

    name: str
    points: tuple[tuple[float, float], ...] = ()
    bitmap: Callable[[], Flags] | None = None
    holes: tuple[tuple[tuple[float, float], ...], ...] = ()  # in the polygon


@dataclass(frozen=True)
class Drawing:
    """One picture's shapes in a file of annotations."""

    shapes: tuple[Shape, ...]
    size: tuple[int, ...]  # the height and width of the picture that they were drawn on
    key: str  # changes with the shapes

    @property
    def header(self) -> Header:
        return Header("image", self.size, 1, "annotation")

    def digest(self) -> str:
        return key_of(self.key, self.size)

    @property
    def segments(self) -> Segments:
        return Segments(tuple(Mark(None, it.name or "1") for it in self.shapes), self._draw)

    def _draw(self, _: Header, wanted: Collection[int]) -> Iterator[tuple[int, Outline | None, Header]]:
        for at in wanted:
            if bitmap := self.shapes[at].bitmap:
                yield at, outline_of(pixels := bitmap()), replace(self.header, shape=pixels.shape)
            else:
                yield at, self._filled(self.shapes[at]), self.header

    def _filled(self, shape: Shape) -> Outline | None:
        whole, *holes = (
            polygon(np.reshape(it, (-1, 2))[:, ::-1] - 0.5, self.size) for it in (shape.points, *shape.holes)
        )
        if not (whole and holes):
            return whole
        marked = np.zeros(self.size, bool)
        marked[within(whole.box)] = whole.labels
        for hole in filter(None, holes):
            marked[within(hole.box)] &= hole.labels == 0
        return outline_of(marked)


@dataclass(frozen=True)
class MaskFiles(Region):
    files: tuple[tuple[str, Source | Drawing], ...]  # each with the name that tells it from the image's other masks
    legend: tuple[tuple[int, str], ...] = ()  # the values' names, from a file such as dataset.json

    def digest(self) -> str:
        files = [(name, it.digest(), it.header.place) for name, it in self.files]
        return key_of(files, self.image.place, *(self.legend if self.schema else ()))

    def marks(self, values: list[int], file: str) -> list[Mark]:
        """A model that learnt bare values has no use for their names."""
        names = {} if file or (self.schema and not self.schema.has_names) else dict(self.legend)
        return [Mark(it, names.get(it, ""), file) for it in values]

    def pieces(self) -> list[Outline]:
        found: list[Outline] = []
        for file, source in self.files:
            with _as_mask():
                drawn = list(self._drawn(file, as_fitting(source, self.image)))
            moved = [on_grid(it, to_mask(grid, self.image, self.schema), self.image.shape) for it, grid in drawn]
            # Of a series' slices, most lie beside the lesion.
            if drawn and not any(moved) and self.image.place and drawn[0][1].place:
                raise UnreadableSample(f"its mask lies outside it. {KEEP_THE_HEADER}")
            found += filter(None, moved)
        return found

    def _drawn(self, file: str, source: Source | Drawing) -> Iterator[tuple[Outline, Header]]:
        """Each part with its structure's name, and its grid."""
        segments = segments_of(source)
        if self.schema is None and not isinstance(source, Drawing) and not (segments and segments.is_all):
            if own := guessed_structures(scan := source.load()):
                names = (file,) if file and len(own.names) == 1 else (f"{file} {it}".strip() for it in own.names)
                yield replace(own, names=tuple(names)), scan.header
        elif segments:
            named = self._named([it._replace(file=file) for it in segments.marks])
            for at, part, grid in segments.draw(self.image, [at for at, it in enumerate(named) if it]):
                if part:
                    yield replace(part, names=(named[at] or "",)), grid
        elif self.schema and not isinstance(source, Drawing):
            legend = self.marks([it for it, _ in self.legend], file)
            known = [it.value for it in legend if it.value and self.schema.find(it)]
            parts = structures(scan := source.load(), self.schema, known)
            for name, (_, part) in zip(self._named(self.marks([it for it, _ in parts], file)), parts, strict=True):
                if name:
                    yield replace(part, names=(name,)), scan.header

    def _named(self, marks: list[Mark]) -> list[str | None]:
        return self.schema.named(marks) if self.schema else [str(it.value or it.name) for it in marks]


def segments_of(source: Source | Drawing) -> Segments | None:
    return getattr(source, "segments", None)


def as_fitting(source: Source | Drawing, image: Header) -> Source | Drawing:
    """An array's short axis holds slices if its image has slices."""
    return (image.kind == "volume" and getattr(source, "as_volume", None)) or source


@contextmanager
def _as_mask() -> Iterator[None]:
    try:
        yield
    except UnreadableSample as error:
        if str(error).startswith("its mask"):
            raise
        raise UnreadableSample(f"its mask cannot be used: {error}") from error
