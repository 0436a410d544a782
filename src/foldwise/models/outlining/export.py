"""An outliner as one ONNX graph: from one image's resized planes to each structure's probabilities."""

import json
from dataclasses import asdict

import numpy as np
import onnx
from scipy.ndimage import gaussian_filter

from foldwise.graphs import Graph, open_session
from foldwise.jobs.formats import VERSION
from foldwise.models.outlining.decoder import add_decoders
from foldwise.models.outlining.outliner import SPECK, Outliner, doubt_of
from foldwise.models.outlining.planes import neighbours

PREFIXES = ("", "close_")  # of each pass's outputs
CHECKED_PLANES = 3


def export_outliner(outliner: Outliner) -> tuple[bytes, float]:
    """The file, and its largest difference from `predict` on drawn clouds.

    Both passes read planes of one size. So there is one input, and `close_probabilities` is for when it is a window.
    """
    graph, reader = Graph("foldwise"), outliner.passes[0].reader
    op, plan, kind = graph.op, reader.plan, reader.preprocessing.kind
    canvas = graph.input("pixels", ["planes" if kind == "volume" else 1, *reader.size, reader.channels])
    pixels, tokens = reader.add_to_graph(graph, canvas)
    count = op("Squeeze", op("Shape", canvas, end=1))
    places, context = op("Range", 0, count, 1), neighbours(1, kind).size
    near = op(
        "Clip", op("Add", op("Unsqueeze", places, [1]), np.arange(context) - context // 2), 0, op("Sub", count, 1)
    )
    places, count = (op("Cast", it, to=onnx.TensorProto.FLOAT) for it in (places, count))
    depths = op("Sub", op("Div", op("Add", op("Mul", places, 2.0), 1.0), count), 1.0)
    outputs: dict[str, tuple[str, list[int | None]]] = {}
    for prefix, it in zip(PREFIXES, outliner.passes, strict=False):
        probabilities, sums = add_decoders(graph, it.members, plan.grid, op("Gather", pixels, near), depths, tokens)
        errors, sizes = graph.ops("Split", 2, op("ReduceSum", sums, [0], keepdims=0), num_outputs=2)
        outputs[f"{prefix}probabilities"] = probabilities, [None, 1 + len(outliner.schema.structures), *plan.cells]
        outputs[f"{prefix}doubt"] = (
            op("ReduceMean", op("Div", errors, op("Add", sizes, float(SPECK))), [1], keepdims=0),
            [1],
        )
    exported = graph.model(outputs)
    metadata = {
        "target": "masks",
        "structures": list(map(asdict, outliner.schema.structures)),
        "preprocessing": {
            "pixels": reader.preprocessing.to_json() | {"size": reader.size, "channels": reader.channels}
        },
        "passes": list(map(asdict, outliner.plan)),
        "largest_only": outliner.largest_only,
        "always_there": outliner.always_there,
    }
    onnx.helper.set_model_props(exported, {name: json.dumps(it, ensure_ascii=False) for name, it in metadata.items()})
    exported.producer_name, exported.producer_version = "foldwise", VERSION
    content = exported.SerializeToString()
    return content, _largest_difference(outliner, content)


def _largest_difference(outliner: Outliner, content: bytes) -> float:
    reader = outliner.passes[0].reader
    shape = CHECKED_PLANES if reader.preprocessing.kind == "volume" else 1, *reader.size, reader.channels
    cloud = gaussian_filter(np.random.default_rng(0).normal(size=shape), (0, 4, 4, 0))
    canvas = np.clip(128 + 45 * cloud / cloud.std(), 0, 255).astype(np.uint8)
    answers = [it.answer(reader.encode(canvas)) for it in outliner.passes]
    expected = [it for probabilities, sums in answers for it in (probabilities, doubt_of(sums))]
    found = open_session(content).run(None, {"pixels": canvas.astype(np.float32)})
    return float(np.max([np.abs(ours - it).max() for ours, it in zip(found, expected, strict=True)]))
