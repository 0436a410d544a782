"""Names for the arrays that stages exchange."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Pixels = NDArray[np.uint8]


class Nodes(Protocol):
    """An ONNX graph that is being written."""

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str: ...


Working = Callable[[Floats], tuple[Floats, Floats]]  # from scores to the targets and weights of a Newton step
