"""The one training loop, with its seeds and checkpoints."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from foldwise.arrays import Array, Ints
from foldwise.errors import FoldwiseError
from foldwise.jobs.progress import progress, say
from foldwise.jobs.tensors import has_work, read_work, write_work
from foldwise.networks.contract import Network
from foldwise.networks.training.classifier import Classifier
from foldwise.networks.training.losses import LINK_LOSSES, LOSSES
from foldwise.networks.training.recipe import SCHEDULES, Recipe, make_optimiser
from foldwise.targets.contract import Target

CPU = torch.device("cpu")
# Several batches are read, scaled and augmented together, up to this many values: few calls, and still in the cache.
VALUES_PER_BLOCK = 1_000_000
DIVERGED = 100  # times the loss before any step


@dataclass
class History:
    curves: dict[str, list[float]] = field(default_factory=dict)
    epochs_run: int = 0
    kept_epoch: int = 0  # counted from 1
    first_loss: float | None = None  # before any step: the yardstick of divergence
    finished: bool = False
    loss_scaler: dict[str, Any] = field(default_factory=dict)


def snapshot(module: nn.Module) -> dict[str, Tensor]:
    return {name: _stored(it) for name, it in module.state_dict().items()}


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> dict[str, Tensor]:
    states = optimiser.state_dict()["state"]
    return {
        f"{index}/{name}": _stored(it)
        for index, state in states.items()
        for name, it in state.items()
        if it is not None
    }


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: dict[str, Tensor]) -> None:
    parameters = [it for group in optimiser.param_groups for it in group["params"]]
    states: dict[int, dict[str, Tensor]] = {}
    for key, value in tensors.items():
        index, name = key.split("/")
        # Fused optimisers walk memory in order, so a moment must be laid out as its parameter is.
        laid_out = value if name == "step" else torch.empty_like(parameters[int(index)]).copy_(value)
        states.setdefault(int(index), {})[name] = laid_out
    optimiser.load_state_dict({"state": states, "param_groups": optimiser.state_dict()["param_groups"]})


def save_checkpoint(path: Path, history: History, **parts: dict[str, Tensor]) -> None:
    tensors = {f"{part}/{name}": it.numpy() for part, named in parts.items() for name, it in named.items()}
    write_work(path, (asdict(history), tensors))


def load_checkpoint(path: Path) -> tuple[History, dict[str, dict[str, Tensor]]]:
    parts: dict[str, dict[str, Tensor]] = {}
    history, tensors = read_work(path)
    for key, values in tensors.items():
        part, _, name = key.partition("/")
        parts.setdefault(part, {})[name] = torch.tensor(values)
    return History(**history), parts


def _stored(tensor: Tensor) -> Tensor:
    return tensor.detach().cpu().clone(memory_format=torch.contiguous_format)


@contextmanager
def seeded(device: torch.device, *key: int) -> Iterator[None]:
    """Seed torch from `key`, and give the caller's random state back afterwards."""
    seed = int(np.random.SeedSequence([it % 2**64 for it in key]).generate_state(1)[0])
    gpus = list(range(torch.cuda.device_count())) if device.type == "cuda" else []
    cudnn = torch.backends.cudnn
    before = cudnn.deterministic, cudnn.benchmark
    with torch.random.fork_rng(devices=gpus, device_type="cuda"):
        torch.manual_seed(seed)
        cudnn.deterministic, cudnn.benchmark = True, False
        try:
            yield
        finally:
            cudnn.deterministic, cudnn.benchmark = before


@dataclass(frozen=True)
class Examples:
    rows: Ints  # into the inputs
    labels: Array  # a class for each row or, with another link, a row of `Target.design`
    link: str = "softmax"

    @classmethod
    def of(cls, target: Target, rows: Ints, truth: Array, positions: Ints) -> "Examples":
        """Some of a training part."""
        labels = truth if target.link == "softmax" else target.design(truth)[0]
        return cls(rows[positions], labels[positions], target.link)


@dataclass(frozen=True)
class Trained:
    classifier: Classifier  # with the weights of `kept_epoch`
    curves: dict[str, list[float]]
    kept_epoch: int  # counted from 1
    epochs_run: int


def train(
    build: Callable[[], Network],
    inputs: Array,
    training: Examples,
    recipe: Recipe,
    *,
    validation: Examples | None = None,
    seed: int = 0,
    device: torch.device = CPU,
    checkpoint: Path | None = None,
    title: str = "Training",
) -> Trained:
    """Train the network that `build` makes, on uint8 (samples, views, *size, channels) or float (samples, features).

    With `checkpoint`, a file that belongs to this data and these settings alone, a second call resumes the first.
    """
    with seeded(device, seed, 0):
        classifier = Classifier(build(), inputs.shape[1:], training.link).place(device)
    classifier.fit_scaling(inputs, training.rows)
    if not recipe.class_weights and training.link == "softmax":
        classifier.discount_shares(training.labels)
    trainer = _Trainer(classifier, inputs, training, recipe, title)
    if checkpoint and has_work(checkpoint):
        trainer.resume(checkpoint)
    history = trainer.history
    with progress(title, (recipe.epochs - history.epochs_run) * len(trainer.batch_sizes)) as advance:
        while not history.finished:
            # A seed for each epoch: a resumed run then draws what an unbroken one would.
            with seeded(device, seed, history.epochs_run + 1):
                trainer.run_epoch(advance)
            trainer.close_epoch(validation)
            if checkpoint:
                trainer.save(checkpoint)
    classifier.load_state_dict(trainer.kept)
    classifier.zero_grad()
    return Trained(classifier.eval(), history.curves, history.kept_epoch, history.epochs_run)


def batch_sizes(count: int, batch_size: int) -> list[int]:
    """Batches as equal as can be, because a last batch of one or two would upset batch normalisation."""
    batches = math.ceil(count / batch_size)
    if batch_size > 1:
        batches = max(1, min(batches, count // 2))
    return [count // batches + (index < count % batches) for index in range(batches)]


class _Trainer:
    def __init__(self, classifier: Classifier, inputs: Array, training: Examples, recipe: Recipe, title: str) -> None:
        self.classifier, self.inputs, self.training, self.recipe = classifier, inputs, training, recipe
        self.title = title
        self.device = classifier.mean.device
        if recipe.batch_size == 1 and any("BatchNorm" in type(it).__name__ for it in classifier.modules()):
            raise FoldwiseError("This network normalises over each batch. Give a --batch-size of 2 or more.")
        self.of_classes = training.link == "softmax"
        loss = LOSSES[recipe.loss] if self.of_classes else LINK_LOSSES[training.link][1]
        self.loss = loss(classifier.n_classes, classifier.embedding_size, recipe.metric_weight)
        self.loss.to(self.device)
        self.optimiser = make_optimiser(recipe.optimiser, classifier, recipe.momentum, recipe.weight_decay)
        self.batch_sizes = batch_sizes(len(training.rows), recipe.batch_size)
        self.mixed = self.device.type == "cuda"
        brain_float = self.mixed and torch.cuda.is_bf16_supported(including_emulation=False)
        self.half = torch.bfloat16 if brain_float else torch.float16
        self.scaler = torch.amp.GradScaler("cuda", enabled=self.mixed and not brain_float)
        self.history = History()
        self.kept: dict[str, Tensor] = {}

    def run_epoch(self, advance: Callable[[int], None]) -> None:
        classifier, recipe, sizes = self.classifier.train(), self.recipe, self.batch_sizes
        self.loss.train()
        order = torch.randperm(len(self.training.rows)).numpy()
        labels, weights = self._targets(self.training.labels[order])
        per_block = max(1, VALUES_PER_BLOCK // (sizes[0] * math.prod(classifier.sample_shape)))
        start, total_loss, correct = 0, 0.0, 0
        for first in range(0, len(sizes), per_block):
            block = sizes[first : first + per_block]
            span = slice(start, start := start + sum(block))
            values = classifier.fetch(self.inputs, self.training.rows[order[span]])
            prepared = classifier.prepare(values, recipe.augment).split([it * classifier.views for it in block])
            batches = zip(prepared, labels[span].split(block), weights[span].split(block), strict=True)
            steps = [self._step(first + index, *batch) for index, batch in enumerate(batches)]
            losses, logits = (torch.cat(it) for it in zip(*steps, strict=True))
            if self.history.first_loss is None:
                self.history.first_loss = float(steps[0][0].mean())
            self._check(float(losses.mean()), DIVERGED * (self.history.first_loss + 1) * float(weights.max()))
            total_loss += float(losses.sum())
            correct += self._correct(logits, labels[span])
            advance(len(block))
        self._record("train", total_loss / start, correct / start)

    def _step(self, index: int, batch: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        done = (self.history.epochs_run + (index + 0.5) / len(self.batch_sizes)) / self.recipe.epochs
        for group in self.optimiser.param_groups:
            group["lr"] = self.recipe.learning_rate * SCHEDULES[self.recipe.schedule](done)
        if self.mixed:
            with torch.autocast("cuda", self.half):
                logits, embedding = (it.float() for it in self.classifier.run(batch))
        else:
            logits, embedding = self.classifier.run(batch)
        losses = self.loss(logits, embedding, labels) * weights
        self.optimiser.zero_grad()
        self.scaler.scale(losses.mean()).backward()
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return losses.detach(), logits.detach()

    def close_epoch(self, validation: Examples | None) -> None:
        """Validate, keep the weights if they are the best so far, and decide whether to go on."""
        history, recipe = self.history, self.recipe
        if validation is not None:
            self._validate(validation)
        self._check(float(sum(it.detach().sum() for it in self.classifier.parameters())))
        history.epochs_run += 1
        if validation is None or recipe.stop_on == "last":
            history.kept_epoch = history.epochs_run
        else:
            keys = [np.array(history.curves["val_loss"])]
            if recipe.stop_on == "accuracy" and self.of_classes:
                keys.append(np.negative(history.curves["val_accuracy"]))
            history.kept_epoch = int(np.lexsort(keys)[0]) + 1
        if history.kept_epoch == history.epochs_run:
            self.kept = snapshot(self.classifier)
        waited = history.epochs_run - history.kept_epoch
        history.finished = history.epochs_run == recipe.epochs or waited == recipe.patience

    def _validate(self, validation: Examples) -> None:
        labels, weights = self._targets(validation.labels)
        self.loss.eval()
        start, total_loss, correct = 0, 0.0, 0
        for logits, embedding in self.classifier.outputs(self.inputs, validation.rows):
            span = slice(start, start := start + len(logits))
            total_loss += float((self.loss(logits, embedding, labels[span]) * weights[span]).sum())
            correct += self._correct(logits, labels[span])
        self._check(total_loss)
        self._record("val", total_loss / start, correct / start)

    def _correct(self, logits: Tensor, labels: Tensor) -> int:
        return int((logits.argmax(dim=1) == labels).sum()) if self.of_classes else 0

    def _targets(self, codes: Array) -> tuple[Tensor, Tensor]:
        """Labels, and sample weights whose mean is one."""
        weights = (
            1 / np.bincount(codes)[codes] if self.recipe.class_weights and self.of_classes else np.ones(len(codes))
        )
        return (
            torch.tensor(codes, dtype=torch.int64 if self.of_classes else torch.float32, device=self.device),
            torch.tensor(weights / weights.mean(), dtype=torch.float32, device=self.device),
        )

    def _record(self, part: str, loss: float, accuracy: float) -> None:
        self.history.curves.setdefault(f"{part}_loss", []).append(loss)
        if self.of_classes:
            self.history.curves.setdefault(f"{part}_accuracy", []).append(accuracy)

    def _check(self, value: float, limit: float = math.inf) -> None:
        if not math.isfinite(value) or value > limit:
            rate = self.recipe.learning_rate
            raise FoldwiseError(
                f"{self.title}: the loss diverged in epoch {self.history.epochs_run + 1}. The usual cause is too high "
                f"a learning rate, here {rate:g}. Try --learning-rate {min(rate / 10, 1e-3):g}."
            )

    def save(self, path: Path) -> None:
        history = self.history
        history.loss_scaler = self.scaler.state_dict()
        parts = {"kept": self.kept}
        if not history.finished:
            parts["optimiser"] = optimiser_tensors(self.optimiser)
            parts["loss"] = snapshot(self.loss)
            if history.kept_epoch != history.epochs_run:
                parts["latest"] = snapshot(self.classifier)
        save_checkpoint(path, history, **parts)

    def resume(self, path: Path) -> None:
        self.history, parts = load_checkpoint(path)
        self.kept = parts["kept"]
        if not self.history.finished:
            say(f"{self.title}: resuming after epoch {self.history.epochs_run}.")
            self.classifier.load_state_dict(parts.get("latest", self.kept))
            self.loss.load_state_dict(parts.get("loss", {}))
            restore_optimiser(self.optimiser, parts.get("optimiser", {}))
            if self.history.loss_scaler:
                self.scaler.load_state_dict(self.history.loss_scaler)
