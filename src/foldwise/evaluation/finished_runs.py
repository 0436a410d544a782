"""Finished runs, read back from their folders and paired on the cases that all of them tested."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Ints
from foldwise.errors import FoldwiseError
from foldwise.evaluation.comparison import Arm, Comparison, Difference, headline_scores
from foldwise.evaluation.earlier_folds import joined_units, match_ids
from foldwise.evaluation.scoring import Scorer
from foldwise.jobs.result import Result, open_result
from foldwise.stats.intervals import Estimate
from foldwise.targets import target_of
from foldwise.targets.contract import Target
from foldwise.targets.predictions import Predictions


@dataclass(frozen=True)
class Finished:
    title: str
    folder: Path
    target: Target
    ids: list[str]
    tested: Predictions
    fold_names: Array
    holds_out_sources: bool
    is_grouped: bool
    metrics: dict[str, Estimate]  # as its own report has them, on all of its cases
    before_review: dict[str, Estimate]  # on the first labels, if it is a corrected run


@dataclass(frozen=True)
class PairedRuns:
    runs: list[Finished]  # cut to the common cases, in one order
    unpaired: dict[str, int]  # each run's other cases
    comparison: Comparison  # on the first run's labels
    last: Finished  # of the runs whose labels differ from those
    relabelled: int  # the cases in which they do
    on_last_labels: Comparison | None
    same_folds: bool


def open_run(folder: Path, title: str) -> Finished:
    result = open_result(folder)
    if result.summary.get("verb") not in ("run", "evaluate") or not (result.folder / "predictions.csv").is_file():
        raise FoldwiseError(f"--runs: {folder} holds no predictions of one model. Give folders of run or evaluate.")
    target = target_of(result.summary)
    try:
        table = result.predictions
        tested = _tested(target, table)
    except (KeyError, ValueError, TypeError) as error:
        raise FoldwiseError(
            f"--runs: the predictions.csv of {folder} was edited, and cannot be read. Delete it, and repeat that run's "
            "command to write it again."
        ) from error
    sources = bool(result.summary.get("held_out"))
    before = {name: Estimate(**it) for name, it in result.summary.get("review", {}).get("first_labels", {}).items()}
    ids, folds = table["id"].tolist(), table["fold"].to_numpy()
    return Finished(title, folder, target, ids, tested, folds, sources, _is_grouped(result), result.metrics, before)


def _is_grouped(result: Result) -> bool:
    declined = str(result.plan.get("options", {}).get("group")).lower() == "none"
    return declined or result.summary["groups"] is not None or "case" in result.predictions


def _tested(target: Target, table: pd.DataFrame) -> Predictions:
    answers, truth = target.read_columns(table)
    folds, learnt = pd.factorize(table["fold"], sort=True)[0], np.ones(len(table), dtype=bool)
    for fold in range(folds.max() + 1) if folds.any() else ():
        learnt[folds == fold] = target.learnt(truth[folds == fold], truth[folds != fold])
    crossing = table["crosses_split"].to_numpy() if "crosses_split" in table else np.zeros(len(table), dtype=bool)
    return answers.tested(truth, pd.factorize(table["unit"])[0], folds=folds, learnt=learnt, crossing=crossing)


def pair_runs(whole: Sequence[Finished], seed: int) -> PairedRuns:
    places = _common_places(whole)
    count = len(places[0])
    # A patient of any run is one patient, and a case that leaked in any run counts in none.
    units = joined_units(
        count, *((np.arange(count), it.tested.units[at]) for it, at in zip(whole, places, strict=True))
    )
    crossing = np.any([it.tested.crossing[at] for it, at in zip(whole, places, strict=True)], axis=0)
    runs = [
        replace(
            it,
            ids=[it.ids[row] for row in at],
            tested=replace(it.tested.take(at), units=units, crossing=crossing, rows=np.arange(count)),
            fold_names=it.fold_names[at],
        )
        for it, at in zip(whole, places, strict=True)
    ]
    first = runs[0]
    last = next((it for it in runs[::-1] if _relabelled(first, it)), first)
    if 2 * max(_relabelled(first, it) for it in runs) > count:
        raise FoldwiseError(
            "--runs: most cases of the same name have other labels in these runs, so they are other cases or another "
            "question. Give runs on the same cases."
        )
    relabelled = _relabelled(first, last)
    return PairedRuns(
        runs,
        {it.title: len(it.ids) - count for it in whole},
        _compare(runs, first.tested.truth, seed),
        last,
        relabelled,
        _compare(runs, last.tested.truth, seed) if relabelled else None,
        all(np.array_equal(*(pd.factorize(each.fold_names)[0] for each in (first, it))) for it in runs),
    )


def _common_places(runs: Sequence[Finished]) -> list[Ints]:
    first = runs[0]
    for other in runs[1:]:
        both = f"--runs: {first.folder} and {other.folder}"
        if not first.target.asks_the_same(other.target):
            asked = (f"{it.target.kind} {', '.join(it.target.names[:8])}" for it in (first, other))
            raise FoldwiseError(
                f"{both} answer different questions ({'; '.join(asked)}). Give runs with the same labels."
            )
        if first.holds_out_sources != other.holds_out_sources:
            raise FoldwiseError(
                f"{both} cannot be paired: only one holds sources out. Give both the same --holdout-by."
            )
    places = np.array([match_ids(first.ids, it.ids) for it in runs])
    if not (common := (places >= 0).all(axis=0)).any():
        named = " and ".join(f'"{it.ids[0]}"' for it in runs)
        raise FoldwiseError(
            f"--runs: no case was tested in all of these runs, which name theirs like {named}. Give runs on the same "
            "cases, with the same --case. --folds-from makes them test the same ones."
        )
    return list(places[:, common])


def _relabelled(first: Finished, other: Finished) -> int:
    same = np.isclose(first.tested.truth, other.tested.truth, atol=0, equal_nan=True)
    return int((~same.reshape(len(same), -1).all(axis=1)).sum())


def _compare(runs: Sequence[Finished], truth: Array, seed: int) -> Comparison:
    first = runs[0]
    sources = tuple(map(str, range(first.tested.folds.max() + 1))) if first.holds_out_sources else ()
    scorer = Scorer(first.target, any(it.tested.folds.any() for it in runs), seed, sources)
    each = {it.title: replace(it.tested, truth=truth) for it in runs}
    arms = [Arm(title, None, headline_scores(scorer, it), {}, it, {}) for title, it in each.items()]
    pairs = [Difference(a, b, headline_scores(scorer, a.predictions, b.predictions)) for a, b in combinations(arms, 2)]
    return Comparison(first.target, arms, pairs)
