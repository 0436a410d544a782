"""Table columns as subgroups."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.data.dataset import Dataset
from foldwise.data.names import listed
from foldwise.errors import FoldwiseError
from foldwise.splitters.columns import EMPTY, named_values
from foldwise.words import tr

MOST_SUBGROUPS = 20


def subgroup_table(dataset: Dataset, asked: Sequence[str]) -> pd.DataFrame:
    """The named columns and sources. An amount is cut where "age:40,65" says, or else at its quartiles."""
    table, headings = pd.DataFrame(index=dataset.columns.index), set()
    for name, edges in _with_edges(asked, dataset.columns).items():
        values = named_values(dataset, name, "--subgroups")
        headings.add(heading := str(values.name))
        column = dataset.schema[heading]
        if edges and not column.holds_numbers:
            raise FoldwiseError(
                f'--subgroups: "{name}" holds {listed(column.categories, 3)}, which are no numbers, so it cannot be '
                "cut into bands. Make it a column of numbers, or give its name alone."
            )
        if edges or column.kind == "amount":
            numbers = column.numbers(dataset.columns[heading])
            values = _in_bands(numbers, edges or _quartiles(numbers[np.isfinite(numbers)]))
        table[name] = _with_gaps(values)
        if (count := table[name].nunique()) > MOST_SUBGROUPS:
            raise FoldwiseError(f'--subgroups: "{name}" has {count} values. Merge them into {MOST_SUBGROUPS} or fewer.')
    for name, it in dataset.schema.items():
        if it.named and it.role == "source" and name not in headings and 1 < len(it.categories) <= MOST_SUBGROUPS:
            table[name] = _with_gaps(dataset.values(name))
    return table


def _with_gaps(values: pd.Series) -> pd.Series:
    with_room = values if EMPTY in values.cat.categories else values.cat.add_categories([EMPTY])
    return with_room.fillna(EMPTY).cat.remove_unused_categories()


def _with_edges(asked: Sequence[str], columns: pd.DataFrame) -> dict[str, list[float]]:
    """A list of options is parted at every comma, so "age:40,65,sex" comes as "age:40", "65" and "sex"."""
    headings = {str(it).strip().casefold() for it in columns}
    pieces = [it.strip() for whole in asked for it in ([whole] if whole.casefold() in headings else whole.split(","))]
    found: dict[str, list[float]] = {}
    edges: list[float] = []
    for piece in filter(None, pieces):
        if edges and math.isfinite(number := _number(piece)):
            edges.append(number)
        elif piece.casefold() in headings or ":" not in piece:
            edges = found[piece] = []
        else:
            name, _, first = piece.rpartition(":")
            edges = found[name.strip()] = [_number(first)]
            if not math.isfinite(edges[0]):
                raise FoldwiseError(f'--subgroups: "{first}" is no number. Give bands as in age:40,65.')
    return {name: sorted(set(it)) for name, it in found.items()}


def _number(text: str) -> float:
    return float(pd.to_numeric(text.strip() or "?", errors="coerce"))


def _in_bands(numbers: Floats, edges: list[float]) -> pd.Series:
    """No band is named by the lowest or the highest value, which is one patient's."""
    names = [tr("All")]
    if edges:
        names = [f"<{edges[0]:g}", *(f"{low:g}–<{high:g}" for low, high in pairwise(edges)), f"≥{edges[-1]:g}"]
    codes = np.where(np.isnan(numbers), -1, np.digitize(numbers, edges))
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(names)))


def _quartiles(numbers: Floats) -> list[float]:
    """Where each quarter but the first starts."""
    tops = np.quantile(numbers, [0.25, 0.5, 0.75]) if len(numbers) else ()
    return sorted({float(f"{numbers[numbers > it].min():g}") for it in tops if it < numbers.max()})
