"""DINOv2 as an ONNX graph whose dense layers multiply 8-bit integers.

The graph takes one image, because activations are scaled by their own range: in a batch, one image would
change another's features.
"""

from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from foldwise.core.arrays import Array
from foldwise.embeddings.pooling import PooledNetwork

OPSET = 20
RUNTIME_DOMAIN = "com.microsoft"
# Processors without VNNI add two products in 16 bits, which larger weights would overflow.
WEIGHT_LEVELS = 64


def supports_int8(architecture: str) -> bool:
    return architecture.endswith("_dinov2") and "giant" not in architecture  # the giant has another kind of block


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names = (f"int8_{number}" for number in count())

    def constant(self, values: Array | Tensor) -> str:
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(values), next(self._names)))
        return self.constants[-1].name

    def op(self, kind: str, *inputs: str | Array | Tensor, **attributes: Any) -> str:
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, outputs: int, *inputs: str | Array | Tensor, **attributes: Any) -> list[str]:
        sources = [it if isinstance(it, str) else self.constant(it) for it in inputs]
        names = [next(self._names) for _ in range(outputs)]
        self.nodes.append(helper.make_node(kind, sources, names, **attributes))
        return names

    def norm(self, tokens: str, layer: nn.LayerNorm) -> str:
        return self.op("LayerNormalization", tokens, layer.weight, layer.bias, epsilon=layer.eps)

    def dense(self, tokens: str, layer: nn.Linear, gain: Tensor | None = None) -> str:
        weight, bias = layer.weight.numpy().T, layer.bias.numpy()
        if gain is not None:
            weight, bias = weight * gain.numpy(), bias * gain.numpy()
        step = np.abs(weight).max(axis=0) / WEIGHT_LEVELS + np.float32(1e-20)
        levels = np.round(weight / step).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", tokens, levels, step, "", bias, domain=RUNTIME_DOMAIN)


def int8_graph(pooled: PooledNetwork, size: tuple[int, ...]) -> onnx.ModelProto:
    """From "image", float (height, width, 3) of 0 to 255, to "features": what `pooled` computes, to within rounding."""
    build, network = _Builder(), pooled.network
    tokens = _tokens(build, pooled, size)
    parts = []
    for index, block in enumerate(network.blocks):
        packed = build.dense(build.norm(tokens, block.norm1), block.attn.qkv)
        query, key, value = build.ops("Split", 3, packed, axis=2, num_outputs=3)
        mixed = build.op("MultiHeadAttention", query, key, value, num_heads=block.attn.num_heads, domain=RUNTIME_DOMAIN)
        tokens = build.op("Add", tokens, build.dense(mixed, block.attn.proj, block.ls1.gamma))
        hidden = build.op("Gelu", build.dense(build.norm(tokens, block.norm2), block.mlp.fc1))
        tokens = build.op("Add", tokens, build.dense(hidden, block.mlp.fc2, block.ls2.gamma))
        if index in pooled.tapped_blocks:
            parts += _pool(build, build.norm(tokens, network.norm), network.num_prefix_tokens)
    features = build.op("Reshape", build.op("Concat", *parts, axis=1), np.array([-1]))
    graph = helper.make_graph(
        [*build.nodes, helper.make_node("Identity", [features], ["features"])],
        "backbone",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [*size, 3])],
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, [len(parts) * network.embed_dim])],
        build.constants,
    )
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def _tokens(build: _Builder, pooled: PooledNetwork, size: tuple[int, ...]) -> str:
    network = pooled.network
    projection = network.patch_embed.proj
    side, width = projection.kernel_size[0], network.embed_dim
    rows, columns = size[0] // side, size[1] // side
    image = build.op("Div", build.op("Sub", "image", pooled.mean), pooled.deviation)
    tiles = build.op("Reshape", image, np.array([rows, side, columns, side * 3]))
    patches = build.op("Reshape", build.op("Transpose", tiles, perm=[0, 2, 1, 3]), np.array([1, rows * columns, -1]))
    embedded = build.op("MatMul", patches, projection.weight.permute(2, 3, 1, 0).reshape(-1, width))
    # The tokens of an all-zero image hold the class token, the positions and the bias.
    offsets = network._pos_embed(projection.bias.expand(1, rows * columns, width))
    prefix = network.num_prefix_tokens
    return build.op("Concat", offsets[:, :prefix], build.op("Add", embedded, offsets[:, prefix:]), axis=1)


def _pool(build: _Builder, tokens: str, prefix: int) -> list[str]:
    along_tokens = np.array([1])
    token = build.op("Slice", tokens, np.array([0]), np.array([1]), along_tokens)
    places = build.op("Slice", tokens, np.array([prefix]), np.array([2**31]), along_tokens)
    return [token, build.op("ReduceMean", places, along_tokens)]
