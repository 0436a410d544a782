"""Scikit-learn cross-validators that assign whole groups to folds that represent the data."""

from foldwise.splitters.balanced import BalancedKFold
from foldwise.splitters.base import GroupSplitter
from foldwise.splitters.clusters import FuzzyCMeansKFold, KMeansKFold, SbssKFold
from foldwise.splitters.dml_gmm import DmlGmmKFold
from foldwise.splitters.registry import SPLITTERS, assign_folds, check_options
from foldwise.splitters.sampling import (
    ClassStratifiedKFold,
    DuplexKFold,
    RandomKFold,
    SystematicKFold,
    TrialAndErrorKFold,
)

__all__ = [
    "SPLITTERS",
    "BalancedKFold",
    "ClassStratifiedKFold",
    "DmlGmmKFold",
    "DuplexKFold",
    "FuzzyCMeansKFold",
    "GroupSplitter",
    "KMeansKFold",
    "RandomKFold",
    "SbssKFold",
    "SystematicKFold",
    "TrialAndErrorKFold",
    "assign_folds",
    "check_options",
]
