"""NumPy arrays: in memory, in .npy and in .npz. Nothing is unpickled."""

import hashlib
import math
import threading
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from foldwise.arrays import Array
from foldwise.data.formats.stored import StoredFile, as_scan, is_eight_bit, kept_channels
from foldwise.data.sample import Reading, Sample, decoding
from foldwise.data.scan import Header, Kind, Scan, check_channels, check_shape, check_unpacked
from foldwise.errors import UnreadableSample
from foldwise.names import listed, words
from foldwise.words import counted, later

ARRAY_TYPES = ("array", "NumPy")
MOST_UNNAMED_CHANNELS = 16  # a longer axis holds slices
IMAGE_WORDS = {"x", "image", "images", "img", "imgs", "data", "vol", "volume", "volumes", "scan", "scans"}
MASK_WORDS = {"mask", "masks", "seg", "segmentation", "gt", "roi", "y", "label", "labels", "target", "annotation"}

SCOUT = "it is a scout (LOCALIZER), taken only to plan a scan"
CAPTURE = "it is a secondary capture, such as a screenshot, in a study that has a volume"
RECORD = "this DICOM file is a dose map, a plan or a report, not an image"
OVERLAY = "by its name, it shows a mask painted on an image"
NOT_SAMPLES = (SCOUT, CAPTURE, RECORD, OVERLAY)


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


def has_channels_last(shape: tuple[int, ...]) -> bool:
    return len(shape) > 2 and (
        shape[-1] <= 4 or shape[-1] <= min(MOST_UNNAMED_CHANNELS, *(it / 3 for it in shape[-3:-1]))
    )


def _channel_axis(shape: tuple[int, ...]) -> int | None:
    if len(shape) < 3:
        return None
    if has_channels_last(shape) and (shape[-1] <= 4 or shape[0] not in (1, 3)):
        return len(shape) - 1
    if len(shape) == 4 and min(shape[0], shape[-1]) <= MOST_UNNAMED_CHANNELS:
        return 0 if shape[0] <= shape[-1] else 3
    return 0 if shape[0] <= 4 else None


def describe(shape: tuple[int, ...], dtype: np.dtype, file_type: str) -> tuple[Header, int | None]:
    """One sample's header, and which of its axes holds the channels."""
    if dtype.kind not in "buif":
        raise UnreadableSample(f"its values ({dtype.name}) are not real numbers")
    channel_axis = _channel_axis(shape)
    sides = tuple(side for axis, side in enumerate(shape) if axis != channel_axis)
    if len(sides) not in (2, 3):
        raise UnreadableSample(
            f"a sample of shape {shape} is neither a picture (height, width, and channels if any) "
            "nor a volume (slices, height, width)"
        )
    check_shape(sides)
    volume, eight_bit = len(sides) == 3, is_eight_bit(dtype)
    channels = 1 if channel_axis is None else kept_channels(shape[channel_axis], volume, eight_bit)
    check_channels(channels)
    return Header("volume" if volume else "image", sides, channels, file_type, eight_bit), channel_axis


def _header_as_volume(header: Header, shape: tuple[int, ...]) -> Header | None:
    """If the channels of a picture of this shape may as well be slices."""
    doubtful = header.kind == "image" and header.channels not in (1, 3) and shape[-1] > 4
    return replace(header, kind="volume", shape=shape, channels=1) if doubtful else None


def _channels_last(values: Array, channel_axis: int | None) -> Array:
    return np.array(values if channel_axis is None else np.moveaxis(values, channel_axis, -1))


class Stack:
    """Samples along an array's first axis. It is read once, when a row is first needed."""

    def __init__(self, array: LazyArray, file_type: str) -> None:
        check_not_pickled(array)
        self.header, self.channel_axis = describe(array.shape[1:], array.dtype, file_type)
        self.volume_header = _header_as_volume(self.header, array.shape[1:])
        self._array = array
        self._values: Array | UnreadableSample | None = None
        self._lock = threading.Lock()

    def rows(self) -> list["Row"]:
        return [Row(self, index, self.header) for index in range(self._array.shape[0])]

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
    header: Header

    @property
    def as_volume(self) -> "Row | None":
        return replace(self, header=self.stack.volume_header) if self.stack.volume_header else None

    def digest(self) -> str:
        values = self.stack.values()[self.index]
        return hashlib.sha256(f"{values.shape}{values.dtype.str}".encode() + values.tobytes()).hexdigest()

    def load(self) -> Scan:
        channel_axis = self.stack.channel_axis if self.header == self.stack.header else None
        return as_scan(_channels_last(self.stack.values()[self.index], channel_axis), self.header)


def image_of_case(arrays: dict[str, LazyArray]) -> LazyArray | None:
    """The one image among a case's arrays, which may also hold its mask, its spacing or its affine."""
    large = {name: it for name, it in arrays.items() if len(it.shape) >= 2}
    unmasked = {name: it for name, it in large.items() if not MASK_WORDS & set(words(name)) and it.shape != (4, 4)}
    named = {name: it for name, it in unmasked.items() if IMAGE_WORDS & set(words(name))}
    return next((image for found in (large, unmasked, named) if len(found) == 1 for image in found.values()), None)


def open_file(path: Path) -> StoredFile:
    """Among other files, an array file is one sample."""
    arrays = npz_arrays(path) if path.suffix.lower() == ".npz" else {"": npy_array(path)}
    if (image := image_of_case(arrays)) is None:
        raise UnreadableSample(
            f'it holds the arrays {listed(arrays)}; name one "image" or, to read a whole data set, give its own path'
        )
    return _stored(path, image)


def masks_beside(image: LazyArray, arrays: dict[str, LazyArray]) -> dict[str, LazyArray]:
    """The other arrays that cover the image, or each image of a stack."""
    without_channels = {image.shape[:at] + image.shape[at + 1 :] for at in (0, 1, len(image.shape) - 1)}
    return {
        name: it
        for name, it in arrays.items()
        if it is not image and it.dtype.kind in "buif" and len(it.shape) > 1 and it.shape != (4, 4)
        if it.shape == image.shape or tuple(side for side in it.shape if side > 1) in {image.shape, *without_channels}
    }


def masks_in_file(path: Path) -> dict[str, StoredFile]:
    arrays = npz_arrays(path)
    masks = masks_beside(image, arrays) if (image := image_of_case(arrays)) else {}
    return {name: _stored(path, it, name) for name, it in masks.items()}


def _stored(path: Path, image: LazyArray, part: str = "") -> StoredFile:
    check_not_pickled(image)
    header, channel_axis = describe(image.shape, image.dtype, "NumPy")
    volume = _header_as_volume(header, image.shape)
    as_volume = StoredFile(volume, path, lambda _: np.array(image.read()), part=part) if volume else None
    return StoredFile(
        header, path, lambda _: _channels_last(image.read(), channel_axis), part=part, as_volume=as_volume
    )


def settle(reading: Reading, kind: Kind | None) -> None:
    """`kind` is what a trained model takes."""
    _exclude_captures(reading.samples)
    _settle_short_axes(reading, kind)
    if kind is None:
        _note_few_slices(reading)


def without_extras(samples: list[Sample]) -> list[Sample]:
    """Without the scouts and screen captures that scanners put beside a series."""
    _exclude_captures(samples)
    return [sample for sample in samples if sample.problem not in NOT_SAMPLES] or samples


def _exclude_captures(samples: list[Sample]) -> None:
    def is_capture(sample: Sample) -> bool:
        source = (sample.slices[0] if sample.slices else sample).source
        return source is not None and source.header.capture

    def is_volume(sample: Sample) -> bool:
        return bool(sample.slices or (sample.source and len(sample.source.header.spacing or ()) == 3))

    def study(sample: Sample) -> tuple[str | None, ...]:
        return sample.patient, sample.study or "/".join(sample.folders)

    volumes = [sample for sample in samples if sample.patient is not None and is_volume(sample)]
    # Converters write whole scans as secondary captures too. These give way only to a scanner's own volume.
    with_any, with_own = set(map(study, volumes)), {study(it) for it in volumes if not is_capture(it)}
    for sample in filter(is_capture, samples):
        if study(sample) in (with_own if is_volume(sample) else with_any):
            for each in (sample, *sample.slices):
                each.problem = CAPTURE


def _settle_short_axes(reading: Reading, kind: Kind | None) -> None:
    """An array's short axis may hold channels or slices. Only the number of slices varies from sample to sample."""
    sources = [(sample, sample.source) for sample in reading.usable if sample.source]
    doubtful = [(sample, volume) for sample, source in sources if (volume := getattr(source, "as_volume", None))]
    if not doubtful:
        return
    depths = {(it.header.kind, it.header.channels) for _, it in sources if it.header.file_type in ARRAY_TYPES}
    if kind == "volume" or (kind is None and len(depths) > 1):
        for sample, volume in doubtful:
            sample.source = volume
    elif kind is None:
        reading.notes.append(
            later(
                "The short axis of {arrays} was taken for channels. If it holds slices, give each sample the shape "
                "(slices, height, width, 1).",
                arrays=counted(len(doubtful), "array"),
            )
        )


def _note_few_slices(reading: Reading) -> None:
    headers = [sample.source.header for sample in reading.usable if sample.source]
    depths = {it.shape[0] for it in headers}
    if len(depths) == 1 and all(it.file_type in ARRAY_TYPES and has_channels_last(it.shape[::-1]) for it in headers):
        reading.notes.append(
            later(
                "Each array was taken for a volume of {slices}. If these are channels, give each sample the shape "
                "(height, width, channels).",
                slices=counted(depths.pop(), "slice"),
            )
        )
