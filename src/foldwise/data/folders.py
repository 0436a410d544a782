"""Classes and splits that folder names give."""

from collections.abc import Sequence
from functools import cache

from foldwise.data.names import folded, listed, part_named, quoted
from foldwise.data.sample import Reading
from foldwise.errors import FoldwiseError


def split_depth(reading: Reading) -> int | None:
    """The level at which folders are called train, val and test."""
    paths = {tuple(sample.folders) for sample in reading.usable}
    for depth in range(max(map(len, paths), default=0)):
        names = {path[depth] for path in paths if len(path) > depth}
        if len({part_named(name) for name in names} - {None}) > 1:
            return depth
    return None


def parts_from_folders(reading: Reading, depth: int) -> None:
    part_of = cache(part_named)
    for sample in reading.usable:
        sample.part = part_of(sample.folders[depth]) if len(sample.folders) > depth else None


def labels_from_folders(reading: Reading, split_at: int | None, expected: Sequence[str]) -> None:
    """The class is the first level at which folders differ, a split's level aside."""
    part_of = cache(part_named)
    samples = reading.usable
    paths = [
        [name for depth, name in enumerate(sample.folders) if depth != split_at or not part_of(name)]
        for sample in samples
    ]
    if not any(paths):
        raise FoldwiseError(
            f"{reading.name}: the samples have no labels. Put each class in a folder of its own, "
            "or give a table with --labels."
        )
    depth = 0
    # An unpacked archive often wraps the classes in one more folder.
    while len(_names_at(paths, depth)) == 1 and _mostly_deeper(paths, depth):
        if folded(_names_at(paths, depth)[0]) in map(folded, expected):
            break
        depth += 1
    classes = _names_at(paths, depth)
    if len(classes) == len(samples) > 10:
        raise FoldwiseError(
            f"{reading.name}: each folder holds one sample, so the folders ({listed(classes, 3)}) are not classes. "
            "Give a table with --labels."
        )
    if depth:
        wrapper = "/".join(max(paths, key=len)[:depth])
        reading.private_notes.append(f"The classes are the folders inside {quoted(wrapper)}: {listed(classes)}.")
    for sample, path in zip(samples, paths, strict=True):
        if len(path) > depth:
            sample.label = path[depth]
        else:
            sample.exclude("it is not in a class folder")


def _names_at(paths: list[list[str]], depth: int) -> list[str]:
    return sorted({path[depth] for path in paths if len(path) > depth})


def _mostly_deeper(paths: list[list[str]], depth: int) -> bool:
    deeper = [path for path in paths if len(path) > depth + 1]
    differ = len({tuple(path) for path in deeper}) > 1
    return differ and len(deeper) > sum(len(path) == depth + 1 for path in paths)
