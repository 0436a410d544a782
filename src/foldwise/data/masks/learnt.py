"""Masks as one array of structures: those that a model drew, and the drawn ones that it learns from."""

import hashlib
import zlib
from dataclasses import dataclass, field

import numpy as np

from foldwise.arrays import Ints, Pixels
from foldwise.data.dataset import Dataset
from foldwise.data.masks.schema import MaskSchema
from foldwise.data.regions import Box, Outline, Region, box_around, sides, within
from foldwise.data.scan import Header
from foldwise.jobs.cache import key_of


@dataclass(frozen=True)
class LearntMask(Region):
    """It is packed, since a run holds one for every scan."""

    box: Box | None  # None if nothing was found
    packed: bytes = field(repr=False)
    doubt: float  # from 0 to 1: about the Dice that the model expects to have lost

    @classmethod
    def of(cls, labels: Pixels, image: Header, schema: MaskSchema, doubt: float) -> "LearntMask":
        box = box_around(labels)
        return cls(image, box, zlib.compress(labels[within(box)].tobytes(), 1) if box else b"", doubt, schema=schema)

    def digest(self) -> str:
        return key_of(self.box, hashlib.sha256(self.packed).hexdigest())

    def pieces(self) -> list[Outline]:
        if self.box is None or self.schema is None:
            return []
        labels = np.frombuffer(zlib.decompress(self.packed), np.uint8).reshape(sides(self.box))
        each = ((it.name, labels == code) for code, it in enumerate(self.schema.structures, 1))
        return [Outline(self.box, inside.view(np.uint8), (name,)) for name, inside in each if inside.any()]

    def labels(self) -> Pixels:
        assert self.schema
        return labels_of(self, self.schema)


def manual_masks(cases: Dataset) -> Ints:
    """How many of each case's images came with a mask."""
    each = (cases.members(row) for row in range(len(cases)))
    return np.array([sum(bool(it.region) and not isinstance(it.region, LearntMask) for it in own) for own in each])


def labels_of(region: Region, schema: MaskSchema) -> Pixels:
    """On the image's grid: 0, or one more than the structure's place in the schema."""
    whole = np.zeros(region.image.shape, np.uint8)
    if outline := region.outline():
        codes = {it.name: code for code, it in enumerate(schema.structures, 1)}
        whole[within(outline.box)] = np.array([0, *(codes[it] for it in outline.names)], np.uint8)[outline.labels]
    return whole
