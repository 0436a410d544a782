"""Standardised features, and their main directions, without holding a second copy of a large matrix."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats, Ints

BLOCK = 2048
FITTING_ROWS = 4000


def blocks(n: int, size: int = BLOCK) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, n, size))


def some_rows(n: int, limit: int, seed: int = 0) -> Ints:
    return np.sort(np.random.default_rng(seed).permutation(n)[:limit])


def unit_length(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


@dataclass(frozen=True)
class Scaling:
    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, features: Floats) -> "Scaling":
        sample = np.asarray(features[some_rows(len(features), FITTING_ROWS)], dtype=np.float32)
        centre = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
        sample -= centre
        spread = np.sqrt(np.einsum("ij,ij->j", sample, sample) / len(sample))
        # A column that hardly varies, such as a corner pixel, must not be blown up into a loud one.
        floor = max(0.25 * float(spread.mean()), 1e-6)
        return cls(centre, spread.clip(min=floor).astype(np.float32))

    def __call__(self, features: Floats) -> Floats:
        return (np.asarray(features, dtype=np.float32) - self.centre) / self.scale


def main_directions(centred: Floats, count: int, seed: int = 0, passes: int = 1) -> Floats:
    """(columns, at most `count`), orthonormal."""
    from sklearn.utils.extmath import randomized_svd  # slow to load, and not needed to predict

    count = min(count, *centred.shape)
    return np.ascontiguousarray(randomized_svd(centred, count, n_iter=passes, random_state=seed)[2].T)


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
