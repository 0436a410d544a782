"""What a region measures. Sizes are logarithms, so that a difference between two is their ratio."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import scipy  # its parts load on first use, which `predict` on a plain picture never comes to

from foldwise.arrays import Array, Flags, Floats, Pixels
from foldwise.data.regions import Outline, box_around, grown, within

WHOLE = "region"  # all structures together
MOST_VOXELS = 2_000_000  # a larger region is measured on a coarser grid
RIM = 5  # pixels
SIZE = "size"
LEVELS, LOG_RATIOS = ("level", "levels", "contrast"), ("elongation", "height to width", "roughness")

Measures = dict[str, dict[str, float]]  # by structure, and then by what is measured


def measure(outline: Outline, levels: Pixels, spacing: tuple[float, ...] | None) -> Measures:
    """`levels` is the whole image as the model sees it, with or without an axis of channels."""
    rank = len(outline.box)
    around = grown(outline.box, np.full(rank, RIM), levels.shape[:rank])
    padding = [(inner[0] - outer[0], outer[1] - inner[1]) for inner, outer in zip(outline.box, around, strict=True)]
    labels, shown = np.pad(outline.labels, padding), levels[within(around)]
    step = int(np.ceil((labels.size / MOST_VOXELS) ** (1 / rank)))
    coarser = (slice(None, None, step),) * rank
    labels, shown = labels[coarser], shown[coarser]
    shown = shown.mean(axis=-1) if shown.ndim > rank else shown
    voxel, unit = step * np.array(spacing or (1.0,) * rank), "mm" if spacing else "pixels"
    whole = _of_structure(labels > 0, shown, voxel, unit)
    if len(outline.names) == 1:
        return {WHOLE: whole, outline.names[0]: whole}
    each = {name: _of_structure(labels == code, shown, voxel, unit) for code, name in enumerate(outline.names, 1)}
    return {name: it for name, it in ({WHOLE: whole} | each).items() if it}


def measures_table(
    measures: Sequence[Measures], cases: Sequence[int], views: Sequence[str], structures: Sequence[str]
) -> pd.DataFrame:
    """A row for each case that has a region: each view's measures, ratios of structures, and changes between views."""
    rows = []
    for own in measures:
        row = {f"{name}: {what}": it for name in structures if name in own for what, it in own[name].items()}
        sizes = {name: it for name in structures for what, it in own.get(name, {}).items() if what.startswith(SIZE)}
        rows.append(row | {f"{a} / {b}: {SIZE}": sizes[a] - sizes[b] for a, b in combinations(sizes, 2)})
    table = pd.DataFrame(rows).groupby([list(views), list(cases)]).mean()
    by_view = {view: table.loc[view] for view in sorted(set(views))}
    changes = {f"{b} − {a}": by_view[b] - by_view[a] for a, b in combinations(by_view, 2)}
    return pd.concat([it.add_suffix(f", {name}" * bool(name)) for name, it in (by_view | changes).items()], axis=1)


def in_plain_units(measures: dict[str, float], rank: int, is_unscaled: bool) -> dict[str, float]:
    """One structure's, without logarithms, and each with its unit in its name."""
    found = {}
    for name, value in measures.items():
        what, _, unit = name.removesuffix(")").partition(" (log ")
        unit = unit.replace("mm", "pixels") if is_unscaled else unit
        if what == SIZE:
            what, unit = (
                ("area", "volume")[rank - 2],
                ({"mm": "mm²"}, {"mm": "mm³", "pixels": "voxels"})[rank - 2].get(unit, unit),
            )
        plain = f"{what} ({unit or ('grey levels, of 255' if what.endswith(LEVELS) else 'ratio')})"
        found[plain] = float(np.exp(value)) if unit or what in LOG_RATIOS else value
    return found


def _of_structure(inside: Flags, shown: Array, voxel: Floats, unit: str) -> dict[str, float]:
    if (box := box_around(inside)) is None:
        return {}
    values, rim = shown[inside], shown[scipy.ndimage.maximum_filter(inside, 2 * RIM + 1) & ~inside]
    low, high = np.percentile(values, [10, 90])
    intensity = {"mean level": values.mean(), "spread of levels": values.std(), "low level": low, "high level": high}
    intensity["contrast"] = values.mean() - rim.mean() if len(rim) else 0.0
    tight = np.pad(inside[within(box)], 1)
    lengths = {f"{name} (log {unit})": np.log(it) for name, it in _lengths(tight, voxel).items()}
    return {name: float(it) for name, it in (lengths | _shape(tight, voxel) | intensity).items()}


def _lengths(inside: Flags, voxel: Floats) -> dict[str, float]:
    axes = _principal_axes(inside, voxel)
    # Thickness is measured in the scanner's own slices, where the pixels are fine.
    depths = np.array([2 * scipy.ndimage.distance_transform_edt(it, step).max() for it, step in _slices(inside, voxel)])
    return {
        SIZE: inside.sum() * voxel.prod(),
        "long axis": axes[-1],
        "short axis": axes[0],
        "greatest thickness": depths.max(),
        "mean thickness": depths.mean(),
    }


def _shape(inside: Flags, voxel: Floats) -> dict[str, float]:
    axes, extent = _principal_axes(inside, voxel), (np.array(inside.shape) - 2) * voxel
    largest, step = max(_slices(inside, voxel), key=lambda it: it[0].sum())
    area = largest.sum() * step.prod()
    slopes = np.gradient(scipy.ndimage.gaussian_filter(np.pad(largest, 3).astype(float), 1), *step)
    perimeter = np.hypot(*slopes).sum() * step.prod()
    edge = np.argwhere(largest & ~scipy.ndimage.binary_erosion(largest))
    hull = scipy.spatial.ConvexHull(np.concatenate([edge + it for it in ((0, 0), (0, 1), (1, 0), (1, 1))]) * step)
    return {
        "elongation": np.log(axes[-1] / axes[0]),
        "height to width": np.log(extent[-2] / extent[-1]),
        "share of its box": inside.sum() * voxel.prod() / extent.prod(),
        "roundness": 4 * np.pi * area / perimeter**2,
        "solidity": area / hull.volume,
        "roughness": np.log(perimeter / hull.area),
    }


def _principal_axes(inside: Flags, voxel: Floats) -> Floats:
    """The diameters of the ellipse or ellipsoid with the same moments, shortest first."""
    points = np.argwhere(inside) * voxel
    moments = np.cov(points.T, bias=True) + np.diag(voxel**2 / 12)
    return 2 * np.sqrt((inside.ndim + 2) * np.linalg.eigvalsh(moments))


def _slices(inside: Flags, voxel: Floats) -> list[tuple[Flags, Floats]]:
    if inside.ndim == 2:
        return [(inside, voxel)]
    across = int(voxel.round(2).argmax())
    return [(it, np.delete(voxel, across)) for it in np.moveaxis(inside, across, 0) if it.any()]
