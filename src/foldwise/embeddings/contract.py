"""What the rest of foldwise asks of a frozen backbone."""

from dataclasses import asdict, dataclass
from typing import Any, Protocol

from foldwise.core.arrays import Floats, Pixels
from foldwise.core.onnx_graph import Graph
from foldwise.core.preprocessing import Preprocessing


@dataclass(frozen=True)
class Pin:
    """All that decides the features of given pixels. It is stored with the model."""

    name: str
    sha256: str | None = None  # of the weights
    precision: str = "float32"
    mirrored: bool = False  # the plain features are followed by their mean over mirror images

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class Backbone(Protocol):
    @property
    def pin(self) -> Pin: ...

    @property
    def preprocessing(self) -> Preprocessing: ...

    @property
    def can_use_gpu(self) -> bool: ...

    def features(self, pixels: Pixels) -> Floats:
        """From (samples, views, height, width, channels) to float32 (samples, features)."""

    def covered_features(self, views: Pixels) -> tuple[Floats, Floats]:
        """One sample's features; and, as (views, windows, features), those with one of `covering.windows` blanked."""

    def add_to_graph(self, graph: Graph, pixels: str) -> str:
        """`features`, as nodes of an ONNX graph that read float pixels."""
