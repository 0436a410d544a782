"""The backbone's second look, at one window of every picture, enlarged."""

from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.data.dataset import Dataset
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.blocks import CLOSER, CLOSER_LAYOUT
from foldwise.embeddings.config import BackboneConfig
from foldwise.embeddings.contract import Encoder
from foldwise.embeddings.encoders.pooled import PooledFeatures
from foldwise.embeddings.encoders.tokens import SpatialGrid
from foldwise.embeddings.frozen import FrozenNetwork
from foldwise.options.common import EFFORTS, EffortPreset

FEWEST_SAMPLES = 100
MOST_DETAIL = 3  # times the side that the network sees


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
