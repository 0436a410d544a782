"""From a mask's own grid to its image's."""

from dataclasses import replace
from itertools import product

import numpy as np

from foldwise.arrays import Floats
from foldwise.data.masks.schema import MaskSchema
from foldwise.data.regions import Outline, clipped, sides
from foldwise.data.scan import Header, Place
from foldwise.errors import UnreadableSample

SAME_SHAPE = 0.03  # two grids cover the same scene if their proportions differ by less
KEEP_THE_HEADER = "Save the mask with the scan's own position and orientation"

Mapping = tuple[Floats, Floats]  # a matrix and an offset, from an index of the image to one of the mask


def on_grid(outline: Outline, mapping: Mapping, shape: tuple[int, ...]) -> Outline | None:
    """By nearest neighbour. None if it misses the image."""
    from scipy.ndimage import affine_transform

    matrix, offset = mapping
    box, labels, rank = outline.box, outline.labels, len(matrix)
    if len(box) < rank:
        box, labels = ((0, 1), *box), labels[None]
    is_unmoved = np.allclose(matrix, np.eye(rank), atol=1e-3) and abs(offset).max() < 0.1
    if is_unmoved and len(shape) == len(outline.box) == rank and (np.array(box)[:, 1] <= shape).all():
        return outline
    shape, is_flat = (1, *shape)[-rank:], len(shape) < rank
    corners = np.linalg.solve(matrix, (np.array(list(product(*box))) - 0.5 - offset).T).round(3) + 0.5
    if (moved := clipped(corners.min(axis=1), corners.max(axis=1), shape)) is None:
        return None
    offset = offset + matrix @ np.array(moved)[:, 0] - np.array(box)[:, 0]
    labels = affine_transform(labels, matrix, offset, sides(moved), order=0, mode="grid-constant")
    return Outline(moved[is_flat:], labels[0] if is_flat else labels, outline.names) if labels.any() else None


def is_same_grid(mapping: Mapping, mask: tuple[int, ...], image: tuple[int, ...]) -> bool:
    """Whether the two have the same voxels, in whatever order."""
    matrix, offset = mapping
    mask, image = ((1, *it)[-len(matrix) :] for it in (mask, image))
    ends = np.sort([offset, offset + matrix @ (np.array(image) - 1)], axis=0)
    is_whole = np.allclose(abs(matrix) @ image, mask, atol=0.2)
    return is_whole and np.allclose(ends, [[0] * len(mask), np.array(mask) - 1], atol=0.1)


def to_mask(mask: Header, image: Header, schema: MaskSchema | None) -> Mapping:
    if mask.place and image.place:
        return _by_position(mask, image.place, image.shape, schema is not None)
    if mask.kind == image.kind == "image" or (image.kind == "volume" and not image.place):
        return _by_proportion(mask, image, is_strict=schema is not None)
    if image.place:
        return _by_file_order(mask, image.place, image.shape, schema)
    # A volume on a picture: one slice, as ITK saves what was drawn on it, or the series that it is a slice of.
    stored = mask.place.as_stored(mask.shape) if mask.place else mask.shape
    is_cropped = mask.place and stored[1:] != image.shape and abs(mask.place.matrix[:3, 3]).max() > 0
    if mask.place and (is_cropped or (image.plane and (stored[0] > 1 or mask.file_type == "DICOM"))):
        down, across = image.spacing or (1.0, 1.0)
        lying = Place(((0, 0, across, 0), (0, down, 0, 0), (1, 0, 0, 0)), (2, 1, 0), (False,) * 3)
        return _by_position(mask, image.plane or lying, (1, *image.shape), True)
    if stored[0] > 1:
        raise _other_proportions(mask.shape, image.shape)
    matrix, offset = _by_proportion(replace(mask, shape=stored), replace(image, shape=(1, *image.shape)))
    if mask.place is None:
        return matrix, offset
    turn, start = _to_file(mask.place, mask.shape, "zyx")
    return turn.T @ matrix, turn.T @ (offset - start)


def _by_position(mask: Header, place: Place, shape: tuple[int, ...], tries_qform: bool) -> Mapping:
    assert mask.place

    def between(own: Floats, other: Floats) -> Mapping:
        affine = np.linalg.solve(own, other)
        return affine[:3, :3], affine[:3, 3]

    matrix, offset = between(mask.place.matrix, place.matrix)
    if tries_qform:
        # A NIfTI file may state two positions. nibabel takes the sform, and ITK the qform if the sform is registered.
        for mapping in (between(*it) for it in product(mask.place.matrices, place.matrices)):
            if is_same_grid(mapping, mask.shape, shape):
                return mapping
        if place.registered and not mask.place.registered:
            matrix, offset = between(mask.place.matrix, place.matrices[-1])
    centre = matrix @ (np.array(shape) / 2) + offset - np.array(mask.shape) / 2
    # A mask that was saved without its scan's header has the right size in the wrong place.
    is_alike = sorted(mask.shape) == sorted(shape) and min(shape) > 1
    if is_alike and (abs(centre) > 1 + np.array(mask.shape) / 10).any():
        raise UnreadableSample(f"its mask has its size but lies elsewhere. {KEEP_THE_HEADER}")
    return matrix, offset


def _by_proportion(mask: Header, image: Header, is_strict: bool = True) -> Mapping:
    own = (1, *mask.shape) if mask.kind == "image" and image.shape[:-2] == (1,) else mask.shape
    ratios = np.array(own) / image.shape if len(own) == len(image.shape) else np.array([np.nan])
    if not _covers(ratios, 0, is_strict):
        raise _other_proportions(mask.shape, image.shape)
    return np.diag(ratios), (ratios - 1) / 2


def _covers(ratios: Floats, across: int, is_strict: bool) -> bool:
    """A mask may have been resized. One that differs only in its number of slices has more likely lost some."""
    in_plane = np.delete(ratios, across) if len(ratios) == 3 else ratios
    lacks_slices = is_strict and (in_plane == 1).all() and (ratios != 1).any()
    return bool(np.ptp(in_plane) <= SAME_SHAPE * ratios.max() and not lacks_slices)


def _by_file_order(mask: Header, place: Place, shape: tuple[int, ...], schema: MaskSchema | None) -> Mapping:
    """An array states no orientation, and so is taken to run along the axes of its scan's file."""
    if place.resampled or (schema is None and (place.file_axes != (2, 1, 0) or any(place.backwards))):
        raise UnreadableSample("its mask states no orientation. Save the mask in the scan's format, with its header")
    axes = (schema and schema.axes) or "zyx"
    turn, start = _to_file(place.numbered(schema.slice_order if schema else None), shape, axes)
    own, wanted = (1, *mask.shape)[-3:], abs(turn) @ shape
    ratios = own / wanted
    if not _covers(ratios, axes.index("z"), schema is not None) or (own[0] == 1 < wanted[0]):
        raise _other_proportions(mask.shape, tuple(map(int, wanted)))
    return ratios[:, None] * turn, ratios * start + (ratios - 1) / 2


def _to_file(place: Place, shape: tuple[int, ...], axes: str) -> Mapping:
    """From an index of an oriented volume to one of its file, whose axes are in this order."""
    turn, start = np.zeros((3, 3)), np.zeros(3)
    for at, (axis, backwards) in enumerate(zip(place.file_axes, place.backwards, strict=True)):
        row = axes.index("xyz"[axis])
        turn[row, at], start[row] = (-1, shape[at] - 1) if backwards else (1, 0)
    return turn, start


def _other_proportions(*shapes: tuple[int, ...]) -> UnreadableSample:
    sizes = (" × ".join(map(str, it)) for it in shapes)
    return UnreadableSample("its mask has other proportions: {} against {}".format(*sizes))


def polygon(points: Floats, shape: tuple[int, ...]) -> Outline | None:
    """The pixels whose centres lie inside it. A point is a row and a column, which are whole at a pixel's centre."""
    if len(points) < 3 or (box := clipped(points.min(axis=0), points.max(axis=0) + 1, shape)) is None:
        return None
    height, width = sides(box)
    starts = (points - np.array(box)[:, 0]).round(4)
    crossings = np.zeros((height, width + 1), np.uint8)
    for (y, x), (next_y, next_x) in zip(starts, np.roll(starts, -1, axis=0), strict=True):
        rows = np.arange(*np.clip(np.ceil(sorted((y, next_y))), 0, height).astype(int))
        if len(rows):
            columns = np.ceil(x + (rows - y) * (next_x - x) / (next_y - y)).clip(0, width).astype(int)
            crossings[rows, columns] ^= 1
    labels = np.bitwise_xor.accumulate(crossings, axis=1)[:, :-1]
    return Outline(box, labels, ("",)) if labels.any() else None
