"""Small pictures for the grid. They are made when asked for, so that no run folder holds one."""

import io
import math
import threading
from functools import lru_cache

import numpy as np
from PIL import Image

from foldwise.app.study import Study
from foldwise.app.viewing import Shown
from foldwise.data.dataset import Member
from foldwise.data.intensity import windowed
from foldwise.data.preparing import as_picture
from foldwise.jobs.cache import open_cache
from foldwise.report.overlay import jpeg

SIDE = 224
LARGE = 4_000_000  # values, from which decoding takes too long for a grid
KEPT = 5000


class Thumbnails:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._one_large = threading.Lock()  # a whole scan can take gigabytes
        self.of_row = lru_cache(KEPT)(self._of_row)

    def _of_row(self, row: int) -> bytes:
        """Of a case, up to four of its pictures."""
        members = self._study.originals.members(row)
        pictures = list(map(self._of_member, members[: 4 if members[0].source.header.kind == "image" else 1]))
        if len(pictures) == 1:
            return jpeg(pictures[0])
        half = SIDE // 2
        sheet = Image.new("RGB", (SIDE, half * ((len(pictures) + 1) // 2)))
        for at, picture in enumerate(pictures):
            picture.thumbnail((half, half))
            down, across = divmod(at, 2)
            sheet.paste(
                picture, (across * half + (half - picture.width) // 2, down * half + (half - picture.height) // 2)
            )
        return jpeg(sheet)

    def _of_member(self, member: Member) -> Image.Image:
        if math.prod(member.source.header.shape) < LARGE:
            return small_picture(member, self._study)
        if cached := self._from_the_cache(member):
            return cached
        with self._one_large:
            return small_picture(member, self._study)

    def _from_the_cache(self, member: Member) -> Image.Image | None:
        """The audit's own thumbnail, which is smaller. Of a volume, its first plane."""
        from foldwise.embeddings.contract import Backbone, Pin
        from foldwise.embeddings.shelf import Shelf

        backbone = Backbone(Pin.from_json(self._study.result.plan["backbone"]), self._study.preprocessing, ())
        with open_cache() as cache:
            glance = Shelf(cache, backbone).glance(member.source.digest())
        if glance is None:
            return None
        picture = Image.open(io.BytesIO(glance.thumbnail))
        return picture.crop((0, 0, picture.width // glance.planes, picture.height))


def small_picture(member: Member, study: Study) -> Image.Image:
    """The middle plane, in true proportions."""
    shown = Shown.of(member, study)
    values = shown.plane(0, shown.axis, shown.centre[shown.axis])[0]
    sides = np.array(values.shape[:2]) * np.delete(shown.spacing or (1, 1, 1), shown.axis)
    height, width = np.maximum(1, np.rint(sides * SIDE / sides.max())).astype(int)
    pixels = values if values.dtype == np.uint8 else windowed(values, shown.windows[0])
    return as_picture(pixels).resize((width, height), reducing_gap=2)
