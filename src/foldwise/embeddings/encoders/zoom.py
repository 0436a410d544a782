"""The backbone's second look, at one window of every picture, enlarged."""

from dataclasses import replace
from operator import call
from typing import Any

import numpy as np

from foldwise.arrays import Floats, Pixels
from foldwise.data.dataset import Dataset
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.blocks import CLOSER, CLOSER_LAYOUT, TWO_SCALES
from foldwise.embeddings.config import BackboneConfig
from foldwise.embeddings.contract import Encoder, Occasion, Once, Opening
from foldwise.embeddings.encoders.pooled import PooledFeatures
from foldwise.embeddings.encoders.tokens import SpatialGrid
from foldwise.embeddings.frozen import FrozenNetwork
from foldwise.embeddings.occlusion import WINDOWS_A_SIDE, in_whole
from foldwise.embeddings.resampling import Resampling
from foldwise.graphs import Graph
from foldwise.options.common import EFFORTS, EffortPreset
from foldwise.words import later

FEWEST_SAMPLES = 100
MOST_DETAIL = 3  # times the side that the network sees
MIDDLE = (1 / 6, 5 / 6) * 2


class TwoScales(PooledFeatures):
    """Their mean depends less on how large the subject happens to be than either does."""

    name = TWO_SCALES
    reason = later("The middle of each picture is seen again, enlarged, and kept if that helps in training.")

    @classmethod
    def choose(cls, config: BackboneConfig, occasion: Occasion) -> BackboneConfig:
        suits = occasion.are_whole and occasion.preprocessing.views == 1 and occasion.samples >= FEWEST_SAMPLES
        return replace(config, two_scales=suits and occasion.options.effort_preset.two_scales)

    @classmethod
    def open(cls, opening: Opening) -> Encoder | None:
        return cls(opening.network) if opening.network and opening.config.two_scales else None

    def features(self, pixels: Pixels, once: Once = call) -> Floats:
        return (super().features(pixels, once) + super().features(self._middle(pixels))) / 2

    def covered_features(self, views: Pixels) -> tuple[Floats, Floats]:
        whole, covered = super().covered_features(views)
        middle, own = super().covered_features(self._middle(views))
        changes = in_whole((own - middle).reshape(len(views), WINDOWS_A_SIDE, WINDOWS_A_SIDE, -1), MIDDLE)
        return (whole + middle) / 2, (covered + middle + changes.reshape(own.shape)) / 2

    def add_to_graph(self, graph: Graph, pixels: str, once: Once = call) -> str:
        middle = super().add_to_graph(graph, self._middle.add_to_graph(graph, pixels))
        return graph.op("Mean", super().add_to_graph(graph, pixels, once), middle)

    @property
    def _middle(self) -> Resampling:
        return Resampling(self.network.preprocessing.size, self.network.preprocessing.size, MIDDLE)


class CloserFeatures(PooledFeatures):
    name = CLOSER
    looks_closer = True

    @property
    def key(self) -> Any:
        return super().key, self.network.config.closer


class CloserLayout(SpatialGrid):
    name = CLOSER_LAYOUT
    looks_closer = True

    @property
    def key(self) -> Any:
        return super().key, self.network.config.closer


def closer_encoders(network: FrozenNetwork) -> tuple[Encoder, ...]:
    """They share one pass, without a stored model's mirror images."""
    once = replace(network, config=replace(network.config, mirrored=False, patch_grid=()))
    return CloserFeatures(once), CloserLayout(once)


def with_detail(
    config: BackboneConfig, plan: Preprocessing, dataset: Dataset, preset: EffortPreset
) -> tuple[BackboneConfig, Preprocessing]:
    """Where a second look may follow, pictures are prepared with more pixels than the network sees of them at once."""
    layout = dataset.layout
    is_plain = not (layout.has_cases or layout.has_regions or layout.tile or dataset.are_crops)
    if not config.layout_grid or plan.views > 1 or len(dataset) < FEWEST_SAMPLES or not is_plain:
        return config, plan
    usual = np.median([np.prod(it.header.shape) for it in dataset.sources])
    detail = int(np.clip(np.sqrt(usual / np.prod(plan.size)), 1, MOST_DETAIL))
    # A fine-tuned network has a window of its own, and the two together would predict too slowly.
    if plan.kind != "image" or detail < (EFFORTS["normal"] if config.tuned_size else preset).least_detail:
        return config, plan
    return replace(config, look_size=plan.size), replace(plan, size=tuple(detail * it for it in plan.size))
