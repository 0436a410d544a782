"""Leave one clinic, scanner or other source out at a time."""

import numpy as np
import pandas as pd

from foldwise.arrays import Ints
from foldwise.errors import FoldwiseError
from foldwise.splitters.columns import EMPTY, categories
from foldwise.splitters.folds import Folds
from foldwise.words import later

MOST_SOURCES = 50
MOST_STRAYS = 0.1  # of a fold's samples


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
