"""The model's outlines beside the drawn masks."""

from contextlib import suppress

import numpy as np

from foldwise.arrays import Ints
from foldwise.cases.thumbnails import with_legend
from foldwise.checks.labels import LABELS
from foldwise.data.regions import box_around, within
from foldwise.display.blocks import Block, Card, Chart, Gallery, Section, Text
from foldwise.display.charts import colour, new_chart
from foldwise.errors import UnreadableSample
from foldwise.report.outlines import FullestPlane, side_by_side
from foldwise.report.result import RunResult
from foldwise.report.sections.galleries import highest
from foldwise.targets.masks.answers import flagged, per_image
from foldwise.words import later, paragraph, tr

SHOWN, DOUBTS_SHOWN, SIDE = 3, 12, 384
TITLES = later("Best: Dice {dice:.2f}"), later("Median: Dice {dice:.2f}"), later("Worst: Dice {dice:.2f}")


def outlines_section(result: RunResult) -> list[Section]:
    dataset, schema, tested = result.dataset, result.dataset.layout.mask_schema, result.tested
    if not (result.outlines and schema and tested):
        return []
    dice, is_flagged, shows = per_image(tested, "dice"), flagged(tested), result.plan.options.get("pictures")

    def gallery(title: str, places: Ints) -> Gallery:
        cards = []
        for at in places if shows else ():
            row = int(tested.rows[at])
            masks = dataset.members(row)[0].region, result.outlines[row]
            caption = tr(
                "Dice {dice:.2f}, flagged as probably wrong" if is_flagged[at] else "Dice {dice:.2f}", dice=dice[at]
            )
            with suppress(UnreadableSample):  # moved or changed since it was read; that must not cost a finished run
                pictures = side_by_side(dataset.sources[row], masks, schema, result.plan.preprocessing, SIDE)
                cards.append(Card(pictures, caption, [dataset.ids[row]]))
        return Gallery(with_legend(tr("{title} (left as drawn, right by the model)", title=title), schema), cards)

    blocks: list[Block] = []
    if result.verb != "audit":
        ranked = highest(dice, np.isfinite(dice) & tested.counts, len(dice))
        middle = max(len(ranked) - SHOWN, 0) // 2
        blocks += [_contours(result, ranked[[0, len(ranked) // 2, -1]])] if shows and len(ranked) else []
        blocks += [
            gallery(tr("The best outlines"), ranked[:SHOWN]),
            gallery(tr("Median outlines"), ranked[middle : middle + SHOWN]),
            gallery(tr("The worst outlines"), ranked[::-1][:SHOWN]),
        ]
    if result.audit:
        check = result.audit.checks(dataset)[LABELS.name]
        doubted = highest(check.score[tested.rows], check.flagged[tested.rows], DOUBTS_SHOWN)
        blocks.append(gallery(tr("Doubtful masks"), doubted))
    blocks.append(Text(paragraph(schema.describe()), "aside"))
    return [Section(tr("The outlines"), blocks, in_paper=None if result.verb == "audit" else "results")]


def _contours(result: RunResult, places: Ints) -> Chart:
    """For the paper, which holds no picture of a patient and no name."""
    schema, tested = result.dataset.layout.mask_schema, result.tested
    assert schema and tested
    chart, panels = new_chart(7.2, 2.9, columns=len(places))
    for axes, at, title in zip(panels, places, TITLES, strict=True):
        row = int(tested.rows[at])
        header, masks = (
            result.dataset.sources[row].header,
            (result.dataset.members(row)[0].region, result.outlines[row]),
        )
        plane = FullestPlane.of(header, masks, schema)
        box = box_around(np.maximum(*plane.labels)) or ((0, 1), (0, 1))
        drawn, predicted = (np.pad(it[within(box)], 2) for it in plane.labels)
        for code in range(len(schema.structures)):
            if (inside := drawn == code + 1).any():
                axes.contourf(inside, [0.5, 1.5], colors=[colour(code)], alpha=0.35)
            if (inside := predicted == code + 1).any():
                axes.contour(inside, [0.5], colors=[colour(code)], linewidths=1)
        down, across = plane.spacing or (1, 1)
        axes.set(aspect=down / across, xlim=(0, drawn.shape[1]), ylim=(len(drawn), 0), anchor="N")
        axes.set_title(tr(title, dice=per_image(tested, "dice")[at]), fontsize=10)
        axes.set_axis_off()
    caption = tr(
        "The best, median and worst outlines. Shading is the drawn mask and the line is the model's outline, each "
        "enlarged to fill its panel. A volume is shown by one slice, and its Dice is that of the whole."
    )
    return Chart("outlines", chart, caption)
