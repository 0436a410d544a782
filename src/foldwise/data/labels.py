"""From labels as they were typed to classes."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Array
from foldwise.data.dataset import Dataset
from foldwise.data.sample import Reading, Sample
from foldwise.errors import FoldwiseError
from foldwise.names import (
    NO_FINDING,
    ONE_COLUMN,
    chosen_names,
    listed,
    plain,
    quoted,
    spelling_key,
    usual_spellings,
)
from foldwise.words import counted, later

EXCEL_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NULL!", "#NUM!"}
CLASS_WORDS = {
    *("benign", "malignant", "normal", "abnormal", "healthy", "sick", "diseased", "positive", "negative", "pos", "neg"),
    *("tumor", "tumour", "cancer", "control", "infected", "uninfected", "良性", "恶性", "正常", "异常", "阳性", "阴性"),
}


def as_text(value: Any) -> str:
    """A cell as its author sees it: `001` stays `001`, `NA` is a word, and the number 1.0 is `1`."""
    if isinstance(value, str):
        return "" if value in EXCEL_ERRORS else value.strip()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)


def texts_from_values(values: Any) -> list[str]:
    return [as_text(value) for value in np.asarray(values, dtype=object).ravel()]


def labels_from_values(values: Array) -> list[str]:
    """An array file's labels: a single column, one-hot rows, or rows with a 1 for each finding."""
    if values.ndim < 2 or values.size == len(values):
        return texts_from_values(values)
    if values.ndim != 2 or not np.isin(values, (0, 1)).all():
        raise FoldwiseError(f"The labels have shape {values.shape}. Give one column of them, or columns of 0 and 1.")
    return ["|".join(map(str, np.flatnonzero(row))) or NO_FINDING for row in values]


def agreed(sample: Sample, values: list[str], role: str) -> str:
    """The one value that a sample's rows give it. A sample with two is excluded."""
    if len(values) == 1:
        return values[0]
    distinct = {spelling_key(value): value for value in sorted(values) if value}
    if len(distinct) > 1:
        sample.exclude(f"it has different {role}: {listed(distinct.values())}")
    return next(iter(distinct.values()), "")


def settle_classes(reading: Reading, wanted: Sequence[str], known: Sequence[str]) -> None:
    samples = reading.usable
    usual = usual_spellings(sample.label or "" for sample in samples)
    as_known = {spelling_key(name): name for name in known}
    usual = {text: as_known.get(spelling_key(text), name) for text, name in usual.items()}
    for sample in samples:
        sample.label = usual[sample.label or ""]
        if not sample.label:
            sample.exclude("its label is empty")
    for name in sorted(set(usual.values()) - {""}):
        if len(spellings := sorted({plain(text) for text in usual if usual[text] == name})) > 1:
            reading.notes.append(
                later("The labels {spellings} are one class, {name}.", spellings=listed(spellings), name=quoted(name))
            )
    if wanted:
        _keep_classes(reading, wanted, sorted(set(usual.values()) - {""}))


def _keep_classes(reading: Reading, wanted: Sequence[str], present: list[str]) -> None:
    kept = set(chosen_names(wanted, present))
    others = [sample for sample in reading.usable if sample.label not in kept]
    for sample in others:
        sample.exclude("its class is not among --classes")
    if others:
        reading.notes.append(
            later(
                "Kept the classes {names}, without {others}.",
                names=listed(sorted(kept)),
                others=counted(len(others), "other sample"),
            )
        )


def in_known_classes(dataset: Dataset, classes: tuple[str, ...]) -> Dataset:
    """With a trained model's names, and without the samples of classes or grades that it does not have."""
    present, dataset = sorted(set(dataset.labels or ())), replace(dataset, label_names=classes)
    if not dataset.target.is_category:
        return dataset
    labels = dataset.labels or ()
    unknown = {row: f"the model has no such class: {quoted(it)}" for row, it in enumerate(labels) if it not in classes}
    if len(unknown) == len(dataset):
        raise FoldwiseError(
            f"The labels ({', '.join(present[:8])}) are not the model's classes ({', '.join(classes)}). "
            "Rename them, or choose another column with --label."
        )
    if not unknown:
        return dataset
    note = later("Left out {samples} of classes that the model does not know.", samples=counted(len(unknown), "sample"))
    names = later("The unknown classes are {names}.", names=listed(sorted({labels[row] for row in unknown})))
    return replace(
        dataset.exclude(unknown, on_purpose=True),
        notes=(*dataset.notes, note),
        private_notes=(*dataset.private_notes, names),
    )


def is_matrix(labels: Any) -> bool:
    """Whether a DataFrame holds nothing but a column for each class or finding, and so names no file."""
    if not isinstance(labels, pd.DataFrame) or labels.shape[1] < 2 or any(labels.index.names):
        return False
    return pd.api.types.is_numeric_dtype(labels.index) and bool(
        (labels.isin([0, 1, -1]) | labels.isna()).all(axis=None)
    )


def aligned(values: Any, data: Any, role: str) -> Any:
    """A Series follows the index of a DataFrame or Series of data, as it does in pandas."""
    if not (isinstance(values, pd.Series) or is_matrix(values)) or not isinstance(data, pd.DataFrame | pd.Series):
        return values
    if values.index.equals(data.index):
        return values
    if not values.index.is_unique or not data.index.isin(values.index).all():
        raise FoldwiseError(
            f"The {role} have an index, and that index does not fit the data's. Give both the same index or, if they "
            f"are in the same order, pass the {role}' .to_numpy()."
        )
    return values.loc[data.index]


def label_cells(labels: Any) -> tuple[dict[str, list[str]], bool]:
    """The labels as columns of text, and whether each sample came with a list of its findings' names."""
    if isinstance(labels, pd.DataFrame):
        return {str(name): texts_from_values(column) for name, column in labels.items()}, False
    rows = list(labels) if isinstance(labels, list | tuple | pd.Series) else list(np.atleast_1d(np.asarray(labels)))
    if not any(isinstance(row, list | tuple | set | frozenset) or np.ndim(row) for row in rows):
        return {ONE_COLUMN: texts_from_values(rows)}, False
    cells = [
        [as_text(it) for it in (sorted(row) if isinstance(row, set | frozenset) else np.ravel(row))] for row in rows
    ]
    widths = set(map(len, cells))
    if widths == {1}:
        return {ONE_COLUMN: [row[0] for row in cells]}, False
    if len(widths) == 1 and not any(isinstance(it, str) for row in rows for it in row):
        return {str(at): list(column) for at, column in enumerate(zip(*cells, strict=True))}, False
    # The closing bar shows that bars are the separator, even where each sample has one finding.
    return {ONE_COLUMN: ["".join(f"{name}|" for name in row) or NO_FINDING for row in cells]}, True
