"""Copies, pictures so alike that they stay together, the units that they form, and the check that reports them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.checks.contract import Check, Checker, Finding
from foldwise.checks.duplicates.alignment import ENOUGH_DETAIL, EVEN_THROUGHOUT, LEAST_EVEN
from foldwise.checks.duplicates.chains import ALWAYS_JOINED, apart, chains, stars
from foldwise.checks.duplicates.pairs import similar_pairs
from foldwise.data.dataset import Dataset
from foldwise.data.description import sample_noun
from foldwise.data.linking import group_codes
from foldwise.data.thumbnails import blank
from foldwise.embeddings.contract import Embedding
from foldwise.embeddings.texture import detailed_share, grey_squares
from foldwise.words import counted, later, paragraph, tr

KINDS = ("exact", "near", "alike", "possible")
NEARLY_ALL = 0.9
MANY_PICTURES = 4  # in a group
LONGEST_STEP = 2.0


@dataclass(frozen=True)
class Duplicates:
    """Pairs of rows, best first, with a < b. A set of copies or frames is listed by enough pairs to connect it."""

    a: Ints
    b: Ints
    score: Floats  # from 0 to 1
    kind: Array  # one of KINDS
    held_back: int = 0  # pairs listed as possible, because they would have made a chain

    def __len__(self) -> int:
        return len(self.a)

    @property
    def confident(self) -> Flags:
        """The pairs that are joined into one unit."""
        return self.kind != "possible"

    @property
    def copies(self) -> Flags:
        """The pairs that are the same picture, and so should have one label and one patient."""
        return np.isin(self.kind, ("exact", "near"))

    def between(self, cases: Ints) -> "Duplicates":
        """The best pair of each two cases, given each row's case."""
        pairs = np.sort(np.column_stack([cases[self.a], cases[self.b]]), axis=1)
        best = np.sort(np.unique(pairs, axis=0, return_index=True)[1])
        best = best[pairs[best, 0] != pairs[best, 1]]
        return Duplicates(pairs[best, 0], pairs[best, 1], self.score[best], self.kind[best], self.held_back)

    def among(self, rows: Ints) -> "Duplicates":
        """The pairs within sorted `rows`, numbered by their place there."""
        kept = self.take(np.isin(self.a, rows) & np.isin(self.b, rows))
        return replace(kept, a=np.searchsorted(rows, kept.a), b=np.searchsorted(rows, kept.b))

    def take(self, some: Array) -> "Duplicates":
        return Duplicates(self.a[some], self.b[some], self.score[some], self.kind[some], self.held_back)

    def differing(self, values: Sequence[str] | Array) -> Flags:
        """The pairs whose two samples differ in `values`: labels, groups or parts."""
        column = np.asarray(values)
        return column[self.a] != column[self.b]


def find_duplicates(embedding: Embedding, groups: Sequence[str] | None, named: Flags | None = None) -> Duplicates:
    """Labels play no part. `named` are the rows whose patient is named: only a copy unites two such patients."""
    n = len(embedding.previews)
    first = _first_alike([preview.pixel_hash for preview in embedding.previews])
    own = np.arange(n) if groups is None else _first_alike(groups)
    informative = ~blank(embedding.previews) & ~_placeholders(embedding, first, own)
    repeats = np.flatnonzero((first != np.arange(n)) & informative)
    exact = Duplicates(first[repeats], repeats, np.ones(len(repeats)), np.full(len(repeats), "exact"))
    distinct = np.flatnonzero((first == np.arange(n)) & informative)
    if len(distinct) < 2:
        return exact

    pairs = similar_pairs(embedding, distinct)
    a, b = pairs["a"].to_numpy(), pairs["b"].to_numpy()
    # Among many pictures of two strangers, some two are bound to look alike.
    known = (np.bincount(own)[own] >= MANY_PICTURES) | (False if named is None else named)
    copies, firm, weak, template = _strengths(pairs, n, len(distinct))
    # Two films of one patient can agree as well as an edited copy does. Those of two patients cannot.
    copies |= pairs["unrivalled"].to_numpy() & known[a] & known[b] & (own[a] != own[b])
    firm, weak = firm & ~copies, weak & ~copies
    units, joined = merge_units(n, groups, exact), copies.copy()

    def united() -> Ints:
        return chains(n, units[a[joined]], units[b[joined]])[units]

    joined[firm] = apart(united(), known, a[firm], b[firm])
    weak[weak] = apart(united(), known, a[weak], b[weak])
    joined[weak] = stars(united(), a[weak], b[weak])
    units = united()
    held_back = (weak | template | pairs["refused"].to_numpy()) & (units[a] != units[b]) & ~(known[a] & known[b])

    kind = np.select([copies, joined], ["near", "alike"], "possible")
    score = (pairs["likeness"].to_numpy() + joined) * 0.495
    linked = chains(n, a[joined], b[joined])
    order = np.argsort(-score, kind="stable")
    order = order[(joined | (linked[a] != linked[b]))[order]]
    return Duplicates(
        np.concatenate([exact.a, a[order]]),
        np.concatenate([exact.b, b[order]]),
        np.concatenate([exact.score, score[order]]),
        np.concatenate([exact.kind, kind[order]]),
        int(held_back.sum()),
    )


def _placeholders(embedding: Embedding, first: Ints, groups: Ints) -> Flags:
    """A bland picture that many groups hold is a title page or an empty slice. Like a blank one, it shows nobody."""
    holders = np.bincount(np.unique(np.stack([first, groups]), axis=1)[0])
    shared = np.flatnonzero(holders > ALWAYS_JOINED)
    shares = detailed_share(grey_squares([embedding.previews[row] for row in shared]))
    return np.isin(first, shared[shares < ENOUGH_DETAIL])


def _strengths(pairs: pd.DataFrame, n: int, distinct: int) -> tuple[Flags, Flags, Flags, Flags]:
    """Which pairs are copies, which are firm enough to chain, which are weak, and which show only a template."""
    a, b, in_scene, sure, misfit, even = (
        pairs[it].to_numpy() for it in ("a", "b", "in_scene", "sure", "misfit", "even")
    )
    # What nearly all the samples share is a phantom's or an atlas's outline, unless their fine detail agrees too.
    scenes = chains(n, a[in_scene], b[in_scene])
    template = np.bincount(scenes)[scenes[a]] > max(NEARLY_ALL * distinct, ALWAYS_JOINED)
    template &= sure[template & in_scene].sum() < (template & in_scene).sum() / 2
    linking = (in_scene | pairs["confirmed"].to_numpy()) & ~template
    # A step from frame to frame is about as small as their other steps. One from a clip to another is not.
    least = np.ones(n)
    for ends in (a, b):
        np.minimum.at(least, ends, misfit)
    is_step = (misfit <= LONGEST_STEP * np.maximum(least[a], least[b])) & (even >= LEAST_EVEN)
    copies = linking & pairs["same"].to_numpy()
    firm = linking & ~copies & in_scene & (is_step | (even >= EVEN_THROUGHOUT))
    weak = linking & ~copies & ~firm & ((even >= LEAST_EVEN) | pairs["unrivalled"].to_numpy())
    return copies, firm, weak, template


def merge_units(n: int, groups: Sequence[str] | None, duplicates: Duplicates) -> Ints:
    """Number the units from 0: samples share one when a group or a confident pair links them."""
    rows = np.arange(n)
    a = np.concatenate([rows, duplicates.a[duplicates.confident]])
    b = np.concatenate([rows if groups is None else _first_alike(groups), duplicates.b[duplicates.confident]])
    return chains(n, a, b)


def _first_alike(names: Sequence[str]) -> Ints:
    """For each row, the first row with the same name."""
    _, first, which = np.unique(pd.factorize(np.array(names, dtype=object))[0], return_index=True, return_inverse=True)
    return first[which]


class Conflict(NamedTuple):
    pairs: Flags
    gravity: float
    what: str
    advice: str


def conflicts(duplicates: Duplicates, dataset: Dataset) -> Iterator[Conflict]:
    """Pictures that are only alike, such as a patient's two knees, may rightly differ in label, but not in part."""
    copies, alike = duplicates.copies, duplicates.confident & ~duplicates.copies
    merged = tr("They count as one group here; correct the ids at their source.")
    # No two drawings are quite alike, so masks conflict only in which structures they have.
    labels = tuple(map(str, dataset.truth > 0)) if dataset.target.is_drawn else dataset.labels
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
        (copies, labels, 0.6, tr("Copies of one picture have different labels"), tr("Decide which is right.")),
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
