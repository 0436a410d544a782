"""Mask files as outlines on their image's grid."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.data.regions import Outline, Region, box_around, clipped, sides, within
from foldwise.data.scan import Header, Scan, Source
from foldwise.errors import UnreadableSample
from foldwise.jobs.cache import key_of

MOST_STRUCTURES = 16  # more are the numbers of cells or lesions, or the grey edges of one structure
SAME_SHAPE = 0.03  # two grids cover the same scene if their proportions differ by less


@dataclass(frozen=True)
class Masks(Region):
    files: tuple[tuple[str, Source], ...]  # each with the name that tells it from the image's other masks

    def digest(self) -> str:
        return key_of([(name, it.digest(), it.header.place) for name, it in self.files], self.image.place)

    def pieces(self) -> list[Outline]:
        found = []
        for name, source in self.files:
            try:
                scan = source.load()
            except UnreadableSample as error:
                raise UnreadableSample(f"its mask cannot be used: {error}") from error
            if (own := _structures(scan)) and (moved := _on_grid(own, scan.header, self.image)):
                named = (name,) if name and len(moved.names) == 1 else (f"{name} {it}".strip() for it in moved.names)
                found.append(replace(moved, names=tuple(named)))
        return found


def _structures(scan: Scan) -> Outline | None:
    values, rank = scan.values, len(scan.header.shape)
    if scan.cover is not None and scan.cover.min() < scan.cover.max():
        values = np.maximum(values, 1) * (scan.cover > scan.cover.max() / 2)
    is_colour = values.ndim > rank and values.shape[-1] > 1 and bool((values != values[..., :1]).any())
    if rank == 2 and scan.header.eight_bit and _has_white_ground(values):
        values = 255 - values if not is_colour else np.where((values > 245).all(axis=-1, keepdims=True), 0, values)
    if is_colour:
        codes = (values > values.max() / 2) @ 2 ** np.arange(values.shape[-1], dtype=np.int32)
        is_exact = scan.header.eight_bit and values.shape[-1] == 3 and scan.header.file_type != "JPEG"
        packed = values @ np.array([65536, 256, 1], np.int32) if is_exact else codes
        values = packed if len(np.unique(packed)) <= MOST_STRUCTURES else codes
    elif values.ndim > rank:
        values = values[..., 0]
    if (box := box_around(values > 0)) is None:
        return None
    inside = values[within(box)]
    present = np.unique(inside[inside > 0])
    # Compression, smoothing and a network's probabilities all leave in-between values around one structure.
    is_soft = (present != present.round()).any() or (len(present) > MOST_STRUCTURES and present[-1] == 255)
    if is_soft or (scan.header.file_type == "JPEG" and not is_colour):
        return _structures(Scan((values > present[-1] / 2).view(np.uint8), replace(scan.header, file_type="")))
    if len(present) > MOST_STRUCTURES:
        return Outline(box, (inside > 0).astype(np.uint8), ("1",))
    labels = np.zeros(inside.shape, np.uint8)
    for code, value in enumerate(present, 1):
        labels[inside == value] = code
    return Outline(box, labels, tuple(f"#{int(it):06x}" if is_colour else str(int(it)) for it in present))


def _has_white_ground(values: Array) -> bool:
    edge = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    return bool((edge > 245).mean() > 0.9 and (values < 128).any())


def _on_grid(outline: Outline, own: Header, image: Header) -> Outline | None:
    from scipy.ndimage import affine_transform

    matrix, offset = _to_mask(own, image)
    if own.shape == image.shape and np.allclose(matrix, np.eye(len(matrix)), atol=1e-3) and abs(offset).max() < 0.1:
        return outline
    corners = np.linalg.solve(matrix, (np.array(list(product(*outline.box))) - 0.5 - offset).T) + 0.5
    if (box := clipped(corners.min(axis=1), corners.max(axis=1), image.shape)) is None:
        raise UnreadableSample("its mask lies outside it. Save the mask with the scan's own position and orientation")
    offset = offset + matrix @ np.array(box)[:, 0] - np.array(outline.box)[:, 0]
    labels = affine_transform(outline.labels, matrix, offset, sides(box), order=0, mode="grid-constant")
    return Outline(box, labels, outline.names) if labels.any() else None


def _to_mask(mask: Header, image: Header) -> tuple[Floats, Floats]:
    """From an index of the image to one of the mask."""
    ratios = np.array(mask.shape) / image.shape if mask.kind == image.kind else np.array([np.nan])
    if mask.place and image.place:
        affine = np.linalg.solve(mask.place.matrix, image.place.matrix)
        centre = affine[:3] @ [*np.array(image.shape) / 2, 1] - np.array(mask.shape) / 2
        # A mask that was saved without its scan's header has the right size in the wrong place.
        if sorted(mask.shape) == sorted(image.shape) and (abs(centre) > 1 + np.array(mask.shape) / 10).any():
            raise UnreadableSample(
                "its mask has its size but lies elsewhere. Save the mask with the scan's own position and orientation"
            )
        return affine[:3, :3], affine[:3, 3]
    if image.place and not image.place.is_as_stored:
        raise UnreadableSample("its mask states no orientation. Save the mask in the scan's format, with its header")
    if not np.ptp(ratios[-2:]) <= SAME_SHAPE * ratios.max():
        sizes = (" × ".join(map(str, it.shape)) for it in (mask, image))
        raise UnreadableSample("its mask has other proportions: {} against {}".format(*sizes))
    return np.diag(ratios), (ratios - 1) / 2
