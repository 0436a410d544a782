"""The RBF kernel, for the quick models that are never stored."""

import numpy as np

from foldwise.arrays import Floats


def distances(left: Floats, right: Floats) -> Floats:
    """The mean squared difference of each pair of rows."""
    apart = left @ right.T
    apart *= -2
    apart += np.einsum("ij,ij->i", left, left)[:, None]
    apart += np.einsum("ij,ij->i", right, right)[None, :]
    apart /= left.shape[1]
    return np.maximum(apart, 0, out=apart)


def rbf(apart: Floats, gamma: float) -> Floats:
    """Overwrites `apart`."""
    apart *= -gamma
    return np.exp(apart, out=apart)
