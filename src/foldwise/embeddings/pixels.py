from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats, Pixels
from foldwise.core.onnx_graph import Graph
from foldwise.core.preprocessing import InputNeeds, Preprocessing
from foldwise.embeddings.contract import Pin
from foldwise.embeddings.covering import windows

PIXELS = "pixels"
PIXEL_NEEDS = InputNeeds(max_pixels=24 * 24)


@dataclass(frozen=True)
class PixelBackbone:
    """The shrunken picture itself. It needs no weights, and serves images too small for a pretrained network."""

    preprocessing: Preprocessing
    pin: Pin = Pin(PIXELS)  # noqa: RUF009
    can_use_gpu: bool = False

    def features(self, pixels: Pixels) -> Floats:
        return pixels.reshape(len(pixels), -1).astype(np.float32) / 255

    def covered_features(self, views: Pixels) -> tuple[Floats, Floats]:
        cover, whole = windows(*views.shape[1:3])[..., None], views.astype(np.float32) / 255
        covered = np.tile(whole, (len(views), len(cover), 1, 1, 1, 1))
        for index, view in enumerate(whole):
            covered[index, :, index] = view + cover * (np.median(view, axis=(0, 1)) - view)
        return whole.ravel(), covered.reshape(len(views), len(cover), -1)

    def add_to_graph(self, graph: Graph, pixels: str) -> str:
        return graph.op("Div", graph.op("Flatten", pixels), 255.0)
