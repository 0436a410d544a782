"""Fine-tuning the middle of an ImageNet ResNet-18. Its first stage stays as it is, and its last is left off."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from foldwise.arrays import Array, Floats, Ints
from foldwise.embeddings.config import RESNET
from foldwise.embeddings.resampling import Resampling
from foldwise.embeddings.weights import find_weights
from foldwise.jobs.progress import progress
from foldwise.jobs.tensors import read_tensors
from foldwise.models.contract import TrainingPart
from foldwise.networks.timm_models import untrained
from foldwise.networks.training.augmentation import augment
from foldwise.networks.training.devices import has_bfloat16, pick_device
from foldwise.networks.training.loop import seeded, snapshot
from foldwise.networks.training.losses import FindingsLoss
from foldwise.networks.training.recipe import muon_step

BATCH, WARM_UP = 16, 0.1
FILTER_RATE, NORM_RATE, OUTPUT_RATE = 0.02, 1e-3, 3e-3
NEAR = 0.1  # in deviations of a measurement: a miss beyond this counts by its size, and not by its square


def pretrained() -> tuple[Any, dict[str, Any]]:
    """timm's network, and the scaling of its input."""
    weights = find_weights(RESNET)
    network = untrained(weights.timm_config["architecture"])
    stored = read_tensors(weights.folder / "model.safetensors")[0]
    network.load_state_dict({name: torch.from_numpy(it) for name, it in stored.items()})
    return network, {name: weights.timm_config[name] for name in ("mean", "std")}


class Tuning:
    """One network in training. It may be trained in several stints, each with a schedule of its own."""

    def __init__(self, pixels: Array, view: Resampling, part: TrainingPart, seed: int, device: str) -> None:
        self._pixels, self._view, self._part, self._device = pixels, view, part, pick_device(device)
        self._random, self._kind = np.random.default_rng(seed % 2**64), torch.float32
        if has_bfloat16(self._device):
            self._kind = torch.bfloat16
        with seeded(self._device, seed):
            network, self._scaling = pretrained()
            network.layer4, network.fc = None, nn.Linear(network.layer3[-1].bn2.num_features, len(part.target.outputs))
        for it in network.fc.parameters():
            nn.init.zeros_(it)
        self._network = network.to(self._device, memory_format=torch.channels_last)
        self._frozen = nn.Sequential(network.conv1, network.bn1, network.maxpool, network.act1, network.layer1).eval()
        self._tuned = nn.Sequential(network.layer2, network.layer3)
        targets, weights = part.target.design(part.truth)
        self._targets, self._weights = (self._tensor(it) for it in (targets, weights / weights.mean()))
        # A finding's logit moves its probability by this much, which is how the other heads weigh the findings.
        self._gains = np.nan_to_num(targets).var(axis=0) if part.target.link == "sigmoid" else np.ones(targets.shape[1])

    def train(self, pictures: int, title: str) -> None:
        """For about this many pictures."""
        steps, count = max(1, pictures // BATCH), len(self._part.rows)
        order = np.concatenate([self._random.permutation(count) for _ in range(math.ceil(steps * BATCH / count))])
        filters, norms = ([it for it in self._tuned.parameters() if it.ndim == dims] for dims in (4, 1))
        velocities = [torch.zeros_like(it) for it in filters]
        adam = torch.optim.Adam([{"params": norms}, {"params": self._network.fc.parameters()}], fused=True)
        self._tuned.train()
        with seeded(self._device, int(self._random.integers(2**32))), progress(title, steps) as advance:
            for step, some in enumerate(order[: steps * BATCH].reshape(steps, BATCH)):
                done = (step + 0.5) / steps
                pace = min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
                for group, rate in zip(adam.param_groups, (NORM_RATE, OUTPUT_RATE), strict=True):
                    group["lr"] = rate * pace
                self._network.zero_grad()
                logits = self._logits(augment(self._scaled(self._part.rows[some]), ("flip", "shift", "light")))
                (self._losses(logits, self._targets[some]) * self._weights[some]).mean().backward()
                adam.step()
                muon_step(filters, velocities, FILTER_RATE * pace, self._kind, rounds=3)
                advance(1)

    @torch.no_grad()
    def scores(self, rows: Ints) -> Floats:
        """The mean over each picture and its mirror image."""
        self._tuned.eval()
        lots = map(self._scaled, np.array_split(rows, math.ceil(len(rows) / BATCH)))
        logits = torch.cat([self._logits(it) + self._logits(it.flip(-1)) for it in lots]) / 2
        return np.asarray(logits.cpu().numpy() * self._gains)

    def weights(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The scaling of the input, and the tensors that give `scores`."""
        tensors = {name: it.numpy() for name, it in snapshot(self._network).items() if it.ndim}
        last = {"fc.weight": tensors["fc.weight"] * self._gains[:, None], "fc.bias": tensors["fc.bias"] * self._gains}
        return self._scaling, tensors | last

    def _scaled(self, rows: Ints) -> Tensor:
        mean, deviation = (255 * self._tensor(self._scaling[it]).view(3, 1, 1) for it in ("mean", "std"))
        return (self._tensor(self._view(self._pixels[rows, 0])).permute(0, 3, 1, 2) - mean) / deviation

    def _logits(self, images: Tensor) -> Tensor:
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._kind == torch.bfloat16):
            with torch.no_grad():
                maps = self._frozen(images.contiguous(memory_format=torch.channels_last))
            maps = self._tuned(maps)
        logits: Tensor = self._network.fc(maps.float().mean(dim=(2, 3)))
        return logits

    def _losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        """One for each sample. The targets are the label's design."""
        target = self._part.target
        if target.link == "softmax":
            return functional.cross_entropy(logits, targets.argmax(dim=1), reduction="none")
        if target.link == "sigmoid":
            return FindingsLoss(0, 0).forward(logits, logits, targets)
        if target.is_amount:
            return functional.smooth_l1_loss(logits, targets, reduction="none", beta=NEAR).sum(dim=1)
        return (logits - targets).square().sum(dim=1)

    def _tensor(self, values: Any) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._device)
