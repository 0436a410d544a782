"""A head in which each clinical column may change what the image means, as the zoom does a measurement."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, ClassVar

import numpy as np

from foldwise.arrays import Array, Floats, Ints
from foldwise.embeddings.onnx_graph import Graph
from foldwise.jobs.retired import KernelRidge
from foldwise.jobs.stored import State
from foldwise.models import ridge
from foldwise.models.contract import Fit, Look, TrainingPart
from foldwise.stats.projection import some_rows
from foldwise.stats.quadratic import QuadraticRidge, Terms
from foldwise.stats.table_ridge import Scaling
from foldwise.words import tr

STRENGTHS, PENALTIES = (0.25, 1.0), (0.05, 1.4)
TUNING_SAMPLES, MOST_SAMPLES = 1200, 6000

Setting = tuple[float, float]


@dataclass(frozen=True)
class JointHead:
    """Its block is the image's features, and then the columns."""

    image: QuadraticRidge | KernelRidge  # for each output: a score, and how each column changes it
    scaling: Scaling
    lines: Floats  # (columns, outputs)

    def scores(self, block: Array) -> Floats:
        standard = self.scaling(block[:, -len(self.lines) :])
        each = self.image.scores(block).reshape(len(block), -1, self.lines.shape[1])
        return each[:, 0] + np.einsum("sc,sco->so", standard, each[:, 1:]) + standard @ self.lines

    def drops(self, look: Look, block: str) -> Floats:
        """Heat maps are left to the heads that read the image alone."""
        return np.zeros(self.lines.shape[1])

    def add_to_graph(self, graph: Graph, block: str) -> str:
        columns, outputs = self.lines.shape
        standard = self.scaling.add_to_graph(graph, graph.op("Slice", block, [-columns], [2**31], [1]))
        each = graph.op("Reshape", self.image.add_to_graph(graph, block), [-1, 1 + columns, outputs])
        factors = graph.op("Unsqueeze", graph.op("Pad", standard, [0, 1, 0, 0], 1.0), [1])
        return graph.op(
            "Add", graph.op("Flatten", graph.op("MatMul", factors, each)), graph.op("MatMul", standard, self.lines)
        )

    def describe(self, inputs: str) -> str:
        return tr(
            "{method}, and interactions with the clinical variables",
            method=ridge.RidgeHead(self.image).describe(inputs),
        )

    def state(self) -> State:
        settings, tensors = ridge.RidgeHead(self.image).state()
        own = {"centre": self.scaling.mean, "inverse": self.scaling.inverse, "lines": self.lines}
        return {"kind": "joint", "image": settings}, tensors | own


def load_head(settings: dict[str, Any], tensors: dict[str, Array], device: str) -> JointHead:
    scaling, lines = Scaling(tensors.pop("centre"), tensors.pop("inverse")), tensors.pop("lines")
    return JointHead(ridge.load_head(settings["image"], tensors, device).ridge, scaling, lines)


@dataclass(frozen=True)
class JointLearner:
    """Ridge on the image's terms, the columns, and the product of each term with each column."""

    columns: int
    seed: int = 0
    can_use_gpu: ClassVar[bool] = False

    def fit(self, block: Array, part: TrainingPart) -> Fit:
        def best(some: Ints, settings: list[Setting]) -> Fit:
            fits = self._fits(block[part.rows[some]], part, some, settings)
            return min(fits, key=lambda it: part.target.loss(it.held_out_scores, part.truth[some]))

        count = len(part.rows)
        fit = best(some_rows(count, TUNING_SAMPLES, self.seed), list(product(STRENGTHS, PENALTIES)))
        if count <= TUNING_SAMPLES:
            return fit
        return best(some_rows(count, MOST_SAMPLES, self.seed), [tuple(fit.chosen.values())])

    def _fits(self, block: Floats, part: TrainingPart, some: Ints, settings: list[Setting]) -> Iterator[Fit]:
        from foldwise.stats.leaving_out import solve_known

        features, table = np.split(block, [block.shape[1] - self.columns], axis=1)
        targets, weights = part.target.design(part.truth[some])
        table = replace(part.take(some), rows=np.arange(len(some))).without_rare_columns(table)
        image, scaling = Terms.of(features, np.arange(len(block)), part.units[some], self.seed), Scaling.of(table)
        terms, standard = image(features), scaling(table)
        standard_share = standard / max(int(np.count_nonzero(scaling.inverse)), 1)
        kernel, alike = terms @ terms.T, standard @ standard_share.T
        for strength, penalty in settings:
            joint = kernel * (1 + np.float32(strength) * alike) + alike
            dual, held_out = solve_known(joint, targets, penalty / weights, part.units[some])
            factors = np.column_stack([np.ones(len(dual), np.float32), np.float32(strength) * standard_share])
            each = (factors[:, :, None] * dual[:, None, :]).reshape(len(dual), -1)
            head = JointHead(QuadraticRidge(image, terms.T @ each), scaling, standard_share.T @ dual)
            yield Fit(head, some, held_out, {"interaction": strength, "penalty": penalty})
