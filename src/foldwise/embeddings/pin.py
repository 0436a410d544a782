from dataclasses import asdict, dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Pin:
    """All that decides the features of given pixels. It is stored with the model."""

    name: str
    sha256: str | None = None  # of the weights
    precision: str = "float32"
    mirrored: bool = False  # the plain features are followed by their mean over mirror images
    patch_side: int | None = None  # in pixels, where it is not the network's own
    blocks: int | None = None  # of a transformer that is not run to its end
    patch_grid: tuple[int, ...] = ()  # the rows and columns of tokens that are kept unpooled
    layout_grid: tuple[int, ...] = ()  # the same for one middle layer
    tuned_size: tuple[int, ...] = ()  # of the pixels that are kept for fine-tuning
    look_size: tuple[int, ...] = ()  # what the network sees at once, where pictures are prepared for a second look
    closer: tuple[float, ...] = ()  # the window of that look
    radial: bool = False
    spots: bool = False
    second: "Pin | None" = None
    repository: str | None = None  # on the hub, if the weights came from there
    settings: dict[str, Any] = field(default_factory=dict, hash=False)  # those of config.json that change features

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Pin":
        pin, second = cls(**stored), stored.get("second")
        grids: dict[str, Any] = {name: tuple(it) for name, it in stored.items() if isinstance(it, list)}
        return replace(pin, **grids, second=cls.from_json(second) if second else None)
