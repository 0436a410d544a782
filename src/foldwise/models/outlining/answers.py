"""From an outline to the numbers that a table holds of it."""

from dataclasses import replace

import numpy as np

from foldwise.data.dataset import Dataset
from foldwise.data.exclusions import require_samples
from foldwise.data.masks.labels import voxel_of
from foldwise.data.masks.learnt import LearntMask
from foldwise.data.scan import Header
from foldwise.embeddings.blocks import MAIN
from foldwise.embeddings.extraction import extract_batches
from foldwise.errors import UnreadableSample
from foldwise.models.model import Model
from foldwise.targets.contract import Target
from foldwise.targets.masks import Masks
from foldwise.targets.predictions import Predictions
from foldwise.targets.wording import WordedAnswer


def in_units_of(header: Header, target: Target) -> Masks:
    """A new image is measured in millimetres wherever it states its pixel size."""
    assert isinstance(target, Masks)
    return replace(target, in_millimetres=header.spacing is not None and not header.is_unscaled)


def outline_scores(mask: LearntMask, target: Masks) -> list[float]:
    """As `OutlineRule.answer` takes them."""
    counts = {it.names[0]: np.count_nonzero(it.labels) for it in mask.pieces()}
    voxel = float(voxel_of(mask.image, target.in_millimetres).prod())
    return [*(counts.get(it, 0) * voxel for it in target.names), 1 - mask.doubt]


def worded_outline(model: Model, mask: LearntMask) -> WordedAnswer:
    target, rule = in_units_of(mask.image, model.target), model.predictor.rule
    return next(target.worded(rule, rule.answer(np.array([outline_scores(mask, target)]))))


def outline_images(model: Model, images: Dataset) -> tuple[Dataset, Predictions, list[LearntMask]]:
    """The images that could be read, each with its answer and its outline."""
    assert model.outliner
    failures: dict[int, str] = {}
    outlines, rarities = [], []
    for batch in extract_batches(images, model.backbone, None, keep=not model.backbone.config.patch_grid):
        failures |= {it.row: it.failure for it in batch if it.failure is not None}
        readable = [it for it in batch if it.failure is None]
        for it, mask in zip(
            readable, model.outliner.outline_each(images.sources[it.row] for it in readable), strict=True
        ):
            if isinstance(mask, UnreadableSample):
                failures[it.row] = str(mask)
            else:
                outlines.append(mask)
                rarities.append(model.familiarity.rarity(np.array([it.features])[MAIN]))
    require_samples(images := images.exclude(failures))
    scores = np.array([outline_scores(it, in_units_of(it.image, model.target)) for it in outlines])
    answers, rarity = model.predictor.rule.answer(scores), np.concatenate(rarities)
    return images, replace(answers, rarity=rarity, unfamiliar=rarity > model.familiarity.threshold), outlines
