"""Samples, with their labels and groups, and how a study's files and columns make up its cases."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Ints
from foldwise.data.layout import PLAIN, Layout
from foldwise.data.regions import Region
from foldwise.data.scan import Source
from foldwise.errors import UnreadableSample
from foldwise.jobs.cache import key_of
from foldwise.names import NO_FINDING
from foldwise.targets import TARGETS, USUAL
from foldwise.targets.contract import Target

if TYPE_CHECKING:
    from foldwise.data.columns.schema import Column


ROWS = "|"  # joins the cells of a sample or a case whose rows differ


@dataclass(frozen=True)
class Exclusion:
    id: str
    reason: str
    label: str = field(default="", compare=False)  # the class that loses it, unless the user chose to leave it out
    images: int = field(default=1, compare=False, repr=False)  # a case may take several with it


@dataclass(frozen=True)
class Clue:
    """One source of evidence on which samples belong together."""

    origin: str  # for a person, and without any name: 'column "lesion_id"'
    values: tuple[str, ...] = field(repr=False)  # one a sample, and empty where it is not known
    # Said to be the patient; said to be a part of one, such as a lesion; in need of the pictures' support; or our
    # own, which keeps a case or a picture's boxes together and says nothing of patients.
    standing: Literal["patient", "part", "guess", "own"]
    used: bool = False
    secret: bool = False  # from DICOM headers: the values must never reach any output

    def take(self, rows: Iterable[int]) -> "Clue":
        return replace(self, values=tuple(self.values[row] for row in rows))


@dataclass(frozen=True)
class Member:
    """One image of a case."""

    id: str
    source: Source
    case: str
    view: str = ""
    region: Region | None = None


@dataclass(frozen=True)
class Dataset:
    """Samples in a fixed order that does not depend on the order of a table's rows. After `by_case`, cases."""

    ids: tuple[str, ...]
    sources: tuple[Source, ...]
    labels: tuple[str, ...] | None = None  # None when read for prediction
    groups: tuple[str, ...] | None = None  # None when no group was given or found
    parts: tuple[str, ...] | None = None  # the user's own split: "train", "val" or "test"
    columns: pd.DataFrame = field(default_factory=pd.DataFrame)  # the label table's other columns, as text
    schema: Mapping[str, "Column"] = field(default_factory=dict, repr=False)  # what each of those means
    group_origin: str | None = None  # for a person: 'column "lesion_id"'
    groups_are_pseudonyms: bool = False  # serial names, which mean nothing in another data set
    independent: bool = False  # --group none: the user says that each sample is another patient
    clues: tuple[Clue, ...] = ()  # those in use give the groups
    label_kind: str = USUAL  # a label is text, in the form that this kind of target reads
    label_names: tuple[str, ...] = ()  # the grades in order, the findings, or the value's column; classes may need none
    label_settings: Mapping[str, Any] = field(default_factory=dict)  # the target's other fields
    excluded: tuple[Exclusion, ...] = ()
    accepts_exclusions: bool = False  # even those that take most of a class
    notes: tuple[str, ...] = ()  # what reading decided, in whole sentences that name no file, folder or patient
    private_notes: tuple[str, ...] = ()  # sentences that do: for the screen, and for a report with pictures
    layout: Layout = PLAIN
    held: tuple[tuple[Member, ...], ...] | None = None  # each row's members, unless the layout is plain
    are_cases: bool = False
    are_crops: bool = False  # each is cut around a region

    def __len__(self) -> int:
        return len(self.ids)

    def values(self, heading: str) -> pd.Series:
        """A column as its schema reads it: floats for an amount, and otherwise a Categorical. A gap is NaN."""
        return self.schema[heading].values(self.columns[heading])

    @property
    def all_notes(self) -> tuple[str, ...]:
        """For the screen. A private note that only adds names to another takes its place."""
        own = (it for it in self.notes if not any(named.startswith(it[:-1]) for named in self.private_notes))
        return *own, *self.private_notes

    @property
    def patients(self) -> tuple[str, ...] | None:
        """The groups, unless they do no more than keep each case or picture whole."""
        return None if {it.standing for it in self.clues if it.used} == {"own"} else self.groups

    def members(self, row: int) -> tuple[Member, ...]:
        return self.held[row] if self.held else (Member(self.ids[row], self.sources[row], self.ids[row]),)

    @cached_property
    def case_of(self) -> Ints:
        """Each row's place in `by_case`."""
        if self.are_cases or not self.held or not self.layout.has_cases:
            return np.arange(len(self))
        return pd.factorize(np.array([it[0].case for it in self.held], dtype=object))[0]

    def by_image(self) -> tuple["Dataset", Ints]:
        """A row for each image, and each one's row here."""
        members = [(row, it) for row in range(len(self)) for it in self.members(row)]
        rows = np.array([row for row, _ in members], dtype=np.int64)
        if not self.are_cases:
            return self, rows
        ids, sources = tuple(it.id for _, it in members), tuple(it.source for _, it in members)
        held = tuple((it,) for _, it in members)
        return replace(self.take(rows), ids=ids, sources=sources, held=held, are_cases=False), rows

    def by_case(self) -> "Dataset":
        """A row for each case. Its source is that of its first member."""
        if self.are_cases or not self.held or not self.layout.has_cases:
            return self
        held = defaultdict(list)
        for (member,) in self.held:
            held[member.case].append(member)
        first = self.take(np.unique(self.case_of, return_index=True)[1])
        varying = self.columns.groupby(self.case_of).nunique().max() > 1 if len(self.columns) else {}
        mixed = {it: self.columns[it].groupby(self.case_of).agg(one_cell) for it in self.columns if varying[it]}
        columns = pd.DataFrame({it: mixed.get(it, first.columns[it]) for it in first.columns}, dtype=str)
        members = tuple(tuple(sorted(it, key=lambda member: member.view)) for it in held.values())
        return replace(first, ids=tuple(held), held=members, columns=columns, are_cases=True)

    @cached_property
    def target(self) -> Target:
        present = sorted(set(self.labels or ()))
        if all(it.removeprefix("-").isdecimal() for it in present):
            present.sort(key=int)
        return TARGETS[self.label_kind](self.label_names or tuple(present), **self.label_settings)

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
            held=self.held and tuple(self.held[row] for row in rows),
            labels=pick(self.labels),
            groups=pick(self.groups),
            parts=pick(self.parts),
            clues=tuple(clue.take(rows) for clue in self.clues),
            columns=self.columns.iloc[rows].reset_index(drop=True) if len(self.columns) else self.columns,
        )

    def with_regions(self, regions: Mapping[int, Region | None]) -> "Dataset":
        """Other regions for some rows, each of which is one image."""
        each = ((row, self.members(row)[0]) for row in range(len(self)))
        return replace(self, held=tuple((replace(it, region=regions.get(row, it.region)),) for row, it in each))

    def exclude(self, reasons: Mapping[int, str], *, on_purpose: bool = False) -> "Dataset":
        """Drop the given rows, and record why."""
        kept = np.array([row for row in range(len(self)) if row not in reasons], dtype=np.int64)
        labels = [it or NO_FINDING for it in self.labels] if self.labels and not on_purpose else [""] * len(self)
        dropped = tuple(
            Exclusion(self.ids[row], reasons[row], labels[row], len(self.members(row))) for row in sorted(reasons)
        )
        return replace(self.take(kept), excluded=self.excluded + dropped)


def one_cell(cells: Iterable[str]) -> str:
    """The schema tells what several cells come to. Repeats are kept for the sake of a mean."""
    given = sorted(filter(None, cells))
    return ROWS.join(given if len(set(given)) > 1 else given[:1])


def dataset_key(dataset: Dataset) -> str:
    """Changes whenever a sample, a label or anything else that was read does."""

    def digest(source: Source | Region) -> str:
        try:
            return source.digest()
        except UnreadableSample as error:
            return str(error)

    columns = dataset.columns.to_csv(lineterminator="\n")
    read = dataset.ids, dataset.labels, dataset.groups, dataset.parts, dataset.excluded, columns
    members = [(it.case, it.view, it.region and digest(it.region)) for own in dataset.held or () for it in own]
    return key_of(read, list(map(digest, dataset.sources)), *members)
