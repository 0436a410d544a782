"""A clinical column that sets a measurement's scale, as a pixel's size does a length's.

The heads then learn the label over a power of that column, which is all that the picture can show.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.cases.reader import CLINICAL
from foldwise.embeddings.blocks import MAIN
from foldwise.graphs import Graph
from foldwise.jobs.tensors import State
from foldwise.models.contract import Fit, Inputs, TrainingPart
from foldwise.models.heads import ridge
from foldwise.stats.projection import some_rows
from foldwise.stats.quadratic import moments, standardised
from foldwise.stats.thresholds import conformal_floor
from foldwise.targets.predictions import Predictions

COVARIATE = "ruler"  # its name in stored folders
POWERS = (1, 2, 3, -1, -2, -3)  # a length, an area and a volume, by a pixel's size or by a magnification
FEWEST_SAMPLES, TRIAL_SAMPLES = 40, 1000
MOSTLY_KNOWN = 0.8
LEAST_GAIN, SURE = 0.1, 3.5  # as a share of the error, and in standard errors, since many are tried


@dataclass(frozen=True)
class ScaleCovariate:
    column: int  # of the clinical block
    power: int
    line: tuple[float, ...] = (1.0, 0.0, 0.0)  # the score is (a × the heads' sum + b) × the scale + c
    stand_in: ridge.RidgeHead | None = None  # answers where the column is blank, or not above 0
    stand_in_reach: float = 0.0  # half of its prediction interval, which is much wider than the heads'

    def scales(self, table: Floats) -> Floats:
        """NaN where there is none."""
        own = table[:, self.column].astype(np.float64)
        return np.asarray(np.where(own > 0, own, np.nan) ** self.power)

    def lacks(self, inputs: Inputs, rows: Ints | slice) -> Flags:
        return np.isnan(self.scales(inputs[CLINICAL][rows]))

    def gains(self, inputs: Inputs, rows: Ints) -> Floats:
        return np.nan_to_num(self.line[0] * self.scales(inputs[CLINICAL][rows]))

    def ratios(self, inputs: Inputs, part: TrainingPart) -> tuple[Ints, TrainingPart]:
        """The positions in `part` that have a scale, and what the heads learn from those."""
        scales = self.scales(inputs[CLINICAL][part.rows])
        known = np.flatnonzero(np.isfinite(scales))
        return known, replace(part.take(known), truth=part.truth[known] / scales[known])

    def fitted(self, of_ratios: Fit, inputs: Inputs, part: TrainingPart) -> tuple["ScaleCovariate", Fit]:
        """With the heads' fit turned into one of the label itself."""
        known, ratios = self.ratios(inputs, part)
        scales = self.scales(inputs[CLINICAL][ratios.rows[of_ratios.held_out]])
        terms = np.column_stack([of_ratios.held_out_scores[:, 0] * scales, scales]) / scales.mean()
        slope, offset = np.linalg.lstsq(terms, part.truth[known[of_ratios.held_out]])[0] / scales.mean()
        line = tuple(float(it / part.truth.std()) for it in (slope, offset, -part.truth.mean()))
        stand_in = ridge.RidgeLearner(quick=True).fit(inputs[MAIN], part)
        assert isinstance(stand_in.head, ridge.RidgeHead)
        guesses = stand_in.held_out_scores[:, 0] * part.truth.std() + part.truth.mean()
        errors = np.abs(guesses - part.truth[stand_in.held_out])
        reach = -(conformal_floor(-errors, part.units[stand_in.held_out]) or -errors.max())
        covariate = replace(self, line=line, stand_in=stand_in.head, stand_in_reach=float(reach))
        held_out = known[of_ratios.held_out]
        scores = covariate.scores(of_ratios.held_out_scores, inputs, part.rows[held_out])
        chosen = of_ratios.chosen | {COVARIATE: {"column": self.column, "power": self.power}}
        return covariate, replace(of_ratios, held_out=held_out, held_out_scores=scores, chosen=chosen)

    def scores(self, of_heads: Floats, inputs: Inputs, rows: Ints | slice) -> Floats:
        slope, offset, shift = self.line
        scores = (slope * of_heads + offset) * self.scales(inputs[CLINICAL][rows])[:, None] + shift
        if self.stand_in and (blank := self.lacks(inputs, rows)).any():
            scores[blank] = self.stand_in.scores(inputs[MAIN][rows][blank])
        return scores

    def widened(self, answers: Predictions, inputs: Inputs, rows: Ints) -> Predictions:
        wide = answers.predicted[:, None] + self.stand_in_reach * np.array([-1, 1])
        return replace(answers, candidates=np.where(self.lacks(inputs, rows)[:, None], wide, answers.candidates))

    def widened_in_graph(self, graph: Graph, values: dict[str, str], blocks: dict[str, str]) -> dict[str, str]:
        is_known = graph.op("Greater", graph.op("Gather", blocks[CLINICAL], self.column, axis=1), 0.0)
        shifts = {"low": -self.stand_in_reach, "high": self.stand_in_reach}
        wide = {name: graph.op("Add", values["predicted"], it) for name, it in shifts.items()}
        return values | {name: graph.op("Where", is_known, values[name], it) for name, it in wide.items()}

    def add_to_graph(self, graph: Graph, of_heads: str, blocks: dict[str, str]) -> str:
        assert self.stand_in
        op, (slope, offset, shift) = graph.op, self.line
        own = op("Slice", blocks[CLINICAL], [self.column], [self.column + 1], [1])
        scaled = op("Mul", op("Add", op("Mul", of_heads, slope), offset), op("Pow", own, float(self.power)))
        stand_in = self.stand_in.add_to_graph(graph, blocks[MAIN])
        return op("Where", op("Greater", own, 0.0), op("Add", scaled, shift), stand_in)

    def state(self) -> State:
        assert self.stand_in
        settings, tensors = self.stand_in.state()
        return vars(self) | {"stand_in": settings}, tensors

    @classmethod
    def from_state(cls, settings: dict[str, Any], tensors: dict[str, Array]) -> "ScaleCovariate":
        stand_in = ridge.load_head(settings["stand_in"], tensors, "cpu")
        return cls(settings["column"], settings["power"], tuple(settings["line"]), stand_in, settings["stand_in_reach"])


def find_scale_covariate(inputs: Inputs, part: TrainingPart) -> ScaleCovariate | None:
    """The column and power that clearly beat adding the columns to the image's score, on held-out units."""
    from foldwise.stats.projection import (
        distances,  # not needed to predict
        rbf,
    )
    from foldwise.stats.ridge import solve
    from foldwise.stats.table_ridge import ColumnScaling

    if not (part.target.is_amount and MAIN in inputs and CLINICAL in inputs):
        return None
    if len(part.rows) < FEWEST_SAMPLES or part.truth.min() < 0:
        return None
    part = part.take(some_rows(len(part.rows), TRIAL_SAMPLES))
    table = inputs[CLINICAL][part.rows]
    standard = standardised(inputs[MAIN][part.rows], *moments(inputs[MAIN], part.rows))
    kernel, columns = rbf(distances(standard, standard), 0.125) + 1, ColumnScaling.of(table)(table)
    gains: dict[ScaleCovariate, float] = {}
    for column, own in enumerate(table.T):
        known = np.flatnonzero(own > 0)
        if len(known) < MOSTLY_KNOWN * len(own) or len(np.unique(own[known])) < 2 or (own <= 0).any():
            continue
        truth, scales = part.truth[known], own[known, None].astype(np.float64) ** np.array([0, *POWERS])
        ratios = truth[:, None] / scales
        usual, penalties = ratios.mean(axis=0), np.full(len(known), 0.03)
        guesses = solve(kernel[np.ix_(known, known)], ratios / usual - 1, penalties, part.units[known]).held_out
        plain, *others = (
            min(_errors(it, columns[known], truth), _errors(it, columns[known, :0], truth), key=np.sum)
            for it in ((guesses + 1) * usual * scales).T
        )
        units = np.unique(part.units[known], return_inverse=True)[1]
        for power, errors in zip(POWERS, others, strict=True):
            saved = np.bincount(units, plain - errors)
            if saved.sum() > max(LEAST_GAIN * plain.sum(), SURE * saved.std() * np.sqrt(len(saved))):
                gains[ScaleCovariate(column, power)] = saved.sum() / plain.sum()
    return max(gains, key=gains.__getitem__, default=None)


def _errors(guesses: Floats, columns: Floats, truth: Floats) -> Floats:
    """Of a line through the guesses and the columns, with each sample left out of it in turn."""
    terms = np.column_stack([guesses / (guesses.std() or 1), columns, np.ones(len(truth))])
    solving = np.linalg.solve(terms.T @ terms + np.diag([1e-6, *np.ones(columns.shape[1]), 1e-6]), terms.T)
    return np.asarray(
        np.abs(terms @ (solving @ truth) - truth) / (1 - np.einsum("ij,ji->i", terms, solving)).clip(1e-6)
    )
