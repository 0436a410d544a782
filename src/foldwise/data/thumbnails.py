"""What the audit and the report keep of each decoded sample."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from foldwise.arrays import Flags, Pixels
from foldwise.data.formats.stored import is_grey
from foldwise.data.preprocessing import Preprocessing
from foldwise.data.scan import Scan
from foldwise.data.transforms import as_picture, as_planned, levels, planes, separate_channels

THUMBNAIL_SIDE = 96
SMALLEST_PANEL = 64
DARK, BRIGHT = 10, 245
LEVELS = np.arange(256)
BLANK_DEVIATION = 1.0  # grey levels


@dataclass(frozen=True)
class Preview:
    """Enough of a sample to audit and show it without decoding it again."""

    pixel_hash: str  # of the decoded values: equal for one picture in two lossless formats
    thumbnail: bytes  # JPEG, at most 96 px a side for each plane
    mean: float  # this and the rest are on the 0 to 255 scale of the model's input
    deviation: float
    dark_share: float
    bright_share: float
    border: tuple[float, float, float]
    planes: int = 1  # 3 for a volume: equal square panels side by side, axial first


def preview(scan: Scan, prepared: Pixels, preprocessing: Preprocessing) -> Preview:
    scan = as_planned(scan, preprocessing)
    shares = np.array(Image.fromarray(prepared.reshape(1, -1)).histogram()) / prepared.size  # quicker than bincount
    mean = float(shares @ LEVELS)
    edges = prepared[..., 0, :, :], prepared[..., -1, :, :], prepared[..., 0, :], prepared[..., -1, :]
    border = np.concatenate([edge.reshape(-1, prepared.shape[-1]) for edge in edges]).mean(axis=0)
    red, green, blue = np.resize(border, 3).tolist()
    picture = three_planes(scan, preprocessing) if scan.header.kind == "volume" else _thumbnail(scan, prepared)
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=85)
    return Preview(
        pixel_hash=_pixel_hash(scan),
        thumbnail=jpeg.getvalue(),
        mean=mean,
        deviation=float(np.sqrt(shares @ (LEVELS - mean) ** 2)),
        dark_share=float(shares[: DARK + 1].sum()),
        bright_share=float(shares[BRIGHT:].sum()),
        border=(red, green, blue),
        planes=3 if scan.header.kind == "volume" else 1,
    )


def _pixel_hash(scan: Scan) -> str:
    values = scan.values
    if scan.header.kind == "image" and values.shape[-1] == 3 and is_grey(values[::8, ::8]) and is_grey(values):
        values = values[..., :1]
    content = hashlib.sha256(str(values.shape).encode())
    # One type for all deep values, since formats store the same numbers differently. Adding 0 turns -0.0 into 0.0.
    for block in np.array_split(values, 1 + values.size // 2**22):
        content.update((block if scan.header.eight_bit else block.astype(np.float32) + 0).tobytes())
    return content.hexdigest()[:32]


def _thumbnail(scan: Scan, prepared: Pixels) -> Image.Image:
    height, width = scan.header.shape
    scale = min(1.0, THUMBNAIL_SIDE / max(height, width))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    # The model's input is quicker to shrink, unless it has less detail or colour than the thumbnail.
    enough = prepared.shape[1] >= size[1] and prepared.shape[2] >= size[0] and prepared.shape[3] >= scan.header.channels
    quicker = enough and prepared.size < scan.values.size
    as_stored = scan.header.eight_bit and not separate_channels(scan.header)
    pixels = scan.values if as_stored and not quicker else prepared[0]
    return as_picture(pixels).resize(size, Image.Resampling.BILINEAR)


def three_planes(scan: Scan, preprocessing: Preprocessing, most: int = THUMBNAIL_SIDE) -> Image.Image:
    volume = levels(scan, preprocessing)
    volume = volume.max(axis=-1) if volume.ndim == 4 else volume
    extent = np.array(volume.shape) * np.array(scan.header.spacing or (1.0, 1.0, 1.0))
    side = min(most, max(SMALLEST_PANEL, *volume.shape))
    strip = Image.new("L", (3 * side, side))
    for axis in range(3):
        height, width = (max(1, round(length * side / extent.max())) for length in np.delete(extent, axis))
        plane = Image.fromarray(np.rint(planes(volume, axis)[0]).astype(np.uint8))
        corner = axis * side + (side - width) // 2, (side - height) // 2
        strip.paste(plane.resize((width, height), Image.Resampling.BILINEAR), corner)
    return strip


def blank(previews: Sequence[Preview]) -> Flags:
    return np.array([preview.deviation < BLANK_DEVIATION for preview in previews], dtype=bool)
