"""A split as folders/PART/CLASS/FILE, which torchvision's ImageFolder and most other trainers read."""

import os
import shutil
from collections import Counter
from pathlib import Path

import nibabel
import numpy as np
import tifffile
from PIL import Image

from foldwise.data.dataset import Dataset, Scan, Source
from foldwise.data.formats.stored import StoredFile
from foldwise.data.names import EXTENSION, safe_names, stem
from foldwise.errors import FoldwiseError
from foldwise.jobs.progress import progress
from foldwise.splitters.folds import Folds

LONGEST_PATH = 259  # Windows allows 260 characters, with the null that ends them
LONGEST_CLASS_AND_NAME = 150  # so that the folders can still be copied to a deeper place, or from Linux to Windows
SHORTEST_CLASS_AND_NAME = 16
ENDING = len("-99999.ome.tif")  # the most that follows a shortened name


def write_folders(dataset: Dataset, folds: Folds, out: Path) -> list[str]:
    """Returns each sample's new path, relative to `out`."""
    parts = {name: name if folds.is_holdout else f"fold-{name}" for name in folds.order}
    room = _room(out / "folders" / max(parts.values(), key=len))
    # A class keeps its start, and so its place in the alphabet. A file keeps its end, where its number usually is.
    starts = (it.encode(errors="replace")[: room // 2].decode(errors="ignore") for it in dataset.classes)
    classes = dict(zip(dataset.classes, safe_names(starts), strict=True))
    if dataset.classes != dataset.target.names:  # a rarest finding, or a range of values, would pass for the label
        classes = dict.fromkeys(classes, "")
    names = safe_names(map(stem, dataset.ids), room - max(map(len, classes.values())))
    # Trainers number the classes by their folders, so a missing folder would quietly shift the labels.
    for part in parts.values():
        for name in set(classes.values()):
            (out / "folders" / part / name).mkdir(parents=True)
    files = Counter(it.path for it in dataset.sources if isinstance(it, StoredFile))
    samples = zip(dataset.sources, folds.names, np.array(dataset.classes)[dataset.codes()], names, strict=True)
    paths = []
    with progress("Writing folders", len(dataset)) as advance:
        for source, fold, label, name in samples:
            written = _write(source, files, out / "folders" / parts[fold] / classes[label] / name)
            paths.append(written.relative_to(out).as_posix())
            advance(1)
    return paths


def _room(part: Path) -> int:
    """The characters that a class's name and a file's name may take between them, inside the folder `part`."""
    used = len(str(part.absolute()).encode("utf-16-le", errors="replace")) // 2
    room = LONGEST_PATH - used - len("//_") - ENDING
    if room < SHORTEST_CLASS_AND_NAME and os.name == "nt":
        raise FoldwiseError("--out lies too deep for Windows' limit of 260 characters a path. Choose a shorter one.")
    return min(max(room, SHORTEST_CLASS_AND_NAME), LONGEST_CLASS_AND_NAME)


def _write(source: Source, files: Counter[Path], target: Path) -> Path:
    # DICOM is never copied, since its headers name the patient.
    if isinstance(source, StoredFile) and "DICOM" not in source.header.file_type:
        extension = EXTENSION.search(source.path.name)
        if extension and files[source.path] == 1 and not source.companions:
            # A copy, not a link: a trainer that rewrites a file must not reach the original.
            return Path(shutil.copyfile(source.path, f"{target}{extension[0]}"))
    return _write_decoded(source.load(), target)


def _write_decoded(scan: Scan, target: Path) -> Path:
    values = scan.values
    is_volume = scan.header.kind == "volume"
    if values.ndim == 4 if is_volume else values.shape[-1] not in (1, 3):
        return _write_channels(scan, Path(f"{target}.ome.tif"))
    if is_volume:
        # Our volumes run [z, y, x] towards the head, the back and the left; NIfTI's x and y point the other way.
        deep, high, wide = scan.header.spacing or (1, 1, 1)
        path = Path(f"{target}.nii.gz")
        voxels = values.T if values.dtype in (np.uint8, np.int16, np.uint16) else values.T.astype(np.float32)
        nibabel.save(nibabel.Nifti1Image(voxels, np.diag([-wide, -high, deep, 1])), path)
        return path
    values = values[..., 0] if values.shape[-1] == 1 else values
    if values.dtype == np.uint8:
        Image.fromarray(values).save(path := Path(f"{target}.png"))
    else:
        tifffile.imwrite(path := Path(f"{target}.tif"), values, photometric="rgb" if values.ndim == 3 else "minisblack")
    return path


def _write_channels(scan: Scan, path: Path) -> Path:
    """In other formats, a second or fourth channel would be taken for transparency."""
    axes = "ZYX"[-len(scan.header.shape) :]
    metadata: dict[str, str | float] = {"axes": f"{axes[:-2]}CYX"}
    for axis, step in zip(axes, scan.header.spacing or (), strict=False):
        metadata |= {f"PhysicalSize{axis}": float(step), f"PhysicalSize{axis}Unit": "mm"}
    tifffile.imwrite(path, np.moveaxis(scan.values, -1, -3), photometric="minisblack", metadata=metadata, ome=True)
    return path
