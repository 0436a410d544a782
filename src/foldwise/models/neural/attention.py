"""Attention pooling over frozen tokens: a network for each inner fold, so that every sample is held out once."""

import math

import numpy as np
import torch
from sklearn.model_selection import StratifiedGroupKFold
from torch import Tensor, nn

from foldwise.arrays import Array, Floats, Ints
from foldwise.embeddings.pooling import centre_weights
from foldwise.models.contract import Fit, TrainingPart
from foldwise.models.heads.attention import AttentionHead
from foldwise.networks.contract import Network, Scaling
from foldwise.networks.training.classifier import Classifier
from foldwise.networks.training.loop import Examples, train
from foldwise.networks.training.recipe import Recipe

HIDDEN, HEADS, DROPOUT = 128, 4, 0.3

INNER_FOLDS = 4
FEWEST_EPOCHS, MOST_EPOCHS, STEPS_WANTED = 5, 20, 100
BATCH = 32
PATCHES_FOR_SCALING = 20_000


class AttentionPooling(nn.Module):
    prior: Tensor

    def __init__(self, channels: int, prior: Tensor) -> None:
        super().__init__()
        self.reading = nn.Linear(channels, HIDDEN)
        self.attending = nn.Linear(HIDDEN, HEADS, bias=False)
        self.register_buffer("prior", prior)

    def forward(self, grid: Tensor) -> Tensor:
        hidden = self.reading(grid.flatten(2).mT).relu()
        found: Tensor = (self.attending(hidden) + self.prior).softmax(dim=1).mT @ hidden
        return found.flatten(1)


def attention_network(prior: Tensor, n_classes: int, scaling: Scaling) -> Network:
    """`prior` is (patches, heads), and is added to the attention's logits."""
    head = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(HEADS * HIDDEN, n_classes))
    return Network(AttentionPooling(len(scaling[0]), prior), head, scaling)


def fit_attention(patches: Array, part: TrainingPart, seed: int) -> Fit | None:
    """`patches` covers the data set. None when some class comes from too few units to be held out and learnt."""
    strata, outputs = part.strata, len(part.target.outputs)
    needed = np.unique(strata) if part.target.link == "softmax" else [np.bincount(strata).argmax()]
    if any(len(np.unique(part.units[strata == it])) < INNER_FOLDS for it in needed):
        return None
    # A finding too rare to reach every fold is dealt with the commonest.
    strata = np.where(np.bincount(strata)[strata] < INNER_FOLDS, np.bincount(strata).argmax(), strata)
    splitter = StratifiedGroupKFold(INNER_FOLDS, shuffle=True, random_state=seed % 2**32)
    batches = math.ceil(len(part.rows) * (1 - 1 / INNER_FOLDS) / BATCH)
    epochs = int(np.clip(STEPS_WANTED // batches, FEWEST_EPOCHS, MOST_EPOCHS))
    recipe = Recipe(epochs, BATCH, learning_rate=1.5e-3, weight_decay=0.1, stop_on="last")
    networks, held_out = [], np.empty((len(part.rows), outputs))
    for fold, (inner, tested) in enumerate(splitter.split(strata, strata, part.units)):
        examples = Examples.of(part.target, part.rows, part.truth, inner)
        networks.append(train_network(patches, examples, outputs, recipe, seed * INNER_FOLDS + fold))
        head = as_head(networks[-1:])
        for position in tested:
            held_out[position] = head.scores(patches[part.rows[position]][None])[0]
    return Fit(as_head(networks), np.arange(len(part.rows)), held_out, {"epochs": epochs})


def train_network(patches: Array, examples: Examples, n_classes: int, recipe: Recipe, seed: int) -> Classifier:
    _, views, rows, columns, channels = patches.shape
    # Half of the heads start out looking at the middle, where pictures are framed on their subject.
    middle = torch.as_tensor(centre_weights(rows, columns), dtype=torch.float32).log()
    prior = middle.repeat(views)[:, None] * (torch.arange(HEADS) >= HEADS // 2)
    scaling = _scaling(patches, examples.rows)
    # As one tall view, so that attention can pick out a single slice of a volume.
    inputs = patches.reshape(-1, 1, views * rows, columns, channels)
    return train(
        lambda: attention_network(prior, n_classes, scaling), inputs, examples, recipe, seed=seed, title="Attending"
    ).classifier


def as_head(networks: list[Classifier]) -> AttentionHead:
    def arrays(classifier: Classifier) -> tuple[Floats, ...]:
        state = {name: it.numpy() for name, it in classifier.state_dict().items()}
        reading = state["network.body.reading.weight"].T / state["deviation"][:, None]
        bias = state["network.body.reading.bias"] - state["mean"] @ reading
        deciding = state["network.head.1.weight"].T.reshape(HEADS, HIDDEN, -1)
        return reading, bias[None], state["network.body.attending.weight"].T, deciding, state["network.head.1.bias"]

    reading, bias, attending, deciding, deciding_bias = map(np.stack, zip(*map(arrays, networks), strict=True))
    prior = networks[0].get_buffer("network.body.prior").numpy()
    return AttentionHead(reading, bias, attending, prior, deciding, deciding_bias)


def _scaling(patches: Array, rows: Ints) -> tuple[tuple[float, ...], tuple[float, ...]]:
    step = 1 + len(rows) * math.prod(patches.shape[1:-1]) // PATCHES_FOR_SCALING
    sample = patches[rows[::step]].reshape(-1, patches.shape[-1]).astype(np.float32)
    deviation = sample.std(axis=0)
    return tuple(sample.mean(axis=0).tolist()), tuple((deviation + 0.01 * deviation.mean() + 1e-6).tolist())
