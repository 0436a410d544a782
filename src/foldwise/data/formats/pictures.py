"""PNG, JPEG, BMP, WebP and the like, as a viewer shows them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from foldwise.arrays import Array
from foldwise.data.dataset import Header
from foldwise.data.formats.stored import StoredFile
from foldwise.data.limits import MAX_PIXELS
from foldwise.errors import UnreadableSample

# Naming the formats keeps Pillow from handing a file to Ghostscript.
FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "GIF", "PPM", "TIFF", "JPEG2000", "AVIF")
PNG_DEPTH_OFFSET = 24

# Our own limit stands in for this warning.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def open_file(path: Path) -> StoredFile:
    with _opened(path) as (image, deep_png):
        sideways = _orientation(image) > 4
        header = Header(
            kind="image",
            shape=image.size if sideways else image.size[::-1],
            channels=1 if _is_grey(image) else 3,
            file_type="JPEG" if image.format == "MPO" else str(image.format),
            eight_bit=not (deep_png or _is_deep(image)),
        )
    return StoredFile(header, path, _decode)


def _decode(path: Path) -> Array:
    with _opened(path) as (image, deep_png):
        image.load()
        if _is_deep(image):
            values = np.asarray(image)
        elif deep_png:
            # Pillow keeps only the high byte of 16-bit colour.
            from imagecodecs import png_decode

            values = png_decode(path.read_bytes())
        else:
            mode = ("L" if _is_grey(image) else "RGB") + ("A" if image.has_transparency_data else "")
            values = np.asarray(image if image.mode == mode else image.convert(mode))
        return upright(values, _orientation(image))


def upright(values: Array, orientation: int) -> Array:
    """Apply an EXIF or TIFF orientation."""
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    return values[:, ::-1] if orientation in (2, 3, 6, 7) else values


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Image.Image, bool]]:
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
            yield image, image.format == "PNG" and head[PNG_DEPTH_OFFSET] == 16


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
