"""A whole model as one ONNX graph: from resized pixels to its answers and rarity."""

import json

import numpy as np
import onnx

from foldwise.arrays import Array
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.blocks import MAIN
from foldwise.embeddings.onnx_graph import Graph
from foldwise.jobs.formats import VERSION
from foldwise.models.case_export import CROP_PIXELS, TABLES, add_case, pixels_input
from foldwise.models.contract import NETWORK
from foldwise.models.model import Model
from foldwise.targets.predictions import Predictions

BATCH = "samples"


def graph_inputs(model: Model) -> dict[str, Preprocessing]:
    """A network reads other pixels than the backbone that judges rarity, so it has a second input."""
    if model.reader and (crops := model.reader.crop_backbone):
        return {"pixels": model.backbone.preprocessing, CROP_PIXELS: crops.preprocessing}
    if model.network_preprocessing is None:
        return {"pixels": model.backbone.preprocessing}
    return {"pixels": model.network_preprocessing, "rarity_pixels": model.backbone.preprocessing}


def graph_outputs(model: Model, answers: Predictions) -> dict[str, Array]:
    return model.predictor.rule.outputs(answers) | {"rarity": answers.rarity}


def export_model(model: Model) -> onnx.ModelProto:
    graph, inputs, predictor = Graph("foldwise"), graph_inputs(model), model.predictor
    if model.reader:
        blocks = add_case(graph, model.reader, model.backbone)
    else:
        views = [pixels_input(graph, name, BATCH, it) for name, it in inputs.items()]
        blocks = model.backbone.add_to_graph(graph, views[-1]) | {NETWORK: views[0]}
    values = predictor.rule.add_to_graph(graph, predictor.blend.add_to_graph(graph, blocks))
    if ruler := predictor.blend.ruler:
        values = ruler.widened_in_graph(graph, values, blocks)
    values["rarity"] = model.familiarity.add_to_graph(graph, blocks[MAIN])
    examples = graph_outputs(model, predictor.rule.answer(np.zeros((1, len(model.target.outputs)))))
    exported = graph.model(
        {name: (values[name], [BATCH, *it.shape[1:]]) for name, it in examples.items()},
        integers=[name for name, it in examples.items() if it.dtype.kind == "i"],
    )
    threshold = model.familiarity.threshold
    metadata: dict[str, object] = {
        "target": model.target.kind,
        "classes": model.target.names,
        "preprocessing": {name: it.to_json() for name, it in inputs.items()},
        "unfamiliar_above": threshold if np.isfinite(threshold) else None,
        "prevalence": predictor.rule.policy.prevalence,
    }
    if model.reader:
        metadata |= {"views": model.layout.views} | {TABLES[name]: it for name, it in model.reader.tables.items()}
        metadata["columns"] = [it.to_json() for it in model.reader.columns]
    onnx.helper.set_model_props(exported, {name: json.dumps(it, ensure_ascii=False) for name, it in metadata.items()})
    exported.producer_name, exported.producer_version = "foldwise", VERSION
    return exported
