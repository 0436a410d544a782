"""PNG, JPEG, BMP, WebP and the like, as a viewer shows them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from foldwise.arrays import Array
from foldwise.data.formats.stored import StoredFile, opaque
from foldwise.data.scan import MAX_PIXELS, Header
from foldwise.errors import UnreadableSample

# Naming the formats keeps Pillow from handing a file to Ghostscript.
FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "GIF", "PPM", "TIFF", "JPEG2000", "AVIF")
PNG_DEPTH_OFFSET = 24
JPEG2000_START, JPEG2000_DEPTH_OFFSET = b"\xff\x4f\xff\x51", 42

# Our own limit stands in for this warning.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def open_file(path: Path) -> StoredFile:
    with _opened(path) as (image, white):
        sideways = _orientation(image) > 4
        header = Header(
            kind="image",
            shape=image.size if sideways else image.size[::-1],
            channels=1 if _is_grey(image) else 3,
            file_type="JPEG" if image.format == "MPO" else str(image.format),
            eight_bit=white <= 255 and not _is_deep(image),
        )
        cut = white > 255 and not _is_deep(image) and image.format != "PNG"
    earlier = StoredFile(replace(header, eight_bit=True), path, partial(_decode, cut=True)) if cut else None
    return StoredFile(header, path, _decode, earlier=earlier)


def _decode(path: Path, cut: bool = False) -> Array:
    with _opened(path) as (image, white):
        # Pillow cuts deep colour to 8 bits.
        values = _values(image) if cut or white <= 255 or _is_deep(image) else _deep_colour(path, image, white)
        return upright(values, _orientation(image))


def as_shown(image: Image.Image) -> Array:
    """A picture in memory, as its file would be read."""
    return opaque(np.atleast_3d(upright(_values(image), _orientation(image))))


def _values(image: Image.Image) -> Array:
    image.load()
    mode = ("L" if _is_grey(image) else "RGB") + ("A" if image.has_transparency_data else "")
    return np.asarray(image if _is_deep(image) or image.mode == mode else image.convert(mode))


def _deep_colour(path: Path, image: Any, white: int) -> Array:
    """On the scale of 16 bits, as Pillow gives deep grey."""
    import imagecodecs

    content = path.read_bytes()
    if image.format == "PNG":
        image.load()
        return imagecodecs.png_decode(content)
    if image.format == "JPEG2000":
        values = imagecodecs.jpeg2k_decode(content)
    else:
        body, count = content[image.tile[0].offset :], 3 * image.width * image.height
        values = np.array(body.split()[:count], int) if content.startswith(b"P3") else np.frombuffer(body, ">u2", count)
        values = values.reshape(image.height, image.width, 3)
    return np.rint(values * np.float32(65535 / white)).clip(0, 65535).astype(np.uint16)


def upright(values: Array, orientation: int) -> Array:
    """Apply an EXIF or TIFF orientation."""
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    return values[:, ::-1] if orientation in (2, 3, 6, 7) else values


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Image.Image, int]]:
    """The picture, and the highest value that its file could hold."""
    with path.open("rb") as file:
        head = file.read(PNG_DEPTH_OFFSET + 1)
        Image.init()
        try:
            image = Image.open(file, formats=[name for name in FORMATS if name in Image.OPEN])
        except UnidentifiedImageError:
            raise UnreadableSample("not a picture, or a damaged one" if head else "the file is empty") from None
        except Image.DecompressionBombError:
            raise UnreadableSample(f"it is over the limit of {MAX_PIXELS:,} pixels; crop or shrink it") from None
        with image:
            yield image, _white(image, file, head)


def _white(image: Any, file: IO[bytes], head: bytes) -> int:
    if image.format == "PNG" and head[PNG_DEPTH_OFFSET] == 16:
        return 65535
    if image.format == "PPM" and image.mode == "RGB" and image.tile[0].codec_name != "raw":
        return int(image.tile[0].args[-1])
    if image.format == "JPEG2000":
        file.seek(0)
        start = file.read(2**20)
        at = start.find(JPEG2000_START)
        return (2 << (start[at + JPEG2000_DEPTH_OFFSET] & 0x7F)) - 1 if at >= 0 else 255
    return 255


def _orientation(image: Image.Image) -> int:
    # Without this test Pillow would decode a whole PNG to look for EXIF. It turns TIFFs by itself.
    if "exif" not in image.info or image.format == "TIFF":
        return 1
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, TypeError, ValueError):
        return 1


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _is_grey(image: Image.Image) -> bool:
    return image.mode in ("1", "L", "LA") or _is_deep(image)
