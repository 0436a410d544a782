"""Choosing a backbone for a data set, and opening a stored model's again."""

import re
from pathlib import Path

from foldwise.data import plan_preprocessing
from foldwise.data.dataset import Dataset
from foldwise.data.preprocessing import InputNeeds, Preprocessing
from foldwise.embeddings.blocks import PATCHES, RADIAL, SECOND
from foldwise.embeddings.contract import Backbone, Pin
from foldwise.embeddings.joined import JoinedBackbone
from foldwise.embeddings.pixels import PIXEL_NEEDS, PIXELS, PixelBackbone
from foldwise.embeddings.weights import (
    SECOND_BACKBONE,
    SECOND_FOLDER,
    Weights,
    find_pinned_weights,
    find_weights,
    second_folder,
)
from foldwise.errors import FoldwiseError
from foldwise.options.common import DEFAULT_BACKBONE, FeatureOptions

# The sides of the smallest and the largest input, for square pictures.
SIDES = {"fast": (84, 112), "normal": (140, 196), "high": (140, 280)}
HIGH_ZOOM = 1.25  # smaller patches of the same picture hold finer detail
PATCHES_IN_ALL = 500_000  # about a gigabyte, and half a minute of training in each fold

REASONS = {
    "mirror images": "Features are averaged over them where held-out training groups show that it helps.",
    SECOND: "A network that was trained otherwise makes other mistakes.",
    RADIAL: "It measures the size, density and margin of the finding in the centre.",
    PATCHES: "A small network learns which of them to attend to, so that a small sign is not diluted.",
}


def choose_backbone(
    dataset: Dataset, options: FeatureOptions, window: tuple[float, ...]
) -> tuple[Backbone, dict[str, str]]:
    """The backbone with its preprocessing, and the reason for each choice."""
    if options.backbone == PIXELS:
        preprocessing, reasons = plan_preprocessing(dataset, PIXEL_NEEDS, window)
        return PixelBackbone(preprocessing), reasons | {"backbone": "The shrunken pixels serve as features."}
    from foldwise.embeddings.pretrained import PretrainedBackbone  # torch takes seconds to load

    weights = find_weights(str(options.backbone or DEFAULT_BACKBONE))
    precision, patch_side, high = _precision(weights, options), _patch_side(weights), options.effort == "high"
    preprocessing, reasons = plan_preprocessing(dataset, _needs(weights, options), window)
    reasons["backbone"] = (
        "It was named with --backbone." if options.backbone else "DINOv2's features carry over well to medical images."
    )
    reasons["precision"] = (
        "int8 is faster on a processor." if precision == "int8" else "The weights are used unrounded."
    )
    are_crops = preprocessing.kind == "volume" and not preprocessing.slabs
    # They triple the time, which a crop's small planes can afford.
    mirrored = high or (are_crops and options.effort == "normal")
    grid = _patch_grid(preprocessing, patch_side, len(dataset)) if high and patch_side else ()
    first = PretrainedBackbone(preprocessing, weights, precision, options.device, mirrored, patch_grid=grid)
    second = None
    if high and (other := _second_weights(weights, options.backbone and str(options.backbone))):
        second = PretrainedBackbone(preprocessing, other, precision, options.device, patch_side=patch_side)
    used = {"mirror images": mirrored, SECOND: second, RADIAL: are_crops, PATCHES: grid}
    return _joined(first, second, are_crops), reasons | {name: REASONS[name] for name, it in used.items() if it}


def reopen_backbone(pin: Pin, preprocessing: Preprocessing, folder: str | None, device: str) -> Backbone:
    if pin.sha256 is None:
        return PixelBackbone(preprocessing)
    from foldwise.embeddings.pretrained import PretrainedBackbone

    weights = find_pinned_weights(pin.name, pin.sha256, folder)
    first = PretrainedBackbone.pinned(pin, preprocessing, weights, device)
    second = reopen_backbone(pin.second, preprocessing, second_folder(folder), device) if pin.second else None
    return _joined(first, second, pin.radial)


def bundle_weights(backbone: Backbone, folder: Path) -> None:
    if isinstance(backbone, JoinedBackbone):
        bundle_weights(backbone.first, folder)
        if backbone.second:
            bundle_weights(backbone.second, folder / SECOND_FOLDER)
    elif weights := getattr(backbone, "weights", None):
        weights.copy_to(folder)


def _joined(first: Backbone, second: Backbone | None, radial: bool) -> Backbone:
    return JoinedBackbone(first, second, radial) if second or radial else first


def _second_weights(first: Weights, named: str | None) -> Weights | None:
    """Only the default has a second. One in a folder, as for a machine with no network, brings its own or has none."""
    if first.name != DEFAULT_BACKBONE:
        return None
    if named is None or not Path(named).expanduser().is_dir():
        return find_weights(SECOND_BACKBONE)
    if (folder := second_folder(named)) is None:
        return None
    if (weights := find_weights(folder)).name != SECOND_BACKBONE:
        raise FoldwiseError(f"{folder}: this holds {weights.name}. Put {SECOND_BACKBONE} there, or remove the folder.")
    return weights


def _patch_side(weights: Weights) -> int | None:
    patch = re.match(r"vit_.*patch(\d+)", weights.config["architecture"])
    return int(patch[1]) if patch else None


def _patch_grid(preprocessing: Preprocessing, patch_side: int, samples: int) -> tuple[int, ...]:
    """The network's own grid, or a coarser one for a large data set. Empty when too coarse to show where a sign is."""
    rows, columns = (side // patch_side for side in preprocessing.size)
    shrink = min(1.0, (PATCHES_IN_ALL / (samples * preprocessing.views * rows * columns)) ** 0.5)
    grid = max(1, int(rows * shrink)), max(1, int(columns * shrink))
    return grid if max(grid) > 2 else ()


def _needs(weights: Weights, options: FeatureOptions) -> InputNeeds:
    config, patch_side = weights.config, _patch_side(weights)
    if config.get("fixed_input_size") and not patch_side:
        return InputNeeds(size=tuple(config["input_size"][1:]), channels=3)
    smallest, largest = SIDES[options.effort]
    return InputNeeds(
        max_pixels=largest**2,
        min_pixels=smallest**2,
        zoom=HIGH_ZOOM if options.effort == "high" else 1.0,
        multiple=patch_side or 16,
        channels=3,
    )


def _precision(weights: Weights, options: FeatureOptions) -> str:
    from foldwise.embeddings.int8 import supports_int8
    from foldwise.networks.training.devices import pick_device

    possible, on_processor = supports_int8(weights.config["architecture"]), pick_device(options.device).type == "cpu"
    if options.precision == "int8" and not possible:
        raise FoldwiseError(f"--precision int8 is for DINOv2 backbones, and {weights.name} is not one. Leave it out.")
    if options.precision != "auto":
        return options.precision
    return "int8" if possible and on_processor else "float32"
