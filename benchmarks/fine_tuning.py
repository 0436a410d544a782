"""The peer: fastai's `fine_tune` recipe on timm's ResNet-18 at 224 pixels, for one train and test split.

python benchmarks/fine_tuning.py IMAGES split.csv scores.csv

split.csv has the columns id, label and split.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from PIL import Image
from torch import nn

NETWORK, SIDE, BATCH = "resnet18.tv_in1k", 224, 32
# The head alone, and then everything, each with one cycle: epochs and the highest rate.
STAGES = ((1, 2e-3), (4, 1e-3))


def standardised(pixels):
    mean, deviation = (
        255 * torch.tensor(it) for it in (timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
    )
    return ((pixels - mean) / deviation).permute(0, 3, 1, 2)


def augmented(pixels):
    """Lesions and cells have no up or left."""
    turned = torch.stack([it.rot90(int(torch.randint(4, ()))) for it in pixels])
    flipped = torch.where(torch.rand(len(pixels), 1, 1, 1) < 0.5, turned.flip(2), turned)
    return flipped * torch.empty(len(pixels), 1, 1, 1).uniform_(0.9, 1.1)


def fine_tune(pixels, labels):
    network = timm.create_model(NETWORK, pretrained=True, num_classes=2).to(memory_format=torch.channels_last)
    for stage, (epochs, rate) in enumerate(STAGES):
        network.requires_grad_(stage > 0).get_classifier().requires_grad_()
        optimiser = torch.optim.AdamW(network.parameters(), rate, betas=(0.9, 0.99), weight_decay=0.01)
        steps = len(labels) // BATCH
        cycle = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=epochs * steps)
        for _ in range(epochs):
            for rows in torch.randperm(len(labels)).split(BATCH)[:steps]:
                optimiser.zero_grad()
                nn.functional.cross_entropy(network(standardised(augmented(pixels[rows]))), labels[rows]).backward()
                optimiser.step()
                cycle.step()
    return network.eval()


def main(images, split, out):
    torch.manual_seed(0)
    table = pd.read_csv(split, dtype=str)
    pictures = [Image.open(Path(images) / it).convert("RGB").resize((SIDE, SIDE)) for it in table["id"]]
    pixels, labels = torch.tensor(np.stack(pictures)), torch.tensor(pd.factorize(table["label"], sort=True)[0])
    tested = (table["split"] == "test").to_numpy().copy()
    network = fine_tune(pixels[~tested], labels[~tested])
    with torch.no_grad():
        logits = torch.cat([network(standardised(it)) for it in pixels[tested].split(BATCH)])
    table[tested].assign(score=logits.diff()[:, 0].numpy()).to_csv(out, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
