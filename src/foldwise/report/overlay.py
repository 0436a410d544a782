"""A heat map drawn over its sample."""

import io

import numpy as np
from PIL import Image

from foldwise.arrays import Floats, Pixels

ORANGE = np.array([255, 140, 0])
MOST_PLANES = 3


def overlay(pixels: Pixels, heat: Floats, height: int) -> tuple[Image.Image, Image.Image]:
    """The sample, and its evidence in orange on grey. A volume is shown by its three most telling planes."""
    if pixels.ndim == 5:
        hottest = np.unravel_index(heat[0].argmax(), heat.shape[1:])
        planes = [(pixels[0].take(at, axis), heat[0].take(at, axis)) for axis, at in enumerate(hottest)]
    else:
        telling = np.sort(np.argsort(-heat.max(axis=(1, 2)))[:MOST_PLANES])
        planes = [(pixels[view], heat[view]) for view in telling]
    peak = max(float(heat.max()), 1e-12)
    plain, marked = [], []
    for plane, evidence in planes:
        size = (max(1, round(height * plane.shape[1] / plane.shape[0])), height)
        picture = Image.fromarray(plane[..., 0] if plane.shape[-1] == 1 else plane).resize(size).convert("RGB")
        smooth = Image.fromarray(evidence.astype(np.float32) / np.float32(peak)).resize(size)
        strength = 0.85 * np.clip(np.asarray(smooth), 0, 1)[..., None]
        grey = 0.7 * np.asarray(picture.convert("L"))[..., None]
        plain.append(np.asarray(picture))
        marked.append((grey * (1 - strength) + ORANGE * strength).astype(np.uint8))
    return Image.fromarray(np.hstack(plain)), Image.fromarray(np.hstack(marked))


def jpeg(picture: Image.Image) -> bytes:
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=85)
    return content.getvalue()
