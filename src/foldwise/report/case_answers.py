"""What a case's answer rests on, and the picture on which to show it."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from foldwise.cases.embedded import EmbeddedImages
from foldwise.cases.measures import WHOLE, in_plain_units
from foldwise.cases.pooling import ANY
from foldwise.cases.reader import CLINICAL, MEASURES, CaseReader, Lack
from foldwise.data.dataset import Dataset
from foldwise.data.masks.learnt import LearntMask
from foldwise.data.regions import Cropped
from foldwise.data.scan import Source
from foldwise.data.thumbnails import Preview
from foldwise.models.attribution import NOTHING, THE_COLUMNS, THE_MEASURES, for_one
from foldwise.models.model import Model
from foldwise.targets.predictions import Predictions
from foldwise.words import later

NO_PICTURE = {THE_MEASURES: later(MEASURES), THE_COLUMNS: later(CLINICAL), NOTHING: ""}
TOGETHER = {"image": later("all its images"), "region": later("all its regions"), "tile": later("all its tiles")}


@dataclass(frozen=True)
class Item:
    name: str
    source: Source
    look: str = "image"
    view: int = ANY


class Leads:
    """`Predictions.leaders`, by each case's id."""

    def __init__(self, reader: CaseReader, embedded: EmbeddedImages, answers: Predictions) -> None:
        self._reader, self._embedded, members, ids = reader, embedded, embedded.members, embedded.images.by_case().ids
        answered = [ids[row] for row in answers.rows] if len(answers.rows) else ids
        self._leaders = dict(zip(answered, answers.leaders.tolist(), strict=True))
        self._items: dict[str, list[Item]] = defaultdict(list)
        images, crops = embedded.items(reader.layout.views)
        for member, view in zip(members, images.views, strict=True):
            self._items[member.case].append(Item(member.id, member.source, "image", view))
        look = "tile" if reader.layout.tile else "region"
        for row, box, view in zip(embedded.crop_rows, embedded.crop_boxes, crops.views, strict=False):
            member, whole = members[row], members[row].source
            name = later("{image} (region)", image=member.id)
            if reader.layout.tile:
                name = later("{image} (tile at x {x}, y {y})", image=member.id, x=box[1][0], y=box[0][0])
            self._items[member.case].append(
                Item(name, Cropped(whole.header, box, whole.digest, whole.load), look, view)
            )

    @cached_property
    def previews(self) -> tuple[Preview, ...]:
        return self._embedded.case_previews()

    @cached_property
    def missing(self) -> list[list[Lack]]:
        return self._reader.missing(self._embedded)

    @cached_property
    def lacks(self) -> dict[str, list[Lack]]:
        """The same, by each case's id."""
        return dict(zip(self._embedded.images.by_case().ids, self.missing, strict=True))

    @cached_property
    def doubts(self) -> list[list[str]]:
        return self._reader.doubts(self._embedded.images.by_case())

    @cached_property
    def unusual(self) -> dict[str, str]:
        """The cell of that name in the table of predictions, by each case's id."""
        return dict(zip(self._embedded.images.by_case().ids, map(" ".join, self.doubts), strict=True))

    @cached_property
    def measures(self) -> pd.DataFrame:
        """A row for each structure of each image and, where there are several, one for all together."""
        is_unscaled = all(it.source.header.is_unscaled for it in self._embedded.members)
        rows = [
            {"id": member.id, "case": member.case, "view": member.view, "structure": name}
            | {"outline": "learnt" if isinstance(member.region, LearntMask) else "drawn"}
            | in_plain_units(own, len(member.source.header.shape), is_unscaled)
            for member, summary in zip(self._embedded.members, self._embedded.regions, strict=False)
            for name, own in summary.measures.items()
            if name != WHOLE or len(summary.measures) != 2
        ]
        layout = self._reader.layout
        unused = ["case"] * (not layout.has_cases) + ["view"] * (not layout.views)
        return pd.DataFrame(rows).drop(columns=unused, errors="ignore")

    def name(self, case: str) -> str:
        if not (items := self._leading(case)):
            return NO_PICTURE[self._leaders[case][0]]
        return items[0].name if len(items) == 1 else TOGETHER[items[0].look]

    def shown(self, model: Model, case: str) -> tuple[Model, Item] | None:
        for item in (*self._leading(case), *reversed(self._items[case])):
            if (blend := for_one(model.predictor.blend, self._reader.pools, item.look, item.view)).heads:
                backbone = model.backbone if item.look == "image" else self._reader.crop_backbone or model.backbone
                predictor = replace(model.predictor, blend=blend)
                return replace(model, predictor=predictor, backbone=backbone, reader=None), item
        return None

    def _leading(self, case: str) -> list[Item]:
        number, place = self._leaders[case]
        images = [it for it in self._items[case] if it.look == "image"]
        if number < 0:
            return [] if number in NO_PICTURE else images
        pool = self._reader.pools[number]
        own = [it for it in self._items[case] if it.look == pool.look and pool.view in (it.view, ANY)]
        return own[place : place + 1] if place != ANY else own or images


def leads_of(model: Model, embedded: EmbeddedImages, answers: Predictions) -> Leads | None:
    return Leads(model.reader, embedded, answers) if model.reader and not model.target.is_drawn else None


def to_explain(model: Model, dataset: Dataset, row: int, leads: Leads | None) -> tuple[Model, Item] | None:
    """A model of one picture, and that picture. None if no head of the model reads a single picture."""
    return leads.shown(model, dataset.ids[row]) if leads else (model, Item(dataset.ids[row], dataset.sources[row]))
