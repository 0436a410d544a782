"""The columns that a model is given, and what it may keep of them."""

from collections.abc import Iterator, Sequence

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.data.columns.inference import code_warnings
from foldwise.data.columns.schema import FEWEST_PATIENTS, Column
from foldwise.data.dataset import Dataset
from foldwise.data.linking import group_codes
from foldwise.errors import FoldwiseError
from foldwise.names import listed, quoted
from foldwise.words import later

MOST_CATEGORIES = 60


def model_columns(cases: Dataset, patients: Ints | None = None) -> tuple[Column, ...]:
    """The schema of the clinical columns, without anything that is one patient's."""
    found, patients = [], group_codes(cases) if patients is None else patients
    for name in cases.layout.clinical:
        column, cells = cases.schema[name], cases.columns[name]
        column.check(cells)
        shared, values = column.for_sharing(cells, patients), cases.values(name)
        is_free_text = not shared.categories and 2 * len(column.categories) > values.count()
        if column.kind == "category" and (is_free_text or len(shared.categories) > MOST_CATEGORIES):
            raise FoldwiseError(
                f"--clinical: {quoted(name)} holds neither numbers nor up to {MOST_CATEGORIES} categories that recur "
                f"(it has {listed(column.categories, 3)}). Leave it out, or sort it into categories."
            )
        if (count := len(np.unique(patients[values.notna()]))) < FEWEST_PATIENTS:
            raise FoldwiseError(
                f"--clinical: {quoted(name)} is filled in for {count} patients. With fewer than {FEWEST_PATIENTS}, "
                "the model would give their values away. Fill it in, or leave it out."
            )
        found.append(shared)
    return tuple(found)


def cautions(columns: Sequence[Column], cases: Dataset) -> Iterator[str]:
    yield from code_warnings(cases)
    for column in (it for it in columns if it.kind == "category" and not it.categories):
        said = "No category of {column} has {count} patients, so the model cannot tell them apart. Merge some."
        yield later(said, column=quoted(column.name), count=FEWEST_PATIENTS)


def encode(columns: Sequence[Column], cases: Dataset) -> list[Floats]:
    """New data has the same columns in the same order, under any headings."""
    return [it.encode(cases.columns[name]) for it, name in zip(columns, cases.layout.clinical, strict=True)]
