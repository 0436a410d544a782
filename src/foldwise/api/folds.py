"""The one way that verbs get their folds."""

from pathlib import Path

import numpy as np

from foldwise.api.survey import Survey
from foldwise.core.folds import Folds
from foldwise.core.split_options import SplitOptions
from foldwise.splitters import deal


def make_folds(surveyed: Survey, options: SplitOptions, *, seed: int, device: str, checkpoints: Path) -> Folds:
    """The user's own split if the data has one, and otherwise a fresh deal."""
    dataset = surveyed.dataset
    if dataset.parts is not None and options.holdout_by is None:
        return Folds(np.array(dataset.parts), "given")
    features = surveyed.embedding.features
    return deal(features, surveyed.labels, surveyed.units, options, seed=seed, columns=dataset.columns)
