"""Which blocks a case has, and how each is made. It is stored with the model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Floats
from foldwise.cases import clinical
from foldwise.cases.embedded import EmbeddedImages
from foldwise.cases.measures import measures_table
from foldwise.cases.pooling import ANY, Items, Look, Pool
from foldwise.data.columns.inference import code_warnings
from foldwise.data.columns.schema import Column
from foldwise.data.dataset import Dataset
from foldwise.data.layout import Layout
from foldwise.embeddings.blocks import LAYOUT, MAIN, PATCHES, SPOTS, TUNED, block_names
from foldwise.embeddings.contract import Backbone
from foldwise.jobs.formats import with_tuples
from foldwise.names import quoted
from foldwise.words import counted, later, listed

MEASURES, CLINICAL = later("measures of the region"), later("clinical columns")


class Lack(NamedTuple):
    kind: str
    name: str = ""  # of a view or a column

    def __str__(self) -> str:
        """As the table of predictions lists it."""
        is_plain = self.kind == "column" and Lack(self.name) not in (REGION, OUTLINE, PIXEL_SIZE)
        return self.name if is_plain else f"{self.kind} {self.name}".strip()


# A model that outlines for itself lacks no mask, though it may find nothing.
REGION, OUTLINE, PIXEL_SIZE = Lack("region"), Lack("empty outline"), Lack("pixel size")


@dataclass(frozen=True)
class CaseReader:
    layout: Layout
    pools: tuple[Pool, ...]
    structures: tuple[str, ...] = ()
    measures: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()
    crop_backbone: Backbone | None = None
    joined: Mapping[str, tuple[str, int]] = field(default_factory=dict)  # of a stored model: see `retired.JOINED`
    sides: tuple[float, ...] = ()  # the range of the pictures' longer sides, if their regions are measured in pixels

    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        """The blocks that are columns of numbers, with the columns' names."""
        both = {MEASURES: self.measures, CLINICAL: tuple(name for it in self.columns for name in it.features)}
        return {name: it for name, it in both.items() if it}

    def inputs(self, embedded: EmbeddedImages) -> dict[str, Array]:
        """A row for each case. MAIN is always there, for the audit and for rarity."""
        (images, crops), tables = embedded.items(self.layout.views), {}
        if self.measures:
            table = region_table(embedded, self.structures).reindex(range(images.count), columns=self.measures)
            tables[MEASURES] = table.to_numpy(dtype=np.float32)
        if self.columns:
            tables[CLINICAL] = np.hstack(self._encoded(embedded))
        return self.blocks(images, crops, tables)

    def blocks(self, images: Items, crops: Items, tables: dict[str, Array]) -> dict[str, Array]:
        blocks, views = ({} if self.layout.has_cases else _as_they_are(images)) | tables, len(self.layout.views)
        blocks |= {it.name: it.of(images if it.look == "image" else crops, images, views) for it in self.pools}
        for name, (block, step) in self.joined.items():
            blocks[name] = np.hstack([blocks[block].reshape(images.count, -1)[:, ::step], blocks[CLINICAL]])
        return blocks

    def missing(self, embedded: EmbeddedImages) -> list[list[Lack]]:
        """For each case, what the model would have used and did not get."""
        members = embedded.members
        lacks = {
            Lack("view", view): ~embedded.in_any_image([it.view == view for it in members])
            for view in self.layout.views
        }
        if self.layout.has_regions:
            usual = {view for view in self.layout.views if any(it.endswith(f", {view}") for it in self.measures)} or {
                ""
            }
            pairs = zip(members, embedded.regions, strict=True)
            bare = [member.view in usual and not it.is_marked for member, it in pairs]
            lacks[OUTLINE if self.layout.learns_masks else REGION] = embedded.in_any_image(bare)
        if self.layout.mask_schema and self.layout.mask_schema.millimetres:
            lacks[PIXEL_SIZE] = embedded.in_any_image(
                [bool(it.region and not it.source.header.spacing) for it in members]
            )
        for column, encoded in zip(self.columns, self._encoded(embedded), strict=True):
            lacks[Lack("column", column.name)] = encoded[:, -1] > 0
        cases = range(embedded.images.case_of.max() + 1)
        return [[lack for lack, it in lacks.items() if it[case]] for case in cases]

    def _encoded(self, embedded: EmbeddedImages) -> list[Floats]:
        return clinical.encode(self.columns, embedded.images.by_case())

    def doubts(self, cases: Dataset) -> list[list[str]]:
        """For each case, a sentence on each cell that is unlike those of training."""
        each = [it.doubts(cases.columns[name]) for it, name in zip(self.columns, cases.layout.clinical, strict=True)]
        return [[it[row] for it in each if it[row]] for row in range(len(cases))]

    def to_json(self) -> dict[str, Any]:
        crops = self.crop_backbone
        return {
            "layout": self.layout.to_json(),
            "pools": list(map(asdict, self.pools)),
            "structures": self.structures,
            "measures": self.measures,
            "columns": [it.to_json() for it in self.columns],
            "crops": crops and {"backbone": crops.config.to_json(), "preprocessing": crops.preprocessing.to_json()},
            "joined": self.joined,
            "sides": self.sides,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any], crop_backbone: Backbone | None) -> "CaseReader":
        return cls(
            Layout.from_json(stored["layout"]),
            tuple(Pool(**with_tuples(it)) for it in stored["pools"]),
            tuple(stored["structures"]),
            tuple(stored["measures"]),
            tuple(map(Column.from_json, stored["columns"])),
            crop_backbone,
            stored.get("joined", {}),
            tuple(stored.get("sides", ())),
        )


def missing_notes(missing: Sequence[list[Lack]]) -> Iterator[str]:
    if inputs := [own for it in missing if (own := [str(lack) for lack in it if lack != OUTLINE])]:
        said = "Some input is missing for {cases} ({what}). Each was answered from the rest, and so less reliably."
        yield later(said, cases=counted(len(inputs), "case"), what=listed(dict.fromkeys(chain(*inputs))))
    if count := sum(OUTLINE in it for it in missing):
        said = "An outline is empty for {cases}. Each was answered from the rest, and so less reliably."
        yield later(said, cases=counted(count, "case"))


def unusual_notes(reader: CaseReader, cases: Dataset) -> list[str]:
    """They quote no patient's cell, which is on that case's own row."""
    said = "For {cases}, {column} has a value that training had rarely or never. Each is marked under unusual."
    each = zip(reader.columns, cases.layout.clinical, strict=True)
    counts = {name: sum(map(bool, it.doubts(cases.columns[name]))) for it, name in each}
    notes = [later(said, cases=counted(it, "case"), column=quoted(name)) for name, it in counts.items() if it]
    return [*code_warnings(cases), *notes, *_other_sizes(reader, cases)]


def longer_sides(images: Dataset) -> list[int]:
    """Of the whole pictures that have a region."""
    members = (it for row in range(len(images)) for it in images.members(row) if it.region)
    headers = [it.source.header for it in members if not images.layout.each_box]
    return [max(it.shape) for it in headers if it.kind == "image"]


def _other_sizes(reader: CaseReader, cases: Dataset) -> Iterator[str]:
    """A picture of twice the size has a lesion of four times as many pixels."""
    if reader.sides and (odd := [it for it in longer_sides(cases) if not reader.sides[0] <= it <= reader.sides[1]]):
        said = (
            "The model measures regions in pixels, and learnt from pictures {low:g} to {high:g} pixels long. The size "
            "differs in {pictures}, such as {side}. If the scale differs too, the answers are wrong: resize them first."
        )
        yield later(said, low=reader.sides[0], high=reader.sides[1], pictures=counted(len(odd), "picture"), side=odd[0])


def region_table(embedded: EmbeddedImages, structures: tuple[str, ...]) -> pd.DataFrame:
    rows, members = [row for row, it in enumerate(embedded.regions) if it.measures], embedded.members
    if not rows:
        return pd.DataFrame()
    cases, views = embedded.images.case_of[rows].tolist(), [members[row].view for row in rows]
    return measures_table([embedded.regions[row].measures for row in rows], cases, views, structures)


def plan_pools(embedded: EmbeddedImages) -> tuple[Pool, ...]:
    """From what the cases hold, and never from their labels."""
    layout = embedded.images.layout
    images, crops = embedded.items(layout.views)
    width = embedded.embedding.features.shape[1]
    pools = [*_pools("image", images, layout.views, width)] if layout.has_cases else []
    return (*pools, *_pools("tile" if layout.tile else "region", crops, layout.views, width))


def _as_they_are(images: Items) -> dict[str, Array]:
    return {} if images.records is None else {it: images.records[it] for it in block_names(images.records)}


def _pools(look: Look, items: Items, views: tuple[str, ...], main_width: int) -> Iterator[Pool]:
    if items.records is None:
        return
    # The outliner and a fine-tuned network read one picture, and a mean over pictures is no picture.
    shapes = {it: items.records[it].shape[1:] for it in block_names(items.records) if it not in (PATCHES, TUNED)}
    if look == "tile":  # a tile's places mean nothing, and a mean of spots would lose the one that tells
        yield from [Pool(f"each tile's {SPOTS}", look, SPOTS, shapes[SPOTS], "each")] if SPOTS in shapes else ()
        shapes = {name: it for name, it in shapes.items() if name not in (LAYOUT, SPOTS)}
    start = "" if look == "image" else f"{look}: "
    if len(views) < 2:
        stand_in = main_width * (look != "image")
        yield from (Pool(f"{start}{it}", look, it, shape, stand_in=stand_in) for it, shape in shapes.items())
    else:
        yield from [Pool(MAIN, look, MAIN, shapes[MAIN])] * (look == "image")
        for code, view in enumerate(views):
            for block, shape in shapes.items():
                yield Pool(f"{start}{block} of {view}", look, block, shape, view=code, stand_in=main_width)
        yield Pool(f"{start}all views", look, MAIN, shapes[MAIN], "changes", ANY, main_width * (look != "image"))
    if len(np.unique(np.column_stack([items.cases, items.views]), axis=0)) < len(items.cases):
        yield Pool(f"each {look}", look, MAIN, shapes[MAIN], "each")
