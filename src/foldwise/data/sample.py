"""A sample on its way into a data set."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from foldwise.data.dataset import Exclusion
from foldwise.data.regions import Region
from foldwise.data.scan import Source
from foldwise.errors import FoldwiseError, OutOfReach, UnreadableSample, out_of_reach
from foldwise.names import printable
from foldwise.targets import TARGETS
from foldwise.targets.contract import Target


class NoLabels(FoldwiseError):
    """Nothing in the data looks like a label."""


class Undecided(FoldwiseError):
    """Only the user can choose. `flags` are the likeliest choice, and `doubt` says what else it could be."""

    def __init__(self, message: str, doubt: str = "", **flags: Any) -> None:
        super().__init__(message)
        self.doubt, self.flags = doubt, flags


@dataclass(slots=True)
class Sample:
    id: str
    source: Source | None = None
    problem: str | None = None  # why it is excluded. It stays in the list, so that its row is not called missing too
    label: str | None = None
    group: str | None = None
    part: str | None = None
    rows: tuple[int, ...] = ()  # in the label table
    case: str = ""
    view: str = ""
    region: Region | None = None
    picture: str = ""  # for a box, the id of the image that it was cut from
    remark: str | None = None  # what reading corrected, to follow "3 samples had …"
    is_mask: bool = False  # for certain: by its header, its content, or the user's word
    slices: tuple["Sample", ...] = field(default=(), repr=False)  # a DICOM series' files, each as a picture
    # From DICOM headers, for grouping and matching only: these must never reach any output.
    patient: str | None = field(default=None, repr=False)
    study: str | None = field(default=None, repr=False)
    header_ids: tuple[str, ...] = field(default=(), repr=False)
    issuer: str = field(default="", repr=False)  # of the patient id
    refers_to: tuple[str, ...] = field(default=(), repr=False)  # a mask's series and images, as in `header_ids`

    @property
    def folders(self) -> list[str]:
        """The folders that hold the sample's files, from the top."""
        return (self.slices[0] if self.slices else self).id.split("/")[:-1]

    def exclude(self, reason: str) -> None:
        self.problem = self.problem or reason


@dataclass
class Reading:
    """What is known so far. Each step of reading fills in more."""

    name: str  # DATA, for messages
    samples: list[Sample]
    positional: bool = False  # the user knows the samples' order, so labels may come as a plain sequence
    rows_of_arrays: bool = False
    folder_name: str = ""  # a table's paths may start with it
    root: Path | None = None  # where the ids start
    is_whole_folder: bool = False
    each_box: bool = False  # is a sample
    expected_classes: tuple[str, ...] = ()  # a folder of such a name is a class, even if it is the only one
    known_names: tuple[str, ...] = ()  # a trained model's classes, grades or findings
    label_kind: str | None = None  # None until it is given or inferred
    label_names: tuple[str, ...] = ()
    label_settings: Mapping[str, Any] = field(default_factory=dict)
    needs_labels: bool = True
    notes: list[str] = field(default_factory=list)
    private_notes: list[str] = field(default_factory=list)  # those that name a file, a folder or a patient
    masks: list[Sample] = field(default_factory=list)  # set aside, and so neither samples nor exclusions
    structure_names: dict[int, str] = field(default_factory=dict)  # of the masks' values, where a file gives them
    other_files: list[Path] = field(default_factory=list)  # those that are no images: annotations, tables, anything
    patient_level: int | None = None  # the folders, counted from 0, that hold the class folders and are patients
    tables: list[Path] = field(default_factory=list)  # those that lie among the files
    columns: dict[str, list[str]] = field(default_factory=dict)  # of the label table, or the DataFrame of paths
    path_column: str | None = None  # of that DataFrame
    case_column: str | None = None  # the id column, if one of its cells names several samples
    unmatched_rows: list[Exclusion] = field(default_factory=list)

    @property
    def usable(self) -> list[Sample]:
        return [sample for sample in self.samples if sample.problem is None]

    @property
    def target_type(self) -> type[Target]:
        """Until the kind is known, one of which nothing is true."""
        return TARGETS.get(self.label_kind or "", Target)

    def copy(self) -> "Reading":
        """To read the same files with other options."""

        def copied(sample: Sample) -> Sample:
            return replace(sample, slices=tuple(map(copied, sample.slices)))

        fresh = Reading(**{name: copy(it) for name, it in vars(self).items()})
        return replace(fresh, samples=list(map(copied, self.samples)), masks=list(map(copied, self.masks)))


@contextmanager
def decoding(file_type: str) -> Iterator[None]:
    """Decoders raise every kind of exception at a damaged file, and none should end the run."""
    try:
        yield
    except (UnreadableSample, OutOfReach, MemoryError):
        raise
    except FileNotFoundError as error:
        raise out_of_reach(error) or UnreadableSample("there is no such file") from error
    except OSError as error:
        cause = error.strerror or _cause(error)
        raise out_of_reach(error) or UnreadableSample(f"not a readable {file_type} file: {cause}") from error
    except Exception as error:
        raise UnreadableSample(f"not a readable {file_type} file: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    return printable(" ".join(str(error).split())[:160]) or type(error).__name__
