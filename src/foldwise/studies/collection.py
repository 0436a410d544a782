"""A published data set, in the form that the verbs take."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Ints
from foldwise.data import read_dataset
from foldwise.data.dataset import Dataset
from foldwise.data.identity import dataset_key
from foldwise.errors import FoldwiseError
from foldwise.options.data import DataOptions
from foldwise.studies.locating import HAM_TABLES, malaria_cells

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
