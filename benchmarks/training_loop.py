"""Images a second when training `lenet` on CIFAR-10: foldwise's loop beside a plain DataLoader loop.

    python benchmarks/training_loop.py cifar10.npz

The file holds `train_images` and `train_labels`. Both loops train the same network with Adam on batches of 36.
"""

import argparse
import statistics
import time
from dataclasses import replace

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from foldwise.networks.catalogue import build_network
from foldwise.networks.contract import Blueprint
from foldwise.networks.training.loop import Examples, train
from foldwise.networks.training.presets import RECIPES

BLUEPRINT = Blueprint("lenet", (32, 32), 3, tuple("0123456789"))
RECIPE = replace(RECIPES["lenet"].presets["published"], epochs=1)


class Pictures(Dataset):
    """As torchvision's CIFAR10 serves them: from an array in memory, through Pillow and the transforms."""

    def __init__(self, images, labels):
        self.images, self.labels = images, labels.tolist()
        self.transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.5] * 3)])

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.transform(Image.fromarray(self.images[index])), self.labels[index]


def plain_loop(images, labels, workers):
    network, criterion, total = build_network(BLUEPRINT), nn.CrossEntropyLoss(), 0.0
    optimiser = torch.optim.Adam(network.parameters(), lr=RECIPE.learning_rate)
    for batch, truth in DataLoader(Pictures(images, labels), RECIPE.batch_size, shuffle=True, num_workers=workers):
        optimiser.zero_grad()
        loss = criterion(network(batch), truth)
        loss.backward()
        optimiser.step()
        total += loss.item() * len(truth)
    return total / len(labels)


def our_loop(images, labels):
    trained = train(lambda: build_network(BLUEPRINT), images[:, None], Examples(np.arange(len(labels)), labels), RECIPE)
    return trained.curves["train_loss"][0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("npz")
    parser.add_argument("--images", type=int, default=7200)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with np.load(arguments.npz) as stored:
        images = stored["train_images"][: arguments.images]
        labels = stored["train_labels"][: arguments.images].ravel().astype(np.int64)
    loops = {
        "DataLoader": lambda count: plain_loop(images[:count], labels[:count], workers=0),
        "DataLoader, 2 workers": lambda count: plain_loop(images[:count], labels[:count], workers=2),
        "foldwise": lambda count: our_loop(images[:count], labels[:count]),
    }
    rates, losses = {name: [] for name in loops}, {}
    for loop in loops.values():
        loop(360)  # the first steps compile kernels
    # Taking turns spreads any other load on the machine over all three.
    for _ in range(arguments.rounds):
        for name, loop in loops.items():
            start = time.perf_counter()
            losses[name] = loop(len(labels))
            rates[name].append(len(labels) / (time.perf_counter() - start))
    ours = statistics.median(rates["foldwise"])
    print(f"{len(labels):,} images, {torch.get_num_threads()} threads, median of {arguments.rounds} rounds")
    for name, measured in rates.items():
        rate = statistics.median(measured)
        spread = f"{min(measured):,.0f} to {max(measured):,.0f}"
        print(f"{name:22} {rate:6,.0f} images/s ({spread}), loss {losses[name]:.2f}, foldwise is {ours / rate:.2f}×")


if __name__ == "__main__":
    main()
