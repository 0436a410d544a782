"""NumPy arrays: in memory, in .npy and in .npz. Nothing is unpickled."""

import hashlib
import math
import threading
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from foldwise.arrays import Array
from foldwise.data.dataset import Header, Scan
from foldwise.data.formats.stored import StoredFile, as_scan, channels_of, is_eight_bit
from foldwise.data.limits import check_shape, check_unpacked
from foldwise.data.sample import decoding
from foldwise.errors import UnreadableSample


@dataclass(frozen=True)
class LazyArray:
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[], Array]


def in_memory(values: Array) -> LazyArray:
    return LazyArray(values.shape, values.dtype, partial(np.asarray, values))


def npy_array(path: Path) -> LazyArray:
    with path.open("rb") as file:
        return LazyArray(*_npy_header(file), partial(np.load, path, mmap_mode="r", allow_pickle=False))


def npz_arrays(path: Path) -> dict[str, LazyArray]:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    shape, dtype = _npy_header(file)
                check_unpacked(math.prod(shape) * dtype.itemsize)
                arrays[member.removesuffix(".npy")] = LazyArray(shape, dtype, partial(_npz_member, path, member))
    return arrays


def _npz_member(path: Path, member: str) -> Array:
    with zipfile.ZipFile(path) as archive, archive.open(member) as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def _npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    npy = np.lib.format
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def check_not_pickled(array: LazyArray) -> None:
    if array.dtype.hasobject:
        raise UnreadableSample("it holds pickled Python objects, which are never loaded; save plain numbers or text")


def describe(shape: tuple[int, ...], dtype: np.dtype, file_type: str) -> tuple[Header, int | None]:
    """One sample's header, and which of its axes holds the channels."""
    if dtype.kind not in "buif":
        raise UnreadableSample(f"its values ({dtype.name}) are not real numbers")
    channel_axis = None
    if len(shape) > 2 and shape[-1] <= 4:
        channel_axis = len(shape) - 1
    elif len(shape) > 2 and shape[0] in (1, 3):
        channel_axis = 0
    sides = tuple(side for axis, side in enumerate(shape) if axis != channel_axis)
    if len(sides) not in (2, 3):
        raise UnreadableSample(
            f"a sample of shape {shape} is neither a picture (height, width, and channels if any) "
            "nor a volume (slices, height, width)"
        )
    check_shape(sides)
    if len(sides) == 3:
        return Header("volume", sides, 1, file_type, is_eight_bit(dtype)), channel_axis
    channels = 1 if channel_axis is None else channels_of(shape[channel_axis])
    return Header("image", sides, channels, file_type, is_eight_bit(dtype)), channel_axis


def _channels_last(values: Array, channel_axis: int | None) -> Array:
    return np.array(values if channel_axis is None else np.moveaxis(values, channel_axis, -1))


class Stack:
    """Samples along an array's first axis. It is read once, when a row is first needed."""

    def __init__(self, array: LazyArray, file_type: str) -> None:
        check_not_pickled(array)
        self.header, self.channel_axis = describe(array.shape[1:], array.dtype, file_type)
        self._array = array
        self._values: Array | UnreadableSample | None = None
        self._lock = threading.Lock()

    def rows(self) -> list["Row"]:
        return [Row(self, index) for index in range(self._array.shape[0])]

    def values(self) -> Array:
        with self._lock:
            if self._values is None:
                try:
                    with decoding(self.header.file_type):
                        self._values = self._array.read()
                except UnreadableSample as error:
                    self._values = error
        if isinstance(self._values, UnreadableSample):
            raise UnreadableSample(str(self._values))
        return self._values


@dataclass(frozen=True, slots=True)
class Row:
    stack: Stack
    index: int

    @property
    def header(self) -> Header:
        return self.stack.header

    def digest(self) -> str:
        values = self.stack.values()[self.index]
        return hashlib.sha256(f"{values.shape}{values.dtype.str}".encode() + values.tobytes()).hexdigest()

    def load(self) -> Scan:
        return as_scan(_channels_last(self.stack.values()[self.index], self.stack.channel_axis), self.header)


def open_file(path: Path) -> StoredFile:
    """Among other files, an array file is one sample."""
    arrays = list(npz_arrays(path).values()) if path.suffix.lower() == ".npz" else [npy_array(path)]
    images = [array for array in arrays if len(array.shape) >= 2]
    if len(images) != 1:
        raise UnreadableSample(f"it holds {len(images)} image arrays; to read a whole data set, give its own path")
    check_not_pickled(images[0])
    header, channel_axis = describe(images[0].shape, images[0].dtype, "NumPy")
    return StoredFile(header, path, lambda _: _channels_last(images[0].read(), channel_axis))
