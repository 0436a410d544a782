"""Look at the data, never at its labels, and settle how every sample is prepared."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.data.dataset import Dataset
from foldwise.data.preprocessing import REVISION, InputNeeds, Preprocessing
from foldwise.data.scan import Header, Source
from foldwise.data.transforms import ends_in_filler, separate_channels, voxel_size
from foldwise.data.windows import check_scale, choose_intensity, decode_some, middle
from foldwise.errors import FoldwiseError
from foldwise.words import counted, later

LARGEST_CROP = 128  # in voxels, and in millimetres
FEWEST_SLABS, MOST_SLABS = 4, 16
VIEWS_IN_ALL = 12_000  # a few minutes on two cores

# Enlarging a crop's planes far beyond its voxels was slower, and scored lower on lung nodules.
PLANE_SHARE_OF_MIN_PIXELS = 0.75**2


@dataclass(frozen=True)
class Views:
    planes: tuple[int, ...]
    slabs: bool
    reason: str


def choose_views(dataset: Dataset, extent: Floats, layers: int) -> Views:
    """`extent` is the median volume's. Each plane is seen `layers` times."""
    sources = dataset.sources
    shape = np.median([source.header.shape for source in sources], axis=0)
    if shape.min() > 2 and (dataset.are_crops or (max(*shape, *extent) <= LARGEST_CROP and _are_centred(sources))):
        # The scanner's own slices are the sharpest planes.
        slicing = int((extent / shape).round(2).argmax())
        planes = tuple(3 if axis == slicing else 1 for axis in range(3))
        return Views(
            planes, False, later("These are crops around a finding, so 5 planes pass through and beside the centre.")
        )

    affordable = VIEWS_IN_ALL // (len(sources) * layers)
    if extent.min() < extent.max() / 6:
        thin = int(extent.argmin())
        count = int(min(shape[thin], np.clip(affordable, FEWEST_SLABS, MOST_SLABS)))
        planes = tuple(count * (axis == thin) for axis in range(3))
        return Views(
            planes,
            True,
            later("The volumes are thin, so they are seen face on, in {slabs}.", slabs=counted(count, "slab")),
        )
    counts = np.minimum(shape, np.minimum(shape // 4, affordable // 3).clip(FEWEST_SLABS, MOST_SLABS))
    planes = tuple(counts.astype(int).tolist())
    return Views(
        planes,
        True,
        later("A finding may lie anywhere, so {count} slabs along three axes cover each volume.", count=sum(planes)),
    )


def _are_centred(sources: tuple[Source, ...]) -> bool:
    def contrast(values: Array) -> float:
        values = values.mean(axis=-1) if values.ndim == 4 else values
        deviation = values.std(dtype=float)
        difference = middle(values, 1 / 8).mean(dtype=float) - middle(values, 1 / 2).mean(dtype=float)
        return float(abs(difference) / deviation) if deviation else 0.0

    # Noise alone gives a contrast near 0.
    return bool(np.median([contrast(values) for values in decode_some(sources)] or [0]) > 0.5)


def plan_preprocessing(
    dataset: Dataset, needs: InputNeeds, window: tuple[float, ...] = ()
) -> tuple[Preprocessing, dict[str, str]]:
    """The preprocessing, and the reason for each choice."""
    headers = [source.header for source in dataset.sources]
    kinds = {header.kind for header in headers}
    if len(kinds) != 1:
        raise FoldwiseError("One model takes pictures or volumes, not both. Keep them in separate folders.")
    if kinds == {"image"} and needs.spatial_dims == 3:
        raise FoldwiseError("This network takes volumes, and the data is pictures. Choose a 2-D one with --model.")
    separate = _separate_channels(dataset.sources)
    if kinds == {"image"}:
        plan, reasons = _plan_pictures(headers, needs)
    else:
        plan, reasons = _plan_volumes(dataset, needs, layers=1 + separate)
    plan = replace(plan, revision=REVISION, separate_channels=separate, views=plan.views * (1 + separate))
    if separate:
        plan = replace(plan, channels=needs.channels or 3)
        reasons["channels"] = later(
            "Each of the {count} channels is seen by itself in grey, and all in a coloured blend.", count=separate
        )
    plan, reasons["intensity"] = choose_intensity(dataset.sources, plan, window)
    if plan.deep and plan.window and (shallow := sum(header.eight_bit for header in headers)):
        reasons["intensity"] = later(
            "{reason} It does not apply to {samples}, taken as already windowed.",
            reason=reasons["intensity"],
            samples=counted(shallow, "8-bit sample"),
        )
    return plan, reasons


def conversion_notes(dataset: Dataset, preprocessing: Preprocessing) -> tuple[str, ...]:
    """What had to be assumed of samples that are stored unlike the model's training data. A mere guess is refused."""
    sources = [source for source in dataset.sources if source.header.kind == preprocessing.kind]
    check_scale(sources, preprocessing)
    headers = [source.header for source in sources]
    notes = []
    if preprocessing.intensity != "percentiles" and (odd := sum(it.eight_bit == preprocessing.deep for it in headers)):
        notes.append(
            later(
                "The model was trained on deeper values, and took {samples} as already windowed.",
                samples=counted(odd, "8-bit sample"),
            )
            if preprocessing.deep
            else later(
                "The model was trained on 8-bit values, and scaled {samples} as a viewer would.",
                samples=counted(odd, "deeper sample"),
            )
        )
    if preprocessing.spacing and (unknown := sum(header.spacing is None for header in headers)):
        notes.append(
            later(
                "The typical voxel size of training was assumed for {volumes} without one.",
                volumes=counted(unknown, "volume"),
            )
        )
    return tuple(notes)


def _separate_channels(sources: Sequence[Source]) -> int:
    count = Counter(separate_channels(source.header) for source in sources).most_common(1)[0][0]
    alike = [source for source in sources if separate_channels(source.header) == count]
    return count if count and not all(map(ends_in_filler, decode_some(alike))) else 0


def _sides(shape: Sequence[float], unit: str = "") -> str:
    return later("{sides}{unit}", sides=" × ".join(f"{side:.4g}" for side in shape), unit=unit)


def _fit(proportions: Floats, pixels: float, needs: InputNeeds) -> tuple[int, ...]:
    """Sides in these proportions with about this many pixels, rounded down to what the network takes."""
    pixels = min(max(pixels, needs.min_pixels), needs.max_pixels)
    sides = proportions * (pixels / proportions.prod()) ** (1 / len(proportions))
    size = [max(1, math.floor(side / needs.multiple + 1e-6)) * needs.multiple for side in sides]
    # A side that was raised to one multiple must not break the budget.
    while math.prod(size) > needs.max_pixels and max(size) > needs.multiple:
        size[size.index(max(size))] -= needs.multiple
    return tuple(size)


def _plan_pictures(headers: list[Header], needs: InputNeeds) -> tuple[Preprocessing, dict[str, str]]:
    shapes = np.array([header.shape for header in headers], dtype=float)
    aspect = float(np.median(shapes[:, 1] / shapes[:, 0]))
    # The lower quartile, since enlarging a picture costs much time and adds little.
    pixels = float(np.percentile(shapes.prod(axis=1), 25, method="nearest"))
    size = needs.size or _fit(np.array([1.0, aspect]), pixels, needs)
    reason = (
        later("The network takes {size} pixels.", size=_sides(size))
        if needs.size
        else later(
            "The median picture is {median} pixels, and {size} keeps its shape within the model's bounds.",
            median=_sides(np.median(shapes, axis=0).tolist()),
            size=_sides(size),
        )
    )
    channels = needs.channels or (3 if any(header.channels > 2 for header in headers) else 1)
    return Preprocessing("image", size, channels), {
        "size": later("{reason} Each picture is resized whole.", reason=reason)
    }


def _plan_volumes(dataset: Dataset, needs: InputNeeds, layers: int) -> tuple[Preprocessing, dict[str, str]]:
    headers = [source.header for source in dataset.sources]
    stated = [header.spacing for header in headers if header.spacing]
    spacing = tuple(np.median(stated, axis=0).round(4).tolist()) if 2 * len(stated) >= len(headers) else None
    voxel = voxel_size(None, spacing)
    extents = np.array([header.shape * voxel_size(header.spacing, spacing) for header in headers])
    # Room for all but the rare giant, which would make every other volume small.
    field = np.minimum(extents.max(axis=0), 1.25 * np.percentile(extents, 95, axis=0))
    typical = np.median(extents, axis=0)
    unit = " mm" if spacing and not all(it.is_unscaled for it in headers) else later(" voxels")
    if needs.spatial_dims == 3:
        size = needs.size or _fit(field, float((field / voxel.min()).prod()), needs)
        field = np.array(size) * (field / size).max()
        views = Views(planes=(0, 0, 0), slabs=False, reason=later("The network takes the whole grid."))
    else:
        needs = replace(needs, min_pixels=round(needs.min_pixels * PLANE_SHARE_OF_MIN_PIXELS))
        size = needs.size or _fit(np.ones(2), float(field.max() / voxel.min()) ** 2, needs)
        field = np.full(3, field.max())
        views = choose_views(dataset, typical, layers)
    reasons = {"views": views.reason}
    reasons["size"] = later(
        "{size} gives {step:.2g}{unit} a pixel; the median voxel is {voxel}.",
        size=_sides(size),
        step=field[-1] / size[-1],
        unit=unit,
        voxel=_sides(voxel.tolist(), unit),
    )
    reasons["field of view"] = later(
        "Each volume stands in the middle of {field}, so its size is kept. The median volume is {median}; one"
        " that overflows is shrunk, never cut.",
        field=_sides(field.tolist(), unit),
        median=_sides(typical.tolist(), unit),
    )
    plan = Preprocessing(
        "volume",
        size,
        needs.channels or 1,
        field_of_view=tuple(field.round(3).tolist()),
        views=max(1, sum(views.planes)),
        planes=views.planes,
        slabs=views.slabs,
        spacing=spacing,
    )
    return plan, reasons
