"""The one path from a scan to a model's input, for training and for prediction."""

import numpy as np
from PIL import Image

from foldwise.arrays import Pixels
from foldwise.data.dataset import Scan
from foldwise.data.intensity import levels
from foldwise.data.preprocessing import Preprocessing
from foldwise.data.resampling import volume_views
from foldwise.errors import UnreadableSample


def prepare(scan: Scan, preprocessing: Preprocessing) -> Pixels:
    """uint8 of shape (views, *size, channels). It depends on this scan alone."""
    if scan.header.kind != preprocessing.kind:
        raise UnreadableSample(
            "it is a volume, and the model takes pictures"
            if scan.header.kind == "volume"
            else "it is a picture, and the model takes volumes"
        )
    shown = levels(scan, preprocessing)
    if preprocessing.kind == "volume":
        views = volume_views(shown, scan.header.spacing, preprocessing)[..., None]
    else:
        height, width = preprocessing.size
        picture = as_picture(shown)
        if preprocessing.channels == 1:
            picture = picture.convert("L")
        views = np.asarray(picture.resize((width, height), Image.Resampling.BICUBIC)).reshape(1, height, width, -1)
    return np.repeat(views, preprocessing.channels // views.shape[-1], axis=-1)


def as_picture(pixels: Pixels) -> Image.Image:
    return Image.fromarray(np.ascontiguousarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels))
