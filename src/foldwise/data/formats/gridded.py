"""What NIfTI, NRRD and MetaImage share: an array, and a step in space for each of its axes."""

from collections.abc import Callable
from pathlib import Path

from foldwise.arrays import Array, Floats
from foldwise.data.dataset import Header
from foldwise.data.formats.stored import StoredFile, channels_of
from foldwise.data.geometry import from_steps
from foldwise.errors import UnreadableSample


def gridded_file(
    path: Path,
    file_type: str,
    read: Callable[[], Array],
    *,
    shape: tuple[int, ...],
    steps: Floats | None,
    eight_bit: bool,
    colours: int = 1,
    companions: tuple[Path, ...] = (),
) -> StoredFile:
    """`shape` and `read` follow the file's own axes, x first; colours, if any, come last."""
    if len(shape) < 2 or colours > 4 or any(side != 1 for side in shape[3:]):
        sides = " × ".join(map(str, (*shape, colours) if colours > 1 else shape))
        raise UnreadableSample(f"it is not one picture or volume ({sides}); save each time point or channel by itself")
    stored = (*shape[:3], colours) if colours > 1 else shape[:3]
    if len(shape) == 2:
        header = Header("image", shape[::-1], channels_of(colours), file_type, eight_bit)
        return StoredFile(header, path, lambda _: read().reshape(stored).swapaxes(0, 1), companions)
    if steps is None:
        header = Header("volume", shape[2::-1], 1, file_type, eight_bit)
        return StoredFile(header, path, lambda _: read().reshape(stored).swapaxes(0, 2), companions)
    geometry = from_steps(shape[:3], steps)
    header = geometry.header(file_type, eight_bit)
    return StoredFile(header, path, lambda _: geometry.orient(read().reshape(stored)), companions, geometry.remark)


def companion(header_path: Path, name: str) -> Path:
    """The file that holds a detached header's values."""
    path = header_path.parent / name
    if not path.is_file():
        raise UnreadableSample("the data file that its header names is missing, or is a list of files")
    return path
