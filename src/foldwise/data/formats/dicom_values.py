"""The values of a DICOM image: decoding, rescaling and windows."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels import (
    apply_color_lut,
    apply_modality_lut,
    apply_voi_lut,
    convert_color_space,
    get_decoder,
    pixel_array,
)

from foldwise.arrays import Array, Pixels
from foldwise.data.formats.dicom_tags import FrameTags, read_tags, without_header_text

NAME = "foldwise"
DECODER_DEPENDENCIES: dict[str, tuple[str, ...]] = {}
JPEG = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
JPEG_LS = (uid.JPEGLSLossless, uid.JPEGLSNearLossless)
SYNTAXES = (*JPEG, *JPEG_LS, uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)
OTHER_PLUGINS: dict[str, str] = {uid.JPEGBaseline8Bit: "pillow", uid.RLELossless: "pydicom"}


# A pydicom decoding plugin over imagecodecs.
#
# It reads 12-bit JPEG, which pydicom's other permissively licensed plugins do not, and it raises at damaged data where
# GDCM may end the process.


def is_available(syntax: str) -> bool:
    return syntax in SYNTAXES


def plugin_for(syntax: str) -> str:
    return NAME if syntax in SYNTAXES else OTHER_PLUGINS.get(syntax, "")


def decode_frame(encoded: bytes, runner: Any) -> bytes:
    if runner.transfer_syntax in JPEG:
        # The same colour space in and out: pydicom converts by what the header says.
        space = None if runner.samples_per_pixel == 1 else "RGB"
        # libjpeg would fill the rest of a cut stream with grey.
        if b"\xff\xd9" not in encoded[-16:]:
            raise ValueError("the JPEG stream is cut short")
        values = imagecodecs.jpeg8_decode(encoded, colorspace=space, outcolorspace=space)
    elif runner.transfer_syntax in JPEG_LS:
        values = imagecodecs.jpegls_decode(encoded)
    else:
        values = imagecodecs.jpeg2k_decode(encoded)
    if runner.samples_per_pixel > 1:
        runner.set_option("planar_configuration", int(values.shape[-1] != runner.samples_per_pixel))
    return bytes(np.asarray(values).astype(f"<{values.dtype.kind}{runner.bits_allocated // 8}").tobytes())


for _syntax in SYNTAXES:
    get_decoder(_syntax).add_plugin(NAME, (__name__, "decode_frame"))


def needs_correction(dataset: Any) -> bool:
    """Whether pydicom's values for this file may not be the true ones."""
    return "PixelPaddingValue" in dataset or _is_partial_ybr(dataset) or _may_lose_sign(dataset)


def decode_frames(path: Path, indices: list[int], corrected: bool) -> Iterator[Array]:
    """Higher is brighter, colour is RGB, padding is NaN, and each frame has its own rescale."""
    with without_header_text("its DICOM pixel data is damaged or cut short"):
        dataset = read_tags(path, defer_size=None)
        plugin = plugin_for(dataset.file_meta.TransferSyntaxUID)
        if corrected and _is_partial_ybr(dataset):
            yield from _partial_ybr_frames(dataset, indices, plugin)
            return
        for index in indices:
            stored = pixel_array(dataset, index=index, decoding_plugin=plugin)
            if corrected and _may_lose_sign(dataset):
                unused = dataset.BitsAllocated - dataset.BitsStored
                stored = stored << unused >> unused
            values = _real_values(stored, FrameTags(dataset, index))
            padding = _padding(stored, dataset) if corrected and values.ndim == 2 else None
            yield values if padding is None else np.where(padding, np.float32("nan"), values.astype(np.float32))


def _may_lose_sign(dataset: Any) -> bool:
    """JPEG-LS has no signs, and pydicom looks for the sign at the stream's top bit, which may lie above the value's."""
    signed = dataset.get("PixelRepresentation") == 1
    return signed and dataset.file_meta.TransferSyntaxUID in JPEG_LS and dataset.BitsStored < dataset.BitsAllocated


def _is_partial_ybr(dataset: Any) -> bool:
    return bool(dataset.get("PhotometricInterpretation") == "YBR_PARTIAL_422")


def _partial_ybr_frames(dataset: Any, indices: list[int], plugin: str) -> Iterator[Array]:
    """pydicom unpacks and converts only the full range. Here Y runs from 16 to 235, and colour from 16 to 240."""
    compressed = dataset.file_meta.TransferSyntaxUID.is_encapsulated
    whole = 3 * dataset.Rows * dataset.Columns * int(dataset.get("NumberOfFrames") or 1)
    dataset.PhotometricInterpretation = "YBR_FULL" if compressed or len(dataset.PixelData) >= whole else "YBR_FULL_422"
    # A JFIF stream has the full range by its own definition, and viewers follow the stream.
    full_range = compressed and b"JFIF\0" in dataset.PixelData
    for index in indices:
        ybr = pixel_array(dataset, index=index, decoding_plugin=plugin, raw=True)
        if not full_range:
            stretched = (ybr - np.array([16, 128, 128])) * 255 / np.array([219, 224, 224]) + np.array([0, 128, 128])
            ybr = np.rint(stretched).clip(0, 255).astype(np.uint8)
        yield convert_color_space(ybr, "YBR_FULL", "RGB")


def _padding(stored: Array, dataset: Any) -> Array | None:
    """Where the frame was filled up to a rectangle (PS3.3 C.7.5.1.1.2)."""
    limits = [it for tag in ("PixelPaddingValue", "PixelPaddingRangeLimit") if isinstance(it := dataset.get(tag), int)]
    if not limits:
        return None
    # Writers confuse the signed and the unsigned form: 63536 stands for -2000.
    bounds = np.array(limits).astype(stored.dtype)
    below, above = stored < bounds.min(), stored > bounds.max()
    # True padding lies outside the picture's range. A value inside it is also tissue's.
    return None if below.any() and above.any() else ~(below | above)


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


def as_viewed(values: Array, *, frame_path: Path, index: int) -> Pixels:
    """A decoded grey frame through its own lookup table or window. Padding is black."""
    with without_header_text("its DICOM window or lookup table is damaged; --window sets another"):
        tags = FrameTags(read_tags(frame_path), index)
        # The table or window applies before MONOCHROME1 is inverted.
        real = np.nan_to_num(values if tags.inversion is None else tags.inversion - values.astype(np.float32))
        shown = _through_window(real, tags) if tags.lookup_table is None else _through_table(real, tags)
    shown = np.rint(shown if tags.inversion is None else 255 - shown).clip(0, 255)
    return np.where(np.isnan(values), 0, shown).astype(np.uint8)[..., None]


def _through_window(values: Array, tags: FrameTags) -> Array:
    assert tags.window
    # pydicom's output spans the range of the data set that it is given, so this one has 8 bits.
    display = pydicom.Dataset()
    display.PhotometricInterpretation, display.BitsStored, display.PixelRepresentation = "MONOCHROME2", 8, 0
    display.WindowCenter, display.WindowWidth = tags.window
    display.VOILUTFunction = tags.get("VOILUTFunction") or "LINEAR"
    with np.errstate(over="ignore"):
        return apply_voi_lut(values, display)


def _through_table(values: Array, tags: FrameTags) -> Array:
    (count, first, bits), entries = tags.lookup_table.LUTDescriptor, tags.lookup_table.LUTData
    if isinstance(entries, bytes):
        word = "<u2" if tags.dataset.file_meta.TransferSyntaxUID.is_little_endian else ">u2"
        entries = np.frombuffer(entries, word if len(entries) >= 2 * (count or 2**16) else "u1").tolist()
    # pydicom holds its indices in the entries' type, so 8-bit entries are passed as 16-bit ones.
    table, display = pydicom.Dataset(), pydicom.Dataset()
    table.add_new("LUTDescriptor", "SS" if first < 0 else "US", [count, first, 16])
    table.add_new("LUTData", "US", entries)
    display.VOILUTSequence = [table]
    return np.asarray(apply_voi_lut(np.rint(values).astype(np.int32), display) * (255 / (2**bits - 1)))
