"""Samples, with their labels and groups."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Ints, Pixels

Kind = Literal["image", "volume"]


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
    group_hint: str | None = None  # with no groups, the flag that looks right: "--group lesion_id"
    excluded: tuple[Exclusion, ...] = ()
    notes: tuple[str, ...] = ()  # what reading decided, in whole sentences

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted(set(self.labels or ())))

    def codes(self, classes: tuple[str, ...] | None = None) -> Ints:
        """Each label's position in `classes`."""
        position = {name: code for code, name in enumerate(classes or self.classes)}
        return np.array([position[label] for label in self.labels or ()], dtype=np.int64)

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
            columns=self.columns.iloc[rows].reset_index(drop=True) if len(self.columns) else self.columns,
        )

    def exclude(self, reasons: Mapping[int, str]) -> "Dataset":
        """Drop the given rows, and record why."""
        kept = np.array([row for row in range(len(self)) if row not in reasons], dtype=np.int64)
        dropped = tuple(Exclusion(self.ids[row], reasons[row]) for row in sorted(reasons))
        return replace(self.take(kept), excluded=self.excluded + dropped)
