"""Files that hold many samples and their labels: .npz, .npy, IDX and CIFAR's binary batches."""

import gzip
import math
import re
import struct
from dataclasses import dataclass, field
from functools import partial
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from foldwise.arrays import Array
from foldwise.data.formats.arrays import (
    IMAGE_WORDS,
    LazyArray,
    check_not_pickled,
    image_of_case,
    in_memory,
    masks_beside,
    npy_array,
    npz_arrays,
)
from foldwise.data.scan import check_unpacked
from foldwise.errors import UnreadableSample
from foldwise.names import PART_WORDS, listed, part_named, words

IDX_IMAGES = re.compile(r"images[-.]idx[34]-ubyte(\.gz)?$")
IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
CIFAR_BATCH = re.compile(r"(data_batch_\d+|test_batch|train|test)\.bin$")
CIFAR_PICTURE = (3, 32, 32)
LABEL_WORDS = {"y", "label", "labels", "target", "targets"}
GROUP_WORDS = {"group", "groups", "patient", "patients"}


@dataclass(frozen=True)
class Batch:
    name: str
    file_type: str
    images: LazyArray
    labels: Array | None = None
    groups: Array | None = None
    part: str | None = None
    masks: dict[str, LazyArray] = field(default_factory=dict)


def is_batch(path: Path) -> bool:
    return bool(IDX_IMAGES.search(path.name) or CIFAR_BATCH.match(path.name))


def read_batches(path: Path) -> list[Batch]:
    if IDX_IMAGES.search(path.name):
        return [_idx_batch(path)]
    if CIFAR_BATCH.match(path.name):
        return [_cifar_batch(path)]
    if path.suffix.lower() == ".npy":
        return [Batch(path.name, "NumPy", npy_array(path))]
    return _npz_batches(path)


def _npz_batches(path: Path) -> list[Batch]:
    """MedMNIST's `train_images` and `train_labels`, Keras's `x_train` and `y_train`, or plain `images` and `labels`."""
    arrays = npz_arrays(path)
    if (case := image_of_case(arrays)) and _is_one_case(case, arrays):
        masks = {name: stack_of_one(it) for name, it in masks_beside(case, arrays).items()}
        return [Batch(path.name, "NumPy", stack_of_one(case), masks=masks)]

    def masks_of(images: LazyArray, part: str | None) -> dict[str, LazyArray]:
        found = masks_beside(images, {name: it for name, it in arrays.items() if part_named(name) == part})
        stacks = {name: it for name, it in found.items() if len(it.shape) > 2 and it.shape[0] == images.shape[0]}
        return {"_".join(word for word in words(name) if word not in PART_WORDS): it for name, it in stacks.items()}

    def find(part: str | None, role: set[str]) -> LazyArray | None:
        names = [name for name in arrays if part_named(name) == part and set() < _role_words(name) <= role]
        if len(names) > 1:
            raise UnreadableSample(f"the arrays {listed(names)} have the same role; keep one")
        return arrays[names[0]] if names else None

    def values(array: LazyArray | None) -> Array | None:
        if array is None:
            return None
        check_not_pickled(array)
        return array.read()

    found = {
        part: (images, find(part, LABEL_WORDS), find(part, GROUP_WORDS))
        for part in (None, "train", "val", "test")
        if (images := find(part, IMAGE_WORDS))
    }
    if not found:
        # np.savez(file, images, labels) calls them arr_0 and arr_1.
        largest, *others = sorted(arrays.values(), key=lambda array: -len(array.shape))
        if list(arrays) != ["arr_0", "arr_1"] and others:
            raise UnreadableSample(f'it holds the arrays {listed(arrays)}; name them "images" and "labels"')
        found[None] = largest, others[0] if others else None, None
    own_part = part_named(path.name)
    batches = []
    for part, (images, labels, groups) in found.items():
        masks = masks_of(images, part)
        labels = None if labels in masks.values() else labels  # for outlining, `y` is the masks
        batches.append(Batch(path.name, "NumPy", images, values(labels), values(groups), part or own_part, masks))
    return batches


def stack_of_one(array: LazyArray) -> LazyArray:
    return LazyArray((1, *array.shape), array.dtype, lambda: array.read()[None])


def _is_one_case(image: LazyArray, arrays: dict[str, LazyArray]) -> bool:
    """A case has a mask beside its image. A data set has labels or patients, or names in the plural."""
    others = [array.shape for array in arrays.values() if array is not image]
    masked = any(shape in (image.shape, image.shape[:-1], image.shape[1:]) and len(shape) > 1 for shape in others)
    per_row = any(
        _role_words(name) & (LABEL_WORDS | GROUP_WORDS) and len(it.shape) in (1, 2) and it.shape[0] == image.shape[0]
        for name, it in arrays.items()
        if it.shape not in (image.shape, image.shape[:-1])
    )
    plural = any(name.endswith("s") or part_named(name) for name, it in arrays.items() if it is image)
    return masked and not per_row and not plural


def _role_words(name: str) -> set[str]:
    return set(words(name)) - {*PART_WORDS, "id", "ids", "set"}


def _idx_batch(path: Path) -> Batch:
    name = re.sub(r"images([-.])idx\d-ubyte(\.gz)?$", r"labels\1idx1-ubyte", path.name)
    label_files = [file for file in (path.with_name(name), path.with_name(f"{name}.gz")) if file.is_file()]
    labels = _idx_array(label_files[0]).read() if label_files else None
    return Batch(path.name, "IDX", _idx_array(path), labels, part=part_named(path.name))


def _idx_open(path: Path) -> BufferedIOBase:
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb")


def _idx_array(path: Path) -> LazyArray:
    with _idx_open(path) as file:
        zero, type_code, dimensions = struct.unpack(">HBB", file.read(4))
        if zero or type_code not in IDX_TYPES:
            raise UnreadableSample("it does not start as an IDX file does")
        shape = struct.unpack(f">{dimensions}I", file.read(4 * dimensions))
    dtype = np.dtype(IDX_TYPES[type_code])
    check_unpacked(math.prod(shape) * dtype.itemsize)
    return LazyArray(shape, dtype, partial(_idx_values, path, shape, dtype))


def _idx_values(path: Path, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    with _idx_open(path) as file:
        file.seek(4 + 4 * len(shape))
        return np.frombuffer(file.read(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)


def _cifar_batch(path: Path) -> Batch:
    # A CIFAR-100 record starts with a coarse label, then the fine one.
    label_bytes, names_file = (1, "batches.meta.txt") if "batch" in path.name else (2, "fine_label_names.txt")
    count, remainder = divmod(path.stat().st_size, label_bytes + math.prod(CIFAR_PICTURE))
    if remainder or not count:
        raise UnreadableSample("its size is not a whole number of CIFAR records; download it again")
    records = np.memmap(path, np.uint8, "r").reshape(count, -1)
    labels = np.array(records[:, label_bytes - 1])
    if path.with_name(names_file).is_file():
        labels = np.array(path.with_name(names_file).read_text(encoding="utf-8").split())[labels]
    images = in_memory(records[:, label_bytes:].reshape(count, *CIFAR_PICTURE))
    return Batch(path.name, "CIFAR", images, labels, part=part_named(path.name) or "train")
