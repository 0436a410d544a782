"""One orientation and an even grid for every volume, whatever its format.

Positions are in DICOM's patient axes (x to the left, y to the back, z to the head), in millimetres. An oriented volume
is indexed [z, y, x]. An oblique scan takes the nearest such order, without being resampled.
"""

from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.data.scan import Header, Place, check_shape
from foldwise.errors import UnreadableSample
from foldwise.words import and_joined, later

FROM_RAS = np.array([-1.0, -1.0, 1.0])
UNEVEN = 0.2  # of a step: less is only the rounding of positions
WIDEST_GAP = 5.5  # steps


@dataclass(frozen=True)
class Geometry:
    """Where the slices of a stored (slices, rows, columns) array lie, and how to make them a box."""

    steps: Floats  # (3, 3): from one voxel to the next along each axis of the box
    shape: tuple[int, ...]  # of the box
    corner: Floats  # the position of its first voxel
    shifts: Floats | None = None  # tilt: where each slice's corner belongs, in rows and columns
    sources: Floats | None = None  # uneven slices: the fractional stored slice behind each even one
    positions: Floats | None = None  # uneven slices: where the stored ones lie
    stacking_axis: int = 0
    file_axes: tuple[int, ...] = (2, 1, 0)  # of the box's axes

    @property
    def remark(self) -> str | None:
        faults = [later("a gantry tilt")] * (self.shifts is not None) + [later("missing or uneven slices")] * (
            self.sources is not None
        )
        return later("{faults}, corrected by interpolation", faults=and_joined(faults)) if faults else None

    @property
    def order(self) -> tuple[int, ...]:
        """The box's axes that run nearest to z, y and x."""
        alignment = np.abs(self.steps) / np.linalg.norm(self.steps, axis=1, keepdims=True)
        return max(permutations(range(3)), key=lambda axes: alignment[list(axes), [2, 1, 0]].sum())

    def header(self, file_type: str, eight_bit: bool) -> Header:
        order, lengths = self.order, np.linalg.norm(self.steps, axis=1)
        shape, spacing = zip(*((self.shape[axis], float(f"{lengths[axis]:.5g}")) for axis in order), strict=True)
        return Header("volume", shape, 1, file_type, eight_bit, spacing, place=self._place())

    @property
    def backwards(self) -> tuple[bool, ...]:
        return tuple(bool(self.steps[axis, 2 - at] < 0) for at, axis in enumerate(self.order))

    def _place(self) -> Place:
        order, turned = list(self.order), np.array(self.backwards)
        corner = self.corner + (turned * (np.array(self.shape)[order] - 1)) @ self.steps[order]
        rows = np.column_stack([self.steps[order].T * np.where(turned, -1, 1), corner])
        file_axes = tuple(self.file_axes[it] for it in order)
        uneven = () if self.positions is None else tuple(map(tuple, self.positions.tolist()))
        return Place(
            tuple(map(tuple, rows.tolist())), file_axes, self.backwards, self.remark is not None, uneven=uneven
        )

    def orient(self, values: Array) -> Array:
        values = np.moveaxis(values, self.stacking_axis, 0)
        if self.shifts is not None:
            values = _shifted(values, self.shifts, self.shape[1:])
        if self.sources is not None:
            values = _evened(values, self.sources)
        backwards = tuple(at for at, it in enumerate(self.backwards) if it)
        return np.flip(values.transpose(*self.order, *range(3, values.ndim)), backwards)


def from_steps(shape: tuple[int, ...], steps: Floats, origin: Floats | float = 0.0) -> Geometry:
    """For formats that state one step for each of the array's axes."""
    check_shape(shape)
    if not np.isfinite(steps).all() or np.linalg.det(steps) == 0:
        raise UnreadableSample("its header gives no usable spacing and orientation")
    unit = steps / np.linalg.norm(steps, axis=1, keepdims=True)
    # Under a tilt, the slices' own two axes are the pair that stays square.
    stacking = min((2, 1, 0), key=lambda axis: round(abs(unit[axis - 1] @ unit[axis - 2]), 4))
    down, across = (axis for axis in range(3) if axis != stacking)
    normal = np.cross(unit[down], unit[across])
    positions = origin + np.arange(shape[stacking])[:, None] * steps[stacking]
    box = from_slices((shape[down], shape[across]), steps[down], steps[across], positions, steps[stacking] @ normal)
    return replace(box, stacking_axis=stacking, file_axes=(stacking, down, across))


def from_slices(size: tuple[int, int], down: Floats, across: Floats, positions: Floats, thickness: float) -> Geometry:
    """For parallel slices in order, at distinct heights. Only a lone slice needs `thickness`."""
    normal = np.cross(down, across)
    normal /= np.linalg.norm(normal)
    offsets = positions - positions[0]
    heights = offsets @ normal
    step = heights[-1] / (len(heights) - 1) if len(heights) > 1 else thickness
    count, sources = len(heights), None
    if np.abs(heights / step - np.arange(count)).max() > UNEVEN:
        gaps = np.sort(np.abs(np.diff(heights)))
        usual = gaps[(len(gaps) - 1) // 2]
        if gaps[-1] > WIDEST_GAP * usual:
            raise UnreadableSample(
                f"slices are missing: there is a gap of {gaps[-1]:.3g} mm in steps of {usual:.3g} mm"
                " (--slices takes each as a picture)"
            )
        count = round(abs(heights[-1]) / usual) + 1
        step = heights[-1] / (count - 1)
        sources = np.interp(np.arange(count), heights / step, np.arange(len(heights)))

    drift = np.stack([offsets @ axis / (axis @ axis) for axis in (down, across)], axis=1)
    drift = (drift - drift.min(axis=0)).round(2)
    tilted = drift.max() > 0.5
    rows, columns = np.array(size) + np.ceil(drift.max(axis=0)).astype(int) * tilted
    shape = count, int(rows), int(columns)
    check_shape(shape)
    corner = positions[0] - tilted * drift[0] @ [down, across]
    steps, uneven = np.array([step * normal, down, across]), None if sources is None else positions
    return Geometry(steps, shape, corner, drift if tilted else None, sources, uneven)


def plane_at(corner: Floats, down: Floats, across: Floats, thickness: float) -> Place:
    """Of one slice, as it is stored."""
    normal = np.cross(across, down)
    rows = np.column_stack([normal * thickness / np.linalg.norm(normal), down, across, corner])
    return Place(tuple(map(tuple, rows.tolist())), (2, 1, 0), (False,) * 3)


def _shifted(values: Array, shifts: Floats, size: tuple[int, ...]) -> Array:
    from scipy.ndimage import affine_transform

    result = np.empty((len(values), *size, *values.shape[3:]), values.dtype.newbyteorder("="))
    background = float(np.nanmin(values))
    for plane, shift, target in zip(values, shifts, result, strict=True):
        offset = np.pad(-shift, (0, plane.ndim - 2))
        affine_transform(plane, np.eye(plane.ndim), offset, output=target, order=1, cval=background)
    return result


def _evened(values: Array, sources: Floats) -> Array:
    result = np.empty((len(sources), *values.shape[1:]), values.dtype)
    for at, source in enumerate(sources.round(3)):
        below, weight = int(source), source % 1
        blend = (1 - weight) * values[below] + weight * values[below + 1] if weight else values[below]
        result[at] = blend if values.dtype.kind == "f" else np.rint(blend)
    return result
