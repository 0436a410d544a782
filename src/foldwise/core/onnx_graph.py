"""Writing an ONNX graph node by node."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

OPSET = 20
RUNTIME_DOMAIN = "com.microsoft"  # operators that ONNX Runtime adds to the standard

Shape = Sequence[int | str | None]


class Graph:
    """Values are known by name. Any other input of an operator becomes a constant, and a float one is float32."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._names = (f"{name}_{number}" for number in count())

    def input(self, name: str, shape: Shape) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def op(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, outputs: int, *inputs: str | ArrayLike, **attributes: Any) -> list[str]:
        sources = [it if isinstance(it, str) else self._constant(it) for it in inputs]
        names = [next(self._names) for _ in range(outputs)]
        self.nodes.append(helper.make_node(kind, sources, names, **attributes))
        return names

    def finish(self, outputs: Mapping[str, tuple[str, Shape]]) -> onnx.GraphProto:
        """`outputs` gives each float output's value and shape."""
        named = [helper.make_node("Identity", [value], [name]) for name, (value, _) in outputs.items()]
        shapes = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, (_, shape) in outputs.items()]
        return helper.make_graph([*self.nodes, *named], self.name, self._inputs, shapes, self.constants)

    def model(self, outputs: Mapping[str, tuple[str, Shape]]) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        return helper.make_model(self.finish(outputs), opset_imports=opsets, ir_version=10)

    def _constant(self, values: ArrayLike) -> str:
        array = np.asarray(values)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, next(self._names)))
        return self.constants[-1].name
