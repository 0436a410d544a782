"""What NIfTI, NRRD and MetaImage share: an array, and a step in space for each of its axes."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from foldwise.arrays import Array, Floats
from foldwise.data.formats.stored import StoredFile, channels_of, kept_channels
from foldwise.data.geometry import from_steps
from foldwise.data.scan import Header
from foldwise.errors import UnreadableSample
from foldwise.words import later

UNORIENTED = later("no stated orientation, so left and right may be swapped")


def gridded_file(
    path: Path,
    file_type: str,
    read: Callable[[], Array],
    *,
    shape: tuple[int, ...],
    steps: Floats | None,
    eight_bit: bool,
    origin: Floats | float = 0.0,
    colours: int = 1,
    alpha: bool = False,
    oriented: bool = True,
    has_unit: bool = True,
    companions: tuple[Path, ...] = (),
) -> StoredFile:
    """`shape` and `read` follow the file's own axes, x first; colours, if any, come last, and may end in `alpha`."""
    if len(shape) < 2 or any(side != 1 for side in shape[3:]):
        sides = " × ".join(map(str, (*shape, colours) if colours > 1 else shape))
        raise UnreadableSample(f"it is not one picture or volume ({sides}); save each time point or channel by itself")
    stored = (*shape[:3], colours) if colours > 1 else shape[:3]
    if len(shape) == 2:
        header = Header("image", shape[::-1], channels_of(colours) if alpha else colours, file_type, eight_bit)
        header = replace(header, spacing=None if steps is None else pixel_size(np.linalg.norm(steps[1::-1], axis=1)))
        return StoredFile(header, path, lambda _: read().reshape(stored).swapaxes(0, 1), companions)
    channels = 1 if alpha else kept_channels(colours, True, eight_bit)
    if steps is None:
        header = Header("volume", shape[2::-1], channels, file_type, eight_bit)
        return StoredFile(header, path, lambda _: read().reshape(stored).swapaxes(0, 2), companions, UNORIENTED)
    geometry = from_steps(shape[:3], steps, origin)
    header = replace(geometry.header(file_type, eight_bit), channels=channels, has_unit=has_unit)
    remark = geometry.remark if oriented else UNORIENTED
    return StoredFile(header, path, lambda _: geometry.orient(read().reshape(stored)), companions, remark)


def pixel_size(steps: Floats) -> tuple[float, ...] | None:
    """Writers put 1 where they know of none."""
    is_stated = np.isfinite(steps).all() and steps.min() > 0 and not np.allclose(steps, 1)
    return tuple(float(f"{it:.5g}") for it in steps) if is_stated else None


def companion(header_path: Path, name: str) -> Path:
    """The file that holds a detached header's values."""
    path = header_path.parent / name
    if not path.is_file():
        raise UnreadableSample("the data file that its header names is missing, or is a list of files")
    return path
