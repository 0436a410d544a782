"""Labels and groups that come from Python, one for each sample."""

from typing import Any

import numpy as np
import pandas as pd

from foldwise.data.dataset import NO_FINDING
from foldwise.data.labels import as_text, texts_from_values
from foldwise.errors import FoldwiseError

ONE_COLUMN = "value"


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
