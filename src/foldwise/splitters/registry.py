"""The splitters by name, and the step from a command's options to folds."""

import math
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Floats, Ints
from foldwise.errors import FoldwiseError
from foldwise.options.split import SplitOptions
from foldwise.splitters.balanced import BalancedKFold
from foldwise.splitters.base import GroupSplitter
from foldwise.splitters.clusters import FuzzyCMeansKFold, KMeansKFold, SbssKFold
from foldwise.splitters.columns import EMPTY, categories, find_column
from foldwise.splitters.dml_gmm import DmlGmmKFold
from foldwise.splitters.folds import Folds
from foldwise.splitters.sampling import (
    ClassStratifiedKFold,
    DuplexKFold,
    RandomKFold,
    SystematicKFold,
    TrialAndErrorKFold,
)
from foldwise.targets.contract import Target
from foldwise.words import later

MOST_SOURCES = 50
MOST_STRAYS = 0.1  # of a fold's samples

SPLITTERS: dict[str, type[GroupSplitter]] = {
    "balanced": BalancedKFold,
    "random": RandomKFold,
    "stratified": ClassStratifiedKFold,
    "trial-and-error": TrialAndErrorKFold,
    "systematic": SystematicKFold,
    "duplex": DuplexKFold,
    "sbss": SbssKFold,
    "kmeans": KMeansKFold,
    "fuzzy-cmeans": FuzzyCMeansKFold,
    "dml-gmm": DmlGmmKFold,
}
METRIC_LOSSES = ("centre", "cross-entropy", "triplet")


def sources(column: pd.Series) -> tuple[Ints, list[str]]:
    codes, titles = pd.factorize(categories(column), sort=True)
    if not 2 <= len(titles) <= MOST_SOURCES:
        raise FoldwiseError(
            f'--holdout-by: column "{column.name}" has {len(titles):,} different value{"s" * (len(titles) != 1)}. '
            f"Name a column with 2 to {MOST_SOURCES}, such as the clinic or the scanner."
        )
    return codes, list(titles)


def hold_out(column: pd.Series, units: Ints) -> Folds:
    """One fold for each value. A unit with several goes whole to its commonest, and trains for none of them."""
    codes, titles = sources(column)
    units = np.unique(units, return_inverse=True)[1]
    counts = np.zeros((units.max() + 1, len(titles)))
    np.add.at(counts, (units, codes), 1)
    # An empty cell says nothing of the source, so the unit's other samples decide.
    known = np.array(titles) != EMPTY
    home = np.where(known, counts, 0.5 * (counts > 0)).argmax(axis=1)[units]
    strays = (home != codes) & known[codes]
    kept, folds = np.unique(home, return_inverse=True)
    if len(kept) < 2 or (np.bincount(folds, strays) > np.maximum(MOST_STRAYS * np.bincount(folds), 1)).any():
        raise FoldwiseError(
            f'--holdout-by: too many groups have samples under several values of "{column.name}", so no value can be '
            "held out without dividing patients. Name a column that is fixed for a patient, or use --balance."
        )

    barred = {
        str(fold): np.flatnonzero((counts[units, source] > 0) & (home != source) & known[source])
        for fold, source in enumerate(kept)
    }
    notes = []
    if strays.any():
        notes.append(
            later(
                'Groups with samples under several values of "{column}": {count}. Each is tested whole with its '
                "commonest value, and left out of training when another of its values is tested.",
                column=column.name,
                count=len(np.unique(units[strays])),
            )
        )
    if not known[kept].all():
        notes.append(
            later('Groups with no "{column}" form a fold of their own, "{name}".', column=column.name, name=EMPTY)
        )
    named = {str(fold): titles[source] for fold, source in enumerate(kept)}
    return Folds(folds.astype(str), "holdout-by", titles=named, barred=barred, notes=tuple(notes))


def check_options(options: SplitOptions, columns: pd.DataFrame) -> None:
    """Raise for a bad name, column or ratio. Quick, so call it before any slow work."""
    if options.splitter not in SPLITTERS:
        raise FoldwiseError(f'There is no splitter "{options.splitter}". Choose from {", ".join(SPLITTERS)}.')
    if options.folds < 2:
        raise FoldwiseError(f"--folds {options.folds}: use 2 or more, or --ratios 8:1:1 for a single split.")
    if options.ratios is not None:
        _parts(options.ratios)
        if options.folds != SplitOptions.folds:
            raise FoldwiseError("--ratios makes one split and --folds makes several. Give only one of them.")
    if _balance(options, columns) is not None and options.splitter != "balanced":
        raise FoldwiseError(f'--balance needs the "balanced" splitter. Drop it, or drop --splitter {options.splitter}.')
    _check_metric(options)
    if options.holdout_by is not None:
        if options != SplitOptions(holdout_by=options.holdout_by):
            raise FoldwiseError(
                "--holdout-by alone decides the folds. Drop it, or drop the other splitting options, such as --folds."
            )
        sources(find_column(columns, options.holdout_by, "--holdout-by"))


def assign_folds(
    features: Any,
    labels: Ints,
    units: Ints,
    options: SplitOptions,
    *,
    seed: int,
    columns: pd.DataFrame,
    embedder: Any = None,
    also: Floats | None = None,
    outcomes: Floats | None = None,
) -> Folds:
    """Assign whole units to folds, or to train, val and test.

    `also` has further columns for the balanced splitter to equalise, such as each finding. `outcomes` is what the
    model is to predict, for dml-gmm, where `labels` only stand for that.

    With `holdout_by`, folds are still numbered from 0, and `Folds.titles` gives each one's clinic. Always take the
    training rows from `Folds.rounds()`: it leaves out units that also have samples from the held-out clinic.
    """
    check_options(options, columns)
    if options.holdout_by is not None:
        return hold_out(find_column(columns, options.holdout_by, "--holdout-by"), units)
    balance = _balance(options, columns)
    if also is not None and also.size and options.splitter == "balanced":
        balance = pd.concat(
            [pd.DataFrame(also), balance if balance is None else balance.reset_index(drop=True)], axis=1
        )
    extras = {"balanced": {"balance": balance}, "dml-gmm": {"outcomes": outcomes}}.get(options.splitter, {})
    splitter = SPLITTERS[options.splitter](options.folds, random_state=seed, embedder=embedder, **extras)
    if options.ratios is None:
        return Folds(splitter.assign(features, labels, units).astype(str), options.splitter)
    parts = _parts(options.ratios)
    positions = splitter.assign(features, labels, units, ratios=list(parts.values()))
    return Folds(np.array(list(parts))[positions], options.splitter)


def outcomes_of(target: Target, truth: Array) -> Floats | None:
    """For `assign_folds`. Classes need none, since they are their own strata."""
    return None if target.link == "softmax" else target.design(truth)[0]


def reason_for(folds: Folds) -> str:
    """Why the plan has this splitter."""
    reasons = {
        "given": later("The data came with its own split. To split afresh, add --ignore-split."),
        "balanced": later("It keeps groups whole, and makes the folds alike in classes and difficulty."),
    }
    return reasons.get(folds.method, later("It was asked for."))


def balanced_columns(options: SplitOptions) -> list[str]:
    """The names given to --balance, whether commas or spaces part them."""
    return [name.strip() for item in options.balance for name in item.split(",") if name.strip()]


def _check_metric(options: SplitOptions) -> None:
    if options.learns_metric and not SPLITTERS[options.splitter].reads_features:
        raise FoldwiseError(f"The {options.splitter} splitter uses no metric. Drop the --dml options, or use dml-gmm.")
    if options.learns_metric and options.splitter == "balanced":
        # The network has seen every label, so no sample would look hard to the pilot.
        raise FoldwiseError("The --dml options do not apply to the balanced splitter. Add --splitter dml-gmm.")
    if options.dml_loss not in (None, *METRIC_LOSSES):
        raise FoldwiseError(f'--dml-loss: there is no "{options.dml_loss}". Choose from {", ".join(METRIC_LOSSES)}.')
    if options.dml_epochs is not None and options.dml_epochs < 1:
        raise FoldwiseError(f"--dml-epochs is {options.dml_epochs}. Give 1 or more.")


def _balance(options: SplitOptions, columns: pd.DataFrame) -> pd.DataFrame | None:
    found = [find_column(columns, name, "--balance") for name in balanced_columns(options)]
    return pd.concat(found, axis=1) if found else None


def _parts(ratios: str) -> dict[str, float]:
    try:
        values = [float(it) for it in ratios.split(":")]
    except ValueError:
        values = []
    names = {2: ("train", "test"), 3: ("train", "val", "test")}.get(len(values))
    if names is None or not all(0 <= it < math.inf for it in values) or values[0] == 0 or sum(values[1:]) == 0:
        raise FoldwiseError(f'--ratios "{ratios}": give train:val:test, such as 8:1:1, or train:test, such as 8:2.')
    return {name: value for name, value in zip(names, values, strict=True) if value > 0}
