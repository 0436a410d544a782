"""A description of a picture's detail that flips and turns leave unchanged.

The detail is read along concentric rings. Turning shifts the phase of every ring alike, and flipping negates it,
so the real part of the product of two rings' harmonics survives both.
"""

from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np

from foldwise.arrays import Floats, Pixels
from foldwise.checks.texture import detail, resampling

View = tuple[float, float, float]  # the zoom, and the centre (y, x), of the part that is described

WHOLE: View = (1.0, 0.0, 0.0)
CENTRED_CROPS: tuple[View, ...] = ((0.9, 0.0, 0.0), (0.8, 0.0, 0.0))
SHIFTED_CROPS: tuple[View, ...] = tuple((0.9, y, x) for y, x in product((-0.08, 0.0, 0.08), repeat=2) if y or x)
SHIFTED_CROPS_UP_TO = 20_000  # samples

SIDE = 32
RADIUS = 0.8
RINGS = 12
POINTS = 64
HARMONICS = 14
RING_GAPS = (0, 2, 4, 6)


def crops_to_try(n: int) -> tuple[View, ...]:
    return CENTRED_CROPS + (SHIFTED_CROPS if n <= SHIFTED_CROPS_UP_TO else ())


def undone(crop: View) -> View:
    """The view of a crop that shows what the whole picture's rings show."""
    zoom, y, x = crop
    return 1 / zoom, -y / zoom, -x / zoom


def describe(squares: Pixels, views: Sequence[View] = (WHOLE,)) -> Floats:
    """(views, samples, columns)."""
    pictures = detail(squares, SIDE).reshape(len(squares), -1)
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
    reading = resampling(places[None], SIDE).toarray().reshape(SIDE**2, RINGS, POINTS)
    return np.fft.rfft(reading)[..., :HARMONICS].astype(np.complex64).reshape(SIDE**2, -1).view(np.float32)
