"""A thumbnail's fine detail, which only copies share, in a form that flips and turns leave unchanged."""

import io
from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np
import scipy  # its parts load on first use, which `predict` never comes to
from PIL import Image

from foldwise.arrays import Flags, Floats, Ints, Pixels
from foldwise.data.thumbnails import Preview

SIDE = 64
TINY_BELOW = 48
NOISE = 0.7  # grey levels: fainter detail is JPEG's own
COMPARED_RADIUS = 0.9  # only a central disc is compared: corners are what turning and cropping change

View = tuple[float, float, float]  # the zoom, and the centre (y, x), of the part that is described

WHOLE: View = (1.0, 0.0, 0.0)
CENTRED_CROPS: tuple[View, ...] = ((0.9, 0.0, 0.0), (0.8, 0.0, 0.0))
SHIFTED_CROPS: tuple[View, ...] = tuple((0.9, y, x) for y, x in product((-0.08, 0.0, 0.08), repeat=2) if y or x)
SHIFTED_CROPS_UP_TO = 20_000  # samples

RING_SIDE = 32
RADIUS = 0.8
RINGS = 12
POINTS = 64
HARMONICS = 14
RING_GAPS = (0, 2, 4, 6)


def grey_squares(previews: Sequence[Preview]) -> Pixels:
    """(samples, SIDE, SIDE). A volume is stood for by its first plane."""
    squares = np.empty((len(previews), SIDE, SIDE), dtype=np.uint8)
    for row, preview in enumerate(previews):
        picture = Image.open(io.BytesIO(preview.thumbnail), formats=["JPEG"])
        picture.draft("L", picture.size)
        box = (0, 0, picture.width // preview.planes, picture.height)
        squares[row] = np.asarray(picture.crop(box).convert("L").resize((SIDE, SIDE), Image.Resampling.BICUBIC))
    return squares


def is_tiny(preview: Preview) -> bool:
    """Whether the picture has too few pixels to show any texture."""
    width, height = Image.open(io.BytesIO(preview.thumbnail), formats=["JPEG"]).size
    return max(width // preview.planes, height) < TINY_BELOW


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


# A description of a picture's detail that flips and turns leave unchanged.
#
# The detail is read along concentric rings. Turning shifts the phase of every ring alike, and flipping negates it,
# so the real part of the product of two rings' harmonics survives both.


def crops_to_try(n: int) -> tuple[View, ...]:
    return CENTRED_CROPS + (SHIFTED_CROPS if n <= SHIFTED_CROPS_UP_TO else ())


def undone(crop: View) -> View:
    """The view of a crop that shows what the whole picture's rings show."""
    zoom, y, x = crop
    return 1 / zoom, -y / zoom, -x / zoom


def describe(squares: Pixels, views: Sequence[View] = (WHOLE,)) -> Floats:
    """(views, samples, columns)."""
    pictures = detail(squares, RING_SIDE).reshape(len(squares), -1)
    described = []
    for view in views:
        waves = (pictures @ _harmonics(view)).view(np.complex64).reshape(-1, RINGS, HARMONICS)
        strength = np.abs(waves)
        # Even out rings and harmonics, so that one strong edge does not decide.
        waves /= np.sqrt(strength * np.sqrt((strength**2).mean(axis=2, keepdims=True))) + 1e-3
        products = [(waves[:, gap:] * waves[:, : RINGS - gap].conj()).real for gap in RING_GAPS]
        described.append(np.concatenate(products, axis=1).reshape(len(squares), -1))
    return np.stack(described)


@cache
def _harmonics(view: View) -> Floats:
    """The matrix from a picture's pixels to its rings' harmonics, with real and imaginary parts interleaved."""
    zoom, y, x = view
    radii, angles = np.linspace(0.15, 1, RINGS) * RADIUS * zoom, np.arange(POINTS) * 2 * np.pi / POINTS
    places = np.stack([y + np.outer(radii, np.sin(angles)).ravel(), x + np.outer(radii, np.cos(angles)).ravel()])
    reading = resampling(places[None], RING_SIDE).toarray().reshape(RING_SIDE**2, RINGS, POINTS)
    return np.fft.rfft(reading)[..., :HARMONICS].astype(np.complex64).reshape(RING_SIDE**2, -1).view(np.float32)


def detailed_share(squares: Pixels) -> Floats:
    """About how much of each picture's compared part has any detail: little, for an outline on a flat ground."""
    return (detail(squares, SIDE)[:, central_disc(SIDE, COMPARED_RADIUS)[0]] ** 2).mean(axis=1)


@cache
def central_disc(side: int, radius: float) -> tuple[Flags, Floats]:
    y, x = (np.indices((side, side), dtype=np.float32) + 0.5) * (2 / side) - 1
    disc = np.hypot(y, x) <= radius
    return disc, np.stack([y[disc], x[disc], np.ones_like(x[disc])])
