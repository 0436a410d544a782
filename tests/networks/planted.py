"""Noise in which each class but the first has a bright block at a known place."""

import numpy as np
import torch

from foldwise.models.contract import TrainingPart
from foldwise.networks.learner import NetworkLearner
from foldwise.options.training import TrainingOptions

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


def learner(model, inputs, n_classes=2, *, seed=0, checkpoints=None, **options):
    classes = tuple("abcdefgh"[:n_classes])
    options = TrainingOptions(**options)
    return NetworkLearner(model, inputs, classes, options, seed=seed, device=CPU, checkpoints=checkpoints)


def part(labels, units=None, validation=None):
    rows = np.arange(len(labels))
    return TrainingPart("0", rows, labels, rows if units is None else units, labels.max() + 1, validation)


def fitted(model, inputs, labels, **options):
    return learner(model, inputs, labels.max() + 1, **options).fit(part(labels))
