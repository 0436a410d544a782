"""A network together with the scaling of its inputs."""

import copy
import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from foldwise.arrays import Array, Floats, Ints
from foldwise.networks.contract import Network
from foldwise.networks.training.augmentation import augment

VALUES_PER_PASS = 500_000  # bounds the memory of one pass without gradients
LAYOUTS = {4: torch.channels_last, 5: torch.channels_last_3d}


def log_probabilities(logits: Floats) -> Floats:
    # logaddexp keeps confident samples apart, where a plain log-softmax would round them all to 0.
    shifted = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    return shifted - np.logaddexp.reduce(shifted, axis=1, keepdims=True)


class Classifier(nn.Module):
    """From pixels (samples, views, *size, channels) on the 0 to 255 scale, or features, to scores."""

    mean: Tensor
    deviation: Tensor
    offsets: Tensor  # added to the logits of finished scores, so that they favour no class for being common

    def __init__(self, network: Network, sample_shape: tuple[int, ...], link: str = "softmax") -> None:
        super().__init__()
        self.network, self.link = network, link
        self.sample_shape = sample_shape
        self.views = sample_shape[0] if len(sample_shape) > 1 else 1
        self.layout = torch.contiguous_format
        self.register_buffer("mean", torch.zeros(sample_shape[-1]))
        self.register_buffer("deviation", torch.ones(sample_shape[-1]))
        logits, embedding = next(self.outputs(np.zeros((2, *sample_shape), dtype=np.float32)))
        self.n_classes, self.embedding_size = logits.shape[1], embedding.shape[1]
        self.register_buffer("offsets", torch.zeros(self.n_classes))

    def place(self, device: torch.device, *, fastest: bool = True) -> "Classifier":
        """Move to `device`, in the memory layout that is fastest there."""
        faster = fastest and self.network.channels_last and device.type != "mps"
        self.layout = LAYOUTS.get(len(self.sample_shape) if faster else 0, torch.contiguous_format)
        self.to(device)
        for weight in self.parameters():
            if weight.ndim == len(self.sample_shape):
                weight.data = weight.data.to(memory_format=self.layout)
        return self

    def for_one_view(self) -> "Classifier":
        """The same weights, for samples of a single view."""
        single = copy.copy(self)
        single.views, single.sample_shape = 1, (1, *self.sample_shape[1:])
        return single

    def fit_scaling(self, inputs: Array, rows: Ints) -> None:
        """Take the network's own scaling, or else standardise each channel or feature over the training rows."""
        channels = self.sample_shape[-1]
        if self.network.scaling:
            mean, deviation = (np.array(it) if len(it) == channels else np.mean(it) for it in self.network.scaling)
        else:
            sums, count = np.zeros((2, channels)), 0
            for some in self._passes(rows):
                values = inputs[some].reshape(-1, channels).astype(np.float64)
                sums += values.sum(axis=0), np.square(values).sum(axis=0)
                count += len(values)
            mean = sums[0] / count
            variance = sums[1] / count - mean**2
            deviation = np.sqrt(np.where(variance > 1e-12 * mean**2, variance, 1.0))
        self.mean.copy_(torch.as_tensor(mean))
        self.deviation.copy_(torch.as_tensor(deviation))

    def discount_shares(self, labels: Ints) -> None:
        """Take out the class shares that an unweighted loss teaches. Calibration adds them, and must do so once."""
        counts = np.bincount(labels, minlength=self.n_classes)
        self.offsets.copy_(torch.as_tensor(np.log(counts.max() / np.where(counts > 0, counts, counts.max()))))

    def fetch(self, inputs: Array, rows: Ints) -> Tensor:
        """Only these rows are read, so `inputs` may be mapped from disk."""
        return torch.from_numpy(np.ascontiguousarray(inputs[rows])).to(self.mean.device)

    def prepare(self, values: Tensor, augmentations: tuple[str, ...] = ()) -> Tensor:
        """What the network takes: scaled, with channels second and each view as a sample of its own."""
        values = values.to(torch.float32, copy=True)  # the one copy, which is then scaled in place
        if values.ndim == 2:
            return values.sub_(self.mean).div_(self.deviation)
        # Spread along a row of pixels, the scaling runs in long vector loops, not three values at a time.
        mean, deviation = (it.expand(*self.sample_shape[-2:]).contiguous() for it in (self.mean, self.deviation))
        scaled = values.sub_(mean).div_(deviation).flatten(0, 1).movedim(-1, 1)
        return augment(scaled, augmentations).contiguous(memory_format=self.layout)

    def run(self, prepared: Tensor) -> tuple[Tensor, Tensor]:
        """The logits and the embedding, which is the mean over a sample's views."""
        embedding = self.network.body(prepared)
        if self.views > 1:
            embedding = embedding.unflatten(0, (-1, self.views)).mean(dim=1)
        return self.network.classify(embedding, self.link), embedding

    def forward(self, values: Tensor) -> Tensor:
        logits = self.run(self.prepare(values))[0] + self.offsets
        return logits.log_softmax(dim=1) if self.link == "softmax" else logits

    def outputs(self, inputs: Array, rows: Ints | None = None) -> Iterator[tuple[Tensor, Tensor]]:
        """Logits and embeddings, a few rows at a time, in evaluation mode."""
        self.eval()
        for some in self._passes(np.arange(len(inputs)) if rows is None else rows):
            with torch.no_grad():
                result = self.run(self.prepare(self.fetch(inputs, some)))
            yield result

    def scores(self, inputs: Array, rows: Ints | None = None) -> Floats:
        """(samples, outputs). For classes these are log-probabilities."""
        logits = [(it + self.offsets).cpu().numpy() for it, _ in self.outputs(inputs, rows)]
        joined = np.concatenate([np.empty((0, self.n_classes)), *logits])
        return log_probabilities(joined) if self.link == "softmax" else joined

    def embeddings(self, inputs: Array, rows: Ints | None = None) -> Floats:
        return np.concatenate([it.cpu().numpy() for _, it in self.outputs(inputs, rows)])

    def _passes(self, rows: Ints) -> list[Ints]:
        step = max(1, VALUES_PER_PASS // math.prod(self.sample_shape))
        return [rows[start : start + step] for start in range(0, len(rows), step)]
