"""Which views, regions and structures give the label away, as the cases that a model learns from show it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
import scipy  # its parts load on first use

from foldwise.arrays import Flags, Floats, Ints
from foldwise.cases.leaks import gives_away, restated_by
from foldwise.cases.measuring import SIZE, WHOLE
from foldwise.cases.reader import region_table
from foldwise.cases.seeing import Seen
from foldwise.data.linking import group_codes
from foldwise.words import later

OF_THE_PIXELS = re.compile(": .*(level|contrast)")  # the other measures follow from the outline alone
SPECK, WHOLE_FRAME = 4.5, 0.98  # pixels, and a share of the image
FEWEST_ALIKE = 5  # patients with the very same region, for it to be a default
LEAST_CONTRAST, CHANCE = 2, 0.01  # in levels of 255

NOT_USED = {
    "view": later("{finding}, so that view was not used."),
    "regions": later(
        "{finding}, so none was used, and the score is that of the whole images. To use them, mark a region in every "
        "image in the same way, or choose with --classes those that have one."
    ),
}


@dataclass(frozen=True)
class Leak:
    kind: Literal["view", "regions", "structure"]
    name: str = ""
    finding: str = field(default="", compare=False)  # a sentence without its full stop


def find_leaks(seen: Seen, rows: Ints) -> tuple[Leak, ...]:
    """Only the labels of the cases `rows` are read."""
    cases, views = seen.images.by_case().take(rows), np.array([it.view for it in seen.members])

    def tells(images: Flags | list[bool]) -> float | None:
        return gives_away(seen.in_any_image(images)[rows], cases)

    said = 'Having the view "{view}" at all predicts the label (AUC {auc:.2f})'
    found = [
        Leak("view", it, later(said, view=it, auc=score))
        for it in seen.images.layout.views
        if (score := tells(views == it))
    ]
    if not seen.images.layout.has_regions:
        return tuple(found)
    each_view = [views == it for it in sorted(set(views)) if Leak("view", it) not in found]
    marked, real = np.array([it.is_marked for it in seen.closer]), real_regions(seen)
    if score := max((tells(marked & it) or 0 for it in each_view), default=0):
        finding = later("Having a mask or a box at all predicts the label (AUC {auc:.2f})", auc=score)
    elif score := max((tells(real & it) or 0 for it in each_view), default=0):
        finding = later(
            "Some masks or boxes are placeholders: a speck, the whole frame, or one region that many patients share. "
            "Having one predicts the label (AUC {auc:.2f})",
            auc=score,
        )
    elif (restating := _restating_measure(seen, rows)) and not _lie_on_something(seen, rows):
        finding = later(
            'The masks or boxes restate the label by "{measure}", and the pictures show nothing there',
            measure=restating,
        )
    else:
        names = sorted({name for it in seen.closer for name in it.measures} - {WHOLE})
        return *found, *(
            Leak("structure", name) for name in names if tells([name in it.measures for it in seen.closer])
        )
    return *found, Leak("regions", finding=finding)


def real_regions(seen: Seen) -> Flags:
    """For each image, whether it has a region that is no placeholder."""
    real, shapes = np.zeros(len(seen.closer), dtype=bool), {}
    for row, (member, closer) in enumerate(zip(seen.members, seen.closer, strict=True)):
        if closer.is_marked:
            header, size = member.source.header, next(it for k, it in closer.measures[WHOLE].items() if SIZE in k)
            pixels = np.exp(size) / np.prod(header.spacing or 1)
            real[row], shapes[row] = SPECK < pixels < WHOLE_FRAME * np.prod(header.shape), (closer.boxes, round(pixels))
    rows, alike = list(shapes), pd.factorize(pd.Series(list(shapes.values()), dtype=object))[0]
    patients = pd.Series(group_codes(seen.images.by_case())[seen.images.case_of[rows]])
    real[rows] &= patients.groupby(alike).transform("nunique").to_numpy() < FEWEST_ALIKE
    return real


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


def drawn_label_caution(seen: Seen) -> Iterator[str]:
    """For regions that are used. Some labels are defined by a size, so this is no reason to drop them."""
    if seen.images.layout.has_regions and (measure := _restating_measure(seen, np.arange(len(seen.images.by_case())))):
        yield later(
            'The outlines restate a label by "{measure}" alone, so the score owes much to whoever drew them. Check '
            "that they were drawn blind to the label.",
            measure=measure,
        )


def _restating_measure(seen: Seen, rows: Ints) -> str | None:
    structures = tuple(sorted({name for it in seen.closer for name in it.measures}, key=lambda it: (it != WHOLE, it)))
    table, cases = region_table(seen, structures).reindex(rows), seen.images.by_case().take(rows)
    wanted = cases.target.design(cases.truth)[0]
    for name, values in table.items():
        if not OF_THE_PIXELS.search(name) and (known := values.notna().to_numpy()).mean() > 0.5:
            own = values.to_numpy()[known]
            if any(restated_by(sign * own, it, ranked=True) for it in wanted[known].T for sign in (1, -1)):
                return str(name)
    return None


def _lie_on_something(seen: Seen, rows: Ints) -> bool:
    """Whether, for every label, the regions are steadily brighter or darker than their rims."""
    cases = seen.images.by_case().take(rows)
    contrast = region_table(seen, (WHOLE,)).reindex(rows).filter(like="contrast").iloc[:, 0].to_numpy()
    each = [contrast[it & np.isfinite(contrast)] for it in cases.target.members(cases.truth).values()]

    def is_steady(own: Floats) -> bool:
        steady = scipy.stats.binomtest(int((own > 0).sum()), len(own)).pvalue < CHANCE
        return bool(steady and abs(np.median(own)) >= LEAST_CONTRAST)

    return all(is_steady(it) for it in each if 0.5 ** (len(it) - 1) < CHANCE)
