"""Choosing a backbone for a data set, and opening a stored model's again."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from foldwise.data import plan_preprocessing
from foldwise.data.dataset import Dataset
from foldwise.data.preprocessing import InputNeeds, Preprocessing
from foldwise.data.windows import are_grey
from foldwise.embeddings.blocks import TWO_SCALES
from foldwise.embeddings.contract import Backbone, BackboneConfig, Encoder, Occasion, Opening
from foldwise.embeddings.encoders.pixels import PIXEL_NEEDS, PIXELS, PixelFeatures, TuningPixels
from foldwise.embeddings.encoders.pooled import ChannelFeatures, PooledFeatures, SecondFeatures
from foldwise.embeddings.encoders.radial import RadialProfile
from foldwise.embeddings.encoders.spots import Spots
from foldwise.embeddings.encoders.tokens import Patches, SpatialGrid
from foldwise.embeddings.encoders.zoom import TwoScales, closer_encoders, with_detail
from foldwise.embeddings.frozen import FrozenNetwork, finds_gpu
from foldwise.embeddings.resampling import Window
from foldwise.embeddings.weights import Weights, find_pinned_weights, find_weights
from foldwise.errors import FoldwiseError
from foldwise.extras import require_torch
from foldwise.options.common import DEFAULT_BACKBONE, FeatureOptions
from foldwise.words import later

POOLED: tuple[type[Encoder], ...] = (PixelFeatures, PooledFeatures, ChannelFeatures)
ENCODERS: tuple[type[Encoder], ...] = (
    *POOLED,
    SpatialGrid,
    TwoScales,
    Patches,
    SecondFeatures,
    RadialProfile,
    Spots,
    TuningPixels,
)

GREY_BLOCKS = 8  # of the default backbone's 12: the last ones add little, except for colour pictures
MANY_PICTURES = 500  # or planes. With fewer, stopping early would save only seconds


def choose_backbone(
    dataset: Dataset,
    options: FeatureOptions,
    window: tuple[float, ...],
    *,
    may_look_closer: bool = True,
    may_stop_early: bool = True,
) -> tuple[Backbone, dict[str, str]]:
    """The backbone with its preprocessing, and the reason for each choice."""
    if options.backbone == PIXELS:
        preprocessing, reasons = plan_preprocessing(dataset, PIXEL_NEEDS, window)
        reasons["backbone"] = later("The shrunken pixels serve as features.")
        return reopen_backbone(BackboneConfig(PIXELS), preprocessing, None, options.device), reasons
    if options.effort_preset.trains_networks:
        require_torch(f"--effort {options.effort}")
    named = str(options.backbone or DEFAULT_BACKBONE)
    weights = find_weights(named)
    config = weights.config(_precision(weights, options))
    preprocessing, reasons = plan_preprocessing(dataset, _needs(weights, options), window)
    is_worth_it = len(dataset) * preprocessing.views >= MANY_PICTURES
    if may_stop_early and is_worth_it and config.name == DEFAULT_BACKBONE and are_grey(dataset.sources):
        config = replace(config, blocks=GREY_BLOCKS)
    are_tiles = dataset.are_crops and dataset.layout.tile is not None
    are_whole = may_look_closer and not (dataset.are_crops or dataset.layout.has_cases)
    occasion = Occasion(options, preprocessing, len(dataset), weights, are_tiles, are_whole)
    for kind in POOLED if dataset.target.is_drawn else ENCODERS:  # an outliner reads tokens of its own
        config = kind.choose(config, occasion)
    config, detailed = (
        with_detail(config, preprocessing, dataset, options.effort_preset)
        if may_look_closer
        else (config, preprocessing)
    )
    if detailed != preprocessing:
        more = later(
            "{reason} More pixels are kept, so that the default model can look closer where the signal is.",
            reason=reasons["size"],
        )
        reasons["size"] = more
    backbone = _open(config, detailed, weights, named, options.device)
    return backbone, reasons | _reasons(backbone, options)


def reopen_backbone(config: BackboneConfig, preprocessing: Preprocessing, folder: str | None, device: str) -> Backbone:
    if config.sha256 is None:
        return _open(config, preprocessing, None, folder, device)
    if device not in ("auto", "cpu"):
        require_torch(f"--device {device}")
    return _open(config, preprocessing, find_pinned_weights(config, folder), folder, device)


def looking_closer(backbone: Backbone, window: Window) -> Backbone:
    config, main = replace(backbone.config, closer=window), backbone.encoders[0]
    assert isinstance(main, PooledFeatures)
    return replace(
        backbone, config=config, encoders=backbone.encoders + closer_encoders(replace(main.network, config=config))
    )


def without_idle_passes(backbone: Backbone, read: Collection[str]) -> Backbone:
    """Predicting should not wait for a pass of the network whose block no head reads."""
    if TWO_SCALES in read:
        return backbone
    encoders = tuple(it for it in backbone.encoders if it.name != TWO_SCALES)
    return replace(backbone, config=replace(backbone.config, two_scales=False), encoders=encoders)


def bundle_weights(backbone: Backbone, folder: Path) -> None:
    for encoder in backbone.encoders:
        encoder.bundle(folder)


def _open(
    config: BackboneConfig, preprocessing: Preprocessing, weights: Weights | None, folder: str | None, device: str
) -> Backbone:
    seen = replace(preprocessing, size=config.look_size or preprocessing.size)
    opening = Opening(config, seen, FrozenNetwork(config, seen, weights, device) if weights else None, folder)
    backbone = Backbone(config, preprocessing, tuple(it for kind in ENCODERS if (it := kind.open(opening))))
    return looking_closer(backbone, config.closer) if config.closer else backbone


def _reasons(backbone: Backbone, options: FeatureOptions) -> dict[str, str]:
    config, by_default = backbone.config, later("DINOv2's features carry over well to medical images.")
    reasons = {
        "backbone": later("It was named with --backbone.") if options.backbone else by_default,
        "precision": later("int8 is faster on a processor.")
        if config.precision == "int8"
        else later("The weights are used unrounded."),
    }
    if config.blocks:
        reasons["blocks"] = later("Its later blocks add little for grey pictures, so they are left out to save time.")
    return reasons | {it.name: it.reason for it in backbone.encoders if it.reason}


def _needs(weights: Weights, options: FeatureOptions) -> InputNeeds:
    timm_config, patch_side = weights.timm_config, weights.architecture.patch_side
    if timm_config.get("fixed_input_size") and not patch_side:
        return InputNeeds(size=tuple(timm_config["input_size"][1:]), channels=3)
    smallest, largest = options.effort_preset.sides
    return InputNeeds(
        max_pixels=largest**2,
        min_pixels=smallest**2,
        multiple=patch_side or 16,
        channels=3,
    )


def _precision(weights: Weights, options: FeatureOptions) -> str:
    if options.precision == "int8" and not weights.architecture.int8:
        raise FoldwiseError(
            f"--precision int8 is for DINOv2 backbones as they are published, and {weights.name} is not one. "
            "Leave it out."
        )
    # What runs without torch must give the same with it, so it does not look for a GPU unasked.
    on_gpu = options.device != "auto" and finds_gpu(options.device)
    if options.precision != "auto":
        return options.precision
    return "int8" if weights.architecture.int8 and not on_gpu else "float32"
