"""Noise in which each class but the first has a bright block at a known place."""

import numpy as np
import torch

from foldwise.models.contract import TrainingPart
from foldwise.models.neural.end_to_end import NetworkLearner
from foldwise.options.training import TrainingOptions
from foldwise.targets import Classes

CPU = torch.device("cpu")


def sign(size, code):
    """Class 1's block is off centre along every axis, and differently along each."""
    starts = (0.2, 0.6, 0.3) if code == 1 else (0.6, 0.2, 0.55)
    return tuple(slice(int(at * side), int(at * side) + side // 4) for at, side in zip(starts, size, strict=False))


def planted(count, size, channels=1, n_classes=2, views=1, seed=0):
    inputs = np.random.default_rng(seed).integers(40, 100, (count, views, *size, channels), dtype=np.uint8)
    labels = np.arange(count) % n_classes
    for code in range(1, n_classes):
        inputs[(labels == code, slice(None), *sign(size, code))] = 230
    return inputs, labels


def part(labels, units=None, validation=None, n_classes=None):
    rows, target = np.arange(len(labels)), Classes(tuple("abcdefgh"[: n_classes or labels.max() + 1]))
    return TrainingPart("0", rows, labels, rows if units is None else units, target, validation)


def fitted(model, inputs, labels, *, seed=0, checkpoints=None, **options):
    """`labels` may also be a training part."""
    learner = NetworkLearner(model, TrainingOptions(**options), seed, "cpu", checkpoints)
    return learner.fit(inputs, labels if isinstance(labels, TrainingPart) else part(labels))
