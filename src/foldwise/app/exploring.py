"""The run's table for the page to filter, and the questions that it can ask of it."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from foldwise.app.once import once
from foldwise.app.opened_run import OpenedRun
from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.data.columns.schema import Column
from foldwise.errors import FoldwiseError
from foldwise.report.trail import Sketch
from foldwise.stats.projection import unit_length
from foldwise.targets.policy import Policy
from foldwise.targets.question import Question
from foldwise.words import tr

NEIGHBOURS = 8
MOST_CHANCES = 5


class Explorer:
    def __init__(self, run: OpenedRun) -> None:
        self._run = run
        self.sketch = once(lambda: run.trail.sketch if run.trail else _sketch_anew(run))
        self._directions = once(lambda: unit_length(self.sketch().places))

    def table(self) -> dict[str, Any]:
        run, tested = self._run, self._run.tested
        wrong, distances = [], {}
        if tested is not None:
            wrong = tested.rows[run.target.misses(tested)].tolist()
            distances = {name: self._for_each_row(tested.rows, it) for name, it in run.target.distances(tested).items()}
        return {
            "ids": run.ids,
            "labels": run.labels,
            "answers": run.predicted,
            "folds": run.folds,
            "flags": run.flags | {"wrong": wrong},
            "doubt": listed(run.audit["label_doubt"]),
            "rarity": listed(run.audit["rarity"]),
            **distances,
            "bands": self._bands(),
            "questions": [it.name for it in self._questions],
        }

    def question(self, number: int) -> dict[str, Any]:
        question, tested = self._questions[number], self._run.tested
        assert tested is not None
        return {
            "truth": self._for_each_row(tested.rows[question.at], question.present),
            "score": self._for_each_row(tested.rows[question.at], question.probabilities),
            "calls": int(question.called.sum()),
        }

    def places(self) -> list[list[float | None]]:
        places = self.sketch().places
        return [listed(places[:, min(axis, places.shape[1] - 1)]) for axis in (0, 1)]

    def about(self, row: int) -> dict[str, Any]:
        run = self._run
        return {
            "id": run.ids[row],
            "label": run.labels[row],
            "answer": run.predicted[row],
            "suggested": run.stated([run.audit["suggested"][row]])[0] if run.audit["doubtful"][row] else None,
            **_answer_details(run.answers.iloc[row], run.target.names),
            "dice": listed([run.answers.iloc[row].get("dice", np.nan)])[0],
            "reason": self._why_unlikely(row),
            "fold": run.folds[row],
            "flags": [name for name, rows in run.flags.items() if row in rows],
        }

    def columns(self) -> list[dict[str, Any]]:
        return [
            {"name": column.title, "cells": cells.tolist()} | _as_read(column, cells)
            for column, cells in self._run.columns
        ]

    def neighbours(self, row: int) -> list[dict[str, Any]]:
        return self.nearest(self.sketch().places[row], np.arange(len(self._run.ids)) != row)

    def nearest(self, place: Floats, among: Flags) -> list[dict[str, Any]]:
        order, run = np.argsort(-(self._directions() @ unit_length(place)), kind="stable"), self._run
        rows = order[among[order]][:NEIGHBOURS].tolist()
        return [{"row": row, "id": run.ids[row], "label": run.labels[row]} for row in rows]

    def _why_unlikely(self, row: int) -> str | None:
        run = self._run
        if run.tested is None or row not in run.tested.rows:
            return None
        positive = run.result.summary.get("positive")
        code = run.target.names.index(positive) if positive in run.target.names else None
        policy = Policy(code, run.origin.settings.get("sensitivity"))
        return run.target.why_unlikely(run.tested.take(run.tested.rows == row), policy)

    def _for_each_row(self, rows: Ints, values: Array) -> list[float | None]:
        """None for the other rows."""
        whole = np.full(len(self._run.ids), np.nan)
        whole[rows] = values
        return listed(whole, 6)

    def _bands(self) -> dict[str, Any] | None:
        """The rows and columns of the confusion matrix. Where a sample may have several names, the page makes them."""
        run, target = self._run, self._run.target
        if target.is_several or target.is_drawn:
            return None
        (codes, names), answers = target.strata(run.truth), dict[int, int]()
        if run.tested is not None and (own := target.answer_strata(run.tested, run.truth)) is not None:
            answers = dict(zip(run.tested.rows.tolist(), own.tolist(), strict=True))
        return {"names": names, "truth": codes.tolist(), "answer": list(map(answers.get, range(len(codes))))}

    @cached_property
    def _questions(self) -> list[Question]:
        run = self._run
        found = [] if run.tested is None else run.target.sliders(run.tested, run.truth)
        return sorted(found, key=lambda it: it.name != run.result.summary.get("positive"))


def _answer_details(answer: pd.Series, names: tuple[str, ...]) -> dict[str, Any]:
    """From a row of predictions: the likeliest names, or a measurement's interval."""
    chances = [(name, float(it)) for name in names if pd.notna(it := answer.get(f"p_{name}"))]
    interval = [float(it) for end in ("low", "high") if pd.notna(it := answer.get(end))]
    return {"chances": sorted(chances, key=lambda it: -it[1])[:MOST_CHANCES], "interval": interval or None}


def _as_read(column: Column, cells: pd.Series) -> dict[str, Any]:
    """Each row's number, or else its categories."""
    if column.kind == "amount":
        return {"numbers": listed(column.numbers(cells), 12)}
    if column.kind == "category":
        return {"categories": list(map(sorted, column.parts(cells)))}
    grades = column.values(cells)
    return {"categories": [[it] if pd.notna(it) else [] for it in grades], "order": list(grades.cat.categories)}


def listed(values: Any, decimals: int = 3) -> list[float | None]:
    """JSON has no NaN."""
    numbers = np.asarray(values, dtype=np.float64).round(decimals)
    return [it if math.isfinite(it) else None for it in numbers.tolist()]


def _sketch_anew(run: OpenedRun) -> Sketch:
    """For a run that left none. The model's fingerprints then tell which samples have changed since."""
    from foldwise.embeddings.extraction import extract

    model = run.model()
    found = extract(run.originals.dataset(), model.backbone)
    known = [(run.rows[name], at) for at, name in enumerate(found.dataset.ids) if name in run.rows]
    if not known:
        raise FoldwiseError(tr("None of the run's samples can be read."))
    rows, own = np.array(known).T
    embedding = found.embedding.take(own)
    if model.fingerprints is not None:
        unchanged = {at for at, kind in model.fingerprints.find_copies(embedding) if kind == "exact"}
        run.originals.changed.update(
            int(row) for at, row in enumerate(rows) if run.trained_on[row] and at not in unchanged
        )
    sketch = Sketch.of(embedding.features)
    places = np.zeros((len(run.ids), sketch.places.shape[1]), np.float32)
    places[rows] = sketch.places
    return Sketch(sketch.centre, sketch.directions, places)
