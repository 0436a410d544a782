from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class DataOptions:
    """Where the labels and patients are."""

    labels: Path | None = None
    """A table of labels (CSV, TSV or Excel). Without one, folder names are the classes."""
    id: str | None = None
    """The column that names each file."""
    label: str | None = None
    """The column that holds the class, or several one-hot columns joined by commas."""
    group: str | None = None
    """The column that names the patient or lesion. A group is never divided between folds."""
    group_pattern: str | None = None
    """A regular expression that finds the patient in the file name or, failing that, the relative path."""
    classes: tuple[str, ...] = ()
    """Use only these classes."""
    split_column: str | None = None
    """The column that holds your own train/val/test split."""
    ignore_split: bool = False
    """Pool the train, val and test parts that the data comes in."""
    slices: bool = False
    """Take each DICOM file as a picture, and do not stack series into volumes."""
    sheet: str | None = None
    """The Excel sheet that holds the labels."""
    encoding: str | None = None
    """The table's text encoding, if it is not UTF-8."""
    window: tuple[float, ...] = ()
    """The values that become black and white, such as --window=-1000,400."""
