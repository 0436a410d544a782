"""The side that a finding is on may be the label, so no default recipe may lose it."""

import numpy as np
import pytest
import torch
from networks.planted import fitted

from foldwise.networks.catalogue import NETWORKS
from foldwise.networks.training.augmentation import augment
from foldwise.networks.training.presets import resolve
from foldwise.options.training import TrainingOptions

DEFAULTS = [
    *((name, None) for name in NETWORKS),
    ("test_resnet", True),
    ("test_resnet", False),
    ("test_vit", True),
    (None, None),  # a user's own module
]


def sided(count, size, axis, seed=0):
    """Noise with a bright block. The two classes are each other's mirror images along `axis`."""
    inputs = np.random.default_rng(seed).integers(40, 100, (count, 1, *size, 1), dtype=np.uint8)
    block = [slice(side * 3 // 8, side * 5 // 8) for side in size]
    block[axis] = slice(size[axis] // 8, size[axis] * 3 // 8)
    inputs[(slice(None), 0, *block)] = 230
    inputs[1::2] = np.flip(inputs[1::2], 2 + axis)
    return inputs, np.arange(count) % 2


@pytest.mark.parametrize(("name", "pretrained"), DEFAULTS)
def test_default_augmentation_leaves_a_finding_on_its_side(name, pretrained):
    names = resolve(name, TrainingOptions(pretrained=pretrained)).recipe.augment
    size = (16,) * (NETWORKS[name].needs.spatial_dims if name in NETWORKS else 2)
    torch.manual_seed(0)
    for axis in range(len(size)):
        inputs, labels = sided(100, size, axis)
        changed = augment(torch.tensor(inputs[..., 0] > 200).float(), names)
        first, second = (it.flatten(1).sum(dim=1) for it in changed.chunk(2, dim=2 + axis))
        assert (second > first).tolist() == labels.astype(bool).tolist()


@pytest.mark.parametrize(
    ("name", "size", "axis", "epochs"),
    [("cancer-cnn", (32, 32), 1, 8), ("cancer-dnn", (16, 16), 0, 30), ("resnet10-3d", (16, 16, 16), 2, 6)],
)
def test_a_network_learns_a_side(name, size, axis, epochs):
    scorer = fitted(name, *sided(48, size, axis), epochs=epochs, batch_size=8).head
    unseen, labels = sided(30, size, axis, seed=1)
    assert scorer.scores(unseen).argmax(axis=1).tolist() == labels.tolist()
