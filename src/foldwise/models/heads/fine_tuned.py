"""A fine-tuned ResNet-18 as one more head. It is kept as an ONNX graph, so that predicting needs no torch.

Each fold trains one network. The final model trains none, and averages those of the folds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from foldwise.arrays import Array, Floats, Ints
from foldwise.embeddings.blocks import LAYOUT, MAIN
from foldwise.embeddings.occlusion import as_heat, covered_pixels
from foldwise.embeddings.resampling import WHOLE, Resampling
from foldwise.graphs import Graph
from foldwise.jobs.cache import key_of
from foldwise.jobs.progress import say
from foldwise.jobs.tensors import Stages, State, prefixed, under
from foldwise.models.contract import Fit, Look, TrainingPart
from foldwise.models.heads.network import GRAPH, GraphHead
from foldwise.models.heads.resnet import add_resnet
from foldwise.models.heads.spatial import SpatialHead, window_with_most
from foldwise.stats.inner_folds import inner_split
from foldwise.words import tr

MOST_PIXELS = 140**2  # that a network sees
MOST_NETWORKS = 4  # in the final model, which must predict within three times the default's time
HELD_OUT_SHARE, FEWEST_HELD_OUT, MOST_HELD_OUT = 0.125, 40, 1500
PICTURES_SEEN, FEWEST_EPOCHS, MOST_EPOCHS = 9000, 3, 8
TRIAL = 0.2  # of the pictures seen
KEEPS_UP = 0.7  # of the pooled features' correlation with the label, which a network must reach in its trial


@dataclass(frozen=True)
class TunedNetwork:
    """With its scores on the rows that it did not learn from."""

    view: Resampling
    scaling: dict[str, Any]  # timm's mean and std
    tensors: dict[str, Array]  # timm's, whose "fc" reads the mean of the last stage
    rows: Ints
    truth: Array
    scores: Floats

    def aligned(self, part: TrainingPart) -> "TunedNetwork":
        """On the scale of the other heads, whose scores estimate the target's design."""
        targets, weights = (it[np.searchsorted(part.rows, self.rows)] for it in part.target.design(part.truth))
        counted = np.isfinite(targets) * weights[:, None]
        own, wanted = ((np.nansum(counted * it, 0) / counted.sum(0).clip(1e-12)) for it in (self.scores, targets))
        spread = self.scores - own
        slope = max(np.nansum(counted * spread * (targets - wanted)), 0) / ((counted * spread**2).sum() + 1e-12)
        last = {"weight": self.tensors["fc.weight"] * slope, "bias": (self.tensors["fc.bias"] - own) * slope + wanted}
        return replace(self, tensors=self.tensors | prefixed("fc", last), scores=spread * slope + wanted)

    def learnt_as(self, part: TrainingPart) -> bool:
        """Not if it learnt the label relative to another scale covariate."""
        at = np.searchsorted(part.rows, self.rows).clip(max=len(part.rows) - 1)
        return np.array_equal(part.rows[at], self.rows) and np.array_equal(part.truth[at], self.truth, equal_nan=True)

    def add_to_graph(self, graph: Graph, pixels: str, *, mirrored: bool) -> str:
        images = graph.op("Squeeze", self.view.add_to_graph(graph, pixels), [1])
        images = graph.op("Gather", images, np.arange(self.view.new[1])[::-1], axis=2) if mirrored else images
        means = graph.op("GlobalAveragePool", add_resnet(graph, images, self.tensors, self.scaling))
        return graph.op("Gemm", graph.op("Flatten", means), self.tensors["fc.weight"].T, self.tensors["fc.bias"])

    def state(self) -> State:
        held_out = {"rows": self.rows, "truth": self.truth, "scores": self.scores}
        return {"view": vars(self.view), "scaling": self.scaling}, held_out | prefixed("layers", self.tensors)

    @classmethod
    def from_state(cls, settings: dict[str, Any], tensors: dict[str, Array]) -> "TunedNetwork":
        view = Resampling(**{name: tuple(it) for name, it in settings["view"].items()})
        held_out = (tensors[it] for it in ("rows", "truth", "scores"))
        return cls(view, settings["scaling"], under("layers", tensors), *held_out)


@dataclass(frozen=True)
class TunedHead(GraphHead):
    networks: Sequence[TunedNetwork] = ()  # known only to the job that trained them

    @classmethod
    def of(cls, networks: Sequence[TunedNetwork], outputs: Sequence[str]) -> "TunedHead":
        """Their mean. Every second one sees the mirror image, and a lone one sees both."""
        graph = Graph("tuned")
        pixels = graph.input("pixels", [None, 1, *networks[0].view.old, 3])
        passes = enumerate(networks if len(networks) > 1 else [*networks] * 2)
        each = [it.add_to_graph(graph, pixels, mirrored=at % 2 == 1) for at, it in passes]
        model = graph.model({"scores": (graph.op("Mean", *each), [None, len(outputs)])})
        settings = {"kind": "tuned", "classes": list(outputs), "networks": len(networks)}
        settings["cropped"] = any(it.view.window != WHOLE for it in networks)
        return cls(settings, {GRAPH: np.frombuffer(model.SerializeToString(), dtype=np.uint8)}, networks)

    def describe(self, inputs: str) -> str:
        if "networks" not in self.settings:
            return tr(
                "an ImageNet ResNet-18, fine-tuned on {inputs} with flips, shifts and changes of brightness",
                inputs=inputs,
            )
        inputs = tr("a window of {inputs} chosen in training", inputs=inputs) if self.settings["cropped"] else inputs
        one = tr(
            "an ImageNet ResNet-18 without its last stage, whose second and third stages were fine-tuned on {inputs} "
            "with flips, shifts and changes of brightness",
            inputs=inputs,
        )
        count = self.settings["networks"]
        return one if count == 1 else tr("the mean of {count} folds' networks, each {one}", count=count, one=one)

    def drops(self, look: Look, block: str) -> Floats:
        (picture,) = look.whole(block)
        return as_heat((self.scores(picture[None, None]) - self.scores(covered_pixels(picture)[:, None]))[np.newaxis])


def load_head(settings: dict[str, Any], tensors: dict[str, Array], device: str) -> TunedHead:
    return TunedHead(settings, tensors)


def held_out_count(training: float) -> float:
    return float(np.clip(HELD_OUT_SHARE * training, FEWEST_HELD_OUT, MOST_HELD_OUT))


def pictures_seen(training: int) -> int:
    return int(np.clip(PICTURES_SEEN, FEWEST_EPOCHS * training, MOST_EPOCHS * training))


def view_of(size: tuple[int, ...], window: tuple[float, ...] = WHOLE) -> Resampling:
    sides = np.diff(window)[::2] * size
    shrink = min(1.0, math.sqrt(MOST_PIXELS / sides.prod()))
    return Resampling(size, tuple(max(1, round(it * shrink)) for it in sides), window)


@dataclass(frozen=True)
class TunedLearner:
    seed: int = 0
    device: str = "auto"
    layout_grid: tuple[int, ...] = ()
    # A model without the clinical columns is tested on the same folds, and need not train the same networks again.
    _trained: dict[str, TunedNetwork | None] = field(default_factory=dict)

    @property
    def can_use_gpu(self) -> bool:
        return self.device != "cpu"

    def fit(self, block: Array, part: TrainingPart) -> Fit | None:
        """None when too few units can be held out, or when the network does not pay for its time.

        It learns from mirror images too. If the side is the label it therefore fails, and the frozen heads answer.
        """
        key = key_of(part.rows.tolist(), part.truth.tolist())
        title = f"Fine-tuning ({'fold ' * part.name.isdigit()}{part.name})"
        if (held_out := self._held_out(part)) is None:
            say(f"{title}: too few patients can be held out to judge a network, so none is trained.")
            return None
        if key not in self._trained:
            self._trained[key] = self._train(block, part, held_out, title)
        if (network := self._trained[key]) and (fit := _fit_of([network], part)):
            return fit
        say(f"{title}: the network adds little to the frozen features, so it is left out.")
        return None

    def _train(self, block: Array, part: TrainingPart, held_out: Ints, title: str) -> TunedNetwork | None:
        from foldwise.models.neural.fine_tuning import Tuning  # torch takes seconds to load

        pooled, layout = part.earlier[MAIN], part.earlier[LAYOUT].head if LAYOUT in part.earlier else None
        window = window_with_most(layout.signal(self.layout_grid)) if isinstance(layout, SpatialHead) else WHOLE
        training, rows = np.setdiff1d(np.arange(len(part.rows)), held_out), part.rows[held_out]
        view, pictures = view_of(block.shape[2:4], window), pictures_seen(len(training))
        tuning = Tuning(block, view, part.take(training), self.seed, self.device)
        tuning.train(round(TRIAL * pictures), f"{title}, on trial")
        frozen = pooled.held_out_scores[np.searchsorted(pooled.held_out, held_out)]
        targets = part.target.design(part.truth)[0][held_out]
        if _correlation(tuning.scores(rows), targets) < KEEPS_UP * _correlation(frozen, targets):
            return None
        tuning.train(round((1 - TRIAL) * pictures), title)
        return TunedNetwork(view, *tuning.weights(), rows, part.truth[held_out], tuning.scores(rows))

    def _held_out(self, part: TrainingPart) -> Ints | None:
        assert part.rival
        among, count = part.rival().held_out, held_out_count(len(part.rows))
        if count > min(0.9 * len(among), len(part.rows) / 4):
            return None
        some = among[inner_split(part.strata[among], part.units[among], count / len(among), self.seed)[1]]
        return some if len(some) >= FEWEST_HELD_OUT / 2 and part.target.varies(part.truth[some]) else None


@dataclass(frozen=True)
class FoldNetworks:
    """The final model's learner. No fold's model is ever given another fold's network."""

    networks: Sequence[TunedNetwork]  # of the folds that kept theirs
    folds: int
    can_use_gpu: bool = False

    @classmethod
    def read(cls, stages: Stages, folds: Sequence[str]) -> "FoldNetworks":
        return cls([TunedNetwork.from_state(*stages.read(it)) for it in sorted(folds) if stages.has(it)], len(folds))

    def fit(self, block: Array, part: TrainingPart) -> Fit | None:
        usable = [it for it in self.networks if it.learnt_as(part)]
        return _fit_of(usable, part) if usable and 2 * len(usable) >= self.folds else None


def _fit_of(networks: Sequence[TunedNetwork], part: TrainingPart) -> Fit | None:
    """A row's held-out score is that of one network that did not learn from its unit."""
    networks = [it.aligned(part) for it in networks]
    rows, first = np.unique(np.concatenate([it.rows for it in networks]), return_index=True)
    held_out, scores = np.searchsorted(part.rows, rows), np.concatenate([it.scores for it in networks])[first]
    if not part.gains_from(held_out, scores):
        return None
    kept = networks[:MOST_NETWORKS]
    chosen = {"windows": [list(it.view.window) for it in kept], "validation_samples": len(rows)}
    return Fit(TunedHead.of(kept, part.target.outputs), held_out, scores, chosen)


def _correlation(scores: Floats, targets: Floats) -> float:
    """Over all outputs together. A target of NaN does not count."""
    own = scores - scores.mean(axis=0)
    return float(np.nansum(own * targets) / (np.sqrt(np.square(own).sum() * np.nansum(targets**2)) + 1e-12))
