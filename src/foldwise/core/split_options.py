from dataclasses import dataclass


@dataclass(frozen=True)
class SplitOptions:
    """How folds are dealt."""

    splitter: str = "balanced"
    """The method that deals the folds."""
    folds: int = 5
    """The number of folds."""
    ratios: str | None = None
    """One train:val:test split, such as 8:1:1, in place of folds."""
    balance: tuple[str, ...] = ()
    """Table columns to equalise across folds."""
    holdout_by: str | None = None
    """Leave out one value of this column, such as the clinic, at a time."""
