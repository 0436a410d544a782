"""The check for duplicates: which pairs cross a split, a label or a patient."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Flags, Ints
from foldwise.checks.contract import Check, Checker, Finding
from foldwise.checks.duplicates import KINDS, Duplicates
from foldwise.data.dataset import Dataset
from foldwise.data.description import sample_noun
from foldwise.data.linking import group_codes
from foldwise.words import counted, later, paragraph, tr


class Conflict(NamedTuple):
    pairs: Flags
    gravity: float
    what: str
    advice: str


def conflicts(duplicates: Duplicates, dataset: Dataset) -> Iterator[Conflict]:
    """Pictures that are only alike, such as a patient's two knees, may rightly differ in label, but not in part."""
    copies, alike = duplicates.copies, duplicates.confident & ~duplicates.copies
    merged = tr("They count as one group here; correct the ids at their source.")
    for among, values, gravity, what, advice in (
        (
            copies,
            dataset.parts,
            1.0,
            tr("Your own split has copies on both sides"),
            tr("Keep each picture in one part."),
        ),
        (
            alike,
            dataset.parts,
            0.9,
            tr("Your own split divides very alike pictures"),
            tr("Keep each patient in one part."),
        ),
        (copies, dataset.labels, 0.6, tr("Copies of one picture have different labels"), tr("Decide which is right.")),
        (copies, dataset.patients, 0.3, tr("Copies of one picture are filed under different groups"), merged),
    ):
        if values and (pairs := among & duplicates.differing(values)).any():
            yield Conflict(pairs, gravity, _with_count(what, pairs), advice)


class Joining(NamedTuple):
    """What the search did to the count of units. The verdict, the methods and a split's page all quote it."""

    lost: float  # the share of the groups that were merged away
    sentence: str

    @classmethod
    def of(cls, dataset: Dataset, duplicates: Duplicates, units: Ints) -> "Joining":
        groups = group_codes(dataset)
        before, after = int(groups.max()) + 1, len(np.unique(units))
        apart = counted(before, "group" if before < len(dataset) or dataset.patients else sample_noun(dataset))
        if after == before:
            return cls(0.0, tr("A search for copies and very alike pictures joined none of the {apart}.", apart=apart))
        sentence = tr(
            "Copies or very alike pictures ({pairs}) joined the {apart} into {units}.",
            pairs=counted(int((duplicates.confident & duplicates.differing(groups)).sum()), "pair"),
            apart=apart,
            units=counted(after, "unit"),
        )
        return cls(1 - after / before, sentence)


def _with_count(what: str, pairs: Flags) -> str:
    return tr("{what} ({pairs})", what=what, pairs=counted(int(pairs.sum()), "pair"))


def _findings(duplicates: Duplicates, dataset: Dataset) -> Iterator[Finding]:
    yield from (
        Finding(it.gravity, tr("{what}. {advice}", what=it.what, advice=it.advice))
        for it in conflicts(duplicates, dataset)
    )
    if duplicates.held_back:
        advice = (
            tr("Give the patient of each sample with --group.") if dataset.patients is None else tr("Check the groups.")
        )
        yield Finding(
            min(0.3 + 5 * duplicates.held_back / len(dataset), 0.95),
            paragraph(
                [
                    tr(
                        "Lest a chain of resemblances join strangers, {pairs} of very alike pictures may lie in "
                        "different folds. If they show the same patients, the score is too high.",
                        pairs=counted(duplicates.held_back, "pair"),
                    ),
                    advice,
                ]
            ),
        )
    if dataset.patients is None:
        together = tr("They count as one group here; keep them together in any split of your own.")
        for pairs, what in (
            (duplicates.copies, tr("The data holds exact or near copies")),
            (
                duplicates.confident & ~duplicates.copies,
                tr("Some pictures are so alike that they may show one patient"),
            ),
        ):
            if pairs.any():
                yield Finding(0.3, tr("{what}. {advice}", what=_with_count(what, pairs), advice=together))


def _answer(duplicates: Duplicates, dataset: Dataset) -> Check:
    score, reason = np.zeros(len(dataset)), np.full(len(dataset), "", dtype=object)
    for ends in (duplicates.a, duplicates.b):
        np.maximum.at(score, ends, duplicates.score)
    for kind, words in (
        ("alike", tr("very like another picture")),
        ("near", tr("a near copy")),
        ("exact", tr("an exact copy")),
    ):
        pairs = duplicates.kind == kind
        reason[duplicates.a[pairs]] = reason[duplicates.b[pairs]] = words
    counts = {kind: int((duplicates.kind == kind).sum()) for kind in KINDS}
    return Check(score, reason != "", reason, {"duplicate_pairs": counts}, list(_findings(duplicates, dataset)))


DUPLICATES = Checker(later("duplicates"), lambda subject: subject.duplicates, _answer)
