"""Writing an ONNX graph node by node, and running it. onnx is slow to import, so it loads only to save one."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto


OPSET = 20
RUNTIME_DOMAIN = "com.microsoft"  # operators that ONNX Runtime adds to the standard

Shape = Sequence[int | str | None]


class Graph:
    """Values are known by name. Any other input of an operator becomes a constant, and a float one is float32."""

    def __init__(self, name: str) -> None:
        import onnx

        self.name, self._onnx = name, onnx
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._names = (f"{name}_{number}" for number in count())

    def input(self, name: str, shape: Shape) -> str:
        self._inputs.append(self._onnx.helper.make_tensor_value_info(name, self._onnx.TensorProto.FLOAT, shape))
        return name

    def op(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, outputs: int, *inputs: str | ArrayLike, **attributes: Any) -> list[str]:
        sources = [it if isinstance(it, str) else self._constant(it) for it in inputs]
        names = [next(self._names) for _ in range(outputs)]
        self.nodes.append(self._onnx.helper.make_node(kind, sources, names, **attributes))
        return names

    def in_half_precision(self, value: str) -> str:
        """Rounded to float16, and float32 again."""
        kinds = self._onnx.TensorProto
        return self.op("Cast", self.op("Cast", value, to=kinds.FLOAT16), to=kinds.FLOAT)

    def include(self, model: "ModelProto", value: str) -> str:
        """Another model of one input and one output, applied to `value`."""
        return self.include_all(model, value)[0]

    def include_all(self, model: "ModelProto", value: str) -> list[str]:
        """The same for a model of several outputs."""
        inner = self._onnx.compose.add_prefix(model, f"{next(self._names)}_").graph
        self.nodes += [self._onnx.helper.make_node("Identity", [value], [inner.input[0].name]), *inner.node]
        self.constants += inner.initializer
        return [it.name for it in inner.output]

    def finish(self, outputs: Mapping[str, tuple[str, Shape]], integers: Sequence[str] = ()) -> "GraphProto":
        """`outputs` gives each output's value and shape. They are floats, but for those named in `integers`."""
        helper, kinds = self._onnx.helper, self._onnx.TensorProto
        named = [helper.make_node("Identity", [value], [name]) for name, (value, _) in outputs.items()]
        shapes = [
            helper.make_tensor_value_info(name, kinds.INT64 if name in integers else kinds.FLOAT, shape)
            for name, (_, shape) in outputs.items()
        ]
        return helper.make_graph([*self.nodes, *named], self.name, self._inputs, shapes, self.constants)

    def model(self, outputs: Mapping[str, tuple[str, Shape]], integers: Sequence[str] = ()) -> "ModelProto":
        helper = self._onnx.helper
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        return helper.make_model(self.finish(outputs, integers), opset_imports=opsets, ir_version=10)

    def _constant(self, values: ArrayLike) -> str:
        array = np.asarray(values)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(self._onnx.numpy_helper.from_array(array, next(self._names)))
        return self.constants[-1].name


def open_session(graph: bytes | Path, threads: int = 0) -> Any:
    """An ONNX Runtime session on the processor. With `threads` 0 it uses every core."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # Windows builds ignore the environment variable
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def on_each_core(work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """For a session of one thread. It takes as many cores as NumPy may, which heeds OMP_NUM_THREADS and a cluster."""
    if len(items := list(items)) < 2:
        return list(map(work, items))
    blas = ThreadpoolController().select(user_api="blas")
    cores = min((it["num_threads"] for it in blas.info()), default=os.cpu_count())
    with blas.limit(limits=1), ThreadPoolExecutor(cores) as threads:
        return list(threads.map(work, items))
