"""The peer: an ImageNet ResNet-18, fine-tuned whole in a plain torch loop, for one fold of a finished run.

python benchmarks/fine_tuning.py DATA SET RUN FOLD predictions.csv
python benchmarks/fine_tuning.py DATA SET

The second form only times a few steps, and prints the processor seconds that the steps of five folds would take.

It learns what foldwise learns: classes with equal weights, findings each by itself, and grades and values by
regression. A volume's planes and a case's images are averaged before the last layers, which also get any clinical
columns. It is not given masks.
"""

import math
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from questions import QUESTIONS
from torch import nn
from torch.nn import functional

from foldwise.data import plan_preprocessing, prepare, read_dataset
from foldwise.data.preprocessing import InputNeeds
from foldwise.options.data import DataOptions
from foldwise.targets.contract import HeldOut
from foldwise.targets.policy import Policy

NETWORK, NEEDS = "resnet18.tv_in1k", InputNeeds(min_pixels=128**2, max_pixels=176**2, multiple=16, channels=3)
BATCH, RATE, EPOCHS, FEWEST_STEPS = 16, 5e-4, 7, 150
FOLDS, TIMED_STEPS = 5, 7
FOR_CUT_POINTS = 400  # training samples


class Peer(nn.Module):
    def __init__(self, outputs, columns):
        super().__init__()
        self.body = timm.create_model(NETWORK, pretrained=True, num_classes=0).to(memory_format=torch.channels_last)
        width = self.body.num_features
        self.columns = nn.Linear(columns, width) if columns else None
        self.head = nn.Linear(width, outputs)
        nn.init.zeros_(self.head.weight)

    def forward(self, pixels, columns):
        mean, deviation = (255 * torch.tensor(self.body.pretrained_cfg[it]) for it in ("mean", "std"))
        images = ((pixels.flatten(0, 1) - mean) / deviation).permute(0, 3, 1, 2)
        images = augmented(images) if self.training else images
        embedding = self.body(images.contiguous(memory_format=torch.channels_last))
        embedding = embedding.unflatten(0, pixels.shape[:2]).mean(dim=1)
        return self.head(embedding * (1 + self.columns(columns)) if self.columns else embedding)


def augmented(images):
    """Flipped, shifted and lit otherwise. Never rescaled, since size may be the label."""
    count, (height, width), margin = len(images), images.shape[2:], images.shape[2] // 16
    padded = functional.pad(images, [margin] * 4, mode="replicate")
    corners = torch.randint(2 * margin + 1, (count, 2)).tolist()
    shifted = torch.stack([it[:, y : y + height, x : x + width] for it, (y, x) in zip(padded, corners, strict=True)])
    flip, contrast, brightness = torch.rand(3, count, 1, 1, 1) - 0.5
    return torch.where(flip < 0, shifted.flip(3), shifted) * (1 + 0.4 * contrast) + 0.4 * brightness


def loss_of(target, truth):
    """From the scores of some training samples, and their positions."""
    targets, weights = (torch.tensor(it, dtype=torch.float32) for it in target.design(truth))
    labels = torch.tensor(truth)
    return {
        "softmax": lambda scores, at: functional.cross_entropy(scores, labels[at], reduction="none") * weights[at],
        "sigmoid": lambda scores, at: functional.binary_cross_entropy_with_logits(scores, labels[at].float()),
        "identity": lambda scores, at: functional.mse_loss(scores, targets[at]),
    }[target.link]


def schedule(samples):
    """Epochs, and the steps of each."""
    steps = samples // BATCH
    return max(EPOCHS, math.ceil(FEWEST_STEPS / steps)), steps


def fine_tune(target, truth, pixels, columns, epochs, steps):
    network, loss = Peer(len(target.outputs), columns.shape[1]), loss_of(target, truth)
    optimiser = torch.optim.AdamW(network.parameters(), RATE, weight_decay=0.05, fused=True)
    cycle = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=epochs * steps, pct_start=0.15)
    for epoch in range(epochs):
        for at in torch.randperm(len(truth)).split(BATCH)[:steps]:
            optimiser.zero_grad()
            loss(network(pixels[at], columns[at]), at).mean().backward()
            optimiser.step()
            cycle.step()
            yield network
        print(f"Epoch {epoch + 1} of {epochs}", file=sys.stderr)


def read(question, root, most=None):
    """The cases, their pixels, and their standardised clinical columns, which must be numbers."""
    request = question.request(root)
    images = read_dataset(request.data, request[DataOptions])
    plan, cases = plan_preprocessing(images, NEEDS)[0], images.by_case()
    rows = range(len(cases))[:most]
    pixels = [np.concatenate([prepare(it.source.load(), plan) for it in cases.members(row)]) for row in rows]
    columns = cases.columns[list(request.clinical)].to_numpy(dtype=np.float32).reshape(len(cases), -1)
    return cases, torch.tensor(np.stack(pixels)), torch.tensor((columns - columns.mean(axis=0)) / columns.std(axis=0))


def project(root, name):
    cases, pixels, columns = read(QUESTIONS[name], Path(root), BATCH)
    training = fine_tune(cases.target, cases.truth[:BATCH], pixels, columns[:BATCH], TIMED_STEPS + 1, 1)
    seconds = np.median(np.diff([time.process_time() for _ in training]))
    print(FOLDS * math.prod(schedule(len(cases) * (FOLDS - 1) // FOLDS)) * seconds)


def main(root, name, run, fold, out):
    torch.manual_seed(0)
    cases, pixels, columns = read(QUESTIONS[name], Path(root))
    folds = pd.read_csv(Path(run) / "predictions.csv", dtype=str).set_index("id")["fold"].reindex(cases.ids)
    train, test = np.flatnonzero(folds.notna() & (folds != fold)), np.flatnonzero(folds == fold)
    target, truth = cases.target, cases.truth
    *_, network = fine_tune(target, truth[train], pixels[train], columns[train], *schedule(len(train)))
    network.eval()

    @torch.no_grad()
    def scores(rows):
        logits = torch.cat([network(pixels[it], columns[it]) for it in torch.tensor(rows).split(BATCH)]).double()
        return (logits.log_softmax(dim=1) if target.link == "softmax" else logits).numpy()

    some = np.random.default_rng(0).permutation(train)[:FOR_CUT_POINTS]
    rule = target.fit_rule(HeldOut(scores(some), truth[some], some, truth[train]), Policy()).rule
    tested = rule.answer(scores(test)).tested(truth[test], test)
    known = {"id": np.array(cases.ids)[test], "label": target.spell(truth[test]), "fold": fold}
    pd.DataFrame(known | target.columns(tested) | target.score_columns(tested)).to_csv(out, index=False)


if __name__ == "__main__":
    (main if sys.argv[3:] else project)(*sys.argv[1:])
