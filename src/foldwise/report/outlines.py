"""Predicted masks as files, and as pictures beside the drawn ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from foldwise.arrays import Pixels
from foldwise.cases.thumbnails import outlined
from foldwise.data.dataset import Dataset
from foldwise.data.masks.learnt import LearntMask, labels_of
from foldwise.data.masks.schema import MaskSchema
from foldwise.data.masks.writing import mask_file, mask_names
from foldwise.data.preprocessing import Preprocessing
from foldwise.data.regions import Outline, Region
from foldwise.data.scan import Header, Source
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


@dataclass(frozen=True)
class FullestPlane:
    """A picture, or the slice of a volume that holds most of some masks."""

    index: tuple[slice | int, ...]
    labels: list[Pixels]  # of each mask
    spacing: tuple[float, ...] | None

    @classmethod
    def of(cls, header: Header, masks: Sequence[Region | None], schema: MaskSchema) -> "FullestPlane":
        each = [labels_of(it, schema) if it else np.zeros(header.shape, np.uint8) for it in masks]
        if header.kind == "image":
            return cls((), each, header.spacing)
        across = int(np.round(header.spacing or 1, 2).argmax())
        areas = sum(np.count_nonzero(np.moveaxis(it, across, 0), axis=(1, 2)) for it in each)
        at = int(np.argmax(areas)) if np.any(areas) else header.shape[across] // 2
        index = tuple(at if axis == across else slice(None) for axis in range(3))
        spacing = header.spacing and header.spacing[:across] + header.spacing[across + 1 :]
        return cls(index, [it[index] for it in each], spacing)


def side_by_side(
    source: Source, masks: Sequence[Region | None], schema: MaskSchema, preprocessing: Preprocessing, side: int
) -> list[bytes]:
    """A JPEG of the same plane with each mask's outline."""
    plane, names = FullestPlane.of(source.header, masks, schema), tuple(it.name for it in schema.structures)
    shown = levels(as_planned(source.load(), preprocessing), preprocessing)[plane.index]
    whole = tuple((0, it) for it in shown.shape[:2])
    return [outlined(shown, Outline(whole, it, names), plane.spacing, schema, side) for it in plane.labels]
