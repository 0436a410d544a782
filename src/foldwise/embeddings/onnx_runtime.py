from pathlib import Path
from typing import Any


def open_session(graph: bytes | Path, threads: int = 0) -> Any:
    """An ONNX Runtime session on the processor. With `threads` 0 it uses every core."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # Windows builds ignore the environment variable
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
