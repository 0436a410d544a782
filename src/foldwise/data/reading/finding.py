"""The samples in a folder, a file, an array or a list, before any has a label from a table."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.data import formats
from foldwise.data.formats import TABLE_FILES, walk
from foldwise.data.formats.arrays import LazyArray, Stack, has_channels_last, in_memory, masks_in_file, without_extras
from foldwise.data.formats.batches import Batch, is_batch, read_batches, stack_of_one
from foldwise.data.labels import labels_from_values, texts_from_values
from foldwise.data.sample import Reading, Sample, decoding
from foldwise.data.scan import Kind, Source
from foldwise.errors import FoldwiseError, UnreadableSample
from foldwise.names import part_named, printable, stem

ARRAY_FILES = (".npz", ".npy")


def find_in_path(path: Path, kind: Kind | None) -> Reading:
    name = printable(path)
    if not path.exists():
        raise FoldwiseError(f"{name}: there is no such file or folder. Check the path.")
    if path.is_file() and (is_batch(path) or path.suffix.lower() in ARRAY_FILES):
        return _find_in_batches(name, [path], path.parent, kind)
    root = Path(os.path.abspath(path if path.is_dir() else path.parent))  # noqa: PTH100 (a link keeps its name)
    folders = list(walk(root)) if path.is_dir() else [[root / path.name]]
    if batches := _batch_files([file for files in folders for file in files]):
        return _find_in_batches(name, batches, root, kind)
    others: list[Path] = []
    samples = sorted((it for files in folders for it in _open_files(files, root, others)), key=lambda it: it.id)
    reading = Reading(name, samples, folder_name=root.name, root=root, other_files=others)
    reading.is_whole_folder = path.is_dir()
    tables = (file for file in others if file.name.lower().endswith(TABLE_FILES))
    reading.tables = [path / file.relative_to(root) for file in tables if path.is_dir()]
    return _masks_apart(reading)


def _masks_apart(reading: Reading) -> Reading:
    """Those that say so themselves."""
    reading.masks += [it for it in reading.samples if it.is_mask]
    reading.samples = [it for it in reading.samples if not it.is_mask]
    return reading


def find_in_list(paths: Sequence[str | os.PathLike[str]]) -> Reading:
    """One sample for each path, in order. A folder stands for the DICOM series in it."""
    absolute = [Path(os.path.abspath(Path(path).expanduser())) if path else None for path in paths]  # noqa: PTH100
    try:
        root = Path(os.path.commonpath([path.parent for path in absolute if path]))
    except ValueError:
        raise FoldwiseError("The paths are all empty, or on several drives. Give files on one drive.") from None
    samples, masks = [], []
    for row, path in enumerate(absolute):
        if path is None:
            samples.append(Sample(f"row {row}", problem="its path is empty"))
            continue
        found = [it for files in (walk(path) if path.is_dir() else [[path]]) for it in _open_files(files, root)]
        if images := [it for it in found if not it.is_mask]:
            masks += [it for it in found if it.is_mask]
        found = without_extras(images or found)
        if len(found) != 1:
            problem = f"it holds {len(found)} images or volumes, not one" if path.exists() else "there is no such file"
            found = [Sample(_id_of(path, root), problem=problem)]
        samples += found
    return Reading("The list of paths", samples, positional=True, root=root, masks=masks)


def files_beside(reading: Reading) -> list[Sample]:
    """Of files that were named one by one, the neighbours that may be their masks. Annotations join `other_files`."""
    if reading.root is None or reading.is_whole_folder:
        return []
    own = {reading.root / it.id for it in reading.samples}
    starts = {stem(it.name)[:end].lower() for it in own for end in range(1, len(it.name) + 1)}

    def may_be_mask(path: Path) -> bool:
        name = stem(path.name).lower()
        start = re.sub(r"[-_ .]+[^-_ .]+$", "", name)
        return path not in own and (start in starts or bool(re.fullmatch(r"masks?|seg(mentation)?", name)))

    folders = (next(walk(it)) for it in sorted({it.parent for it in own}) if it.is_dir())
    near = (list(filter(may_be_mask, files)) for files in folders)
    return [it for files in near for it in _open_files(files, reading.root, reading.other_files)]


def find_in_arrays(data: Any, kind: Kind | None) -> Reading:
    """One array of samples, or a list of arrays of any sizes."""
    if isinstance(data, list | tuple):
        arrays = [in_memory(np.asarray(item)[None]) for item in data]
    else:
        arrays = [_as_stack(in_memory(np.asarray(data)), kind)]
    try:
        samples = _rows(Batch("array", "array", array) for array in arrays)
    except UnreadableSample as error:
        raise FoldwiseError(f"The array cannot be read: {error}.") from error
    return Reading("The array", samples, positional=True, rows_of_arrays=True)


def _id_of(path: Path, root: Path) -> str:
    return printable("/".join(path.parts[len(root.parts) :]) or path.name)


def _open_files(files: list[Path], root: Path, others: list[Path] | None = None) -> list[Sample]:
    """The samples among the files of one folder. Those that are no images are added to `others`."""
    samples, dicom = [], {}
    for path in files:
        sample = Sample(_id_of(path, root))
        try:
            with decoding("image"):
                if refusal := formats.refusal_of(path):
                    raise UnreadableSample(refusal)
                module = formats.format_of(path)
                if module == "dicom":
                    dicom[sample.id] = path
                elif module is None and others is not None:
                    others.append(path)
                if module in (None, "dicom"):
                    continue
                stored = formats.open_file(module, path)
                sample.source, sample.remark = stored, stored.remark
                sample.is_mask = stored.segments is not None
                if module == "arrays" and path.suffix.lower() == ".npz":
                    samples += [_inner_mask(sample.id, name, it) for name, it in masks_in_file(path).items()]
        except UnreadableSample as error:
            sample.problem = str(error)
        samples.append(sample)
    if dicom:
        from foldwise.data.formats.dicom_series import samples_in_folder

        samples += samples_in_folder(_id_of(files[0].parent, root), dicom)
    return samples


def _inner_mask(image: str, name: str, source: Source) -> Sample:
    """An array that one file holds beside the image."""
    return Sample(f"{image}#{name}", source, is_mask=True, refers_to=(image,))


def _batch_files(files: list[Path]) -> list[Path]:
    """IDX or CIFAR files, or .npz files that are a whole data set: one alone, or one for each part of a split."""
    images = [file for file in files if formats.format_by_name(file.name)]
    batches = [file for file in files if is_batch(file)]
    if batches and len(images) <= len(batches):
        return [file for file in batches if not (file.suffix == ".gz" and file.with_suffix("") in batches)]
    if len(images) > 3 or any(file.suffix.lower() != ".npz" for file in images):
        return []
    return images if len(images) == 1 or all(part_named(file.name) for file in images) else []


def _find_in_batches(name: str, files: list[Path], root: Path, kind: Kind | None) -> Reading:
    parts = [part_named(file.name) or file for file in files]
    if len(set(parts)) < len(parts):
        raise FoldwiseError(f"{name}: it holds several data sets. Give a folder with one of them, or one file.")
    samples = []
    # The training part comes first, as in the data's own documentation.
    for path in sorted(files, key=lambda file: (part_named(file.name) == "test", file)):
        try:
            with decoding("array"):
                batches = read_batches(path)
            samples += _rows(replace(it, name=_id_of(path, root), images=_as_stack(it.images, kind)) for it in batches)
        except UnreadableSample as error:
            raise FoldwiseError(f"{printable(path)}: {error}.") from error
    return _masks_apart(Reading(name, samples, positional=True, rows_of_arrays=True))


def _as_stack(array: LazyArray, kind: Kind | None) -> LazyArray:
    """An array that can only be one sample becomes a stack of one."""
    rank = len(array.shape)
    if (rank == 2 and kind) or (rank == 3 and (kind == "volume" or has_channels_last(array.shape))):
        return stack_of_one(array)
    return array


def _rows(batches: Iterable[Batch]) -> list[Sample]:
    samples: list[Sample] = []
    seen: Counter[str] = Counter()
    for batch in batches:
        rows = Stack(batch.images, batch.file_type).rows()
        labels = _aligned(batch.labels, len(rows), "labels")
        groups = _aligned(batch.groups, len(rows), "groups")
        samples += [
            Sample(f"{batch.name}#{seen[batch.name] + at}", row, label=labels[at], group=groups[at], part=batch.part)
            for at, row in enumerate(rows)
        ]
        images = samples[len(samples) - len(rows) :]
        for name, masks in batch.masks.items():
            own = Stack(masks, batch.file_type).rows()
            samples += [_inner_mask(image.id, name, it) for image, it in zip(images, own, strict=False)]
        seen[batch.name] += len(rows)
    return samples


def _aligned(values: Array | None, count: int, role: str) -> Sequence[str | None]:
    if values is None:
        return [None] * count
    if len(np.atleast_1d(values)) != count:
        raise UnreadableSample(f"it has {count:,} images but {len(np.atleast_1d(values)):,} {role}")
    return labels_from_values(values) if role == "labels" else texts_from_values(values)
