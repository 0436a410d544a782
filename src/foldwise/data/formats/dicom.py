"""One DICOM file: its frames' places, and their values in real units."""

import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder, pixel_array

from foldwise.arrays import Array
from foldwise.data.dataset import Header
from foldwise.data.formats.dicom_codecs import plugin_for
from foldwise.data.limits import MAX_DEFLATED_BYTES, MAX_FRAMES, check_shape, check_unpacked
from foldwise.errors import UnreadableSample

PIXEL_TAGS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
# What may tell apart frames that lie in one place.
REPEAT_TAGS = (
    *("EchoNumbers", "EffectiveEchoTime", "TemporalPositionIdentifier", "TemporalPositionIndex"),
    *("DiffusionBValue", "AcquisitionNumber", "ImageType"),
)
FRAME_GROUPS = (
    *("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence", "FrameVOILUTSequence"),
    *("PixelValueTransformationSequence", "FrameContentSequence", "MREchoSequence", "MRDiffusionSequence"),
)
MODALITIES = {"CT", "MR", "PT", "NM", "US", "CR", "DX", "MG", "XA", "RF", "ES", "OP", "OPT", "XC", "SM", "PX", "IO"}

# pydicom's warnings quote header values, and so could print a patient's id.
warnings.filterwarnings("ignore", module=r"pydicom(\.|$)")

Numbers = tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Frame:
    path: Path
    index: int
    position: Numbers | None
    orientation: Numbers | None
    pixel_spacing: Numbers | None
    repeat: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class DicomFile:
    header: Header  # of one frame
    frames: tuple[Frame, ...]
    slice_step: float | None
    series: str = field(repr=False)
    instance: str = field(repr=False)
    patient: str = field(repr=False)
    study: str = field(repr=False)


@contextmanager
def _without_header_text(fault: str) -> Iterator[None]:
    """pydicom's errors may quote the header too."""
    try:
        yield
    except (UnreadableSample, MemoryError):
        raise
    except Exception:
        raise UnreadableSample(fault) from None


def read_file(path: Path) -> DicomFile:
    with _without_header_text("not a DICOM file, or its header is damaged"):
        dataset = _read(path, defer_size=4096)
        if "Rows" not in dataset or not any(tag in dataset for tag in PIXEL_TAGS):
            raise UnreadableSample("this DICOM file has no pixels, or is cut short")
        if dataset.get("Modality") in ("SEG", "RTDOSE"):
            raise UnreadableSample("this DICOM file is a mask or a dose map, not an image")
        _check_syntax(dataset.file_meta.TransferSyntaxUID)
        count, shape = int(dataset.get("NumberOfFrames") or 1), (int(dataset.Rows), int(dataset.Columns))
        check_shape(shape)
        check_shape((count, *shape))
        if count > MAX_FRAMES:
            raise UnreadableSample(f"{count:,} frames is over the limit of {MAX_FRAMES:,}")
        check_unpacked(count * shape[0] * shape[1] * dataset.get("SamplesPerPixel", 1) * dataset.BitsAllocated // 8)
        views = [FrameTags(dataset, index) for index in range(count)]
        patient, study, series, instance = (
            str(dataset.get(tag) or "").strip()
            for tag in ("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
        )
        step = views[0].numbers("SpacingBetweenSlices", 1) or views[0].numbers("SliceThickness", 1)
        return DicomFile(
            header=_header(dataset, views, shape),
            frames=tuple(_frame(path, index, tags) for index, tags in enumerate(views)),
            slice_step=abs(step[0]) if step else None,
            series=series or f"{patient} {study} {dataset.get('SeriesNumber')}",
            instance=instance,
            patient=patient,
            study=study,
        )


def decode_frames(path: Path, indices: list[int]) -> Iterator[Array]:
    """Higher is brighter, colour is RGB, and each frame has its own rescale."""
    with _without_header_text("its DICOM pixel data is damaged or cut short"):
        dataset = _read(path, defer_size=None)
        plugin = plugin_for(dataset.file_meta.TransferSyntaxUID)
        for index in indices:
            yield _real_values(pixel_array(dataset, index=index, decoding_plugin=plugin), FrameTags(dataset, index))


class FrameTags:
    """A frame's attributes: its own, then those that an enhanced file's frames share, then the file's."""

    def __init__(self, dataset: Any, index: int) -> None:
        self.dataset = dataset
        groups = [
            *(dataset.get("PerFrameFunctionalGroupsSequence") or [])[index : index + 1],
            *(dataset.get("SharedFunctionalGroupsSequence") or []),
        ]
        self._places = [item for group in groups for name in FRAME_GROUPS for item in group.get(name) or []]
        self._places.append(dataset)

    def get(self, tag: str) -> Any:
        return next((value for place in self._places if (value := place.get(tag)) not in (None, "")), None)

    def numbers(self, tag: str, count: int) -> Numbers | None:
        try:
            value = self.get(tag)
            numbers = tuple(map(float, value if isinstance(value, MultiValue | list) else [value]))[:count]
        except (TypeError, ValueError):
            return None
        return numbers if len(numbers) == count and np.isfinite(numbers).all() else None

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


def _read(path: Path, defer_size: int | None) -> Any:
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


def _check_syntax(syntax: Any) -> None:
    try:
        get_decoder(syntax)
    except NotImplementedError:
        name = syntax.name if syntax.type else "a private one"
        raise UnreadableSample(
            f"its transfer syntax ({name}) is retired or not supported; export it uncompressed"
        ) from None


def _header(dataset: Any, views: list[FrameTags], shape: tuple[int, int]) -> Header:
    tags = views[0]
    palette = dataset.get("PhotometricInterpretation") == "PALETTE COLOR"
    colour = palette or dataset.get("SamplesPerPixel", 1) > 1
    bits = int(dataset.get("BitsStored") or dataset.BitsAllocated)
    plain = all(view.rescale == (1, 0) for view in views) and not dataset.get("ModalityLUTSequence")
    display = None
    if (centre := tags.numbers("WindowCenter", 1)) and (width := tags.numbers("WindowWidth", 1)) and width[0] > 1:
        middle = centre[0] if tags.inversion is None else tags.inversion - centre[0]
        display = middle - width[0] / 2, middle + width[0] / 2
    elif plain and bits < 16 and dataset.get("Modality") not in ("CT", "MR"):
        display = 0.0, 2.0**bits - 1
    return Header(
        kind="image",
        shape=shape,
        channels=3 if colour else 1,
        file_type="DICOM",
        eight_bit=palette or (bits <= 8 and (colour or (plain and not dataset.get("PixelRepresentation")))),
        modality=str(dataset.Modality) if str(dataset.get("Modality")) in MODALITIES else None,
        bits=bits,
        display=display,
    )


def _frame(path: Path, index: int, tags: FrameTags) -> Frame:
    spacing = tags.numbers("PixelSpacing", 2)
    orientation = tags.numbers("ImageOrientationPatient", 6)
    return Frame(
        path,
        index,
        position=tags.numbers("ImagePositionPatient", 3),
        orientation=orientation if orientation and any(orientation[:3]) and any(orientation[3:]) else None,
        pixel_spacing=spacing if spacing and min(spacing) > 0 else None,
        repeat=tuple(str(tags.get(tag)) for tag in REPEAT_TAGS),
    )


def _real_values(stored: Array, tags: FrameTags) -> Array:
    dataset = tags.dataset
    if dataset.get("PhotometricInterpretation") == "PALETTE COLOR":
        colours = apply_color_lut(stored, dataset)[..., :3]
        # Some scanners keep 8-bit entries in a 16-bit table.
        wide = apply_color_lut(np.arange(2**dataset.BitsStored, dtype=stored.dtype), dataset).max() > 255
        return (colours >> 8 if wide else colours).astype(np.uint8)
    if stored.ndim == 3:
        return stored
    if dataset.get("BitsStored") == 1:
        return np.uint8(255) * ((stored > 0) ^ (tags.inversion is not None))
    values = stored
    if dataset.get("ModalityLUTSequence"):
        values = apply_modality_lut(stored, dataset).astype(np.float32)
    elif tags.rescale != (1, 0):
        slope, intercept = tags.rescale
        values = (stored * slope + intercept).astype(np.float32)
    return values if tags.inversion is None else np.float32(tags.inversion) - values.astype(np.float32)
