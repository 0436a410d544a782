"""From a mask's stored values to the values of its structures."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw

from foldwise.arrays import Array, Flags
from foldwise.data.formats.stored import is_grey
from foldwise.data.masks.schema import COLOUR, MOST_STRUCTURES, MaskSchema, value_name
from foldwise.data.regions import Outline, box_around, grown, within
from foldwise.data.scan import Header, Scan
from foldwise.errors import UnreadableSample

WHITE = 255
THICKEST_LINE = 3.5  # pixels, or a hundredth of the picture
TINTED = 50  # a pixel whose channels differ by less is grey
PLACES = np.array([65536, 256, 1], np.int32)  # of red, green and blue in one number
FRINGE = 3  # pixels
ENCLOSED = 3  # a line has at least this many times its own area inside it


@dataclass(frozen=True)
class Census:
    """What one file holds, before anything is known of the others."""

    values: tuple[int, ...]  # none if they are soft, or run into hundreds
    edge: int | None  # the value that runs along nearly all of its border, if it has another too
    cut: float | None = None  # where soft or countless values are best divided
    # Or "line"; "ring" for one too thick to be a line; "small" for one that may be either; "open" for a mere stroke.
    form: str = "solid"


def census(scan: Scan) -> Census:
    values = _whole_numbers(scan, 0)
    ground, edge = _border(values, scan.header)
    if (box := box_around(values != ground)) is None:
        return Census((ground,), None)
    inside = values[within(box)]
    present = np.union1d(inside, ground)
    cut = _cut(inside, present, WHITE if edge == WHITE else 0, scan.header)
    form = "solid"
    if edge is not None:
        plane = max(_planes(inside, scan.header), key=lambda it: (it != edge).sum()).astype(np.int64)
        marked = abs(plane - edge) > (cut or 0)
        parts = [marked] if cut is not None else [plane == it for it in present if it != edge]
        forms = {_form(it, ~marked, values.shape) for it in parts if it.any()}
        form = next((it for it in ("ring", "line", "small", "open") if it in forms), form)
    return Census(tuple(present.tolist()) if not cut and len(present) <= 256 else (), edge, cut, form)


def _border(values: Array, header: Header) -> tuple[int, int | None]:
    """Its commonest value, and that again if it runs along nearly all of it."""
    border = np.concatenate([np.take(values, [0, -1], axis).ravel() for axis in _plane_axes(header)])
    if _is_lossy(header) or len(np.unique(border)) > 2:  # the noise of compression
        border = np.where((border > WHITE - 10) & (border < WHITE), WHITE, np.where(border < 10, 0, border))
    found, counts = np.unique(border, return_counts=True)
    ground = int(found[counts.argmax()])
    return ground, ground if counts.max() > 0.9 * border.size else None


def _refuse_inverted(values: Array, header: Header, schema: MaskSchema) -> None:
    """An inverted mask has the right border, so the check of fit cannot find it."""
    if schema.framed or schema.trusted or header.kind != "image":
        return
    edge = _border(values, header)[1]
    if edge not in (None, schema.background) and (edge == 0 or values.min() < values.max()):
        raise UnreadableSample(
            f"its mask has a background of {value_name(edge or 0)}, and the model's masks had one of "
            f"{value_name(schema.background)}. Save it like those or, if its structure does run all around the "
            "picture, give --trust-masks"
        )


def structures(scan: Scan, schema: MaskSchema, named: Collection[int] = ()) -> list[tuple[int, Outline]]:
    """Each value that marks something, with its pixels. `named` are values that go by a name and not by themselves."""
    values = _whole_numbers(scan, schema.background)
    _refuse_inverted(values, scan.header, schema)
    if (box := box_around(values != schema.background)) is None:
        return []
    box = grown(box, np.ones(len(box)), values.shape)
    inside = values[within(box)]
    present = np.unique(inside)
    marks = [int(it) for it in present if it != schema.background]
    cut = schema.cut if schema.cut is not None and len(marks) > 1 and marks[-1] < COLOUR else None
    own = _cut(inside, present, schema.background, scan.header) if cut is None else None
    if own or (own == 0 and not schema.chosen):
        cut = own
    if cut is not None and schema.cut is None and not schema.lone:
        raise UnreadableSample(
            "its mask has soft edges or countless values, and the others have a value for each structure. Save it "
            "without smoothing or lossy compression"
        )
    if cut is None:
        known = named or [it.value for it in schema.structures]
        parts = [
            (it, inside == it) for it in marks if not schema.chosen or len(marks) <= MOST_STRUCTURES or it in known
        ]
    else:
        value = schema.structures[0].value if schema.structures else WHITE
        parts = [(value, abs(inside.astype(np.float32) - schema.background) > cut)]
    empty = _planes(inside == schema.background if cut is None else ~parts[0][1], scan.header)
    for planes in (_planes(part, scan.header) for _, part in parts):
        fullest = planes.sum(axis=(1, 2)).argmax()
        # A line among solid masks is an outline too.
        if schema.filled or (not schema.hollow and _form(planes[fullest], empty[fullest], values.shape) == "line"):
            for plane in planes:
                plane[...] = _filled(plane, values.shape)
    return [(value, found) for value, part in parts if (found := outline_of(part, [it[0] for it in box]))]


def outline_of(marked: Flags, corner: list[int] | None = None) -> Outline | None:
    if (box := box_around(marked)) is None:
        return None
    moved = tuple((start + it, stop + it) for (start, stop), it in zip(box, corner or [0] * len(box), strict=True))
    return Outline(moved, marked[within(box)].astype(np.uint8), ("",))


def _is_lossy(header: Header) -> bool:
    return header.file_type == "JPEG"


def _whole_numbers(scan: Scan, background: int) -> Array:
    """One for each pixel."""
    values = scan.values
    if values.dtype.kind == "f":
        # Labels that were scaled or interpolated are nearly whole, and a probability rounds at a half.
        top = values.max()
        is_binary = 0 < top <= 0.5 and bool(((values == top) | (values == 0)).all())
        values = np.rint(values / top if is_binary else values).astype(np.int32)
    if values.dtype.kind == "i":
        values = np.maximum(values, 0)
    if values.ndim > len(scan.header.shape):
        if is_grey(values):
            values = np.ascontiguousarray(values[..., 0])
        elif values.shape[-1] == 3 and scan.header.kind == "image" and values.max() > 1:
            are_in_red = values.max() <= MOST_STRUCTURES and not values[..., 1:].any()
            values = np.ascontiguousarray(values[..., 0]) if are_in_red else _colours(values, _is_lossy(scan.header))
        else:
            values = _channels(values)
    if scan.cover is not None and scan.cover.min() < scan.cover.max():
        shown = np.where(values == background, WHITE - background, values)
        values = np.where(scan.cover[..., 0] > scan.cover.max() / 2, shown, background)
    return values


def _colours(values: Array, is_lossy: bool) -> Array:
    def packed(colours: Array) -> Array:
        are_grey = (colours == colours[..., :1]).all(axis=-1)
        return np.where(are_grey, colours[..., 0], COLOUR + colours @ PLACES)

    if not is_lossy and values.max() <= WHITE and len(np.unique(exact := packed(values))) <= MOST_STRUCTURES + 1:
        return exact
    low, high = values.min(axis=-1, keepdims=True), values.max(axis=-1, keepdims=True)
    spread = high - low
    greys = np.unique(high[spread < TINTED], return_counts=True)[1]
    # Colour that was painted on a copy of the scan. The scan's own bright parts mark nothing.
    if (greys > greys.sum() / 500).sum() > 2 * MOST_STRUCTURES and (spread >= TINTED).any():
        return packed(WHITE * ((values - low > spread / 2) & (spread >= TINTED)))
    # A blank file's dark ground must read as it does beside a bright structure.
    is_blank = np.ptp(values, axis=(0, 1)).max() < TINTED / 2
    top = max(float(values.max()), 4 * TINTED * is_blank)
    return _without_fringes(packed(WHITE * (_evened(values) > top / 2)))


def _evened(values: Array) -> Array:
    """Pixels near a colour that fills an area take it exactly, or its noise would divide an orange into two."""
    from scipy import ndimage

    flat = (ndimage.morphological_gradient(values, size=(3, 3, 1)) < TINTED / 5).all(axis=-1)
    left, evened = values[flat].astype(np.int32), values.copy()
    least = np.full(flat.shape, 1.5 * TINTED)
    for at in range(MOST_STRUCTURES + 1):
        if not len(left):
            break
        _, firsts, counts = np.unique(left @ PLACES, return_index=True, return_counts=True)
        colour = left[firsts[counts.argmax()]]
        left, distance = left[abs(left - colour).max(axis=1) > TINTED], abs(values - colour).max(axis=-1)
        # The commonest is the ground, which must not take a faint line.
        evened[distance < least] = colour if at else values[distance < least]
        least = np.minimum(least, distance)
    return evened


def _without_fringes(codes: Array) -> Array:
    """Where two colours meet, compression and smoothing leave a thin band of a third. It joins the nearer one."""
    from scipy import ndimage

    present, counts = np.unique(codes, return_counts=True)
    if len(present) <= 2:
        return codes
    thin = [it for it in present if ndimage.minimum_filter(codes == it, 3).sum() < (codes == it).sum() / 10]
    solid = ~np.isin(codes, [*thin, present[counts.argmax()]])
    beside = ndimage.maximum_filter(solid, 2 * FRINGE + 1)
    fringes = np.isin(codes, [it for it in thin if beside[codes == it].mean() > 0.95])
    if not fringes.any():
        return codes
    return np.asarray(
        codes[tuple(ndimage.distance_transform_edt(fringes, return_distances=False, return_indices=True))]
    )


def _channels(values: Array) -> Array:
    """A channel for each structure, counted from 1, or from 0 if the first is the background."""
    marked = values > values.max() / 2
    first = int(not (marked.sum(axis=-1) == 1).all())
    labels = np.zeros(values.shape[:-1], np.uint8)
    for at in np.argsort(-marked.reshape(-1, marked.shape[-1]).sum(axis=0), kind="stable"):
        labels[marked[..., at]] = at + first
    return labels


def _cut(values: Array, present: Array, ground: int, header: Header) -> float | None:
    """Compression, smoothing and a network's probabilities all leave in-between values around a structure."""
    if len(present) <= 2:
        return None
    if present[-1] >= COLOUR:
        return None if len(present) <= MOST_STRUCTURES + 1 else 0.0
    distances = abs(present.astype(np.int64) - ground)
    if not (_is_lossy(header) or WHITE - 5 <= distances.max() <= WHITE):
        return 0.0 if len(present) > MOST_STRUCTURES + 1 else None
    flat = np.ones(values.shape, bool)
    for axis in _plane_axes(header):
        flat &= (values == np.roll(values, 1, axis)) & (values == np.roll(values, -1, axis))
    levels, counts = np.unique(abs(values[flat].astype(np.int64) - ground), return_counts=True)
    in_between = np.setdiff1d(distances, [0, distances.max(), *levels])
    if not _is_lossy(header) and len(present) <= MOST_STRUCTURES + 1 and len(in_between) < 2:
        return None
    # Half of the faintest structure that has an even inside, so that none is lost.
    high = levels > distances.max() / 5
    return float(min(levels[high & (counts >= 0.1 * counts[high].sum())], default=distances.max())) / 2


def _plane_axes(header: Header) -> list[int]:
    """Those of the planes in which it was drawn."""
    across = header.place.file_axes.index(2) if header.place else 0
    return [0, 1] if header.kind == "image" else [it for it in range(3) if it != across]


def _planes(values: Array, header: Header) -> Array:
    return values[None] if header.kind == "image" else np.moveaxis(values, _plane_axes(header), [1, 2])


def _is_thin(marked: Flags, shape: tuple[int, ...]) -> bool:
    padded = np.pad(marked, 1)
    length = sum(np.diff(padded, axis=axis).sum() for axis in (0, 1)) * np.pi / 8  # half of both sides, as of a curve
    return bool(marked.sum() <= length * max(THICKEST_LINE, max(shape) / 100))


def _is_long(marked: Flags, shape: tuple[int, ...]) -> bool:
    """Specks are thin too."""
    from scipy import ndimage

    boxes = ndimage.find_objects(ndimage.label(marked, np.ones((3, 3)))[0])
    return any(it.stop - it.start > 5 * max(THICKEST_LINE, max(shape) / 100) for box in boxes for it in box)


def _form(marked: Flags, empty: Flags, shape: tuple[int, ...]) -> str:
    from scipy import ndimage

    whole = ndimage.binary_fill_holes(marked)
    hollow = (whole & empty).sum()
    if hollow < marked.sum() / 2:
        return "open" if _is_thin(whole, shape) and _is_long(marked, shape) else "solid"
    # A net of vessels encloses much too, but most of it does not run around what it encloses.
    depth = int(max(THICKEST_LINE, max(shape) / 100)) + 2
    rim = whole & ~ndimage.binary_erosion(whole, iterations=depth)
    rim &= ndimage.binary_dilation(whole & ~marked, iterations=depth)
    if (marked & rim).sum() <= 0.9 * marked.sum() or not _is_thin(marked, shape):
        return "ring"
    return "line" if hollow >= (ENCLOSED - 1) * marked.sum() else "small"


def _filled(line: Flags, shape: tuple[int, ...]) -> Flags:
    """A line with a gap, or one that leaves the picture, is closed by the shortest way."""
    from scipy import ndimage, spatial

    whole = ndimage.binary_fill_holes(line)
    if not line.any() or not _is_thin(whole, shape):
        return whole
    corners = np.concatenate([np.argwhere(line)[:, ::-1] + it for it in ((0, 0), (0.1, 0), (0, 0.1))])
    picture = Image.fromarray(whole)
    ImageDraw.Draw(picture).polygon(corners[spatial.ConvexHull(corners).vertices].ravel().tolist(), fill=1)
    return np.array(picture)


def guessed_structures(scan: Scan) -> Outline | None:
    """For models of formats 1 to 3, which hold no schema, and so judge each file by itself."""
    values, rank = scan.values, len(scan.header.shape)
    if scan.cover is not None and scan.cover.min() < scan.cover.max():
        values = np.maximum(values, 1) * (scan.cover > scan.cover.max() / 2)
    is_colour = values.ndim > rank and values.shape[-1] > 1 and bool((values != values[..., :1]).any())
    if rank == 2 and scan.header.eight_bit and (values < 128).any():
        edge = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
        if (edge > 245).mean() > 0.9:
            values = np.where((values > 245).all(axis=-1, keepdims=True), 0, values) if is_colour else 255 - values
    if is_colour:
        codes = (values > values.max() / 2) @ 2 ** np.arange(values.shape[-1], dtype=np.int32)
        is_exact = scan.header.eight_bit and values.shape[-1] == 3 and not _is_lossy(scan.header)
        packed = values @ PLACES if is_exact else codes
        values = packed if len(np.unique(packed)) <= MOST_STRUCTURES else codes
    elif values.ndim > rank:
        values = values[..., 0]
    if (box := box_around(values > 0)) is None:
        return None
    inside = values[within(box)]
    present = np.unique(inside[inside > 0])
    is_soft = (present != present.round()).any() or (len(present) > MOST_STRUCTURES and present[-1] == 255)
    if is_soft or (_is_lossy(scan.header) and not is_colour):
        return guessed_structures(Scan((values > present[-1] / 2).view(np.uint8), replace(scan.header, file_type="")))
    if len(present) > MOST_STRUCTURES:
        return Outline(box, (inside > 0).astype(np.uint8), ("1",))
    labels = (np.searchsorted(present, inside) + 1) * (inside > 0)
    return Outline(
        box, labels.astype(np.uint8), tuple(f"#{int(it):06x}" if is_colour else str(int(it)) for it in present)
    )
