"""An embedded data set: all that was computed from the images of some cases."""

from base64 import b64decode
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.cases.crops import Cropper, RegionSummary
from foldwise.cases.pooling import Items
from foldwise.cases.thumbnails import side_by_side
from foldwise.data.dataset import Dataset, Member
from foldwise.data.exclusions import require_samples
from foldwise.data.preprocessing import Preprocessing
from foldwise.data.regions import Box
from foldwise.data.thumbnails import Preview
from foldwise.embeddings.contract import Backbone, Embedding
from foldwise.embeddings.extraction import extract
from foldwise.errors import FoldwiseError


@dataclass(frozen=True)
class EmbeddedImages:
    """Everything but the crops has a row for each image."""

    images: Dataset
    embedding: Embedding
    network_inputs: Array | None = None
    regions: tuple[RegionSummary, ...] = ()
    crop_backbone: Backbone | None = None
    crops: Embedding | None = None
    crop_rows: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))  # each crop's image

    @property
    def members(self) -> list[Member]:
        return [self.images.members(row)[0] for row in range(len(self.images))]

    @property
    def crop_boxes(self) -> list[Box]:
        return [box for it in self.regions for box in it.boxes]

    def items(self, views: tuple[str, ...]) -> tuple[Items, Items]:
        """The images and the crops, each with its place in `views`."""
        cases, rows = self.images.case_of, self.crop_rows
        codes = pd.Index(views or ("",)).get_indexer([it.view for it in self.members])
        count, crops = int(cases.max()) + 1, self.crops.records if self.crops else None
        return Items(self.embedding.records, cases, codes, count), Items(crops, cases[rows], codes[rows], count)

    def by_case(self, features: Floats) -> Embedding:
        records = None if self.images.layout.has_cases else self.embedding.records
        return Embedding(features, self.case_previews(), records)

    def case_previews(self) -> tuple[Preview, ...]:
        """A case's preview is its first image's, with a thumbnail of them all."""
        previews, order = (
            self.embedding.previews,
            np.lexsort((np.array([it.view for it in self.members]), self.images.case_of)),
        )
        shown = [it.thumbnail for it in previews]
        shown = [b64decode(it.thumbnail) or plain for it, plain in zip(self.regions, shown, strict=False)] or shown
        rows = np.split(order, np.flatnonzero(np.diff(self.images.case_of[order])) + 1)
        return tuple(replace(previews[it[0]], thumbnail=side_by_side([shown[row] for row in it])) for it in rows)

    def in_any_image(self, flags: Flags | list[bool]) -> Flags:
        """For each case."""
        return np.bincount(self.images.case_of, flags) > 0


def embed_images(images: Dataset, backbone: Backbone, network: Preprocessing | None = None) -> EmbeddedImages:
    extraction = extract(images, backbone, network)
    require_samples(extraction.dataset)
    return EmbeddedImages(extraction.dataset, extraction.embedding, extraction.network_inputs)


def measure_regions(images: Dataset, backbone: Backbone) -> tuple[Dataset, Cropper | None, dict[str, RegionSummary]]:
    """Without the images whose masks cannot be used."""
    if images.layout.masks_are_label and images.labels:
        marked = [images.members(row)[0] for row in np.flatnonzero(images.truth.any(axis=1)).tolist()]
        Cropper(images, backbone.preprocessing).check_fit(marked)
    if not (images.layout.has_regions or images.layout.tile):
        return images, None, {}
    cropper = Cropper(images, backbone.preprocessing)
    regions, failures = cropper.summarise()
    images = images.exclude({row: failures[it] for row, it in enumerate(images.ids) if it in failures})
    require_samples(images)
    return images, cropper, regions


def with_crops(
    embedded: EmbeddedImages,
    cropper: Cropper | None,
    regions: dict[str, RegionSummary],
    backbone_for: Callable[[Dataset], Backbone | None],
) -> EmbeddedImages:
    if cropper is None:
        return embedded
    own = tuple(regions[it] for it in embedded.images.ids)
    boxes = [(name, box) for name, it in zip(embedded.images.ids, own, strict=True) for box in it.boxes]
    crops = cropper.crops(boxes)
    if not boxes or (backbone := backbone_for(crops)) is None:
        return EmbeddedImages(embedded.images, embedded.embedding, regions=own)
    extraction = extract(crops, backbone)
    for lost in extraction.dataset.excluded:
        raise FoldwiseError(f"{lost.id}: its region cannot be used: {lost.reason}.")
    rows = np.repeat(np.arange(len(own)), [len(it.boxes) for it in own])
    return EmbeddedImages(embedded.images, embedded.embedding, None, own, backbone, extraction.embedding, rows)
