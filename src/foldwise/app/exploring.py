"""The run's table for the page to filter, and the questions that it can ask of it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from foldwise.app.once import once
from foldwise.app.opened_run import OpenedRun
from foldwise.arrays import Array, Flags, Floats
from foldwise.data.columns.schema import Column
from foldwise.errors import FoldwiseError
from foldwise.names import NO_FINDING
from foldwise.report.trail import Sketch
from foldwise.stats.projection import unit_length
from foldwise.stats.segmentation import POOR_DICE
from foldwise.words import figure, tr

NEIGHBOURS = 8
MOST_CHANCES = 5


@dataclass(frozen=True)
class PageQuestion:
    """Yes or no, with a score to set a threshold on. Both are NaN where they are not known."""

    title: str
    truth: Array
    score: Floats
    called: Array  # by the model, of the samples that have a score


class Explorer:
    def __init__(self, run: OpenedRun) -> None:
        self._run = run
        self.sketch = once(lambda: run.trail.sketch if run.trail else _sketch_anew(run))
        self._directions = once(lambda: unit_length(self.sketch().places))

    def table(self) -> dict[str, Any]:
        run = self._run
        return {
            "ids": run.ids,
            "labels": run.labels,
            "answers": run.predicted,
            "folds": run.folds,
            "flags": run.flags | {"wrong": np.flatnonzero(self._wrong()).tolist()},
            "doubt": listed(run.audit["label_doubt"]),
            "rarity": listed(run.audit["rarity"]),
            **{name: listed(it, 6) for name, it in self._distances().items()},
            "bands": self._bands,
            "questions": [it.title for it in self._questions],
        }

    def question(self, number: int) -> dict[str, Any]:
        question = self._questions[number]
        return {
            "truth": listed(question.truth),
            "score": listed(question.score, 6),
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
            "reason": self._why_not_the_likeliest(row),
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

    def _distances(self) -> dict[str, Array]:
        """`error` is in the label's units, in grades, or else in probability. `confidence` is in the answer."""
        run, bands = self._run, self._bands
        if "dice" in run.answers:
            return {
                "error": 1 - run.answers["dice"].to_numpy(),
                "confidence": run.answers["expected_dice"].to_numpy(),
            }
        if "predicted" not in run.answers:
            return {}
        if bands and "tops" in bands:
            return {"error": (run.answers["predicted"] - run.answers["label"]).abs().to_numpy()}
        chances = run.answers[[f"p_{it}" for it in run.target.names]].to_numpy()
        if bands is None:
            truth = np.column_stack([it.truth for it in self._questions])
            # The finding on which the model is furthest off, and the one on which it is least sure.
            return {
                "error": np.fmax.reduce(abs(chances - truth), 1),
                "confidence": np.fmax(chances, 1 - chances).min(1),
            }
        rows, truth, answer = np.arange(len(chances)), np.array(bands["truth"]), np.array(bands["answer"], dtype=float)
        error = abs(answer - truth) if run.target.is_ordered else 1 - chances[rows, truth]
        return {"error": error, "confidence": chances[rows, np.nan_to_num(answer).astype(int)]}

    def _why_not_the_likeliest(self, row: int) -> str | None:
        """Each fold's model had cuts of its own, so this gives the rule and not its figures."""
        run, answer = self._run, self._run.predicted[row]
        chances = {it: run.answers.iloc[row].get(f"p_{it}", np.nan) for it in run.target.names}
        if answer is None or run.form.entry not in ("one", "some"):
            return None
        if run.form.entry == "some":
            why = tr(
                "Why flag a finding that is more likely absent? Each is flagged from a probability of its own, so "
                "that rare ones are not missed."
            )
            return why if any(chances.get(it, 1) < 0.5 for it in answer.split("|")) else None
        if not chances[answer] < chances[likeliest := max(chances, key=chances.__getitem__)]:
            return None
        if run.target.is_ordered:
            return tr(
                "Why grade {name}, when {likeliest} is the likeliest? The model places each case on one scale of "
                "severity, and cuts that scale so that each grade is given as often as it occurred in training.",
                name=answer,
                likeliest=likeliest,
            )
        if wanted := run.origin.settings.get("sensitivity"):
            return tr(
                'Why "{name}", when "{likeliest}" is more likely? The model was set to find {wanted:g} % of '
                '"{positive}" cases.',
                name=answer,
                likeliest=likeliest,
                wanted=100 * wanted,
                positive=run.result.summary.get("positive"),
            )
        return tr(
            'Why "{name}", when "{likeliest}" is more likely? The model answers with the class that is furthest above '
            "its usual share, so that rare classes are not missed. It is a reason to look closer.",
            name=answer,
            likeliest=likeliest,
        )

    def _wrong(self) -> Array:
        answers, run = self._run.answers, self._run
        if "dice" in answers:
            return (answers["dice"] < POOR_DICE).to_numpy()
        if run.form.entry == "text" and any(tested := [it is not None for it in run.predicted]):
            own, truth = run.target.read_columns(answers[tested])
            return np.isin(answers.index, answers.index[tested][run.target.errors(replace(own, truth=truth)) > 0])
        if "low" in answers:
            return ((answers["label"] < answers["low"]) | (answers["label"] > answers["high"])).to_numpy()
        # As in the report, a finding too many is no mistake, or nearly every sample would be one.
        split = (lambda it: set(it.split("|")) - {NO_FINDING}) if run.form.entry == "some" else (lambda it: {it})
        both = zip(run.predicted, run.labels, strict=True)
        return np.array([it is not None and not split(label) <= split(it) for it, label in both])

    @cached_property
    def _bands(self) -> dict[str, Any] | None:
        """The rows and columns of the confusion matrix. Findings have one of their own each, which the page makes."""
        run = self._run
        if run.form.entry == "text":
            codes, names = run.target.strata(run.target.encode(run.labels))
            return {"names": names, "truth": codes.tolist(), "answer": [None] * len(codes)}
        if run.form.entry not in ("one", "number"):
            return None
        if run.form.entry == "one":
            code: dict[str | None, int] = {name: at for at, name in enumerate(run.target.names)}
            truth, answers = ([code.get(it) for it in each] for each in (run.labels, run.predicted))
            return {"names": run.target.names, "truth": truth, "answer": answers}
        values = run.target.encode(run.labels)
        codes, names = run.target.strata(values)
        tops = [values[codes == it].max() for it in range(len(names) - 1)]
        answers = [None if it is None else int(np.searchsorted(tops, float(it))) for it in run.predicted]
        return {"names": names, "truth": codes.tolist(), "answer": answers, "tops": tops}

    @cached_property
    def _questions(self) -> list[PageQuestion]:
        run, bands = self._run, self._bands
        answers, names = run.answers, run.target.names
        if "predicted" not in answers:
            return []
        said = run.target.encode([run.form.as_label(it) for it in run.predicted if it is not None])
        if bands and "tops" in bands:
            values, scores = run.target.encode(run.labels), answers["predicted"].to_numpy()
            return [PageQuestion(f"> {figure(it)}", values > it, scores, said > it) for it in bands["tops"]]
        chances = answers[[f"p_{it}" for it in names]].to_numpy()
        if bands is None:
            truth = run.target.encode(list(map(run.form.as_label, run.labels)))
            for row, unknown in answers.get("unknown", pd.Series()).dropna().items():
                truth[row, np.isin(names, unknown.split("|"))] = np.nan
            return [PageQuestion(name, truth[:, at], chances[:, at], said[:, at]) for at, name in enumerate(names)]
        codes = np.array(bands["truth"])
        if run.target.is_ordered:
            above = chances[:, ::-1].cumsum(axis=1)[:, ::-1]
            return [
                PageQuestion(f"≥ {names[at]}", codes >= at, above[:, at], said >= at) for at in range(1, len(names))
            ]
        order = sorted(range(len(names)), key=lambda at: names[at] != run.result.summary.get("positive"))
        return [PageQuestion(names[at], codes == at, chances[:, at], said == at) for at in order]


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
