"""The model's outlines beside the drawn masks."""

from contextlib import suppress

import numpy as np

from foldwise.arrays import Ints
from foldwise.cases.portraits import with_legend
from foldwise.checks.labels import LABELS
from foldwise.display.blocks import Block, Bullets, Card, Gallery, Section
from foldwise.errors import UnreadableSample
from foldwise.report.outlines import side_by_side
from foldwise.report.result import RunResult
from foldwise.report.sections.galleries import highest
from foldwise.targets.masks.answers import flagged, per_image
from foldwise.words import tr

SHOWN, DOUBTS_SHOWN, SIDE = 3, 12, 384


def outlines_section(result: RunResult) -> list[Section]:
    dataset, schema, tested = result.dataset, result.dataset.layout.mask_schema, result.tested
    if not (result.outlines and schema and tested):
        return []
    dice, is_flagged = per_image(tested, "dice"), flagged(tested)

    def gallery(title: str, places: Ints) -> Gallery:
        cards = []
        for at in places if result.plan.options.get("pictures") else ():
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
        blocks += [
            gallery(tr("The best outlines"), ranked[:SHOWN]),
            gallery(tr("Median outlines"), ranked[middle : middle + SHOWN]),
            gallery(tr("The worst outlines"), ranked[::-1][:SHOWN]),
        ]
    if result.audit:
        check = result.audit.checks(dataset)[LABELS.name]
        doubted = highest(check.score[tested.rows], check.flagged[tested.rows], DOUBTS_SHOWN)
        blocks.append(gallery(tr("Doubtful masks"), doubted))
    return [Section(tr("The outlines"), [*blocks, Bullets(schema.describe())], in_paper=None)]
