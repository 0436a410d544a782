from dataclasses import dataclass
from typing import Any, Literal

from foldwise.options.request import File, Listed, Tables


@dataclass(kw_only=True)
class TableOptions:
    """The table."""

    labels: Tables = Tables()
    """A table of labels (CSV, TSV or Excel). Repeat it to join several. Without one, folders are the classes."""
    id: str | None = None
    """The column that names each file. With several, as in --id CC,MLO, each row is a case and each column a view."""
    sheet: str | None = None
    """The Excel sheet that holds the labels."""
    encoding: str | None = None
    """The table's text encoding, if it is not UTF-8."""


@dataclass(kw_only=True)
class CaseOptions:
    """Cases, regions and clinical columns."""

    case: str | None = None
    """The column that names each image's case, or "folder". A case has one label and one prediction."""
    case_pattern: str | None = None
    """A regular expression that finds the case in the file name or, failing that, the relative path."""
    view: str | None = None
    """The column that names each image's view, such as T1 or T2, or "folder"."""
    view_pattern: str | None = None
    """A regular expression that finds the view in the file name or, failing that, the relative path."""
    masks: str | Any = None
    """Where the masks are: "auto" for among the data, a folder, a file of annotations, columns, or an .npz array."""
    boxes: File = File()
    """Boxes to look at: a table, or annotations (a file, a folder or "auto"). If also the labels, each is a sample."""
    structures: Listed[str] = Listed()
    """Use only these structures of the masks, by name or by value."""
    slice_order: Literal["files", "positions"] | None = None
    """How boxes, and masks without a header, count the slices of a DICOM series, if the images do not show it."""
    trust_masks: bool = False
    """Go on even if the masks would fit the images better flipped or shifted."""
    tile: int | None = None
    """Also look at each large picture in tiles of this many pixels a side."""
    clinical: Listed[str] = Listed()
    """Table columns that the model may use beside the images, such as age,sex."""


@dataclass(kw_only=True)
class DataOptions(TableOptions, CaseOptions):
    """Where the labels and patients are."""

    label: str | None = None
    """The column that holds the label, or several one-hot or finding columns joined by commas."""
    group: str | Any = None
    """The column that names the patient or lesion, in place of the search for one; "none" if each sample is another
    patient. A group is never divided between folds."""
    group_pattern: str | None = None
    """A regular expression that finds the patient in the file name or, failing that, the relative path."""
    keep_ungrouped: bool = False
    """Keep a sample whose group is blank, as a patient of its own."""
    categorical: Listed[str] = Listed()
    """Columns whose numbers are codes, and not amounts or grades."""
    sources: Listed[str] = Listed()
    """Columns that name where an image came from: a hospital, a device or a batch."""
    target: Literal["classes", "findings", "grades", "values", "masks", "survival"] | None = None
    """What the label is. It is inferred where the table leaves no doubt, but grades must be asked for."""
    missing_masks_are_empty: bool = False
    """With --target masks: an image without a mask shows none of the structures. Otherwise it is left out."""
    surface_tolerance: float | None = None
    """With --target masks: how far off a border may lie for the surface Dice, in mm where known. Default: 2 pixels."""
    grades: Listed[str] = Listed()
    """The grades, lowest first. Numbers need only --target grades."""
    time: Listed[str] = Listed()
    """For survival: the column of the time to the event or to the last follow-up, or two of dates as in START,END."""
    horizons: Listed[float] = Listed()
    """For survival: the times at which it is predicted, such as 365,1825."""
    relabel: str | None = None
    """Change labels before use. With "=0,-1=,4b=4", a blank is 0, -1 is unknown, and 4b is 4."""
    class_level: int | None = None
    """The level of folders that are the classes, where 1 is the first inside the data."""
    classes: Listed[str] = Listed()
    """Use only these classes, or these findings."""
    accept_exclusions: bool = False
    """Go on even if most of a class is left out."""
    split_column: str | None = None
    """The column that holds your own train/val/test split."""
    ignore_split: bool = False
    """Pool the train, val and test parts that the data comes in."""
    slices: bool = False
    """Take each DICOM file as a picture, and do not stack series into volumes."""
    window: Listed[float] = Listed()
    """The values that become black and white, such as --window=-1000,400."""

    @property
    def declines_groups(self) -> bool:
        return isinstance(self.group, str) and self.group.lower() == "none"

    @property
    def group_column(self) -> str | None:
        """From Python, `group` may also be a group for each sample."""
        return self.group if isinstance(self.group, str) and not self.declines_groups else None
