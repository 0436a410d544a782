"""The model's outlines beside the drawn masks."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from foldwise.arrays import Ints
from foldwise.cases.thumbnails import with_legend
from foldwise.checks.labels import LABELS
from foldwise.display.blocks import Block, Card, Gallery, Section, Text
from foldwise.errors import UnreadableSample
from foldwise.report.outlines import side_by_side
from foldwise.report.result import RunResult
from foldwise.report.sections.galleries import highest
from foldwise.targets.masks.answers import flagged, per_image
from foldwise.targets.predictions import Predictions
from foldwise.words import paragraph, tr

SHOWN, DOUBTS_SHOWN, SIDE = 3, 12, 384
TYPICAL = np.array([0.25, 0.5, 0.9, 1])


def outlines_section(result: RunResult) -> list[Section]:
    dataset, schema, tested = result.dataset, result.dataset.layout.mask_schema, result.tested
    if not (result.outlines and schema and tested):
        return []

    def gallery(title: str, places: Ints) -> Gallery:
        title = with_legend(tr("{title} (left as drawn, right by the model)", title=title), schema)
        return Gallery(title, list(_cards(result, places).values()))

    blocks: list[Block] = []
    if result.verb != "audit":
        ranked = _best_first(tested)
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
    blocks.append(Text(paragraph(schema.describe()), "aside"))
    return [Section(tr("The outlines"), blocks)]


def typical_outlines(result: RunResult) -> dict[int, Card]:
    """By their place among the tested: the upper quartile of Dice, its median, its tenth centile, and the worst."""
    if not (result.outlines and result.tested and len(ranked := _best_first(result.tested))):
        return {}
    cards = _cards(result, ranked[(TYPICAL * (len(ranked) - 1)).round().astype(int)])
    return {at: replace(it, caption=f"Dice {per_image(result.tested, 'dice')[at]:.2f}") for at, it in cards.items()}


def _best_first(tested: Predictions) -> Ints:
    dice = per_image(tested, "dice")
    return highest(dice, np.isfinite(dice) & tested.counts, len(dice))


def _cards(result: RunResult, places: Ints) -> dict[int, Card]:
    dataset, schema, tested, cards = result.dataset, result.dataset.layout.mask_schema, result.tested, {}
    assert schema and tested
    dice, is_flagged = per_image(tested, "dice"), flagged(tested)
    for at in places.tolist() if result.plan.options.get("pictures") else ():
        row = int(tested.rows[at])
        masks = dataset.members(row)[0].region, result.outlines[row]
        caption = tr(
            "Dice {dice:.2f}, flagged as probably wrong" if is_flagged[at] else "Dice {dice:.2f}", dice=dice[at]
        )
        with suppress(UnreadableSample):  # moved or changed since it was read; that must not cost a finished run
            pictures = side_by_side(dataset.sources[row], masks, schema, result.plan.preprocessing, SIDE)
            cards[at] = Card(pictures, caption, [dataset.ids[row]])
    return cards
