"""Each image's regions with a margin, or its tiles, and a small picture of its outline."""

from base64 import b64encode
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import product

import numpy as np
import scipy  # its parts load on first use, which `predict` on a plain picture never comes to

from foldwise.arrays import Pixels
from foldwise.cases.measures import Measures, measure
from foldwise.cases.thumbnails import outlined
from foldwise.data.dataset import Dataset, Member
from foldwise.data.layout import Layout
from foldwise.data.masks.fit import FEWEST_IMAGES, misfit, spread_out
from foldwise.data.masks.learnt import LearntMask
from foldwise.data.preprocessing import Preprocessing
from foldwise.data.regions import Box, Cropped, LastOpened, Outline, clipped, enclosing, grown, sides, within
from foldwise.data.scan import Header, Scan
from foldwise.data.transforms import as_planned, levels
from foldwise.errors import FoldwiseError, UnreadableSample
from foldwise.jobs.cache import key_of, open_cache
from foldwise.jobs.formats import with_tuples
from foldwise.jobs.progress import progress

CACHE_VERSION = 6  # raise it when boxes, measures or the check of fit would differ
MARGIN = 0.25  # of the region's side, on each side
LEAST_MARGIN = 4  # pixels, along the finest axis
MOST_PIECES, SPECK = 8, 0.05  # a speck has less than this share of the largest piece
EMPTY_BELOW = 16  # levels between a tile's darkest and brightest pixel
MOST_TILES = 200_000
KEPT_CROPS, LARGEST_KEPT = 128, 1_000_000  # planning looks at crops again, and their scan is slow to decode


@dataclass(frozen=True)
class RegionSummary:
    boxes: tuple[Box, ...] = ()
    measures: Measures = field(default_factory=dict)
    thumbnail: str = ""  # a JPEG with the region outlined, in base 64

    @property
    def is_marked(self) -> bool:
        return bool(self.measures)


class Cropper:
    def __init__(self, images: Dataset, preprocessing: Preprocessing) -> None:
        self._members = {it.id: it for row in range(len(images)) for it in images.members(row)}
        self._tile, self._preprocessing = images.layout.tile, preprocessing
        self._schema = images.layout.mask_schema
        self._checks_fit = self._schema and not self._schema.trusted and not images.layout.boxes
        self._opened = LastOpened()
        self._digest = cache(lambda name: self._members[name].source.digest())
        self._small = lru_cache(KEPT_CROPS)(lambda name, box: self._cropped(name, box).load())

    def summarise(self) -> tuple[dict[str, RegionSummary], dict[str, str]]:
        """By each image's id: what it shows, or why it cannot be used."""
        self._check_tiles()
        found, failures = {}, {}
        with open_cache() as stored, progress("Measuring regions", len(self._members)) as advance:
            for name, member in self._members.items():
                try:
                    own = stored.get_or_compute(self._key(member), self._summarise, member)
                    found[name] = RegionSummary(**with_tuples(own))
                except UnreadableSample as error:
                    failures[name] = str(error)
                advance(1)
        marked = (self._members[name] for name, it in found.items() if it.is_marked)
        self.check_fit([it for it in marked if not isinstance(it.region, LearntMask)])
        return found, failures

    def crops(self, boxes: list[tuple[str, Box]]) -> Dataset:
        sources = (_Crop(self, name, self._cropped(name, box)) for name, box in boxes)
        return Dataset(tuple(name for name, _ in boxes), tuple(sources), layout=Layout(tile=self._tile), are_crops=True)

    def load(self, name: str, crop: Cropped) -> Scan:
        is_worth_keeping = crop.whole.kind == "volume" and np.prod(crop.header.shape) <= LARGEST_KEPT
        return self._small(name, crop.box) if is_worth_keeping else crop.load()

    def _cropped(self, name: str, box: Box) -> Cropped:
        return Cropped(self._members[name].source.header, box, partial(self._digest, name), partial(self._open, name))

    def _open(self, name: str) -> Scan:
        return self._opened(self._members[name].source)

    def _key(self, member: Member) -> str:
        region = member.region and (member.region.digest(), self._schema)
        return key_of("regions", CACHE_VERSION, self._digest(member.id), region, self._tile, self._preprocessing)

    def _check_tiles(self) -> None:
        headers = [it.source.header for it in self._members.values()]
        if self._tile and headers[0].kind == "volume":
            raise FoldwiseError("--tile is for pictures, and these are volumes. Give --masks or --boxes, or --slices.")
        if (
            self._tile
            and (count := sum(np.ceil(np.array(it.shape) / self._tile).prod() for it in headers)) > MOST_TILES
        ):
            raise FoldwiseError(
                f"--tile {self._tile} cuts {count:,.0f} tiles, and the limit is {MOST_TILES:,}. Give a larger side."
            )

    def check_fit(self, marked: list[Member]) -> None:
        if not self._checks_fit or len(marked) < FEWEST_IMAGES:
            return
        members = [marked[at] for at in spread_out(len(marked))]
        tried, keys = [(it.source, it.region) for it in members if it.region], list(map(self._key, members))
        with open_cache() as stored:
            fault = stored.get_or_compute(key_of("misfit", keys), misfit, tried)
        if fault:
            raise FoldwiseError(
                f"The masks do not lie where they should: {fault}. Lay one over its image in a viewer, and "
                "save them again as they were drawn. If they are right as they are, add --trust-masks."
            )

    def _summarise(self, member: Member) -> RegionSummary:
        outline, header = member.region.outline() if member.region else None, member.source.header
        spacing = header.spacing if header.kind == "volume" or (self._schema and self._schema.millimetres) else None
        if not outline and not self._tile:
            return RegionSummary()
        shown = levels(as_planned(self._open(member.id), self._preprocessing), self._preprocessing)
        if self._tile:
            boxes = _tiles(shown, self._tile, outline)
        else:
            boxes = around_pieces(outline, header.shape, spacing) if outline else ()
            for box in boxes if header.kind == "volume" else ():
                self.load(member.id, self._cropped(member.id, box))
        if outline is None:
            return RegionSummary(boxes)
        thumbnail = b64encode(outlined(shown, outline, header.spacing, self._schema)).decode()
        return RegionSummary(boxes, measure(outline, shown, spacing), thumbnail)


@dataclass(frozen=True)
class _Crop:
    cropper: Cropper
    name: str
    crop: Cropped

    @property
    def header(self) -> Header:
        return self.crop.header

    def digest(self) -> str:
        return self.crop.digest()

    def load(self) -> Scan:
        return self.cropper.load(self.name, self.crop)


def around_pieces(outline: Outline, shape: tuple[int, ...], spacing: tuple[float, ...] | None) -> tuple[Box, ...]:
    """A box for each lesion, since one around two that lie far apart would show neither in detail."""
    voxel = np.array(spacing or (1.0,) * len(shape))
    step = 1 + int((outline.labels.size / 20e6) ** (1 / len(shape)))
    coarse = outline.labels[(slice(None, None, step),) * len(shape)]
    pieces, _ = scipy.ndimage.label(coarse, np.ones((3,) * len(shape)))
    sizes, spans = np.bincount(pieces[pieces > 0], minlength=1)[1:], scipy.ndimage.find_objects(pieces)
    corner = np.array(outline.box)[:, 0]
    found = [
        clipped(corner + [step * it.start for it in spans[at]], corner + [step * it.stop for it in spans[at]], shape)
        for at in np.argsort(-sizes, kind="stable")
        if sizes[at] >= SPECK * sizes.max()
    ]
    tight = [it for it in found if it] if 0 < len(found) <= MOST_PIECES else [outline.box]

    def with_margin(box: Box) -> Box:
        return grown(box, np.maximum(MARGIN * np.array(sides(box)), LEAST_MARGIN * voxel.min() / voxel), shape)

    joined: list[Box] = []
    for box in filter(None, tight):
        touching = [it for it in joined if _overlap(with_margin(it), with_margin(box))]
        joined = [it for it in joined if it not in touching] + [enclosing([box, *touching])]
    return tuple(sorted(map(with_margin, joined)))


def _overlap(first: Box, second: Box) -> bool:
    return all(a[0] < b[1] and b[0] < a[1] for a, b in zip(first, second, strict=True))


def _tiles(shown: Pixels, side: int, outline: Outline | None) -> tuple[Box, ...]:
    """The last tile of a row is moved inwards, so that all are seen at one scale."""
    spans = [
        [
            (it, min(it + side, length))
            for it in sorted({max(0, min(at, length - side)) for at in range(0, length, side)})
        ]
        for length in shown.shape[:2]
    ]
    marked = np.full(shown.shape[:2], outline is None)
    if outline:
        marked[within(outline.box)] = outline.labels > 0
    return tuple(
        box
        for box in product(*spans)
        if marked[within(box)].any() and np.ptp(shown[within(box)], axis=(0, 1)).max() >= EMPTY_BELOW
    )
