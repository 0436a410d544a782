"""What foldwise knows of a backbone, as data."""

from dataclasses import dataclass

from foldwise.options.common import DEFAULT_BACKBONE

SECOND_BACKBONE = "vit_small_patch16_224.dino"
# The commit of each on the hub, so that a later upload changes no one's results.
REVISIONS = {
    DEFAULT_BACKBONE: "4610ca143709d58a633b6397a74412c2c3842454",
    SECOND_BACKBONE: "10e440b8a34dfd657a90f2fcaa988c6b6a2f0da4",
}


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
