"""Samples for the page: thumbnails for the grid, and one plane at a time for the viewer."""

import io
import math
import threading
from collections import OrderedDict
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from foldwise.app.opened_run import OpenedRun
from foldwise.arrays import Array, Pixels
from foldwise.data.dataset import Member
from foldwise.data.formats.gridded import UNORIENTED
from foldwise.data.masks.learnt import labels_of
from foldwise.data.preprocessing import Preprocessing, Window
from foldwise.data.scan import Scan, Source
from foldwise.data.transforms import as_picture, own_range, separate_channels, windowed
from foldwise.data.windows import BONE, BRAIN, LUNG, SOFT_TISSUE
from foldwise.jobs.cache import open_cache
from foldwise.report.heat_maps import jpeg

ON_A_PAGE = {"image": 12, "volume": 2}
KEPT_BYTES = 2**30
CT_WINDOWS = {"Lung": LUNG, "Soft tissue": SOFT_TISSUE, "Brain": BRAIN, "Bone": BONE}

SIDE = 224
LARGE = 4_000_000  # values, from which decoding takes too long for a grid
KEPT = 5000


@dataclass(frozen=True)
class Shown:
    """One image, decoded."""

    layers: list[Array]  # each (slices, height, width, 1 or 3); separate channels are a layer each
    windows: list[Window]
    spacing: tuple[float, ...] | None
    mask: Pixels | None  # (slices, height, width)
    structures: tuple[str, ...]
    centre: tuple[int, ...]  # of the mask, or else of the image

    @classmethod
    def of(cls, member: Member, run: OpenedRun) -> "Shown":
        scan, plan = member.source.load(), run.preprocessing
        outline = member.region.outline() if member.region and run.shows_masks else None
        shape = (1, *scan.header.shape)[-3:]
        # A lookup table or a curve is no window, so such a picture comes as its maker meant it to be seen.
        is_viewed = scan.viewed is not None and plan.intensity == "viewer" and scan.header.display is None
        values = (scan.viewed() if scan.viewed and is_viewed else scan.values).reshape(*shape, -1)
        apart = separate_channels(scan.header)
        layers = [values[..., at : at + 1] for at in range(apart)] or [values]
        windows = [(0.0, 255.0) if is_viewed else _window(it, at, scan, plan) for at, it in enumerate(layers)]
        mask = member.region.mask().reshape(shape) if member.region and outline else None
        names = outline.names if outline else ()
        if run.target.is_drawn and member.region and (schema := member.region.schema):
            # So that a structure has one colour in both outlines.
            mask, names = labels_of(member.region, schema).reshape(shape), run.target.names
        box = [(0, 1), *outline.box][-3:] if outline else [(0, it) for it in shape]
        spacing = scan.header.spacing and (1.0, *scan.header.spacing)[-3:]
        return cls(layers, windows, spacing, mask, names, tuple(sum(it) // 2 for it in box))

    @property
    def size(self) -> int:
        return sum(it.nbytes for it in self.layers) + (0 if self.mask is None else self.mask.nbytes)

    @property
    def axis(self) -> int:
        """Across the scanner's own slices, which are the sharpest planes."""
        steps = np.array(self.spacing or (1, 1, 1))
        return int(steps.argmax()) if len(self.layers[0]) > 1 and steps.max() > 1.5 * np.median(steps) else 0

    def plane(self, layer: int, axis: int, at: int) -> tuple[Array, Pixels | None]:
        """With the head at the top, as the slices run from the feet."""

        def cut(values: Array) -> Array:
            plane = values[(slice(None),) * axis + (at,)]
            return plane[::-1] if axis else plane

        return cut(self.layers[layer]), None if self.mask is None else cut(self.mask)


class Viewer:
    def __init__(self, run: OpenedRun) -> None:
        self._run = run
        self._kept: OrderedDict[tuple[int, int], Shown] = OrderedDict()
        self._lock = threading.Lock()

    def look(self, row: int, page: int) -> dict[str, Any]:
        """What there is to see. It names no file, since a file's name may tell its label."""
        members = self._run.with_own_outline(row)
        kind = members[0].source.header.kind
        layers = []
        for number in range(len(members))[page * ON_A_PAGE[kind] :][: ON_A_PAGE[kind]]:
            shown, title = self._shown(row, number, members[number]), members[number].view
            title = title or str(number + 1) * (len(members) > 1)
            source = members[number].source
            own = {"member": number, "oriented": is_oriented(source), "sides": source.header.sides}
            layers += [_described(shown, at, title) | own for at in range(len(shown.layers))]
        is_ct = self._run.preprocessing.window in CT_WINDOWS.values() or members[0].source.header.modality == "CT"
        return {
            "volume": kind == "volume",
            "layers": layers,
            "pages": -(-len(members) // ON_A_PAGE[kind]),
            "presets": list(CT_WINDOWS.items()) * is_ct,
            "changed": row in self._run.originals.changed,
        }

    def plane(self, row: int, member: int, layer: int, axis: int, at: int) -> bytes:
        """The values, as bytes or else as 32-bit floats, and then the mask."""
        values, mask = self._shown(row, member).plane(layer, axis, at)
        return values.astype("u1" if values.dtype == np.uint8 else "<f4").tobytes() + (
            b"" if mask is None else mask.tobytes()
        )

    def _shown(self, row: int, number: int, member: Member | None = None) -> Shown:
        key = row, number
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key]
        shown = Shown.of(member or self._run.with_own_outline(row)[number], self._run)
        with self._lock:
            self._kept[key] = shown
            while len(self._kept) > 200 or (
                len(self._kept) > 4 and sum(it.size for it in self._kept.values()) > KEPT_BYTES
            ):
                self._kept.popitem(last=False)
        return shown


def is_oriented(source: Source) -> bool:
    """Whether the file says where the patient's left is."""
    return source.header.place is not None and getattr(source, "remark", None) != UNORIENTED


def _described(shown: Shown, layer: int, title: str) -> dict[str, Any]:
    values = shown.layers[layer]
    return {
        "layer": layer,
        "title": f"{title} #{layer + 1}".strip() if len(shown.layers) > 1 else title,
        "shape": values.shape[:3],
        "colours": values.shape[3],
        "deep": values.dtype != np.uint8,
        "window": shown.windows[layer],
        "spacing": shown.spacing,
        "centre": shown.centre,
        "axis": shown.axis,
        "structures": shown.structures,
    }


def _window(values: Array, layer: int, scan: Scan, plan: Preprocessing) -> Window:
    """The one that the model saw, where it is the same for all samples."""
    if scan.header.eight_bit:
        return 0.0, 255.0
    shared = plan.channel_windows[layer] if plan.channel_windows else plan.window if plan.deep else None
    own = scan.header.display
    low, high = ((own or shared) if plan.intensity == "viewer" else (shared or own)) or own_range(values)
    return float(low), float(high if high > low else low + 1)


class Thumbnails:
    def __init__(self, run: OpenedRun) -> None:
        self._run = run
        self._one_large = threading.Lock()  # a whole scan can take gigabytes
        self.of_row = lru_cache(KEPT)(self._of_row)

    def _of_row(self, row: int) -> bytes:
        """Of a case, up to four of its pictures."""
        members = self._run.originals.members(row)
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
            return small_picture(member, self._run)
        if cached := self._from_the_cache(member):
            return cached
        with self._one_large:
            return small_picture(member, self._run)

    def _from_the_cache(self, member: Member) -> Image.Image | None:
        """The audit's own thumbnail, which is smaller. Of a volume, its first plane."""
        from foldwise.embeddings.cache import FeatureCache
        from foldwise.embeddings.contract import Backbone, BackboneConfig

        backbone = Backbone(BackboneConfig.from_json(self._run.result.plan["backbone"]), self._run.preprocessing, ())
        with open_cache() as cache:
            preview = FeatureCache(cache, backbone).preview(member.source.digest())
        if preview is None:
            return None
        picture = Image.open(io.BytesIO(preview.thumbnail))
        return picture.crop((0, 0, picture.width // preview.planes, picture.height))


def small_picture(member: Member, run: OpenedRun) -> Image.Image:
    """The middle plane, in true proportions."""
    shown = Shown.of(member, run)
    values = shown.plane(0, shown.axis, shown.centre[shown.axis])[0]
    sides = np.array(values.shape[:2]) * np.delete(shown.spacing or (1, 1, 1), shown.axis)
    height, width = np.maximum(1, np.rint(sides * SIDE / sides.max())).astype(int)
    pixels = values if values.dtype == np.uint8 else windowed(values, shown.windows[0])
    return as_picture(pixels).resize((width, height), reducing_gap=2)
