"""One image or volume: where it is, what its header says, and its values."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

import numpy as np

from foldwise.arrays import Array, Floats, Pixels

Kind = Literal["image", "volume"]


@dataclass(frozen=True)
class Place:
    """Where an oriented volume lies in the patient."""

    rows: tuple[tuple[float, ...], ...]  # (3, 4): from an index, and a 1, to millimetres
    file_axes: tuple[int, ...]  # for each axis, the file's: 0 is x, 1 is y and 2 is z
    backwards: tuple[bool, ...]  # whether it runs against the file's
    resampled: bool = False  # so the file's own indices no longer apply

    @property
    def matrix(self) -> Floats:
        return np.array([*self.rows, (0, 0, 0, 1)], dtype=np.float64)

    @property
    def is_as_stored(self) -> bool:
        return self.file_axes == (2, 1, 0) and not any(self.backwards) and not self.resampled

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
