"""Whether what a model is given besides pixels gives the label away: columns, views, regions and structures."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy  # its parts load on first use
from scipy import stats

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.cases.crops import RegionSummary
from foldwise.cases.embedded import EmbeddedImages
from foldwise.cases.measures import SIZE, WHOLE
from foldwise.cases.reader import region_table
from foldwise.data.columns.schema import Column
from foldwise.data.dataset import Dataset
from foldwise.data.linking import group_codes
from foldwise.data.scan import Header
from foldwise.errors import FoldwiseError
from foldwise.names import folded, quoted
from foldwise.stats.inner_folds import inner_folds
from foldwise.stats.metrics import auc
from foldwise.stats.projection import some_rows
from foldwise.stats.table_ridge import fit_table
from foldwise.words import later

CHANCE, LEAST_AUC = 0.01, 0.55
RESTATES = 0.985  # an AUC, or for a measurement R²
FEWEST_TO_JUDGE = 8
SETTLES = 1e-6  # the chance that a category lacks a label by luck
AFTER_THE_DIAGNOSIS = re.compile(
    "biops|histolog|patholog|cytolog|verif|confirm|diagnos|treatment|therapy|surg|outcome|病理|活检|确诊|诊断|治疗|手术"
)

OF_THE_PIXELS = re.compile(": .*(level|contrast)")  # the other measures follow from the outline alone
SPECK, WHOLE_FRAME = 4.5, 0.98  # pixels, and a share of the image
FEWEST_ALIKE = 5  # patients with the very same region, for it to be a default
STAMPED = 0.1  # the share of the patients with one shape anywhere, or one margin to the frame, for the same
TELLING_OUTLINES = 0.7  # an AUC
LEAST_CONTRAST = 2  # in levels of 255

NOT_USED = {
    "view": later("{finding}, so that view was not used."),
    "regions": later(
        "{finding}, so none was used, and the score is that of the whole images. To use them, mark a region in every "
        "image in the same way, or choose with --classes those that have one."
    ),
}


def gives_away(values: Array, cases: Dataset) -> float | None:
    """The highest AUC of `values` for any label, if that is beyond chance and large enough to matter."""
    found, members = [], [it for it in cases.target.members(cases.truth).values() if it.any() and not it.all()]
    for flags in members if np.ptp(values.astype(float)) else ():
        if values.dtype == bool:
            chance = stats.fisher_exact(stats.contingency.crosstab(flags, values).count).pvalue
        else:
            chance = stats.mannwhitneyu(values[flags], values[~flags]).pvalue
        score = 0.5 + abs(float(auc(flags, values.astype(float))[0]) - 0.5)
        found += [score] * bool(chance * max(len(members) - 1, 1) < CHANCE and score >= LEAST_AUC)
    return max(found, default=None)


def telling_counts(cases: Dataset) -> Iterator[str]:
    if score := gives_away(np.array([len(cases.members(row)) for row in range(len(cases))]), cases):
        yield later(
            "The number of images in a case predicts the label by itself (AUC {auc:.2f}), and a model can sense it. "
            "Judge the model by how far it beats that, or give each case as many images.",
            auc=score,
        )


def check_clinical(columns: Sequence[Column], encoded: Sequence[Floats], cases: Dataset) -> Iterator[str]:
    """Refuses a column that restates the label, and tells of one that may have been filled in after the diagnosis."""
    for column, table in zip(columns, encoded, strict=True):
        members = column.members(cases.columns[column.name]) if not column.holds_numbers else {}
        settles = bool(members) and _settles_a_label(np.column_stack([*members.values(), table[:, -1]]), cases)
        is_later = AFTER_THE_DIAGNOSIS.search(folded(" ".join([column.name, *members])))
        if (settles and is_later) or _restates(table, cases):
            raise FoldwiseError(
                f"--clinical: {quoted(column.name)} restates the label, or was filled in once that was known, so a "
                "model with it would score well without helping any new patient. Leave it out."
            )
        if score := gives_away(table[:, -1] > 0, cases):
            yield later(
                'Whether "{column}" is filled in predicts the label (AUC {auc:.2f}). Check that it was known before '
                "the diagnosis.",
                column=column.name,
                auc=score,
            )
        elif settles:
            said = 'One value of "{column}" rules a label out. Check that it was known before the diagnosis.'
            yield later(said, column=column.name)


def _settles_a_label(table: Floats, cases: Dataset) -> bool:
    return any(
        not (flags & own).any() and stats.hypergeom.pmf(0, len(flags), flags.sum(), own.sum()) < SETTLES
        for flags in cases.target.members(cases.truth).values()
        for own in (table > 0).T
    )


def _restates(table: Floats, cases: Dataset) -> bool:
    some, target = some_rows(len(table), 1000), cases.target
    table, truth = table[some], cases.truth[some]
    folds = inner_folds(cases.codes()[some], group_codes(cases)[some], 0)
    scores = fit_table(table, truth, folds, target.design, target.loss, 0)[1]
    return any(map(restated_by, scores.T, target.design(truth)[0].T))


def restated_by(scores: Floats, wanted: Floats, *, ranked: bool = False) -> bool:
    """Whether `scores` rise with one column of the label all but perfectly, or with `ranked` in any curve."""
    scores, wanted = scores[np.isfinite(wanted)], wanted[np.isfinite(wanted)]
    levels, counts = np.unique(wanted, return_counts=True)
    if len(levels) == 2:
        return bool(counts.min() >= FEWEST_TO_JUDGE and auc(wanted > levels[0], scores)[0] >= RESTATES)
    if len(levels) < 2 or len(wanted) < 2 * FEWEST_TO_JUDGE or not np.ptp(scores):
        return False
    pair = stats.rankdata([scores, wanted], axis=1) if ranked else [scores, wanted]
    return bool(np.corrcoef(pair)[0, 1] >= np.sqrt(RESTATES))


@dataclass(frozen=True)
class Leak:
    kind: Literal["view", "regions", "structure"]
    name: str = ""
    finding: str = field(default="", compare=False)  # a sentence without its full stop


def find_leaks(embedded: EmbeddedImages, rows: Ints) -> tuple[Leak, ...]:
    """Only the labels of the cases `rows` are read."""
    cases, views = embedded.images.by_case().take(rows), np.array([it.view for it in embedded.members])

    def tells(images: Flags | list[bool]) -> float | None:
        return gives_away(embedded.in_any_image(images)[rows], cases)

    said = 'Having the view "{view}" at all predicts the label (AUC {auc:.2f})'
    found = [
        Leak("view", it, later(said, view=it, auc=score))
        for it in embedded.images.layout.views
        if (score := tells(views == it))
    ]
    if not embedded.images.layout.has_regions:
        return tuple(found)
    each_view = [views == it for it in sorted(set(views)) if Leak("view", it) not in found]
    marked, real = np.array([it.is_marked for it in embedded.regions]), real_regions(embedded)
    if score := max((tells(marked & it) or 0 for it in each_view), default=0):
        finding = later("Having a mask or a box at all predicts the label (AUC {auc:.2f})", auc=score)
    elif score := max((tells(real & it) or 0 for it in each_view), default=0):
        finding = later(
            "Some masks or boxes are placeholders: a speck, the whole frame, or one region that many patients share. "
            "Having one predicts the label (AUC {auc:.2f})",
            auc=score,
        )
    elif (restating := _restating_measure(embedded, rows)) and not _lie_on_something(embedded, rows):
        finding = later(
            'The masks or boxes restate the label by "{measure}", and the pictures show nothing there',
            measure=restating,
        )
    else:
        names = sorted({name for it in embedded.regions for name in it.measures} - {WHOLE})
        return *found, *(
            Leak("structure", name) for name in names if tells([name in it.measures for it in embedded.regions])
        )
    return *found, Leak("regions", finding=finding)


def real_regions(embedded: EmbeddedImages) -> Flags:
    """For each image, whether it has a region that is no placeholder."""
    real, members = np.array([it.is_marked for it in embedded.regions], dtype=bool), embedded.members
    if not len(rows := np.flatnonzero(real)):
        return real
    regions = pd.DataFrame([_geometry(members[row].source.header, embedded.regions[row]) for row in rows])
    regions["patient"] = group_codes(embedded.images.by_case())[embedded.images.case_of[rows]]
    many = max(FEWEST_ALIKE, STAMPED * regions.patient.nunique())

    def patients(key: str) -> pd.Series:
        return regions.patient.groupby(pd.factorize(regions[key])[0]).transform("nunique")

    # Small lesions may all be given one size of box, but then something lies under it.
    is_stamp = patients("shape") >= many
    is_stamp &= not is_stamp.any() or not _is_steady(regions.contrast[is_stamp].to_numpy())
    is_frame = (regions.share >= WHOLE_FRAME) | ((regions.share > 0.5) & (patients("inset") >= many))
    real[rows] = (regions.pixels > SPECK) & (patients("place") < FEWEST_ALIKE) & ~is_stamp & ~is_frame
    return real


def _geometry(header: Header, summary: RegionSummary) -> dict[str, Any]:
    """In pixels. A placeholder repeats its place, or only its shape, or what it leaves of the frame."""
    own = summary.measures[WHOLE]
    name, size = next((name, it) for name, it in own.items() if name.startswith(SIZE))
    spacing = header.spacing if header.spacing and "mm" in name else (1.0,) * len(header.shape)
    pixels, aspect = np.exp(size) / np.prod(spacing), np.exp(own["height to width"]) * spacing[-1] / spacing[-2]
    # For a volume, as if the region went through every slice.
    width = np.sqrt(pixels / own["share of its box"] / np.prod(header.shape[:-2]) / aspect)
    sides = round(width * aspect), round(width)
    return {
        "pixels": pixels,
        "share": pixels / np.prod(header.shape),
        "contrast": own["contrast"],
        "place": (summary.boxes, round(pixels)),
        "shape": (round(pixels), round(aspect, 3), round(own["share of its box"], 3)),
        "inset": tuple(np.subtract(header.shape[-2:], sides)),
    }


def leak_cautions(kept: Sequence[Leak], tested: Sequence[Sequence[Leak]] = ()) -> Iterator[str]:
    """`kept` is what the stored model does without, and `tested` what each fold's model did without."""
    for leak in dict.fromkeys(it for own in (kept, *tested) for it in own if it.kind in NOT_USED):
        without = sum(leak in it for it in tested)
        if leak in kept and without == len(tested):
            yield later(NOT_USED[leak.kind], finding=leak.finding)
        else:
            yield later(
                "{finding} in some training parts. Each decided for itself: {without} of the {count} tested models did "
                "without, and the kept model {does}. The score may owe something to this.",
                finding=leak.finding,
                without=without,
                count=len(tested),
                does=later("does too") if leak in kept else later("does not"),
            )


def drawn_label_caution(embedded: EmbeddedImages) -> Iterator[str]:
    """For regions that are used. Some labels are defined by a size, so this is no reason to drop them."""
    if not embedded.images.layout.has_regions:
        return
    cases = embedded.images.by_case()
    if measure := _restating_measure(embedded, rows := np.arange(len(cases))):
        yield later(
            'The outlines restate a label by "{measure}" alone, so the score owes much to whoever drew them. Check '
            "that they were drawn blind to the label.",
            measure=measure,
        )
    elif not _lie_on_something(embedded, rows):
        each = {name: gives_away(it, cases.take(known)) or 0 for name, known, it in _outline_measures(embedded, rows)}
        if each and each[best := max(each, key=each.__getitem__)] >= TELLING_OUTLINES:
            yield later(
                'The outlines predict the label by "{measure}" alone (AUC {auc:.2f}), though they are not steadily '
                "brighter or darker than their surroundings. Check that every class was outlined in the same way.",
                measure=best,
                auc=each[best],
            )


def _outline_measures(embedded: EmbeddedImages, rows: Ints) -> Iterator[tuple[str, Ints, Floats]]:
    """Each that needs no pixel: its name, the positions in `rows` that have it, and its values there."""
    structures = tuple(
        sorted({name for it in embedded.regions for name in it.measures}, key=lambda it: (it != WHOLE, it))
    )
    for name, values in region_table(embedded, structures).reindex(rows).items():
        if not OF_THE_PIXELS.search(str(name)) and (known := values.notna().to_numpy()).mean() > 0.5:
            yield str(name), np.flatnonzero(known), values.to_numpy()[known]


def _restating_measure(embedded: EmbeddedImages, rows: Ints) -> str | None:
    cases = embedded.images.by_case().take(rows)
    wanted = cases.target.design(cases.truth)[0]
    for name, known, values in _outline_measures(embedded, rows):
        if any(restated_by(sign * values, it, ranked=True) for it in wanted[known].T for sign in (1, -1)):
            return name
    return None


def _lie_on_something(embedded: EmbeddedImages, rows: Ints) -> bool:
    """Whether, for every label, the regions are steadily brighter or darker than their rims."""
    cases = embedded.images.by_case().take(rows)
    contrast = region_table(embedded, (WHOLE,)).reindex(rows).filter(like="contrast").iloc[:, 0].to_numpy()
    each = [contrast[it & np.isfinite(contrast)] for it in cases.target.members(cases.truth).values()]
    return all(_is_steady(it) for it in each if 0.5 ** (len(it) - 1) < CHANCE)


def _is_steady(contrasts: Floats) -> bool:
    steady = scipy.stats.binomtest(int((contrasts > 0).sum()), len(contrasts)).pvalue < CHANCE
    return bool(steady and abs(np.median(contrasts)) >= LEAST_CONTRAST)
