"""What identifies a backbone: its architecture, its weights and how it was run."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from foldwise.options.common import DEFAULT_BACKBONE

SECOND_BACKBONE = "vit_small_patch16_224.dino"
RESNET = "resnet18.tv_in1k"
# The commit of each on the hub, so that a later upload changes no one's results.
REVISIONS = {
    DEFAULT_BACKBONE: "4610ca143709d58a633b6397a74412c2c3842454",
    SECOND_BACKBONE: "10e440b8a34dfd657a90f2fcaa988c6b6a2f0da4",
    RESNET: "bbd144b3e5565108aad885f145491d11bc6ce807",
}


@dataclass(frozen=True)
class BackboneConfig:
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
    two_scales: bool = False
    radial: bool = False
    spots: bool = False
    second: "BackboneConfig | None" = None
    repository: str | None = None  # on the hub, if the weights came from there
    settings: dict[str, Any] = field(default_factory=dict, hash=False)  # those of config.json that change features

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "BackboneConfig":
        config, second = cls(**stored), stored.get("second")
        grids: dict[str, Any] = {name: tuple(it) for name, it in stored.items() if isinstance(it, list)}
        return replace(config, **grids, second=cls.from_json(second) if second else None)


@dataclass(frozen=True)
class Architecture:
    patch_side: int | None = None  # of a transformer that takes any whole number of patches
    heads: int | None = None  # known only for the transformers whose graph foldwise writes itself
    registers: bool = False  # further tokens follow the class token, and only the patches have positions
    int8: bool = False  # it is offered in int8


# By timm's name. Any other is built by timm, and needs torch.
ARCHITECTURES = {
    "vit_small_patch14_dinov2": Architecture(14, heads=6, int8=True),
    "vit_base_patch14_dinov2": Architecture(14, heads=12, int8=True),
    "vit_large_patch14_dinov2": Architecture(14, heads=16, int8=True),
    "vit_small_patch14_reg4_dinov2": Architecture(14, heads=6, registers=True, int8=True),
    "vit_base_patch14_reg4_dinov2": Architecture(14, heads=12, registers=True, int8=True),
    "vit_large_patch14_reg4_dinov2": Architecture(14, heads=16, registers=True, int8=True),
    "vit_small_patch16_224": Architecture(16, heads=6),
}
