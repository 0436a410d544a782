"""The check for duplicates: which pairs cross a split, a label or a patient."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Flags
from foldwise.checks.contract import Check, Checker, Finding
from foldwise.checks.duplicates import KINDS, Duplicates
from foldwise.data.dataset import Dataset
from foldwise.words import counted


class Conflict(NamedTuple):
    pairs: Flags
    gravity: float
    what: str
    advice: str


def conflicts(duplicates: Duplicates, dataset: Dataset) -> Iterator[Conflict]:
    """Pictures that are only alike, such as a patient's two knees, may rightly differ in label, but not in part."""
    copies, alike = duplicates.copies, duplicates.confident & ~duplicates.copies
    merged = "They count as one group here; correct the ids at their source."
    for among, values, gravity, what, advice in (
        (copies, dataset.parts, 1.0, "Your own split has copies on both sides", "Keep each picture in one part."),
        (alike, dataset.parts, 0.9, "Your own split divides very alike pictures", "Keep each patient in one part."),
        (copies, dataset.labels, 0.6, "Copies of one picture have different labels", "Decide which is right."),
        (copies, dataset.groups, 0.3, "Copies of one picture are filed under different groups", merged),
    ):
        if values and (pairs := among & duplicates.differing(values)).any():
            yield Conflict(pairs, gravity, f"{what} ({counted(int(pairs.sum()), 'pair')})", advice)


def _findings(duplicates: Duplicates, dataset: Dataset) -> Iterator[Finding]:
    yield from (Finding(it.gravity, f"{it.what}. {it.advice}") for it in conflicts(duplicates, dataset))
    if duplicates.held_back:
        advice = "Give the patient of each sample with --group." if dataset.groups is None else "Check the groups."
        yield Finding(
            0.95,
            f"Very alike pictures link so much of the data that {counted(duplicates.held_back, 'pair')} could not be "
            f"kept in one fold. If they show the same patients, the score is too high. {advice}",
        )
    if dataset.groups is None:
        together = "They count as one group here; keep them together in any split of your own."
        for pairs, what in (
            (duplicates.copies, "The data holds exact or near copies"),
            (duplicates.confident & ~duplicates.copies, "Some pictures are so alike that they may show one patient"),
        ):
            if pairs.any():
                yield Finding(0.3, f"{what} ({counted(int(pairs.sum()), 'pair')}). {together}")


def _answer(duplicates: Duplicates, dataset: Dataset) -> Check:
    score, reason = np.zeros(len(dataset)), np.full(len(dataset), "", dtype=object)
    for ends in (duplicates.a, duplicates.b):
        np.maximum.at(score, ends, duplicates.score)
    for kind, words in (("alike", "very like another picture"), ("near", "a near copy"), ("exact", "an exact copy")):
        pairs = duplicates.kind == kind
        reason[duplicates.a[pairs]] = reason[duplicates.b[pairs]] = words
    counts = {kind: int((duplicates.kind == kind).sum()) for kind in KINDS}
    return Check(score, reason != "", reason, {"duplicate_pairs": counts}, list(_findings(duplicates, dataset)))


DUPLICATES = Checker("duplicates", lambda subject: subject.duplicates, _answer)
