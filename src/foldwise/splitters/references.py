"""Common practice, for comparisons only: never offered for a user's own folds."""

import warnings

import numpy as np
from sklearn.model_selection import KFold, StratifiedGroupKFold

from foldwise.arrays import Ints
from foldwise.errors import FoldwiseError
from foldwise.splitters.folds import Folds

SCIKIT_LEARN = "scikit-learn"  # its StratifiedGroupKFold
UNGROUPED = "ungrouped"  # random rows, which leak
REFERENCES = (SCIKIT_LEARN, UNGROUPED)


def reference_folds(name: str, labels: Ints, units: Ints, folds: int, seed: int, rows: Ints) -> Folds:
    labels, units = labels[rows], units[rows]
    leaky = name == UNGROUPED
    splitter = (KFold if leaky else StratifiedGroupKFold)(folds, shuffle=True, random_state=seed)
    if np.bincount(labels).max() < folds:
        raise FoldwiseError(f"{name} needs a class of {folds} samples or more. Use a larger --draw-size.")
    numbers = np.empty(len(labels), dtype=np.int64)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        for fold, (_, test) in enumerate(splitter.split(labels, labels, None if leaky else units)):
            numbers[test] = fold
    return Folds(numbers.astype(str), name, leaky=leaky)
