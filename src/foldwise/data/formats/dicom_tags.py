"""A DICOM file's attributes, as they apply to each of its frames."""

import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.multival import MultiValue

from foldwise.data.scan import MAX_DEFLATED_BYTES, check_unpacked
from foldwise.errors import UnreadableSample

FRAME_GROUPS = (
    *("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence", "FrameVOILUTSequence"),
    *("PixelValueTransformationSequence", "FrameContentSequence", "MREchoSequence", "MRDiffusionSequence"),
    *("MRImageFrameTypeSequence", "CTImageFrameTypeSequence", "CardiacSynchronizationSequence"),
    *("SegmentIdentificationSequence", "DerivationImageSequence"),
)

# pydicom's warnings quote header values, and so could print a patient's id.
warnings.filterwarnings("ignore", module=r"pydicom(\.|$)")

Numbers = tuple[float, ...]


@contextmanager
def without_header_text(fault: str) -> Iterator[None]:
    """pydicom's errors may quote the header too."""
    try:
        yield
    except (UnreadableSample, MemoryError):
        raise
    except Exception:
        raise UnreadableSample(fault) from None


def read_tags(path: Path, defer_size: int | None = 4096) -> Any:
    _check_deflated_size(path)
    dataset = pydicom.dcmread(path, force=True, defer_size=defer_size)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little_endian = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return dataset


def _check_deflated_size(path: Path) -> None:
    """pydicom inflates a deflated file whole, even for its header."""
    with path.open("rb") as file:
        head = file.read(2048)
        if uid.DeflatedExplicitVRLittleEndian.encode() not in head:
            return
        (meta_length,) = struct.unpack_from("<I", head, 140)
        file.seek(144 + meta_length)
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while not inflater.eof and (block := file.read(2**14)):
            size += len(inflater.decompress(block))
            check_unpacked(size, MAX_DEFLATED_BYTES)


class FrameTags:
    """A frame's attributes: its own, then those that an enhanced file's frames share, then the file's."""

    def __init__(self, dataset: Any, index: int = 0) -> None:
        self.dataset, self.index = dataset, index
        groups = [
            *(dataset.get("PerFrameFunctionalGroupsSequence") or [])[index : index + 1],
            *(dataset.get("SharedFunctionalGroupsSequence") or []),
        ]
        self._places = [item for group in groups for name in FRAME_GROUPS for item in group.get(name) or []]
        self._places.append(dataset)

    def get(self, tag: str) -> Any:
        return next((value for place in self._places if (value := place.get(tag)) not in (None, "")), None)

    def values(self, tag: str) -> list[Any]:
        value = self.get(tag)
        return list(value) if isinstance(value, MultiValue | list) else [] if value is None else [value]

    def numbers(self, tag: str, count: int) -> Numbers | None:
        try:
            numbers = tuple(map(float, self.values(tag)[:count]))
        except (TypeError, ValueError):
            return None
        return numbers if len(numbers) == count and np.isfinite(numbers).all() else None

    def number(self, tag: str) -> float | None:
        """Nuclear medicine's vectors have a value for each frame."""
        numbers = self.numbers(tag, 1 + self.index * tag.endswith("Vector"))
        return numbers[-1] if numbers else None

    @property
    def image_type(self) -> tuple[str, ...]:
        return tuple(str(word).strip().upper() for word in self.values("FrameType") or self.values("ImageType"))

    @property
    def window(self) -> tuple[float, float] | None:
        """The centre and width of the first window for display."""
        centre, width = self.number("WindowCenter"), self.number("WindowWidth")
        return (centre, width) if centre is not None and width and width > 1 else None

    @property
    def lookup_table(self) -> Any:
        """The first table for display."""
        return next((it for it in self.get("VOILUTSequence") or [] if "LUTDescriptor" in it and "LUTData" in it), None)

    @property
    def rescale(self) -> tuple[float, float]:
        # A rescale that is there but unreadable must fail, not pass for 1 and 0.
        return float(self.get("RescaleSlope") or 1), float(self.get("RescaleIntercept") or 0)

    @property
    def inversion(self) -> float | None:
        """For MONOCHROME1, what a value is subtracted from so that higher is brighter."""
        if self.dataset.get("PhotometricInterpretation") != "MONOCHROME1":
            return None
        if table := self.dataset.get("ModalityLUTSequence"):
            return float(2 ** table[0].LUTDescriptor[2] - 1)
        slope, intercept = self.rescale
        stored = -1 if self.dataset.get("PixelRepresentation") else 2 ** self.dataset.get("BitsStored", 0) - 1
        return float(slope * stored + 2 * intercept)
