"""Table columns as subgroups."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.errors import FoldwiseError
from foldwise.splitters.columns import categories, find_column
from foldwise.words import tr

MOST_SUBGROUPS = 20
MOST_NUMBERS_AS_SUBGROUPS = 6
MOST_WORDS_AMONG_NUMBERS = 3


def subgroup_table(columns: pd.DataFrame, asked: Sequence[str]) -> pd.DataFrame:
    """The named columns as ordered categories. A number is cut where "age:40,65" says, or else at its quartiles."""
    table = pd.DataFrame(index=columns.index)
    for name, edges in _with_edges(asked, columns).items():
        text = categories(find_column(columns, name, "--subgroups"))
        numbers = numbers_in(text)
        words = text[np.isnan(numbers)]
        is_number = np.isfinite(numbers).any() and words.nunique() <= MOST_WORDS_AMONG_NUMBERS
        if edges and not is_number:
            raise FoldwiseError(
                f'--subgroups: "{name}" holds "{words.iloc[0]}", which is no number, so it cannot be cut into bands. '
                "Make it a column of numbers, or give its name alone."
            )
        bands: list[str] = []
        if edges or (is_number and pd.Series(numbers).nunique() > MOST_NUMBERS_AS_SUBGROUPS):
            known = numbers[np.isfinite(numbers)]
            codes, bands = (np.digitize(known, edges), _band_names(edges)) if edges else _quartiles(known)
            text[np.isfinite(numbers)] = np.array(bands)[codes]
        present = set(text)
        if len(present) > MOST_SUBGROUPS:
            raise FoldwiseError(
                f'--subgroups: "{name}" has {len(present)} values. Merge them into {MOST_SUBGROUPS} or fewer.'
            )
        table[name] = pd.Categorical(text, [it for it in bands if it in present] + sorted(present - set(bands)))
    return table


def numbers_in(text: pd.Series) -> Floats:
    """NaN for a word. A decimal comma is read, and so are years as DICOM writes them."""
    plain = (
        text.astype(str)
        .str.normalize("NFKC")
        .str.replace(",", ".")
        .str.replace(r"(?i)(?<=\d)\s*(y|岁)$", "", regex=True)
    )
    numbers = pd.to_numeric(plain, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan)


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


def _band_names(edges: list[float]) -> list[str]:
    return [f"<{edges[0]:g}", *(f"{low:g}–<{high:g}" for low, high in pairwise(edges)), f"≥{edges[-1]:g}"]


def _quartiles(numbers: Floats) -> tuple[np.ndarray, list[str]]:
    codes = np.unique(pd.qcut(numbers, 4, labels=False, duplicates="drop"), return_inverse=True)[1]
    return codes, [
        tr("{low:g} to {high:g}", low=numbers[codes == it].min(), high=numbers[codes == it].max())
        for it in range(codes.max() + 1)
    ]
