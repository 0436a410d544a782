"""Table columns that shape a split: finding them by name, and reading their values."""

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.errors import FoldwiseError

EMPTY = "(empty)"
NUMBER_BINS = 4
MOST_LEVELS = 30
MISSING_NUMBERS = ("", "na", "n/a", "nan", "none", "null", "unknown", "?", "-")


def find_column(columns: pd.DataFrame, name: str, flag: str) -> pd.Series:
    for title in columns:
        if str(title).strip().casefold() == name.strip().casefold():
            return columns[title]
    if columns.columns.empty:
        raise FoldwiseError(f'{flag}: there is no column "{name}". Give a table that has it with --labels.')
    choices = ", ".join(f'"{title}"' for title in columns)
    raise FoldwiseError(f'{flag}: there is no column "{name}". Choose from {choices}.')


def categories(column: pd.Series) -> pd.Series:
    """A column's values as text, with one spelling for those that differ only in case or surrounding spaces."""
    text = column.astype("string").fillna("").str.strip().replace("", EMPTY)
    return text.groupby(text.str.casefold()).transform("min")


def numbers(column: pd.Series) -> Floats | None:
    """A column of measurements, with NaN where one is missing. None for any other column."""
    text = column.astype("string").fillna("").str.strip().str.casefold()
    values = pd.to_numeric(text.str.replace(",", "."), errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    known = np.isfinite(values)
    if (known | text.isin(MISSING_NUMBERS).to_numpy()).all() and len(np.unique(values[known])) > 2 * NUMBER_BINS:
        return np.where(known, values, np.nan)
    return None


def indicators(column: pd.Series) -> Floats:
    """What to equalise, a row for each sample: the commonest values, or a measurement's quartiles and mean."""
    values = numbers(column)
    if values is None:
        names = categories(column)
        common = names.value_counts().sort_index().nlargest(MOST_LEVELS).index
        return np.column_stack([(names == name).to_numpy(dtype=np.float64) for name in common])
    bins = pd.get_dummies(pd.qcut(values, NUMBER_BINS, duplicates="drop"), dummy_na=True).to_numpy(dtype=np.float64)
    return np.column_stack([bins, np.nan_to_num(values - np.nanmean(np.sort(values)))])
