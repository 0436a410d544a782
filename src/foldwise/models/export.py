"""A whole model as one ONNX graph: from resized pixels to its answers and rarity."""

import json

import numpy as np
import onnx

from foldwise.arrays import Array, Floats
from foldwise.cases.pooling import ItemNodes, Items
from foldwise.cases.reader import CLINICAL, MEASURES, CaseReader
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.blocks import MAIN, as_records
from foldwise.embeddings.contract import Backbone
from foldwise.graphs import Graph
from foldwise.jobs.formats import VERSION
from foldwise.models.contract import NETWORK
from foldwise.models.model import Model
from foldwise.targets.predictions import Predictions

PIXELS, VIEWS, CROP_PIXELS, CROP_VIEWS = "pixels", "views", "crop_pixels", "crop_views"
TABLES = {MEASURES: "measures", CLINICAL: "clinical"}

BATCH = "samples"


def input_shape(preprocessing: Preprocessing) -> tuple[int, ...]:
    """Of one sample. A single view has no axis of its own."""
    return (*([preprocessing.views] if preprocessing.views > 1 else []), *preprocessing.size, preprocessing.channels)


def pixels_input(graph: Graph, name: str, count: str | int, plan: Preprocessing) -> str:
    given = graph.input(name, [count, *input_shape(plan)])
    return graph.op("Reshape", given, [-1, plan.views, *plan.size, plan.channels])


def add_case(graph: Graph, reader: CaseReader, backbone: Backbone) -> dict[str, str]:
    """As `CaseReader.inputs`."""

    def items(of: Backbone, pixels: str, views: str, count: str | int) -> ItemNodes:
        blocks = of.add_to_graph(graph, pixels_input(graph, pixels, count, of.preprocessing))
        is_asked = reader.layout.views or pixels == CROP_PIXELS
        zeros = graph.op("ConstantOfShape", graph.op("Shape", pixels, end=1))
        return ItemNodes(graph, blocks, graph.input(views, [count]) if is_asked else zeros)

    images = items(backbone, PIXELS, VIEWS, "images" if reader.layout.has_cases else 1)
    crops = items(reader.crop_backbone, CROP_PIXELS, CROP_VIEWS, "crops") if reader.crop_backbone else images
    blocks = {} if reader.layout.has_cases else dict(images.blocks)
    for pool in reader.pools:
        blocks[pool.name] = pool.add_to_graph(
            images if pool.look == "image" else crops, images, len(reader.layout.views)
        )
    blocks |= {name: graph.input(TABLES[name], [1, len(it)]) for name, it in reader.tables.items()}
    for name, (block, step) in reader.joined.items():
        some = graph.op("Slice", graph.op("Flatten", blocks[block]), [0], [2**31], [1], [step])
        blocks[name] = graph.op("Concat", some, blocks[CLINICAL], axis=1)
    return blocks


def trial_case(
    reader: CaseReader, backbone: Backbone, pixels: Array, crop_pixels: Array | None, tables: dict[str, Floats]
) -> tuple[dict[str, Array], dict[str, Array]]:
    """What to feed the graph, and the same case as `predict` would have it. The views are taken in turn."""
    feed: dict[str, Array] = {TABLES[name]: it for name, it in tables.items()}

    def items(of: Backbone, own: Array, pixels: str, views: str) -> Items:
        codes = np.arange(len(own)) % max(len(reader.layout.views), 1)
        feed[pixels] = own.reshape(-1, *input_shape(of.preprocessing))
        feed.update({views: codes} if reader.layout.views or pixels == CROP_PIXELS else {})
        return Items(as_records(of.features(own)), np.zeros(len(own), dtype=np.int64), codes, 1)

    images = crops = items(backbone, pixels if reader.layout.has_cases else pixels[:1], PIXELS, VIEWS)
    if reader.crop_backbone and crop_pixels is not None:
        crops = items(reader.crop_backbone, crop_pixels, CROP_PIXELS, CROP_VIEWS)
    return {name: it.astype(np.float32) for name, it in feed.items()}, reader.blocks(images, crops, tables)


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
    if covariate := predictor.blend.covariate:
        values = covariate.widened_in_graph(graph, values, blocks)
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
        **model.target.settings,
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
