"""What the rest of foldwise asks of a frozen backbone."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol

from foldwise.arrays import Pixels
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.blocks import Blocks
from foldwise.embeddings.onnx_graph import Graph


@dataclass(frozen=True)
class Pin:
    """All that decides the features of given pixels. It is stored with the model."""

    name: str
    sha256: str | None = None  # of the weights
    precision: str = "float32"
    mirrored: bool = False  # the plain features are followed by their mean over mirror images
    patch_side: int | None = None  # in pixels, where it is not the network's own
    patch_grid: tuple[int, ...] = ()  # the rows and columns of tokens that are kept unpooled
    radial: bool = False
    second: "Pin | None" = None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Pin":
        pin, second = cls(**stored), stored.get("second")
        return replace(pin, patch_grid=tuple(pin.patch_grid), second=cls.from_json(second) if second else None)


class Backbone(Protocol):
    @property
    def pin(self) -> Pin: ...

    @property
    def preprocessing(self) -> Preprocessing: ...

    @property
    def can_use_gpu(self) -> bool: ...

    def features(self, pixels: Pixels) -> Blocks:
        """From (samples, views, height, width, channels) to blocks with one row a sample."""

    def covered_features(self, views: Pixels) -> tuple[Blocks, Blocks]:
        """One sample's blocks; and its pooled ones as (views, windows, features), with a `covering.windows` blanked."""

    def add_to_graph(self, graph: Graph, pixels: str) -> dict[str, str]:
        """`features`, as nodes of an ONNX graph that read float pixels."""
