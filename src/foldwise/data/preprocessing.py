"""How a scan becomes a model's input. It is stored with the model, so every field is plain JSON."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from foldwise.data.scan import Kind
from foldwise.jobs.formats import with_tuples

Intensity = Literal["8-bit", "window", "percentiles", "viewer", "channels"]
Window = tuple[float, float]  # the values that become 0 and 255
REVISION = 2


@dataclass(frozen=True)
class Preprocessing:
    """`data.prepare` turns a scan into uint8 of shape (views, *size, channels).

    A picture has one view. A volume has several plane views when `size` has two sides, and one view when it has three.
    With separate channels, these views come once for a blend of the channels, and once more for each channel.
    """

    kind: Kind
    size: tuple[int, ...]
    channels: int
    intensity: Intensity = "8-bit"
    window: Window | None = None  # under "viewer", for the samples that bring none
    field_of_view: tuple[float, ...] | None = None  # volumes: millimetres along each axis, about the centre
    views: int = 1
    planes: tuple[int, ...] = (1, 1, 1)  # volumes seen as planes: how many across each axis
    slabs: bool = False  # the planes are slabs that cover the whole volume, and not cuts near its centre
    spacing: tuple[float, ...] | None = None  # volumes: the typical voxel. None: lengths are counted in voxels
    deep: bool = False  # the training data had more than 8 bits, and `window` is on its scale
    revision: int = 1  # of the rules for reading. Models of formats 1 and 2 state none, and keep the first
    separate_channels: int = 0  # how many, unless the samples are grey or colour
    channel_windows: tuple[Window | None, ...] = ()  # under "channels". None: each sample's own percentiles
    deep_white: float | None = 65535.0  # for 16-bit samples under an 8-bit rule. None: they share no scale

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Preprocessing":
        return cls(**with_tuples(stored))


@dataclass(frozen=True)
class InputNeeds:
    """What a backbone or network asks of its input. `data.plan_preprocessing` settles the rest from the data."""

    size: tuple[int, ...] | None = None  # exactly this; otherwise the data's own shape, within the bounds below
    max_pixels: int = 224 * 224  # voxels, when `spatial_dims` is 3
    min_pixels: int = 0  # smaller data is enlarged to this
    multiple: int = 1  # of each side
    spatial_dims: int = 2
    channels: int | None = None  # None: 1 if every sample is grey, otherwise 3
