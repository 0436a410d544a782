"""--folds-from: an earlier job's folds, for samples whose labels, pictures or patients may since have changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Ints
from foldwise.checks.duplicates.chains import chains
from foldwise.errors import FoldwiseError
from foldwise.jobs.result import open_result
from foldwise.splitters.folds import Folds
from foldwise.words import counted, later

REUSED = "folds-from"


@dataclass(frozen=True)
class Places:
    """Where the earlier job had each sample that it knew."""

    rows: Ints  # of this data set
    folds: Array
    units: Ints


def earlier_table(run: Path) -> pd.DataFrame:
    result = open_result(run)
    if not (result.folder / "folds.csv").is_file():
        raise FoldwiseError(f"--folds-from: {run} holds no folds.csv. Give the folder of a run or a split.")
    table = result.folds
    if not {"id", "fold", "unit"} <= set(table) or not table["fold"].str.fullmatch(r"\d+|train|val|test").all():
        raise FoldwiseError(f"--folds-from: the folds.csv of {run} was edited. Give a folder as foldwise wrote it.")
    if "held_out" in table:
        raise FoldwiseError(
            f"--folds-from: {run} held out one source at a time. Give the same --holdout-by in its place, which makes "
            "the same folds."
        )
    return table


def find_places(run: Path, ids: Sequence[Sequence[str]]) -> Places:
    """`ids` has those of each row's samples."""
    table, rows = earlier_table(run), np.repeat(np.arange(len(ids)), list(map(len, ids)))
    at = match_ids([it for own in ids for it in own], table["id"].tolist())
    known = table.iloc[at[at >= 0]]
    if known["fold"].nunique() < 2 or 2 * len(known) < min(len(table), len(rows)):
        raise FoldwiseError(
            f"--folds-from: only {len(known):,} of these {len(rows):,} samples are in the folds of {run}, which names "
            f'its samples like "{table["id"][0]}" where these are like "{ids[0][0]}". Give a run on the same samples.'
        )
    return Places(rows[at >= 0], known["fold"].to_numpy(dtype=str), pd.factorize(known["unit"])[0])


def match_ids(ids: Sequence[str], among: Sequence[str]) -> Ints:
    """Each id's position, or -1. The same samples may be in another format, or under other class folders."""
    best = np.full(len(ids), -1)
    for dropped in (r"$^", r"\.[A-Za-z]\w*(\.gz)?$", r"^.*/|\.[A-Za-z]\w*(\.gz)?$"):
        ours, theirs = (pd.Index(it, dtype=str).str.replace(dropped, "", regex=True) for it in (ids, among))
        if ours.is_unique and theirs.is_unique:
            best = np.where(best < 0, theirs.get_indexer(ours), best)
    return best


def reuse_folds(places: Places, labels: Ints, units: Ints) -> Folds:
    """What either job takes for one patient goes whole to one fold: the one that held most of it."""
    count, order = len(units), np.unique(places.folds)
    whole = joined_units(count, (np.arange(count), units), (places.rows, places.units))
    votes = np.zeros((whole.max() + 1, len(order)))
    np.add.at(votes, (whole[places.rows], np.searchsorted(order, places.folds)), 1)
    is_new = votes.sum(axis=1)[whole] == 0
    fold_of = _with_new_units(votes.argmax(axis=1)[whole], is_new, whole, labels, len(order))
    if len(np.unique(fold_of)) < 2 or ("train" in order and "train" not in order[fold_of]):
        raise FoldwiseError("--folds-from: the patients of this run span all of those folds. Leave the option out.")
    notes = []
    if moved := len(np.unique(places.rows[order[fold_of[places.rows]] != places.folds])):
        said = later(
            "--folds-from: {samples} changed fold, to stay with the same patient or a copy.",
            samples=counted(moved, "sample"),
        )
        notes.append(said)
    if new := int(is_new.sum()):
        said = later(
            "--folds-from: the earlier run lacked {samples}, each now placed with its patient.",
            samples=counted(new, "sample"),
        )
        notes.append(said)
    return Folds(order[fold_of], REUSED, notes=tuple(notes))


def joined_units(count: int, *groupings: tuple[Ints, Ints]) -> Ints:
    """Rows share a unit when any grouping, of some rows into its own units, links them."""
    firsts = [pd.Series(rows).groupby(units).transform("first") for rows, units in groupings]
    return chains(count, np.concatenate([rows for rows, _ in groupings]), np.concatenate(firsts))


def _with_new_units(fold_of: Ints, is_new: Array, units: Ints, labels: Ints, count: int) -> Ints:
    """Each goes where its label is scarcest for the size of the fold."""
    counts = np.zeros((labels.max() + 1, count))
    np.add.at(counts, (labels[~is_new], fold_of[~is_new]), 1)
    sizes = np.maximum(counts.sum(axis=0), 1e-9)
    for _, rows in pd.Series(np.flatnonzero(is_new)).groupby(units[is_new]):
        fold_of[rows] = fold = ((counts[labels[rows]] + 0.5).sum(axis=0) / sizes).argmin()
        np.add.at(counts[:, fold], labels[rows], 1)
    return fold_of
