"""A table column as a reader's answers: in the words of the labels, or on a rising scale."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Flags, Floats
from foldwise.data.dataset import ROWS, Dataset
from foldwise.data.labels import spelling_key
from foldwise.data.names import listed
from foldwise.data.scales import usual_ranks
from foldwise.data.schema import Column
from foldwise.errors import FoldwiseError
from foldwise.splitters.columns import find_column
from foldwise.targets.contract import Target

REVERSED = "reversed"
NO_FINDING = {"no finding", "no findings", "none", "normal"}


@dataclass(frozen=True)
class Reading:
    """Every array covers the data set. One of `calls` and `ratings` is given."""

    name: str
    known: Flags
    calls: Array | None = None  # in the form of the truth
    ratings: Floats | None = None
    order: tuple[str, ...] = ()  # the ratings' words, lowest first


def readings_of(dataset: Dataset, asked: Sequence[str], target: Target) -> list[Reading]:
    """Each of `asked` is a column, "column:lowest/…/highest" or "column:reversed"."""
    headings, found = {str(it).strip().casefold() for it in dataset.columns}, []
    for it in asked:
        name, _, order = (it, "", "") if it.casefold() in headings or ":" not in it else it.rpartition(":")
        cells = find_column(dataset.columns, name, "--readers")
        found.append(_reading(dataset.schema[str(cells.name)], cells, order.strip(), target))
    return found


def _reading(column: Column, text: pd.Series, order: str, target: Target) -> Reading:
    name, keys, named = str(text.name), text.map(spelling_key), {spelling_key(it): it for it in target.names}
    given = [spelling_key(it) for it in order.split("/")] if order not in ("", REVERSED) else []
    if not given:
        column.check(text)
    # A label may be spelt like a gap, and "none" is an answer only where it is a label or a grade.
    is_none = (keys == "none") & (column.kind == "category" and target.kind != "findings" and "mild" not in set(keys))
    known = (keys.isin(given) if given else (column.values(text).notna() & ~is_none) | keys.isin(named)).to_numpy()
    if not known.any():
        raise FoldwiseError(f'--readers: "{name}" has no answer{" on that scale" * bool(given)}. Give another column.')
    numbers = (replace(column, kind="amount") if column.kind == "category" else column).numbers(text)
    if target.kind == "values":
        if (odd := known & (np.isnan(numbers) | bool(column.scale))).any():
            raise _unreadable(name, text[odd], "Give numbers, and leave the rest blank.")
        return Reading(name, known, calls=numbers)
    is_own_scale = order == REVERSED or (target.kind == "grades" and given and set(given) != set(named))
    if not is_own_scale and (calls := _calls(text, known, named, target)) is not None:
        return Reading(name, known, calls=calls)
    if not given and np.isfinite(numbers[known]).all():
        ratings, shown = numbers, column.values(text).to_numpy()
        firsts = shown[known][np.unique(numbers[known], return_index=True)[1]]
        words = [it if isinstance(it, str) else f"{it:g}" for it in firsts]
    else:
        # The images of one case may have been rated apart. The highest rating stands for the case.
        each = text[known].str.split(ROWS).explode()
        ranks = {it: rank for rank, it in enumerate(given)} or usual_ranks(set(each.map(spelling_key)))
        if ranks is None:
            remedy = f'Use the labels\' words, or give the order, lowest first, as in --readers "{name}:low/mid/high".'
            odd = known & (np.isnan(numbers) & ~keys.isin(named)).to_numpy()
            raise _unreadable(
                name, text[odd if odd.any() else known], f"{remedy} Cells that it does not name are left out."
            )
        placed = each.map(spelling_key).map(ranks).astype(float)
        ratings = placed.groupby(level=0).max().reindex(text.index).to_numpy()
        words = [each[placed.to_numpy() == it].iloc[0] for it in np.unique(ratings[known])]
    sign = -1 if order == REVERSED else 1
    return Reading(name, known, ratings=sign * ratings, order=tuple(words[::sign]))


def _calls(text: pd.Series, known: Flags, named: dict[str, str], target: Target) -> Array | None:
    several, labels = target.kind == "findings", []
    for cell in text.where(known, target.names[0]):
        is_whole = not several or spelling_key(cell) in named
        said = [spelling_key(it) for it in ([cell] if is_whole else re.split(r"[|;,]", cell))]
        said = [it for it in said if it in named or not (several and it in NO_FINDING)]
        if not named.keys() >= set(said):
            return None
        labels.append("|".join(named[it] for it in said))
    return target.encode(labels)


def _unreadable(name: str, cells: pd.Series, remedy: str) -> FoldwiseError:
    shown = listed(sorted(set(cells)), 8)
    return FoldwiseError(f'--readers: "{name}" holds {shown}, which cannot be set against the labels. {remedy}')
