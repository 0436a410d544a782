"""A published data set: where it lies, how it is downloaded, and the form that the verbs take."""

import re
from dataclasses import dataclass, replace
from http.client import HTTPException
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from foldwise.arrays import Array, Ints
from foldwise.data import read_dataset
from foldwise.data.dataset import Dataset, dataset_key
from foldwise.errors import FoldwiseError
from foldwise.jobs.cache import cache_folder
from foldwise.jobs.progress import say
from foldwise.options.data import DataOptions

HAM_TABLES = ("metadata.csv", "HAM10000_metadata.csv")
MOST_INK_IN_DIGITS = 0.35  # about 0.19 of MNIST's pixels are not black, and 0.5 of Fashion-MNIST's

TITLES = {
    "mnist": "MNIST",
    "fashion-mnist": "Fashion-MNIST",
    "cifar10": "CIFAR-10",
    "ham10000": "HAM10000",
    "malaria": "malaria",
    "lidc": "LIDC",
}
CIFAR_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
HAM_STUDY_TABLE = "mel-nv-2000.csv"


@dataclass(frozen=True)
class Home:
    address: str
    checksums: dict[str, str]  # each file's MD5, as its authors publish it
    unpacks_to: str | None = None


HOMES = {
    "mnist": Home(
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        {
            "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
            "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
            "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
        },
    ),
    "fashion-mnist": Home(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        {
            "train-images-idx3-ubyte.gz": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "train-labels-idx1-ubyte.gz": "25c81989df183df01b3e8a0aad5dffbe",
            "t10k-images-idx3-ubyte.gz": "bef4ecab320f06d8554ea6380940ec79",
            "t10k-labels-idx1-ubyte.gz": "bb300cfdad3c16e7a12a480ee83cd310",
        },
    ),
    "cifar10": Home(
        "https://www.cs.toronto.edu/~kriz/",
        {"cifar-10-binary.tar.gz": "c32a1d4ab5d03f1284b67883e8d87530"},
        "cifar-10-batches-bin",
    ),
}


def download(name: str) -> Path:
    """The folder that holds the set. A file that is already whole is not fetched again."""
    from torchvision.datasets.utils import download_url, extract_archive

    home, folder = HOMES[name], cache_folder("downloads") / name
    folder.mkdir(parents=True, exist_ok=True)
    say(f"Getting {name} from {home.address} into {folder}.")
    with FileLock(folder.with_suffix(".lock")):
        for file, checksum in home.checksums.items():
            try:
                download_url(home.address + file, folder, file, checksum)
            except (OSError, HTTPException, RuntimeError) as error:
                (folder / file).unlink(missing_ok=True)
                cause = "its checksum is wrong" if isinstance(error, RuntimeError) else str(error)
                raise FoldwiseError(
                    f"{home.address}{file} could not be downloaded ({cause}). Try again, or name your copy with --data."
                ) from error
            if home.unpacks_to:
                extract_archive(folder / file)
    return folder / (home.unpacks_to or "")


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


@dataclass(frozen=True)
class Collection:
    name: str
    key: str  # changes with the content
    table: pd.DataFrame  # `label`; `path` unless there are `pictures`; and any `group` or `split`
    pictures: Array | None = None

    def __len__(self) -> int:
        return len(self.table)

    @property
    def title(self) -> str:
        return TITLES[self.name]

    @property
    def arguments(self) -> dict[str, Any]:
        """The keywords that give it to a verb. A picture's id is then `array#ROW`."""
        # A source that ignores patients is followed in that too, so none are looked for.
        named = {"label": "label", "group": "group" if "group" in self.table else "none"}
        if self.pictures is None:
            return named | {"data": self.table, "id": "path"}
        return named | {"data": self.pictures, "labels": self.table}

    def sample(self, count: int | None, seed: int, *, equal_classes: bool = False) -> "Collection":
        """At most `count` at random, with each class's share of each part kept."""
        strata = self.table.groupby([it for it in ("label", "split") if it in self.table])
        count = min(count or len(self), len(self))
        if equal_classes:
            chosen = strata.sample(min(count // strata.ngroups, strata.size().min()), random_state=seed)
        else:
            chosen = strata.sample(frac=count / len(self), random_state=seed)
        rows = np.sort(chosen.index.to_numpy())
        pictures = None if self.pictures is None else self.pictures[rows]
        return replace(self, table=self.table.iloc[rows].reset_index(drop=True), pictures=pictures)

    def without(self, column: str) -> "Collection":
        return replace(self, table=self.table.drop(columns=column, errors="ignore"))

    def with_own_split(self) -> "Collection":
        if set(self.table.get("split", ())) != {"train", "test"}:
            raise FoldwiseError(f"This study needs {self.title}'s own train and test parts. Give --data both of them.")
        return self


def rows_of(ids: pd.Series) -> Ints:
    """From the ids that a verb gave a collection's pictures."""
    return ids.str.rpartition("#")[2].to_numpy(dtype=np.int64)


def read_collection(name: str, path: Path) -> Collection:
    if name == "ham10000":
        table = next(path / it for it in (HAM_STUDY_TABLE, *HAM_TABLES) if (path / it).is_file())
        options = DataOptions(labels=(table,), id="image_id", label="dx", group="lesion_id", classes=("mel", "nv"))
        return _files(name, path, options)
    if name == "malaria":
        return _files(name, malaria_cells(path) or path, DataOptions(group_pattern=r"^C\d+"))
    if name == "lidc":
        options = DataOptions(labels=(path / "labels.csv",), id="file", label="label", group="patient")
        return _files(name, path / "nodules", options)
    dataset = read_dataset(path, DataOptions())
    table = _table(dataset)
    if name == "cifar10":
        table["label"] = table["label"].replace({str(code): it for code, it in enumerate(CIFAR_CLASSES)})
    return Collection(name, dataset_key(dataset), table, np.stack([it.load().values for it in dataset.sources]))


def _files(name: str, folder: Path, options: DataOptions) -> Collection:
    dataset = read_dataset(folder, options)
    return Collection(name, dataset_key(dataset), _table(dataset).assign(path=[str(folder / it) for it in dataset.ids]))


def _table(dataset: Dataset) -> pd.DataFrame:
    columns = {"label": dataset.labels, "group": dataset.groups, "split": dataset.parts}
    return pd.DataFrame({name: it for name, it in columns.items() if it})
