"""What all file formats share."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from foldwise.arrays import Array, Pixels
from foldwise.data.regions import Segments
from foldwise.data.sample import decoding
from foldwise.data.scan import Header, Scan, check_channels, check_shape
from foldwise.errors import UnreadableSample

LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)


@dataclass(frozen=True, slots=True)
class StoredFile:
    header: Header
    path: Path
    decode: Callable[[Path], Array]
    companions: tuple[Path, ...] = ()  # other files that hold its content
    remark: str | None = None
    part: str = ""  # which of the file's samples this is
    view: Callable[[Array], Pixels] | None = None  # from decoded values to what a viewer shows
    earlier: "StoredFile | None" = None  # as models of formats 1 and 2 read it, where that differs
    as_volume: "StoredFile | None" = None  # if what the header takes for channels may be slices
    segments: Segments | None = None  # if it is a mask that names its structures

    def __post_init__(self) -> None:
        check_shape(self.header.shape)
        check_channels(self.header.channels)

    def digest(self) -> str:
        # A picture's spacing changes no pixel.
        header = replace(self.header, spacing=None) if self.header.kind == "image" else self.header
        content = hashlib.sha256(f"{header}{self.part}".encode())
        with decoding(self.header.file_type):
            for file_hash in sorted(_hashes((self.path, *self.companions))):
                content.update(file_hash)
        return content.hexdigest()

    def load(self) -> Scan:
        with decoding(self.header.file_type):
            values = self.decode(self.path)
            scan = as_scan(values, self.header)
        viewed = partial(self.view, values) if self.view else None
        return replace(scan, viewed=viewed, earlier=cache(self.earlier.load) if self.earlier else None)


def _hashes(paths: Iterable[Path]) -> Iterable[bytes]:
    for path in paths:
        with path.open("rb") as file:
            yield hashlib.file_digest(file, "sha256").digest()


def as_scan(values: Array, header: Header) -> Scan:
    """Give decoded values the layout that later stages rely on."""
    if values.dtype.kind not in "buif":
        raise UnreadableSample(f"its values ({values.dtype.name}) are not real numbers")
    if values.dtype == bool:
        values = values.astype(np.uint8) * np.uint8(255)
    if header.kind == "image":
        values = values.reshape(*values.shape[:2], -1)
    if values.dtype.kind == "f":
        values = _finite(values.astype(np.float32, copy=False), by_channel=header.channels not in (1, 3))
    cover = None
    # The header counts only the channels that are kept: not alpha, nor a volume's colours.
    if header.kind == "image" and values.shape[-1] != header.channels:
        values, cover = opaque(values), values[..., -1:] if values.shape[-1] in (2, 4) else None
    elif values.ndim == 4 and header.channels == 1:
        values = np.stack([grey(opaque(plane)) for plane in values])
    shape = values.shape[: len(header.shape)]
    return Scan(values, header if shape == header.shape else replace(header, shape=shape), cover=cover)


def _finite(values: Array, by_channel: bool = False) -> Array:
    """NaN marks padding, or the outside of a masked scan: it becomes background."""
    finite = np.isfinite(values)
    if finite.all():
        return values
    if by_channel:
        return np.stack(list(map(_finite, np.moveaxis(values, -1, 0))), axis=-1)
    if not finite.any():
        raise UnreadableSample("it holds only padding, or values that are not finite numbers")
    low, high = values.min(where=finite, initial=np.inf), values.max(where=finite, initial=-np.inf)
    return np.nan_to_num(values, nan=low, neginf=low, posinf=high)


def opaque(values: Array) -> Array:
    """Lay a picture with an alpha channel on white."""
    if values.shape[-1] not in (2, 4):
        return values
    colour, alpha = values[..., :-1], values[..., -1:]
    # Cameras and scanners often leave a fourth channel unused.
    if alpha.min() == alpha.max():
        return colour
    if values.dtype.kind == "u":
        white = float(np.iinfo(values.dtype).max)
    else:
        white = 1.0 if alpha.max() <= 1 else max(255.0, float(alpha.max()))
    cover = alpha[..., 0].astype(np.float32) / white
    behind = white * (1 - cover)
    # Channel by channel, since NumPy is slow along an axis of three.
    return np.stack([_like(it * cover + behind, values) for it in np.moveaxis(colour, -1, 0)], axis=-1)


def is_grey(values: Array) -> bool:
    """Whether all channels are the same."""
    first, *others = np.moveaxis(values, -1, 0)
    return all(np.array_equal(first, it) for it in others)


def grey(values: Array) -> Array:
    return values[..., 0] if values.shape[-1] == 1 else _like(values @ LUMA, values)


def _like(computed: Array, original: Array) -> Array:
    return (computed if original.dtype.kind == "f" else np.rint(computed)).astype(original.dtype)


def is_eight_bit(dtype: np.dtype) -> bool:
    return dtype in (np.uint8, np.bool_)


def channels_of(samples_per_pixel: int) -> int:
    """For grey or colour, with or without alpha."""
    return 1 if samples_per_pixel < 3 else 3


def kept_channels(count: int, volume: bool, eight_bit: bool) -> int:
    """For channels of no stated meaning. Three of 8 bits in a volume are a colour clip, which becomes grey."""
    return 1 if volume and eight_bit and count == 3 else count
