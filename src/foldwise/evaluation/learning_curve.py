"""Nested training sets, with the test samples held fixed."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from foldwise.arrays import Ints
from foldwise.errors import FoldwiseError
from foldwise.splitters.folds import Folds, Round


@dataclass(frozen=True)
class _CutFolds(Folds):
    cut: tuple[Round, ...] = ()

    def rounds(self) -> list[Round]:
        return list(self.cut)


def with_training_size(folds: Folds, size: int, labels: Ints, units: Ints, seed: int) -> Folds:
    """The same folds, each trained on `size` samples. A given validation part is kept whole, and not counted."""

    def cut(split: Round) -> Round:
        pool = _pool(split)
        chosen = pool[growth_order(labels[pool], units[pool], seed)[:size]]
        return replace(split, train=np.union1d(chosen, np.setdiff1d(split.train, pool)))

    return _CutFolds(**{it.name: getattr(folds, it.name) for it in fields(Folds)}, cut=tuple(map(cut, folds.rounds())))


def growth_order(labels: Ints, units: Ints, seed: int) -> Ints:
    """Positions in an order whose every start has each class's share, and gains patients as a real collection does."""
    distinct, unit_of = np.unique(units, return_inverse=True)
    random = np.random.default_rng(seed)
    by_unit = np.lexsort([random.permutation(len(units)), random.permutation(len(distinct))[unit_of]])
    progress = np.empty(len(labels))
    for code in np.unique(labels):
        members = by_unit[labels[by_unit] == code]
        progress[members] = np.arange(len(members)) / len(members)
    return np.argsort(progress, kind="stable")


def settle_sizes(sizes: Sequence[int], folds: Folds, n_classes: int) -> list[int]:
    """In rising order. A lone size is set beside the most that the folds allow."""
    if not sizes:
        return []
    fewest, most = 2 * n_classes, min(len(_pool(it)) for it in folds.rounds())
    for size in sizes:
        if not fewest <= size <= most:
            raise FoldwiseError(
                f"--sizes: {size} is out of range. A training part needs two samples a class, and the smallest one "
                f"holds {most}. Choose from {fewest} to {most}."
            )
    return sorted(set(sizes) if len(set(sizes)) > 1 else {*sizes, most})


def _pool(split: Round) -> Ints:
    return split.train if split.validation is None else np.setdiff1d(split.train, split.validation)
