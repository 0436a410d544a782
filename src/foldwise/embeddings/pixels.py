from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Pixels
from foldwise.data.preprocessing import InputNeeds, Preprocessing
from foldwise.embeddings.blocks import MAIN, Blocks
from foldwise.embeddings.contract import Pin
from foldwise.embeddings.covering import covered_pixels, one_view_covered
from foldwise.embeddings.onnx_graph import Graph

PIXELS = "pixels"
PIXEL_NEEDS = InputNeeds(max_pixels=24 * 24)


@dataclass(frozen=True)
class PixelBackbone:
    """The shrunken picture itself. It needs no weights, and serves images too small for a pretrained network."""

    preprocessing: Preprocessing
    pin: Pin = Pin(PIXELS)  # noqa: RUF009
    can_use_gpu: bool = False

    def features(self, pixels: Pixels) -> Blocks:
        return {MAIN: pixels.reshape(len(pixels), -1).astype(np.float32) / 255}

    def covered_features(self, views: Pixels) -> tuple[Blocks, Blocks]:
        scaled = views.astype(np.float32) / 255
        whole, covered = one_view_covered(scaled, np.stack([covered_pixels(view) for view in scaled]))
        return {MAIN: whole}, {MAIN: covered}

    def add_to_graph(self, graph: Graph, pixels: str) -> dict[str, str]:
        return {MAIN: graph.op("Div", graph.op("Flatten", pixels), 255.0)}
