"""Scikit-learn cross-validators that deal whole groups into folds that represent the data."""

from foldwise.splitters.balanced import BalancedKFold
from foldwise.splitters.base import GroupSplitter
from foldwise.splitters.sampling import ClassStratifiedKFold, RandomKFold, SystematicKFold
from foldwise.splitters.table import SPLITTERS, check_options, deal

__all__ = [
    "SPLITTERS",
    "BalancedKFold",
    "ClassStratifiedKFold",
    "GroupSplitter",
    "RandomKFold",
    "SystematicKFold",
    "check_options",
    "deal",
]
