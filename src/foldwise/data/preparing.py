"""The one path from a scan to a model's input, for training and for prediction."""

import numpy as np
from PIL import Image

from foldwise.arrays import Pixels
from foldwise.data.channels import as_planned, channel_views
from foldwise.data.dataset import Scan
from foldwise.data.intensity import levels
from foldwise.data.preprocessing import Preprocessing
from foldwise.data.resampling import volume_views


def prepare(scan: Scan, preprocessing: Preprocessing) -> Pixels:
    """uint8 of shape (views, *size, channels). It depends on this scan alone."""
    scan = as_planned(scan, preprocessing)
    shown, spacing = levels(scan, preprocessing), scan.header.spacing
    if preprocessing.separate_channels:
        channels = [_views(channel, spacing, preprocessing) for channel in np.moveaxis(shown, -1, 0)]
        return channel_views(channels, preprocessing.channels)
    views = _views(shown, spacing, preprocessing)
    return np.repeat(views, preprocessing.channels // views.shape[-1], axis=-1)


def _views(shown: Pixels, spacing: tuple[float, ...] | None, preprocessing: Preprocessing) -> Pixels:
    if preprocessing.kind == "volume":
        return volume_views(shown, spacing, preprocessing)[..., None]
    height, width = preprocessing.size
    picture = as_picture(np.atleast_3d(shown))
    if preprocessing.channels == 1:
        picture = picture.convert("L")
    return np.asarray(picture.resize((width, height), Image.Resampling.BICUBIC)).reshape(1, height, width, -1)


def as_picture(pixels: Pixels) -> Image.Image:
    return Image.fromarray(np.ascontiguousarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels))
