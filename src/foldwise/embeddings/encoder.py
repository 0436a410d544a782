"""The contract of an encoder: one named block of features, cached on its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from operator import call
from pathlib import Path
from typing import Any, ClassVar

from foldwise.arrays import Array, Pixels
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.frozen import FrozenNetwork
from foldwise.embeddings.onnx_graph import Graph
from foldwise.embeddings.pin import Pin
from foldwise.embeddings.weights import Weights
from foldwise.options.common import FeatureOptions

Once = Callable[..., Any]  # `once(work, *inputs)` is `work(*inputs)`, unless another encoder has just done that


@dataclass(frozen=True)
class Occasion:
    """What an encoder is chosen by."""

    options: FeatureOptions
    preprocessing: Preprocessing
    samples: int
    weights: Weights
    are_tiles: bool = False

    @property
    def are_crops(self) -> bool:
        return self.preprocessing.kind == "volume" and not self.preprocessing.slabs


@dataclass(frozen=True)
class Opening:
    """What an encoder is opened from."""

    pin: Pin
    preprocessing: Preprocessing
    network: FrozenNetwork | None  # None with --backbone pixels
    folder: str | None  # of weights, if the user names one or the model brings one


class Encoder(ABC):
    name: ClassVar[str]  # of its block
    reason: ClassVar[str] = ""  # why it is used, for the plan
    looks_closer: ClassVar[bool] = False  # it reads the pin's window, and not the whole picture

    @classmethod
    def choose(cls, pin: Pin, occasion: Occasion) -> Pin:
        """`pin`, with this encoder switched on if it suits the occasion."""
        return pin

    @classmethod
    @abstractmethod
    def open(cls, opening: Opening) -> "Encoder | None":
        """None if the pin does not ask for it."""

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
