"""A ResNet of basic blocks as nodes of an ONNX graph, so that it runs without torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.graphs import Graph


def add_resnet(graph: Graph, images: str, tensors: Mapping[str, Array], timm_config: Mapping[str, Any]) -> str:
    """From float (images, height, width, 3), 0 to 255, to the maps of the last stage in `tensors`."""
    mean, deviation = (255 * np.float32(timm_config[it]).reshape(3, 1, 1) for it in ("mean", "std"))
    op, writer = graph.op, _Writer(graph, tensors)
    maps = op("Div", op("Sub", op("Transpose", images, perm=[0, 3, 1, 2]), mean), deviation)
    maps = op("Relu", writer.convolve(maps, "conv1", "bn1", stride=2))
    maps = op("MaxPool", maps, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in takewhile(lambda it: f"layer{it}.0.conv1.weight" in tensors, count(1)):
        for block in takewhile(lambda it: f"{it}.conv1.weight" in tensors, (f"layer{stage}.{it}" for it in count())):
            maps = writer.block(maps, block, stride=2 if stage > 1 and block.endswith(".0") else 1)
    return maps


@dataclass(frozen=True)
class _Writer:
    graph: Graph
    tensors: Mapping[str, Array]  # as timm names them

    def block(self, maps: str, name: str, stride: int) -> str:
        op, projects = self.graph.op, f"{name}.downsample.0.weight" in self.tensors
        inner = op("Relu", self.convolve(maps, f"{name}.conv1", f"{name}.bn1", stride))
        skipped = self.convolve(maps, f"{name}.downsample.0", f"{name}.downsample.1", stride) if projects else maps
        return op("Relu", op("Add", self.convolve(inner, f"{name}.conv2", f"{name}.bn2"), skipped))

    def convolve(self, maps: str, layer: str, norm: str, stride: int = 1) -> str:
        filters = self.tensors[f"{layer}.weight"]
        found = self.graph.op("Conv", maps, filters, strides=[stride] * 2, pads=[filters.shape[-1] // 2] * 4)
        moments = (self.tensors[f"{norm}.{it}"] for it in ("weight", "bias", "running_mean", "running_var"))
        return self.graph.op("BatchNormalization", found, *moments)
