"""Choosing a backbone for a data set, and opening a stored model's again."""

import re

from foldwise.core.dataset import Dataset
from foldwise.core.errors import FoldwiseError
from foldwise.core.options import DEFAULT_BACKBONE, FeatureOptions
from foldwise.core.preprocessing import InputNeeds, Preprocessing
from foldwise.data import plan_preprocessing
from foldwise.embeddings.contract import Backbone, Pin
from foldwise.embeddings.pixels import PIXEL_NEEDS, PIXELS, PixelBackbone
from foldwise.embeddings.weights import Weights, find_pinned_weights, find_weights

# The sides of the smallest and the largest input, for square pictures.
SIDES = {"fast": (84, 112), "normal": (140, 196), "high": (140, 280)}
HIGH_ZOOM = 1.25  # smaller patches of the same picture hold finer detail
LARGER_BACKBONE = "vit_base_patch14_dinov2.lvd142m"


def choose_backbone(
    dataset: Dataset, options: FeatureOptions, window: tuple[float, ...]
) -> tuple[Backbone, dict[str, str]]:
    """The backbone with its preprocessing, and the reason for each choice."""
    if options.backbone == PIXELS:
        preprocessing, reasons = plan_preprocessing(dataset, PIXEL_NEEDS, window)
        return PixelBackbone(preprocessing), reasons | {"backbone": "The shrunken pixels serve as features."}
    from foldwise.embeddings.pretrained import PretrainedBackbone  # torch takes seconds to load

    # A volume's planes gain from a larger network, and pictures from more pixels.
    larger = options.effort == "high" and dataset.sources[0].header.kind == "volume"
    weights = find_weights(str(options.backbone or (LARGER_BACKBONE if larger else DEFAULT_BACKBONE)))
    precision = _precision(weights, options)
    preprocessing, reasons = plan_preprocessing(dataset, _needs(weights, options), window)
    reasons["backbone"] = (
        "It was named with --backbone." if options.backbone else "DINOv2's features carry over well to medical images."
    )
    reasons["precision"] = (
        "int8 is faster on a processor." if precision == "int8" else "The weights are used unrounded."
    )
    # They triple the time, which pays on a crop's small planes and hardly on pictures.
    mirrored = options.effort != "fast" and preprocessing.kind == "volume" and not preprocessing.slabs
    if mirrored:
        reasons["mirror images"] = "Features are averaged over them where held-out training groups show that it helps."
    return PretrainedBackbone(preprocessing, weights, precision, options.device, mirrored), reasons


def reopen_backbone(pin: Pin, preprocessing: Preprocessing, folder: str | None, device: str) -> Backbone:
    if pin.sha256 is None:
        return PixelBackbone(preprocessing)
    from foldwise.embeddings.pretrained import PretrainedBackbone

    weights = find_pinned_weights(pin.name, pin.sha256, folder)
    return PretrainedBackbone(preprocessing, weights, pin.precision, device, pin.mirrored)


def _needs(weights: Weights, options: FeatureOptions) -> InputNeeds:
    config = weights.config
    patch = re.match(r"vit_.*patch(\d+)", config["architecture"])
    if config.get("fixed_input_size") and not patch:
        return InputNeeds(size=tuple(config["input_size"][1:]), channels=3)
    smallest, largest = SIDES[options.effort]
    return InputNeeds(
        max_pixels=largest**2,
        min_pixels=smallest**2,
        zoom=HIGH_ZOOM if options.effort == "high" else 1.0,
        multiple=int(patch[1]) if patch else 16,
        channels=3,
    )


def _precision(weights: Weights, options: FeatureOptions) -> str:
    from foldwise.embeddings.int8 import supports_int8
    from foldwise.training.devices import pick_device

    possible, on_processor = supports_int8(weights.config["architecture"]), pick_device(options.device).type == "cpu"
    if options.precision == "int8" and not possible:
        raise FoldwiseError(f"--precision int8 is for DINOv2 backbones, and {weights.name} is not one. Leave it out.")
    if options.precision != "auto":
        return options.precision
    return "int8" if possible and on_processor else "float32"
