"""How a scan becomes a model's input. It is stored with the model, so every field is plain JSON."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from foldwise.data.dataset import Kind


@dataclass(frozen=True)
class Preprocessing:
    """`data.prepare` turns a scan into uint8 of shape (views, *size, channels).

    A picture has one view. A volume has several plane views when `size` has two sides, and one view when it has three.
    """

    kind: Kind
    size: tuple[int, ...]
    channels: int
    intensity: Literal["8-bit", "window", "percentiles"] = "8-bit"
    window: tuple[float, float] | None = None  # the values that become 0 and 255
    field_of_view: tuple[float, ...] | None = None  # volumes: millimetres along each axis, about the centre
    views: int = 1
    planes: tuple[int, ...] = (1, 1, 1)  # volumes seen as planes: how many across each axis; `views` is their sum
    slabs: bool = False  # the planes are slabs that cover the whole volume, and not cuts near its centre
    spacing: tuple[float, ...] | None = None  # volumes: the typical voxel. None: lengths are counted in voxels
    deep: bool = False  # the training data had more than 8 bits, and `window` is on its scale

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Preprocessing":
        fields: dict[str, Any] = {name: tuple(it) if isinstance(it, list) else it for name, it in stored.items()}
        return cls(**fields)


@dataclass(frozen=True)
class InputNeeds:
    """What a backbone or network asks of its input. `data.plan_preprocessing` settles the rest from the data."""

    size: tuple[int, ...] | None = None  # exactly this; otherwise the data's own shape, within the bounds below
    max_pixels: int = 224 * 224  # voxels, when `spatial_dims` is 3
    min_pixels: int = 0  # smaller data is enlarged to this
    zoom: float = 1.0  # within those bounds, pictures are enlarged by this much
    multiple: int = 1  # of each side
    spatial_dims: int = 2
    channels: int | None = None  # None: 1 if every sample is grey, otherwise 3
