"""Table columns that shape a split: finding them by name, and reading their values."""

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.data.columns.inference import typed
from foldwise.data.dataset import Dataset
from foldwise.data.labels import as_text
from foldwise.errors import FoldwiseError

EMPTY = "(empty)"
NUMBER_BINS = 4
MOST_LEVELS = 30


def find_column(columns: pd.DataFrame, name: str, flag: str) -> pd.Series:
    for title in columns:
        if str(title).strip().casefold() == name.strip().casefold():
            return columns[title]
    if columns.columns.empty:
        raise FoldwiseError(f'{flag}: there is no column "{name}". Give a table that has it with --labels.')
    choices = ", ".join(f'"{title}"' for title in columns)
    raise FoldwiseError(f'{flag}: there is no column "{name}". Choose from {choices}.')


def named_values(dataset: Dataset, name: str, flag: str) -> pd.Series:
    """Of a column that the user named, and in which no number may therefore go unread."""
    cells = find_column(dataset.columns, name, flag)
    dataset.schema[str(cells.name)].check(cells)
    return dataset.values(str(cells.name))


def categories(column: pd.Series) -> pd.Series:
    """A column's values as text."""
    return typed(column).astype(object).map(as_text).replace("", EMPTY).astype(str)


def numbers(column: pd.Series) -> Floats | None:
    """An amount with enough values to be cut into bins, with NaN where it is missing. None for any other column."""
    values = typed(column)
    is_amount = pd.api.types.is_float_dtype(values) and values.nunique() > 2 * NUMBER_BINS
    return values.to_numpy(dtype=np.float64, na_value=np.nan) if is_amount else None


def indicators(column: pd.Series) -> Floats:
    """What to equalise, a row for each sample: the commonest values, or a measurement's quartiles and mean."""
    values = numbers(column)
    if values is None:
        names = categories(column)
        common = names.value_counts().sort_index().nlargest(MOST_LEVELS).index
        return np.column_stack([(names == name).to_numpy(dtype=np.float64) for name in common])
    bins = pd.get_dummies(pd.qcut(values, NUMBER_BINS, duplicates="drop"), dummy_na=True).to_numpy(dtype=np.float64)
    return np.column_stack([bins, np.nan_to_num(values - np.nanmean(np.sort(values)))])
