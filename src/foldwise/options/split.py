from dataclasses import dataclass

from foldwise.options.request import File, Listed


@dataclass(kw_only=True)
class SplitOptions:
    """How the data is split."""

    splitter: str = "balanced"
    """balanced, random, stratified, trial-and-error, systematic, duplex, sbss, kmeans, fuzzy-cmeans or dml-gmm."""
    folds: int = 5
    """The number of folds."""
    ratios: str | None = None
    """One train:val:test split, such as 8:1:1, in place of folds."""
    balance: Listed[str] = Listed()
    """Table columns to equalise across folds, such as age,sex."""
    holdout_by: str | None = None
    """Leave out one value of this column, such as the clinic, at a time."""
    folds_from: File = File()
    """Reuse the folds of this finished run or split, so that the two can be compared. Patients still stay whole."""
    dml_loss: str | None = None
    """Train a metric network with this loss: centre, cross-entropy or triplet. dml-gmm is then as published."""
    dml_network: str | None = None
    """Train the metric network end to end on this backbone, in place of two layers on frozen features."""
    dml_epochs: int | None = None
    """The metric network's passes over the data: 50 unless given."""

    @property
    def learns_metric(self) -> bool:
        """Any dml option puts a splitter that compares samples on a metric network, with the centre loss by default."""
        return (self.dml_loss, self.dml_network, self.dml_epochs) != (None, None, None)


@dataclass(kw_only=True)
class FolderOptions:
    """Folders for other trainers."""

    folders: bool = False
    """Also copy each sample into folders/PART/CLASS/."""


@dataclass(kw_only=True)
class TrialOptions:
    """How splitters are compared."""

    splitters: Listed[str] = Listed()
    """The splitters to compare, or all. Also scikit-learn (its StratifiedGroupKFold) and ungrouped (which leaks).
    NAME:LOSS, such as sbss:centre, puts one on a metric learnt with that loss."""
    draws: int = 30
    """How many times to draw samples and split them."""
    draw_size: int | None = None
    """The samples in a draw: half of the data, up to 500, unless given. The rest is set aside as the truth."""
    validation_fold: bool = False
    """The next fold picks a network's stopping epoch, and does not train it."""
