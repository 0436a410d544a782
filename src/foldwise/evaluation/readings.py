"""A table column as a reader's answers: in the words of the labels, or on a rising scale."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Flags, Floats
from foldwise.data.labels import spelling_key
from foldwise.data.names import listed
from foldwise.data.scales import usual_ranks
from foldwise.errors import FoldwiseError
from foldwise.evaluation.subgroups import numbers_in
from foldwise.splitters.columns import MISSING_NUMBERS, find_column
from foldwise.targets.contract import Target

REVERSED = "reversed"
NOT_READ = {*MISSING_NUMBERS, "not available", "not applicable", "missing", "未知"}
ANSWERS_BESIDE = {"none": "mild", "-": "+"}  # otherwise they stand for a blank
NO_FINDING = {"no finding", "no findings", "none", "normal"}


@dataclass(frozen=True)
class Reading:
    """Every array covers the data set. One of `calls` and `ratings` is given."""

    name: str
    known: Flags
    calls: Array | None = None  # in the form of the truth
    ratings: Floats | None = None
    order: tuple[str, ...] = ()  # the ratings' words, lowest first


def readings_of(columns: pd.DataFrame, asked: Sequence[str], target: Target) -> list[Reading]:
    """Each of `asked` is a column, "column:lowest/…/highest" or "column:reversed"."""
    headings, found = {str(it).strip().casefold() for it in columns}, []
    for it in asked:
        name, _, order = (it, "", "") if it.casefold() in headings or ":" not in it else it.rpartition(":")
        found.append(_reading(find_column(columns, name, "--readers"), order.strip(), target))
    return found


def _reading(column: pd.Series, order: str, target: Target) -> Reading:
    name, text = str(column.name), column.fillna("").astype(str).str.strip()
    keys, named = text.map(spelling_key), {spelling_key(it): it for it in target.names}
    given = [spelling_key(it) for it in order.split("/")] if order not in ("", REVERSED) else []
    meaningful = {*named, *(it for it, partner in ANSWERS_BESIDE.items() if partner in set(keys))}
    meaningful |= NO_FINDING if target.kind == "findings" else set()
    is_blank = (text.str.casefold().isin(NOT_READ) | text.str.startswith("#")) & ~keys.isin(meaningful)
    known = (keys.isin(given) if given else ~is_blank).to_numpy()
    if not known.any():
        raise FoldwiseError(f'--readers: "{name}" has no answer{" on that scale" * bool(given)}. Give another column.')
    is_own_scale = order == REVERSED or (target.kind == "grades" and given and set(given) != set(named))
    if not is_own_scale and (calls := _calls(text, known, named, target)) is not None:
        return Reading(name, known, calls=calls)
    if target.kind == "values":
        raise _unreadable(name, text[known & np.isnan(numbers_in(text))], "Give numbers, and leave the rest blank.")
    numbers = numbers_in(text)
    if not given and np.isfinite(numbers[known]).all():
        ratings, words = numbers, [f"{it:g}" for it in np.unique(numbers[known])]
    else:
        # The images of one case may have been rated apart. The highest rating stands for the case.
        each = text[known].str.split("|").explode()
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
    if target.kind == "values":
        numbers = numbers_in(text)
        return numbers if np.isfinite(numbers[known]).all() else None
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
