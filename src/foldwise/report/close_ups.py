"""Pictures large enough to judge, in place of the thumbnails that the audit keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from foldwise.cases.thumbnails import MOST_SHOWN, outlined, side_by_side
from foldwise.data.dataset import Dataset, Member
from foldwise.data.preprocessing import Preprocessing
from foldwise.data.thumbnails import Preview, three_planes
from foldwise.data.transforms import as_picture, as_planned, levels
from foldwise.display.blocks import Card, Gallery, Page
from foldwise.errors import UnreadableSample
from foldwise.report.heat_maps import jpeg

SIDE, PLANE_SIDE = 720, 384
# Each is decoded again. Of very large scans, only as many are as make up this many values, or a quarter of the data.
MOST_VALUES = 3e8


@dataclass
class CloseUps:
    dataset: Dataset
    previews: Sequence[Preview]
    preprocessing: Preprocessing
    drawn: dict[int, bytes] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._rows = {name: row for row, name in enumerate(self.dataset.ids)}
        self._room = max(MOST_VALUES, sum(map(self._values, range(len(self.dataset)))) / 4)

    def in_page(self, page: Page) -> Page:
        sections = [
            replace(
                section,
                blocks=[
                    replace(it, cards=list(map(self._in_card, it.cards))) if isinstance(it, Gallery) else it
                    for it in section.blocks
                ],
            )
            for section in page.sections
        ]
        return replace(page, sections=sections)

    def _in_card(self, card: Card) -> Card:
        rows = [self._rows.get(it) for it in card.ids]
        if [row is not None and self.previews[row].thumbnail for row in rows] != list(card.pictures):
            return card
        return replace(card, pictures=[self.of(row) for row in rows if row is not None])

    def of(self, row: int) -> bytes:
        if row not in self.drawn and self._values(row) <= self._room:
            self._room -= self._values(row)
            members = self.dataset.members(row)[:MOST_SHOWN]
            try:
                self.drawn[row] = side_by_side([self._draw(it, SIDE // min(len(members), 2)) for it in members])
            except UnreadableSample:  # moved or changed since it was read; that must not cost a finished run
                return self.previews[row].thumbnail
        return self.drawn.get(row, self.previews[row].thumbnail)

    def _values(self, row: int) -> int:
        return sum(int(np.prod(it.source.header.shape)) for it in self.dataset.members(row)[:MOST_SHOWN])

    def _draw(self, member: Member, side: int) -> bytes:
        scan = as_planned(member.source.load(), self.preprocessing)
        if member.region and (outline := member.region.outline()):
            return outlined(levels(scan, self.preprocessing), outline, scan.header.spacing, member.region.schema, side)
        if scan.header.kind == "volume":
            return jpeg(three_planes(scan, self.preprocessing, PLANE_SIDE))
        shown = np.atleast_3d(levels(scan, self.preprocessing))
        picture = as_picture(shown if shown.shape[-1] in (1, 3) else shown.max(axis=-1, keepdims=True))
        picture.thumbnail((side, side))
        return jpeg(picture)
