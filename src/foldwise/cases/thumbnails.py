"""Small pictures of cases for the report, with their regions outlined."""

import io
from collections.abc import Sequence
from itertools import cycle

import numpy as np
import scipy  # its parts load on first use, which `predict` on a plain picture never comes to
from PIL import Image

from foldwise.arrays import Pixels
from foldwise.data.masks.schema import MaskSchema
from foldwise.data.regions import Outline, within
from foldwise.data.transforms import as_picture
from foldwise.words import later, listed, tr

SIDE = 128
MOST_SHOWN = 4
COLOURS = {
    later("yellow"): (255, 214, 0),
    later("blue"): (0, 200, 255),
    later("pink"): (255, 80, 200),
    later("green"): (120, 255, 80),
    later("orange"): (255, 120, 0),
    later("violet"): (160, 110, 255),
}


def outlined(
    shown: Pixels, outline: Outline, spacing: tuple[float, ...] | None, schema: MaskSchema | None, side: int = SIDE
) -> bytes:
    """A JPEG of the picture or, of a volume, of the scanner's slice that holds most of the region."""
    step, labels, box = np.array(spacing or (1.0,) * len(outline.box)), outline.labels, outline.box
    if labels.ndim == 3:
        across = int(step.round(2).argmax())
        fullest = int(np.moveaxis(labels > 0, across, 0).sum(axis=(1, 2)).argmax())
        shown, labels = np.moveaxis(shown, across, 0)[box[across][0] + fullest], np.moveaxis(labels, across, 0)[fullest]
        step, box = np.delete(step, across), box[:across] + box[across + 1 :]
    whole = np.zeros(shown.shape[:2], np.uint8)
    whole[within(box)] = labels
    extent = step * whole.shape
    height, width = np.maximum(extent * side / extent.max(), 1).round().astype(int)
    shown = np.atleast_3d(shown)
    picture = as_picture(shown if shown.shape[-1] == 3 else shown.max(axis=-1, keepdims=True))
    pixels = np.array(picture.resize((width, height), Image.Resampling.BILINEAR).convert("RGB"))
    order = [*(it.name for it in (schema.structures if schema else ())), *outline.names]
    for code, name in enumerate(outline.names, 1):
        # Any pixel of it counts, so that a small lesion is not lost in shrinking.
        inside = np.array(Image.fromarray(np.float32(whole == code)).resize((width, height), Image.Resampling.BOX))
        inside = inside >= min(0.5, inside.max()) if inside.any() else inside > 0
        pixels[scipy.ndimage.binary_dilation(inside, iterations=max(1, side // 160)) & ~inside] = [*COLOURS.values()][
            order.index(name) % len(COLOURS)
        ]
    return _jpeg(Image.fromarray(pixels))


def with_legend(title: str, schema: MaskSchema | None) -> str:
    if not schema or len(schema.structures) < 2:
        return title
    pairs = zip(schema.structures, cycle(COLOURS))
    legend = listed(tr("{name} in {colour}", name=it.name, colour=colour) for it, colour in pairs)
    return tr("{title}: {legend}", title=title, legend=legend)


def side_by_side(thumbnails: Sequence[bytes]) -> bytes:
    if len(thumbnails) == 1:
        return thumbnails[0]
    pictures = [Image.open(io.BytesIO(it)) for it in thumbnails[:MOST_SHOWN]]
    width, height = np.max([it.size for it in pictures], axis=0).tolist()
    across = 1 if width > 2 * height else 2
    sheet = Image.new("RGB", (across * (width + 2) - 2, -(-len(pictures) // across) * (height + 2) - 2), "white")
    for at, picture in enumerate(pictures):
        sheet.paste(picture, (at % across * (width + 2), at // across * (height + 2)))
    return _jpeg(sheet)


def _jpeg(picture: Image.Image) -> bytes:
    picture.save(file := io.BytesIO(), "JPEG", quality=88, subsampling=0)
    return file.getvalue()
