"""A whole model as one ONNX graph: from resized pixels to probabilities, decision and rarity."""

import json

import numpy as np
import onnx

from foldwise.arrays import Floats
from foldwise.checks.rarity import Familiarity
from foldwise.data.preprocessing import Preprocessing
from foldwise.embeddings.blocks import MAIN
from foldwise.embeddings.onnx_graph import Graph
from foldwise.jobs.formats import VERSION
from foldwise.models.classifier import Classifier
from foldwise.models.model import Model
from foldwise.models.probe import ProbeScorer
from foldwise.models.stack import StackScorer
from foldwise.stats.density import MIXTURE_DIRECTIONS
from foldwise.stats.mixture import Mixture
from foldwise.stats.ridge import CLIP, KernelRidge

BATCH = "samples"


def graph_inputs(model: Model) -> dict[str, Preprocessing]:
    """A network reads other pixels than the backbone that judges rarity, so it has a second input."""
    if model.network_preprocessing is None:
        return {"pixels": model.backbone.preprocessing}
    return {"pixels": model.network_preprocessing, "rarity_pixels": model.backbone.preprocessing}


def input_shape(preprocessing: Preprocessing) -> tuple[int, ...]:
    """Of one sample. A single view has no axis of its own."""
    return (*([preprocessing.views] if preprocessing.views > 1 else []), *preprocessing.size, preprocessing.channels)


def export_model(model: Model) -> onnx.ModelProto:
    graph, inputs = Graph("foldwise"), graph_inputs(model)
    views = [
        graph.op("Reshape", graph.input(name, [BATCH, *input_shape(it)]), [-1, it.views, *it.size, it.channels])
        for name, it in inputs.items()
    ]
    blocks, classifier = model.backbone.add_to_graph(graph, views[-1]), model.classifier
    features = blocks[MAIN]
    if isinstance(classifier.scorer, ProbeScorer):
        scores = _ridge_scores(graph, features, classifier.scorer.ridge)
    elif isinstance(classifier.scorer, StackScorer):
        scores = _stack_scores(graph, blocks, classifier.scorer)
    else:
        from foldwise.networks.graph import GraphScorer, export_graph

        scorer = classifier.scorer
        network = scorer.graph if isinstance(scorer, GraphScorer) else export_graph(scorer.module)  # type: ignore[attr-defined]
        scores = graph.include(onnx.load_from_string(network), views[0])
    probabilities, predicted = _answers(graph, scores, classifier)
    exported = graph.model(
        {
            "probabilities": (probabilities, [BATCH, len(model.classes)]),
            "predicted": (predicted, [BATCH]),
            "rarity": (graph.op("Reshape", _rarity(graph, features, model.familiarity), [-1]), [BATCH]),
        },
        integers=("predicted",),
    )
    threshold = model.familiarity.threshold
    metadata = {
        "classes": model.classes,
        "preprocessing": {name: it.to_json() for name, it in inputs.items()},
        "unfamiliar_above": threshold if np.isfinite(threshold) else None,
        "prevalence": classifier.policy.prevalence,
    }
    onnx.helper.set_model_props(exported, {name: json.dumps(it, ensure_ascii=False) for name, it in metadata.items()})
    exported.producer_name, exported.producer_version = "foldwise", VERSION
    return exported


def _squares(graph: Graph, rows: str) -> str:
    return graph.op("ReduceSumSquare", rows, [-1])


def _standard(graph: Graph, features: str, centre: Floats, scale: Floats) -> str:
    return graph.op("Div", graph.op("Sub", features, centre), scale)


def _ridge_scores(graph: Graph, features: str, ridge: KernelRidge) -> str:
    features = graph.op("Slice", features, [ridge.columns.start], [ridge.columns.stop], [1])
    standard = graph.op("Clip", _standard(graph, features, ridge.mean, ridge.scale), -CLIP, CLIP)
    products = graph.op("Gemm", standard, ridge.support, np.square(ridge.support).sum(axis=1), alpha=-2.0, transB=1)
    distances = graph.op("Add", products, _squares(graph, standard))
    kernel = graph.op("Exp", graph.op("Mul", distances, -ridge.gamma / len(ridge.mean)))
    return graph.op("MatMul", kernel, ridge.weights)


def _stack_scores(graph: Graph, blocks: dict[str, str], stack: StackScorer) -> str:
    def scores(name: str) -> str:
        member = stack.members[name]
        if isinstance(member, ProbeScorer):
            return _ridge_scores(graph, blocks[name], member.ridge)
        return member.add_to_graph(graph, blocks[name])

    return graph.op("Sum", *(graph.op("Mul", scores(name), weight) for name, weight in stack.weights.items()))


def _answers(graph: Graph, scores: str, classifier: Classifier) -> tuple[str, str]:
    calibration, policy = classifier.calibration, classifier.policy
    logits = graph.op("Add", graph.op("Mul", scores, calibration.slope), calibration.offsets)
    seen = calibration.shares > 0
    evenly = graph.op("Add", logits, np.where(seen, -np.log(np.where(seen, calibration.shares, 1)), -1e9))
    deciding = evenly
    if classifier.threshold is not None:
        deciding = graph.op("Sub", scores, classifier.threshold * (np.arange(2) == policy.positive))
    if policy.clinic_shares is not None:
        logits = graph.op("Add", evenly, np.log(policy.clinic_shares))
    return graph.op("Softmax", logits), graph.op("ArgMax", deciding, axis=1, keepdims=0)


def _rarity(graph: Graph, features: str, familiarity: Familiarity) -> str:
    """As `Density.measure` and `Familiarity.rarity` compute it."""
    density = familiarity.density
    standard = _standard(graph, features, density.centre, density.scale)
    along = graph.op("MatMul", standard, density.directions)
    rest = _squares(graph, graph.op("Sub", standard, graph.op("Gemm", along, density.directions, transB=1)))
    is_lesser = np.arange(density.directions.shape[1]) >= MIXTURE_DIRECTIONS
    lesser = _squares(graph, graph.op("Mul", along, is_lesser / np.sqrt(density.variances[:-1])))
    surprise = graph.op("Mul", graph.op("Add", lesser, graph.op("Div", rest, density.variances[-1])), 0.5)
    main = graph.op("Slice", along, [0], [MIXTURE_DIRECTIONS], [1])
    surprise = graph.op("Sub", surprise, _log_likelihood(graph, main, density.mixture))
    fits = graph.op("Gemm", along, density.class_weights[:-1], density.class_weights[-1])
    misfit = graph.op("Sub", 1.0, graph.op("Clip", graph.op("ReduceMax", fits, [1]), 0.0, 1.0))
    measures = graph.op("Concat", graph.op("Div", surprise, float(len(density.centre))), misfit, axis=1)
    return graph.op("Gemm", measures, familiarity.weights[:2, None], familiarity.weights[2:])


def _log_likelihood(graph: Graph, points: str, mixture: Mixture) -> str:
    centred = graph.op("Sub", points, mixture.centre)
    along = graph.op("MatMul", centred, mixture.axes.T)
    rest = _squares(graph, graph.op("Sub", centred, graph.op("MatMul", along, mixture.axes)))
    whitened = graph.op("MatMul", graph.op("Sub", along, mixture.means[:, None]), mixture.whiteners)
    distances = graph.op("Transpose", graph.op("ReduceSumSquare", whitened, [2], keepdims=0))
    distances = graph.op("Add", distances, graph.op("Div", rest, mixture.rest_variance))
    joint = graph.op("Sub", mixture.log_constants, graph.op("Mul", distances, 0.5))
    return graph.op("ReduceLogSumExp", joint, [1])
