"""Measure splitters against the truth: the same models' scores on data that was set aside before splitting."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import FoldwiseError
from foldwise.core.folds import Folds
from foldwise.stats.metrics import macro_auc
from foldwise.stats.split_errors import POOLED

MOST_SET_ASIDE = 2000
GROUPS_PER_FOLD = 4
METRICS = ("auc", "accuracy")

Split = Callable[[int, Ints], Folds]  # from a seed and the drawn rows
Predict = Callable[[Ints], tuple[Floats, Ints]]  # from rows to their scores and predicted classes
Train = Callable[[Ints], Predict]  # from training rows


@dataclass(frozen=True)
class Draw:
    number: int
    seed: int
    rows: Ints  # to be split
    aside: Ints  # from other units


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


def try_splitters(draw: Draw, splitters: Mapping[str, Split], train: Train, labels: Ints) -> pd.DataFrame:
    """A row for each splitter, fold and metric, with the fold's `score` and its model's set-aside score, `truth`.

    The fold "pooled" scores all test folds together, against the mean of their models' set-aside scores.
    """
    records = []
    for name, split in splitters.items():
        tests, outputs, truths = [], [], []
        for it in split(draw.seed, draw.rows).rounds():
            predict = train(draw.rows[it.train])
            tests.append(draw.rows[it.test])
            outputs.append(predict(tests[-1]))
            truths.append(predict(draw.aside))
            scored = _against_truth(labels[tests[-1]], outputs[-1], labels[draw.aside], truths[-1:])
            records += [(draw.number, name, it.name, *each) for each in scored]
        scores, predicted = (np.concatenate(it) for it in zip(*outputs, strict=True))
        scored = _against_truth(labels[np.concatenate(tests)], (scores, predicted), labels[draw.aside], truths)
        records += [(draw.number, name, POOLED, *each) for each in scored]
    return pd.DataFrame(records, columns=["draw", "splitter", "fold", "metric", "score", "truth"])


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
