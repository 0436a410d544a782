"""The outlines on their images, and how the masks were read."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from foldwise.arrays import Ints
from foldwise.cases.thumbnails import with_legend
from foldwise.data.dataset import Dataset
from foldwise.data.masks.fit import FEWEST_IMAGES
from foldwise.display.blocks import Block, Bullets, Card, Gallery, Section, Text
from foldwise.errors import UnreadableSample
from foldwise.report.result import RunResult
from foldwise.words import counted, later, tr

SHOWN = 16
NOT_CHECKED = later("Whether the masks would fit the images better flipped or shifted was not checked.")
CHECKED = later("No flip or shift of all the masks fits the images clearly better. A single wrong mask would pass.")


def regions_section(result: RunResult) -> list[Section]:
    dataset, schema = result.dataset, result.dataset.layout.mask_schema
    if not dataset.layout.has_regions:
        return []
    codes, labels = dataset.codes(), dataset.target.say(dataset.truth)
    # Evenly through the labels, and then again from the start if some of those have no region.
    by_label, stride = np.argsort(codes, kind="stable"), max(1, len(dataset) // SHOWN)
    order = (int(row) for start in range(stride) for row in by_label[start::stride])
    marked = dict(islice(((row, count) for row in order if (count := _marked_images(dataset, row))), SHOWN))
    rows = sorted(marked, key=lambda row: codes[row])
    cards = [Card([result.embedding.previews[row].thumbnail], labels[row], [dataset.ids[row]]) for row in rows]
    blocks: list[Block] = [Gallery(with_legend(tr("Check that each outline lies on what it should"), schema), cards)]
    if dataset.layout.learns_masks and result.verb == "run" and not result.adaptation:
        blocks.append(Text(tr("These are the model's own outlines, each from networks that never saw that patient.")))
    if schema:
        blocks.append(Bullets(schema.describe()))
    if not dataset.layout.boxes:
        is_checked = schema and not schema.trusted and sum(marked.values()) >= FEWEST_IMAGES
        blocks.append(Text(CHECKED if is_checked else NOT_CHECKED, "aside"))
    return [Section(tr("The regions"), blocks)]


def manual_masks_available(result: RunResult) -> Iterator[str]:
    if result.manual_masks is not None and result.folds:
        drawn, images = _with_manual_masks(result, np.arange(len(result.dataset)))
        yield tr("Manual masks were available for {drawn:,} of {images}.", drawn=drawn, images=counted(images, "image"))


def manual_masks_tested(result: RunResult) -> Iterator[str]:
    """Where a score rests on another mixture of outlines than its name says."""
    if result.manual_masks is None or not (result.tested and result.card):
        return
    drawn, images = _with_manual_masks(result, result.tested.counted.rows)
    told = {"drawn": drawn, "images": counted(images, "image")}
    if "drawn" in (result.card.learnt_masks or {}) and drawn < images:
        yield tr("Of {images} tested, {drawn:,} had a manual mask, and the others kept the model's outline.", **told)
    elif not result.folds and drawn:
        yield tr("For {drawn:,} of {images} tested, a manual mask was used in place of the model's outline.", **told)


def _with_manual_masks(result: RunResult, rows: Ints) -> tuple[int, int]:
    """The images that have one, and all of them."""
    assert result.manual_masks is not None
    return int(result.manual_masks[rows].sum()), sum(len(result.dataset.members(it)) for it in rows.tolist())


def _marked_images(dataset: Dataset, row: int) -> int:
    try:
        return sum(bool(it.region and it.region.outline()) for it in dataset.members(row)[:FEWEST_IMAGES])
    except UnreadableSample:  # moved or changed since it was read
        return 0
