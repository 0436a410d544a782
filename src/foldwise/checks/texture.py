"""The fine detail of a thumbnail: what copies share and look-alikes do not."""

import io
from collections.abc import Sequence
from functools import cache

import numpy as np
import scipy  # its parts load on first use, which `predict` never comes to
from PIL import Image

from foldwise.arrays import Floats, Ints, Pixels
from foldwise.data.glancing import Glance

SIDE = 64
TINY_BELOW = 48
NOISE = 0.7  # grey levels: fainter detail is JPEG's own


def grey_squares(glances: Sequence[Glance]) -> Pixels:
    """(samples, SIDE, SIDE). A volume is stood for by its first plane."""
    squares = np.empty((len(glances), SIDE, SIDE), dtype=np.uint8)
    for row, glance in enumerate(glances):
        picture = Image.open(io.BytesIO(glance.thumbnail), formats=["JPEG"])
        picture.draft("L", picture.size)
        box = (0, 0, picture.width // glance.planes, picture.height)
        squares[row] = np.asarray(picture.crop(box).convert("L").resize((SIDE, SIDE), Image.Resampling.BICUBIC))
    return squares


def is_tiny(glance: Glance) -> bool:
    """Whether the picture has too few pixels to show any texture."""
    width, height = Image.open(io.BytesIO(glance.thumbnail), formats=["JPEG"]).size
    return max(width // glance.planes, height) < TINY_BELOW


def band(squares: Pixels, side: int) -> Floats:
    """Detail at the scale of a picture of `side` pixels, in grey levels."""
    shrink = _shrinking(side)
    small = shrink @ squares.astype(np.float32) @ shrink.T
    return _blur(small, 0.7) - _blur(small, 2.0)


def detail(squares: Pixels, side: int) -> Floats:
    """The same, evened out so that an outline cannot outvote the inside."""
    levels = band(squares, side)
    return levels / np.sqrt(_blur(levels**2, 2.0) + np.float32(NOISE**2))


def contours(squares: Pixels) -> tuple[Floats, Floats]:
    """Detail a little coarser than noise, and the strength of the strongest edge within two pixels of each point."""
    levels = _blur(squares.astype(np.float32), 0.9) - _blur(squares.astype(np.float32), 2.0)
    return levels, scipy.ndimage.maximum_filter(np.abs(levels), (1, 5, 5))


def bilinear(places: Floats, side: int) -> tuple[list[Ints], list[Floats]]:
    """For (warps, 2, points) on a picture that spans -1 to 1: the four pixels around each point, and their weights."""
    pixels = ((places + 1) * (side / 2) - 0.5).clip(0, side - 1.001)
    whole = np.floor(pixels)
    down, right = (pixels - whole).transpose(1, 0, 2)
    corner = (whole[:, 0] * side + whole[:, 1]).astype(np.intp)
    up, left = 1 - down, 1 - right
    return [corner, corner + 1, corner + side, corner + side + 1], [up * left, up * right, down * left, down * right]


def resampling(places: Floats, side: int) -> "scipy.sparse.csr_array":
    """The (pixels, warps × points) matrix that reads a flattened picture at the same places every time."""
    corners, weights = bilinear(places, side)
    outputs = np.tile(np.arange(corners[0].size), 4)
    return scipy.sparse.csr_array((np.ravel(weights), (np.ravel(corners), outputs)), shape=(side**2, corners[0].size))


def _blur(pictures: Floats, sigma: float) -> Floats:
    matrix = _blurring(pictures.shape[-1], sigma)
    return matrix @ pictures @ matrix.T


@cache
def _blurring(side: int, sigma: float) -> Floats:
    return scipy.ndimage.gaussian_filter1d(np.eye(side, dtype=np.float32), sigma, axis=0, mode="reflect")


@cache
def _shrinking(side: int) -> Floats:
    return np.array(Image.fromarray(np.eye(SIDE, dtype=np.float32)).resize((SIDE, side), Image.Resampling.BILINEAR))
