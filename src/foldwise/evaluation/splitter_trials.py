"""Measure splitters against the truth: the same models' scores on data that was set aside before splitting."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Floats, Ints
from foldwise.errors import FoldwiseError
from foldwise.jobs.stored import State
from foldwise.splitters.folds import Folds
from foldwise.stats.metrics import macro_auc
from foldwise.stats.split_errors import POOLED

MOST_SET_ASIDE = 2000
GROUPS_PER_FOLD = 4
METRICS = ("auc", "accuracy")

Split = Callable[[int, Ints], Folds]  # from a seed and the drawn rows
Predict = Callable[[Ints], tuple[Floats, Ints]]  # from rows to their scores and predicted classes
Train = Callable[[Ints, Ints | None], Predict]  # from training rows, and any among them that are to validate


@dataclass(frozen=True)
class Draw:
    number: int
    seed: int
    rows: Ints  # to be split
    aside: Ints  # from other units


@dataclass(frozen=True)
class Trial:
    """One splitter on one draw."""

    # A row for each fold and metric, with the fold's `score` and its model's set-aside score, `truth`.
    # The fold "pooled" scores all test folds together, against the mean of their models' set-aside scores.
    table: pd.DataFrame
    rows: Ints  # those tested; the rest is aligned with them
    folds: Array
    scores: Floats
    predicted: Ints

    def state(self) -> State:
        settings = {"table": self.table.to_dict("list"), "folds": self.folds.tolist()}
        return settings, {"rows": self.rows, "scores": self.scores, "predicted": self.predicted}

    @classmethod
    def from_state(cls, settings: dict[str, Any], tensors: dict[str, Array]) -> "Trial":
        return cls(pd.DataFrame(settings["table"]), folds=np.array(settings["folds"]), **tensors)


def make_draws(units: Ints, count: int, size: int, folds: int, seed: int) -> Iterator[Draw]:
    """Draws of `size` rows in whole units. Where units are large, more of them are drawn and then thinned."""
    units = np.unique(units, return_inverse=True)[1]
    sizes = np.bincount(units)
    fewest = min(GROUPS_PER_FOLD * folds, len(sizes) * 3 // 5)
    if fewest < folds:
        raise FoldwiseError(
            f"{len(sizes)} groups are too few to set some aside and still fill {folds} folds. "
            "Use fewer --folds, or add samples from other patients."
        )
    for number in range(count):
        random = np.random.default_rng([seed, number])
        order = random.permutation(len(sizes))
        enough = int(np.searchsorted(np.cumsum(sizes[order]), size)) + 1
        inside = np.isin(units, order[: min(max(enough, fewest), len(sizes) - 1)])
        rows = np.flatnonzero(inside) if enough >= fewest else _thin(np.flatnonzero(inside), units, size, random)
        aside = np.sort(random.permutation(np.flatnonzero(~inside))[:MOST_SET_ASIDE])
        yield Draw(number, int(random.integers(2**31)), rows, aside)


def _thin(rows: Ints, units: Ints, size: int, random: np.random.Generator) -> Ints:
    """A random `size` of the rows, with at least one from each unit."""
    shuffled = random.permutation(rows)
    spare = np.ones(len(rows), dtype=bool)
    spare[np.unique(units[shuffled], return_index=True)[1]] = False
    return np.sort(shuffled[np.argsort(spare, kind="stable")[: max(size, (~spare).sum())]])


def try_splitter(
    draw: Draw, name: str, split: Split, train: Train, labels: Ints, *, validation_fold: bool = False
) -> Trial:
    rounds = split(draw.seed, draw.rows).rounds()
    records, outputs, truths = [], [], []
    for it, following in zip(rounds, rounds[1:] + rounds[:1], strict=True):
        predict = train(draw.rows[it.train], draw.rows[following.test] if validation_fold else None)
        outputs.append(predict(draw.rows[it.test]))
        truths.append(predict(draw.aside))
        scored = _against_truth(labels[draw.rows[it.test]], outputs[-1], labels[draw.aside], truths[-1:])
        records += [(draw.number, name, it.name, *each) for each in scored]
    rows = draw.rows[np.concatenate([it.test for it in rounds])]
    scores, predicted = (np.concatenate(it) for it in zip(*outputs, strict=True))
    scored = _against_truth(labels[rows], (scores, predicted), labels[draw.aside], truths)
    records += [(draw.number, name, POOLED, *each) for each in scored]
    table = pd.DataFrame(records, columns=["draw", "splitter", "fold", "metric", "score", "truth"])
    folds = np.repeat([it.name for it in rounds], [len(it.test) for it in rounds])
    return Trial(table, rows, folds, scores, predicted)


def _against_truth(
    labels: Ints, output: tuple[Floats, Ints], aside_labels: Ints, aside_outputs: list[tuple[Floats, Ints]]
) -> list[tuple[str, float, float]]:
    # A fold's AUC covers only the classes that it holds, so the truth must cover the same ones.
    shared = np.isin(aside_labels, labels)
    true_auc = np.mean([macro_auc(aside_labels[shared], scores[shared]) for scores, _ in aside_outputs])
    true_accuracy = np.mean([predicted == aside_labels for _, predicted in aside_outputs])
    return [
        ("auc", macro_auc(labels, output[0]), float(true_auc)),
        ("accuracy", float(np.mean(output[1] == labels)), float(true_accuracy)),
    ]
