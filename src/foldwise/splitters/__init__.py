"""Scikit-learn cross-validators that deal whole groups into folds that represent the data."""

from foldwise.splitters.balanced import BalancedKFold
from foldwise.splitters.base import GroupSplitter
from foldwise.splitters.clusters import FuzzyCMeansKFold, KMeansKFold
from foldwise.splitters.dml_gmm import DmlGmmKFold
from foldwise.splitters.duplex import DuplexKFold
from foldwise.splitters.sampling import ClassStratifiedKFold, RandomKFold, SystematicKFold
from foldwise.splitters.sbss import SbssKFold
from foldwise.splitters.table import SPLITTERS, check_options, deal
from foldwise.splitters.trial_and_error import TrialAndErrorKFold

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
    "check_options",
    "deal",
]
