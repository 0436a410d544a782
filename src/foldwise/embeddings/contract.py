"""What the rest of foldwise asks of frozen features: an encoder of one block, and a backbone of several."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from operator import call
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from foldwise.arrays import Array, Floats, Ints, Pixels
from foldwise.data.preprocessing import Preprocessing
from foldwise.data.thumbnails import Preview
from foldwise.embeddings.blocks import RADIAL, Blocks, block_names
from foldwise.embeddings.config import BackboneConfig
from foldwise.embeddings.frozen import FrozenNetwork
from foldwise.embeddings.resampling import WHOLE, Resampling
from foldwise.embeddings.weights import Weights
from foldwise.graphs import Graph
from foldwise.options.common import FeatureOptions

Once = Callable[..., Any]  # `once(work, *inputs)` is `work(*inputs)`, unless another encoder has just done that

__all__ = ["Backbone", "BackboneConfig"]


@dataclass(frozen=True)
class Occasion:
    """What an encoder is chosen by."""

    options: FeatureOptions
    preprocessing: Preprocessing
    samples: int
    weights: Weights
    are_tiles: bool = False
    are_whole: bool = True  # the default model reads each sample as a case of its own

    @property
    def are_crops(self) -> bool:
        return self.preprocessing.kind == "volume" and not self.preprocessing.slabs


@dataclass(frozen=True)
class Opening:
    """What an encoder is opened from."""

    config: BackboneConfig
    preprocessing: Preprocessing
    network: FrozenNetwork | None  # None with --backbone pixels
    folder: str | None  # of weights, if the user names one or the model brings one


class Encoder(ABC):
    name: ClassVar[str]  # of its block
    reason: ClassVar[str] = ""  # why it is used, for the plan
    looks_closer: ClassVar[bool] = False  # it reads the config's window, and not the whole picture

    @classmethod
    def choose(cls, config: BackboneConfig, occasion: Occasion) -> BackboneConfig:
        """`config`, with this encoder switched on if it suits the occasion."""
        return config

    @classmethod
    @abstractmethod
    def open(cls, opening: Opening) -> "Encoder | None":
        """None if the config does not ask for it."""

    @property
    def key(self) -> Any:
        """All that decides the block of given pixels, as JSON, and nothing else."""
        return None

    @property
    def can_use_gpu(self) -> bool:
        return False

    def bundle(self, folder: Path) -> None:  # noqa: B027
        """Copy into `folder` what `open` would otherwise download."""

    @abstractmethod
    def features(self, pixels: Pixels, once: Once = call) -> Array:
        """From (samples, views, height, width, channels) to one row a sample."""

    @abstractmethod
    def covered_features(self, views: Pixels) -> tuple[Array, Array | None]:
        """One sample's row; and (views, windows, features), with each of `covering.windows` blanked in turn.

        A block that keeps its places apart gives None for the latter, and leaves covering to the model that reads it.
        """

    @abstractmethod
    def add_to_graph(self, graph: Graph, pixels: str, once: Once = call) -> str:
        """`features`, as nodes of an ONNX graph that read float pixels."""


@dataclass(frozen=True)
class Backbone:
    """A set of encoders that read the same pixels. Each method gives their answers, by the name of the block."""

    config: BackboneConfig
    preprocessing: Preprocessing
    encoders: tuple[Encoder, ...]

    @property
    def can_use_gpu(self) -> bool:
        return any(it.can_use_gpu for it in self.encoders)

    def features(self, pixels: Pixels, only: Collection[str] | None = None) -> Blocks:
        once, wanted = _sharing(), (it for it in self.encoders if only is None or it.name in only)
        return {it.name: it.features(once(self._seen_by(it), pixels), once) for it in wanted}

    def covered_features(self, views: Pixels, only: Collection[str] | None = None) -> tuple[Blocks, Blocks]:
        wanted = (it for it in self.encoders if only is None or it.name in only)
        pairs = {it.name: it.covered_features(self._seen_by(it)(views)) for it in wanted}
        covered = {name: it for name, (_, it) in pairs.items() if it is not None}
        return {name: whole for name, (whole, _) in pairs.items()}, covered

    def add_to_graph(self, graph: Graph, pixels: str) -> dict[str, str]:
        once = _sharing()
        seen = {it: it.add_to_graph(graph, pixels) for it in dict.fromkeys(map(self._seen_by, self.encoders))}
        return {it.name: it.add_to_graph(graph, seen[self._seen_by(it)], once) for it in self.encoders}

    def _seen_by(self, encoder: Encoder) -> Resampling:
        size = self.preprocessing.size
        return Resampling(size, self.config.look_size or size, self.config.closer if encoder.looks_closer else WHOLE)


def _sharing() -> Once:
    done: dict[tuple[Any, ...], tuple[Any, Any]] = {}

    def once(work: Callable[..., Any], *inputs: Any) -> Any:
        key = (work, *map(id, inputs))
        if key not in done:
            done[key] = work(*inputs), inputs  # the inputs are held, so that nothing else gets their ids
        return done[key][0]

    return once


@dataclass(frozen=True)
class Embedding:
    """One row a sample, in the data set's order."""

    features: Floats
    previews: tuple[Preview, ...]
    records: Array | None = None  # every block, of which `features` is the main one

    def for_splitting(self) -> Floats:
        """Folds are balanced best on what the model leans on, so a radial profile gets half of the columns."""
        if self.records is None or RADIAL not in block_names(self.records):
            return self.features
        profile = self.records[RADIAL]
        return np.hstack([self.features[:, :: max(1, self.features.shape[1] // profile.shape[1])], profile])

    def take(self, rows: Ints) -> "Embedding":
        """Without the records, which can take gigabytes."""
        return Embedding(self.features[rows], tuple(self.previews[row] for row in rows))
