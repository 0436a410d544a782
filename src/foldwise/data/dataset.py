"""Samples, with their labels and groups."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Protocol

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Ints, Pixels
from foldwise.targets import TARGETS
from foldwise.targets.contract import Target

Kind = Literal["image", "volume"]
NO_FINDING = "No Finding"


@dataclass(frozen=True)
class Header:
    """What is known of a sample without decoding it."""

    kind: Kind
    shape: tuple[int, ...]  # (height, width) or (slices, height, width)
    channels: int  # 1 is grey and 3 in a picture is colour; any others are separate
    file_type: str
    eight_bit: bool = True
    spacing: tuple[float, ...] | None = None  # millimetres, in the order of `shape`
    modality: str | None = None
    bits: int | None = None  # DICOM: the bits that the detector fills
    display: tuple[float, float] | None = None  # DICOM: the values that a viewer shows as black and white
    voi: bool = False  # DICOM: the file has a window or a lookup table for display
    capture: bool = False  # DICOM: a secondary capture, such as a screenshot


@dataclass(frozen=True)
class Scan:
    """A decoded sample at its full range: (height, width, channels), or (slices, height, width) in one orientation.

    A volume with several channels has them last too.
    """

    values: Array
    header: Header
    viewed: Callable[[], Pixels] | None = None  # DICOM: through the file's own window or lookup table
    earlier: Callable[[], "Scan"] | None = None  # as models of formats 1 and 2 saw it, where that differs


class Source(Protocol):
    """Where one sample's content is. Both methods raise UnreadableSample."""

    @property
    def header(self) -> Header: ...

    def digest(self) -> str:
        """A hash of the stored content, without decoding it: the sample's key in the cache."""

    def load(self) -> Scan: ...


@dataclass(frozen=True)
class Exclusion:
    id: str
    reason: str
    label: str = field(default="", compare=False)  # the class that loses it, unless the user chose to leave it out


@dataclass(frozen=True)
class Clue:
    """One source of evidence on which samples belong together."""

    origin: str  # for a person, and without any name: 'column "lesion_id"'
    values: tuple[str, ...] = field(repr=False)  # one a sample, and empty where it is not known
    # Said to be the patient; said to be a part of one, such as a lesion; or in need of the pictures' support.
    standing: Literal["patient", "part", "guess"]
    used: bool = False
    secret: bool = False  # from DICOM headers: the values must never reach any output

    def take(self, rows: Iterable[int]) -> "Clue":
        return replace(self, values=tuple(self.values[row] for row in rows))


@dataclass(frozen=True)
class Dataset:
    """Samples in a fixed order that does not depend on the order of a table's rows."""

    ids: tuple[str, ...]
    sources: tuple[Source, ...]
    labels: tuple[str, ...] | None = None  # None when read for prediction
    groups: tuple[str, ...] | None = None  # None when no group was given or found
    parts: tuple[str, ...] | None = None  # the user's own split: "train", "val" or "test"
    columns: pd.DataFrame = field(default_factory=pd.DataFrame)  # the label table's other columns, as text
    group_origin: str | None = None  # for a person: 'column "lesion_id"'
    groups_are_pseudonyms: bool = False  # serial names, which mean nothing in another data set
    independent: bool = False  # --group none: the user says that each sample is another patient
    clues: tuple[Clue, ...] = ()  # those in use give the groups
    # A label is text: a class or a grade, a value as Python writes it, or findings joined by "|". There, none is
    # the empty text, and "?Name" is a finding that is not known.
    label_kind: str = "classes"  # or "findings", "grades" or "values"
    label_names: tuple[str, ...] = ()  # the grades in order, the findings, or the value's column; classes may need none
    excluded: tuple[Exclusion, ...] = ()
    accepts_exclusions: bool = False  # even those that take most of a class
    notes: tuple[str, ...] = ()  # what reading decided, in whole sentences that name no file, folder or patient
    private_notes: tuple[str, ...] = ()  # sentences that do: for the screen, and for a report with pictures

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def target(self) -> Target:
        present = sorted(set(self.labels or ()))
        if all(it.removeprefix("-").isdecimal() for it in present):
            present.sort(key=int)
        return TARGETS[self.label_kind](self.label_names or tuple(present))

    @cached_property
    def truth(self) -> Array:
        return self.target.encode(self.labels or ())

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes, or the strata that stand for another kind of label."""
        return self.target.strata(self.truth)[1]

    def codes(self) -> Ints:
        """Each sample's position in `classes`."""
        return self.target.strata(self.truth)[0]

    def take(self, rows: Ints) -> "Dataset":
        def pick(values: tuple[str, ...] | None) -> tuple[str, ...] | None:
            return None if values is None else tuple(values[row] for row in rows)

        return replace(
            self,
            ids=tuple(self.ids[row] for row in rows),
            sources=tuple(self.sources[row] for row in rows),
            labels=pick(self.labels),
            groups=pick(self.groups),
            parts=pick(self.parts),
            clues=tuple(clue.take(rows) for clue in self.clues),
            columns=self.columns.iloc[rows].reset_index(drop=True) if len(self.columns) else self.columns,
        )

    def exclude(self, reasons: Mapping[int, str], *, on_purpose: bool = False) -> "Dataset":
        """Drop the given rows, and record why."""
        kept = np.array([row for row in range(len(self)) if row not in reasons], dtype=np.int64)
        labels = [it or NO_FINDING for it in self.labels] if self.labels and not on_purpose else [""] * len(self)
        dropped = tuple(Exclusion(self.ids[row], reasons[row], labels[row]) for row in sorted(reasons))
        return replace(self.take(kept), excluded=self.excluded + dropped)
