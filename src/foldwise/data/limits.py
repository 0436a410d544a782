"""Sizes above real use. They are checked against headers, before anything is decoded."""

import math
from collections.abc import Sequence

from foldwise.errors import UnreadableSample

MAX_PIXELS = 120_000_000
PYRAMID = "TIFF pyramid"  # the file type of a picture over that limit, of which a smaller level is read
MAX_VOXELS = 600_000_000
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_FRAMES = 100_000
MAX_CHANNELS = 64
MAX_DEFLATED_BYTES = 2**30  # a deflated DICOM file is unpacked just to read its header
MAX_TABLE_BYTES = 512 * 2**20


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
