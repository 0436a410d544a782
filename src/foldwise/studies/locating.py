"""Which of a study's data sets a path holds, and where."""

import re
from pathlib import Path

import numpy as np

from foldwise.data import read_dataset
from foldwise.errors import FoldwiseError
from foldwise.options.data import DataOptions
from foldwise.studies.downloads import HOMES, download

HAM_TABLES = ("metadata.csv", "HAM10000_metadata.csv")
MOST_INK_IN_DIGITS = 0.35  # about 0.19 of MNIST's pixels are not black, and 0.5 of Fashion-MNIST's


def locate(wanted: tuple[str, ...], chosen: tuple[str, ...], data: Path | None) -> dict[str, Path]:
    """The `chosen` sets, or else all of the `wanted` ones that are at hand."""
    if unknown := [it for it in chosen if it not in wanted]:
        raise FoldwiseError(f'--sets: this study does not use "{unknown[0]}". Choose from {", ".join(wanted)}.')
    found = {} if data is None else _sets_in(data.expanduser(), chosen or wanted)
    names = chosen or tuple(it for it in wanted if it in (HOMES if data is None else found))
    missing = [it for it in names if it not in found and (data is not None or it not in HOMES)]
    if missing or not names:
        listed = " or ".join(missing or wanted)
        if data is None:
            raise FoldwiseError(f"foldwise cannot download {listed}. Get it from its authors, and name it with --data.")
        other = f", but {recognise(data)}" if recognise(data) else ""
        raise FoldwiseError(f"{data}: this is not {listed}{other}. Give --data the set, or a folder that holds it.")
    return {name: found.get(name) or download(name) for name in wanted if name in names}


def _sets_in(data: Path, names: tuple[str, ...]) -> dict[str, Path]:
    if not data.exists():
        raise FoldwiseError(f"{data}: there is no such file or folder. Check --data.")
    if name := recognise(data):
        return {name: data}
    if data.name in ("images", "nodules") and (name := recognise(data.parent)):
        return {name: data.parent}
    children = sorted(data.iterdir()) if data.is_dir() else []
    return {name: it for it in children for name in names if _plain(name) == _plain(it.stem) and recognise(it) == name}


def recognise(path: Path) -> str | None:
    """By content, since a published figure beside the wrong data would mislead."""
    if any((path / it).is_file() for it in HAM_TABLES):
        return "ham10000"
    if malaria_cells(path):
        return "malaria"
    if (path / "nodules").is_dir() and (path / "labels.csv").is_file():
        return "lidc"
    if not (path.suffix == ".npz" or any(path.glob("*ubyte*")) or any(path.glob("*batch*.bin"))):
        return None
    dataset = read_dataset(path, DataOptions())
    header = dataset.sources[0].header
    if len(dataset.classes) != 10 or (header.shape, header.channels) not in (((28, 28), 1), ((32, 32), 3)):
        return None
    if header.channels == 3:
        return "cifar10"
    ink = np.mean([it.load().values > 0 for it in dataset.sources[:: max(1, len(dataset) // 200)]])
    return "mnist" if ink < MOST_INK_IN_DIGITS else "fashion-mnist"


def malaria_cells(path: Path) -> Path | None:
    return next((it for it in (path, path / "cells", path / "cell_images") if (it / "Parasitized").is_dir()), None)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]|batches.bin", "", name.lower())
