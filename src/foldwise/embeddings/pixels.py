from operator import call

import numpy as np

from foldwise.arrays import Floats, Pixels
from foldwise.data.preprocessing import InputNeeds
from foldwise.embeddings.blocks import MAIN
from foldwise.embeddings.covering import covered_pixels, one_view_covered
from foldwise.embeddings.encoder import Encoder, Once, Opening
from foldwise.embeddings.onnx_graph import Graph

PIXELS = "pixels"
PIXEL_NEEDS = InputNeeds(max_pixels=24 * 24)


class PixelFeatures(Encoder):
    """The shrunken picture itself. It needs no weights, and serves images too small for a pretrained network."""

    name = MAIN

    @classmethod
    def open(cls, opening: Opening) -> Encoder | None:
        return None if opening.network else cls()

    def features(self, pixels: Pixels, once: Once = call) -> Floats:
        return pixels.reshape(len(pixels), -1).astype(np.float32) / 255

    def covered_features(self, views: Pixels) -> tuple[Floats, Floats]:
        scaled = views.astype(np.float32) / 255
        return one_view_covered(scaled, np.stack([covered_pixels(view) for view in scaled]))

    def add_to_graph(self, graph: Graph, pixels: str, once: Once = call) -> str:
        return graph.op("Div", graph.op("Flatten", pixels), 255.0)
