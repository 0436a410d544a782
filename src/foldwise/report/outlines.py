"""Predicted masks as files, and as pictures beside the drawn ones."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from foldwise.cases.portraits import outlined
from foldwise.data.dataset import Dataset
from foldwise.data.masks.learnt import LearntMask, labels_of
from foldwise.data.masks.schema import MaskSchema
from foldwise.data.masks.writing import mask_file, mask_names
from foldwise.data.preprocessing import Preprocessing
from foldwise.data.regions import Outline, Region
from foldwise.data.scan import Source
from foldwise.data.transforms import as_planned, levels
from foldwise.jobs.files import atomic


def write_masks(folder: Path, dataset: Dataset, masks: Mapping[int, LearntMask]) -> list[str]:
    """By row. Returns their paths from a table that lies beside `folder`."""
    names = mask_names(dataset.ids, dataset.sources[0].header.kind)
    for row, mask in masks.items():
        assert mask.schema
        with atomic(folder / names[row]) as scratch:
            scratch.write_bytes(mask_file(mask.labels(), dataset.sources[row], mask.schema))
    return [f"{folder.name}/{names[row]}" for row in masks]


def side_by_side(
    source: Source, masks: Sequence[Region | None], schema: MaskSchema, preprocessing: Preprocessing, side: int
) -> list[bytes]:
    """A JPEG with each mask's outline. Of a volume they all show the one slice that holds most of them."""
    header, names = source.header, tuple(it.name for it in schema.structures)
    shown, spacing = levels(as_planned(source.load(), preprocessing), preprocessing), header.spacing
    each = [labels_of(it, schema) if it else np.zeros(header.shape, np.uint8) for it in masks]
    if header.kind == "volume":
        across = int(np.round(spacing or 1, 2).argmax())
        areas = sum(np.count_nonzero(np.moveaxis(it, across, 0), axis=(1, 2)) for it in each)
        at = int(np.argmax(areas)) if np.any(areas) else header.shape[across] // 2
        shown, *each = (it.take(at, across) for it in (shown, *each))
        spacing = spacing and spacing[:across] + spacing[across + 1 :]
    return [outlined(shown, Outline(tuple((0, n) for n in it.shape), it, names), spacing, schema, side) for it in each]
