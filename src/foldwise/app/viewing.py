"""Samples for the page's viewer: one plane at a time, at full size and depth. The page applies the window."""

import threading
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.app.study import Study
from foldwise.arrays import Array, Pixels
from foldwise.data.channels import separate_channels
from foldwise.data.dataset import Member, Scan, Source
from foldwise.data.formats.gridded import UNORIENTED
from foldwise.data.intensity import own_range
from foldwise.data.preprocessing import Preprocessing, Window
from foldwise.data.windows import BONE, BRAIN, LUNG, SOFT_TISSUE

ON_A_PAGE = {"image": 12, "volume": 2}
KEPT_BYTES = 2**30
CT_WINDOWS = {"Lung": LUNG, "Soft tissue": SOFT_TISSUE, "Brain": BRAIN, "Bone": BONE}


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
    def of(cls, member: Member, study: Study) -> "Shown":
        scan, plan = member.source.load(), study.preprocessing
        outline = member.region.outline() if member.region and study.shows_masks else None
        shape = (1, *scan.header.shape)[-3:]
        # A lookup table or a curve is no window, so such a picture comes as its maker meant it to be seen.
        is_viewed = scan.viewed is not None and plan.intensity == "viewer" and scan.header.display is None
        values = (scan.viewed() if scan.viewed and is_viewed else scan.values).reshape(*shape, -1)
        apart = separate_channels(scan.header)
        layers = [values[..., at : at + 1] for at in range(apart)] or [values]
        windows = [(0.0, 255.0) if is_viewed else _window(it, at, scan, plan) for at, it in enumerate(layers)]
        mask = member.region.mask().reshape(shape) if member.region and outline else None
        box = [(0, 1), *outline.box][-3:] if outline else [(0, it) for it in shape]
        spacing = scan.header.spacing and (1.0, *scan.header.spacing)[-3:]
        return cls(layers, windows, spacing, mask, outline.names if outline else (), tuple(sum(it) // 2 for it in box))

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
    def __init__(self, study: Study) -> None:
        self._study = study
        self._kept: OrderedDict[tuple[int, int], Shown] = OrderedDict()
        self._lock = threading.Lock()

    def look(self, row: int, page: int) -> dict[str, Any]:
        """What there is to see. It names no file, since a file's name may tell its label."""
        members = self._study.originals.members(row)
        kind = members[0].source.header.kind
        layers = []
        for number in range(len(members))[page * ON_A_PAGE[kind] :][: ON_A_PAGE[kind]]:
            shown, title = self._shown(row, number, members[number]), members[number].view
            title = title or str(number + 1) * (len(members) > 1)
            own = {"member": number, "oriented": is_oriented(members[number].source)}
            layers += [_described(shown, at, title) | own for at in range(len(shown.layers))]
        is_ct = self._study.preprocessing.window in CT_WINDOWS.values() or members[0].source.header.modality == "CT"
        return {
            "volume": kind == "volume",
            "layers": layers,
            "pages": -(-len(members) // ON_A_PAGE[kind]),
            "presets": list(CT_WINDOWS.items()) * is_ct,
            "changed": row in self._study.originals.changed,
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
        shown = Shown.of(member or self._study.originals.members(row)[number], self._study)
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
