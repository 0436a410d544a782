"""One image or volume: where it is, what its header says, its values, and the limits on its size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

import numpy as np

from foldwise.arrays import Array, Floats, Pixels
from foldwise.errors import UnreadableSample

Kind = Literal["image", "volume"]

MAX_PIXELS = 120_000_000
PYRAMID = "TIFF pyramid"  # the file type of a picture over that limit, of which a smaller level is read
MAX_VOXELS = 600_000_000
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_FRAMES = 100_000
MAX_CHANNELS = 64
MAX_DEFLATED_BYTES = 2**30  # a deflated DICOM file is unpacked just to read its header
MAX_TABLE_BYTES = 512 * 2**20


@dataclass(frozen=True)
class Place:
    """Where an oriented volume lies in the patient."""

    rows: tuple[tuple[float, ...], ...]  # (3, 4): from an index, and a 1, to millimetres
    file_axes: tuple[int, ...]  # for each axis, the file's: 0 is x, 1 is y and 2 is z
    backwards: tuple[bool, ...]  # whether it runs against the file's
    resampled: bool = False  # so the file's own indices no longer apply
    # What follows is in no key, since finished runs compare their keys with today's.
    against_files: bool = field(default=False, repr=False)  # DICOM: the files are numbered from the last slice
    registered: bool = field(default=False, repr=False)  # NIfTI: `rows` are in another space than the scanner's
    qform: tuple[tuple[float, ...], ...] | None = field(default=None, repr=False)  # NIfTI: other rows, if it has two
    uneven: tuple[tuple[float, ...], ...] = field(default=(), repr=False)  # if the slices were so, a point in each

    @property
    def matrix(self) -> Floats:
        return np.array([*self.rows, (0, 0, 0, 1)], dtype=np.float64)

    @property
    def matrices(self) -> list[Floats]:
        return [self.matrix, *([replace(self, rows=self.qform).matrix] if self.qform else [])]

    def as_stored(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The sides along the file's z, y and x."""
        return tuple(shape[self.file_axes.index(it)] for it in (2, 1, 0))

    def numbered(self, slice_order: str | None) -> "Place":
        """With the file's z counted by "positions", as it is otherwise, or in the order of a series' "files"."""
        turned = self.against_files and slice_order == "files"
        pairs = zip(self.file_axes, self.backwards, strict=True)
        return replace(self, backwards=tuple(it != (turned and axis == 2) for axis, it in pairs))

    def inside(self, box: tuple[tuple[int, int], ...]) -> "Place":
        corner = self.matrix @ [*(start for start, _ in box), 1]
        return replace(self, rows=tuple((*row[:3], float(corner[at])) for at, row in enumerate(self.rows)))

    def from_file(self, spans: Floats, shape: tuple[int, ...]) -> Floats:
        """A start and a stop along each of the file's axes, as the same along the volume's. NaN if not known."""
        own = spans[list(self.file_axes)] * (np.nan if self.resampled else 1)
        return np.where(np.array(self.backwards)[:, None], np.array(shape)[:, None] - own[:, ::-1], own)


@dataclass(frozen=True)
class Header:
    """What is known of a sample without decoding it."""

    kind: Kind
    shape: tuple[int, ...]  # (height, width) or (slices, height, width)
    channels: int  # 1 is grey and 3 in a picture is colour; any others are separate
    file_type: str
    eight_bit: bool = True
    spacing: tuple[float, ...] | None = None  # millimetres, in the order of `shape`
    modality: str | None = None
    bits: int | None = None  # DICOM: the bits that the detector fills
    display: tuple[float, float] | None = None  # DICOM: the values that a viewer shows as black and white
    voi: bool = False  # DICOM: the file has a window or a lookup table for display
    capture: bool = False  # DICOM: a secondary capture, such as a screenshot
    place: Place | None = field(default=None, repr=False, compare=False)  # it changes no pixel, and so no cache key
    plane: Place | None = field(default=None, repr=False, compare=False)  # a DICOM picture's, as a volume of one slice
    sides: str = field(default="", repr=False, compare=False)  # the patient's at a picture's left and right, as in "RL"
    has_unit: bool = field(default=True, repr=False, compare=False)  # if not, `spacing` is taken for millimetres

    @property
    def is_unscaled(self) -> bool:
        """Voxels of 1 × 1 × 1 in no unit are what a writer puts where it knows of no size."""
        return not self.has_unit and np.allclose(self.spacing or 0, 1)


@dataclass(frozen=True)
class Scan:
    """A decoded sample at its full range: (height, width, channels), or (slices, height, width) in one orientation.

    A volume with several channels has them last too.
    """

    values: Array
    header: Header
    viewed: Callable[[], Pixels] | None = None  # DICOM: through the file's own window or lookup table
    earlier: Callable[[], "Scan"] | None = None  # as models of formats 1 and 2 saw it, where that differs
    cover: Array | None = None  # a picture's alpha channel, which `values` has laid on white


class Source(Protocol):
    """Where one sample's content is. Both methods raise UnreadableSample."""

    @property
    def header(self) -> Header: ...

    def digest(self) -> str:
        """A hash of the stored content, without decoding it: the sample's key in the cache."""

    def load(self) -> Scan: ...


def check_shape(shape: Sequence[int]) -> None:
    sides = " × ".join(f"{side:,}" for side in shape)
    if min(shape) < 1:
        raise UnreadableSample(f"it is empty ({sides})")
    limit, unit = (MAX_PIXELS, "pixels") if len(shape) == 2 else (MAX_VOXELS, "voxels")
    if math.prod(int(side) for side in shape) > limit:
        raise UnreadableSample(f"{sides} is over the limit of {limit:,} {unit}; crop or shrink it")


def check_channels(count: int) -> None:
    if count > MAX_CHANNELS:
        raise UnreadableSample(f"{count:,} channels is over the limit of {MAX_CHANNELS}; keep those that matter")


def check_unpacked(size: int, limit: int = MAX_UNPACKED_BYTES) -> None:
    if size > limit:
        raise UnreadableSample(f"it unpacks to {size >> 20:,} MiB, over the limit of {limit >> 20:,} MiB; divide it")
