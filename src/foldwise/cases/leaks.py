"""What a model is given besides pixels, and whether that gives the label away."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import stats

from foldwise.arrays import Array, Floats
from foldwise.data.dataset import Dataset
from foldwise.data.linking import group_codes
from foldwise.data.names import folded, quoted
from foldwise.data.schema import Column
from foldwise.errors import FoldwiseError
from foldwise.stats.inner_folds import inner_folds
from foldwise.stats.metrics import auc
from foldwise.stats.projection import some_rows
from foldwise.stats.table_ridge import fit_table
from foldwise.words import later

CHANCE, LEAST_AUC = 0.01, 0.55
RESTATES = 0.985  # an AUC, or for a measurement R²
FEWEST_TO_JUDGE = 8
SETTLES = 1e-6  # the chance that a category lacks a label by luck
AFTER_THE_DIAGNOSIS = re.compile(
    "biops|histolog|patholog|cytolog|verif|confirm|diagnos|treatment|therapy|surg|outcome|病理|活检|确诊|诊断|治疗|手术"
)


def gives_away(values: Array, cases: Dataset) -> float | None:
    """The highest AUC of `values` for any label, if that is beyond chance and large enough to matter."""
    found, members = [], [it for it in cases.target.members(cases.truth).values() if it.any() and not it.all()]
    for flags in members if np.ptp(values.astype(float)) else ():
        if values.dtype == bool:
            chance = stats.fisher_exact(stats.contingency.crosstab(flags, values).count).pvalue
        else:
            chance = stats.mannwhitneyu(values[flags], values[~flags]).pvalue
        score = 0.5 + abs(float(auc(flags, values.astype(float))[0]) - 0.5)
        found += [score] * bool(chance * max(len(members) - 1, 1) < CHANCE and score >= LEAST_AUC)
    return max(found, default=None)


def telling_counts(cases: Dataset) -> Iterator[str]:
    if score := gives_away(np.array([len(cases.members(row)) for row in range(len(cases))]), cases):
        yield later(
            "The number of images in a case predicts the label by itself (AUC {auc:.2f}), and a model can sense it. "
            "Judge the model by how far it beats that, or give each case as many images.",
            auc=score,
        )


def check_clinical(columns: Sequence[Column], encoded: Sequence[Floats], cases: Dataset) -> Iterator[str]:
    """Refuses a column that restates the label, and tells of one that may have been filled in after the diagnosis."""
    for column, table in zip(columns, encoded, strict=True):
        members = column.members(cases.columns[column.name]) if not column.holds_numbers else {}
        settles = bool(members) and _settles_a_label(np.column_stack([*members.values(), table[:, -1]]), cases)
        is_later = AFTER_THE_DIAGNOSIS.search(folded(" ".join([column.name, *members])))
        if (settles and is_later) or _restates(table, cases):
            raise FoldwiseError(
                f"--clinical: {quoted(column.name)} restates the label, or was filled in once that was known, so a "
                "model with it would score well without helping any new patient. Leave it out."
            )
        if score := gives_away(table[:, -1] > 0, cases):
            yield later(
                'Whether "{column}" is filled in predicts the label (AUC {auc:.2f}). Check that it was known before '
                "the diagnosis.",
                column=column.name,
                auc=score,
            )
        elif settles:
            said = 'One value of "{column}" rules a label out. Check that it was known before the diagnosis.'
            yield later(said, column=column.name)


def _settles_a_label(table: Floats, cases: Dataset) -> bool:
    return any(
        not (flags & own).any() and stats.hypergeom.pmf(0, len(flags), flags.sum(), own.sum()) < SETTLES
        for flags in cases.target.members(cases.truth).values()
        for own in (table > 0).T
    )


def _restates(table: Floats, cases: Dataset) -> bool:
    some, target = some_rows(len(table), 1000), cases.target
    table, truth = table[some], cases.truth[some]
    folds = inner_folds(cases.codes()[some], group_codes(cases)[some], 0)
    scores = fit_table(table, truth, folds, target.design, target.loss, 0)[1]
    return any(map(restated_by, scores.T, target.design(truth)[0].T))


def restated_by(scores: Floats, wanted: Floats, *, ranked: bool = False) -> bool:
    """Whether `scores` rise with one column of the label all but perfectly, or with `ranked` in any curve."""
    scores, wanted = scores[np.isfinite(wanted)], wanted[np.isfinite(wanted)]
    levels, counts = np.unique(wanted, return_counts=True)
    if len(levels) == 2:
        return bool(counts.min() >= FEWEST_TO_JUDGE and auc(wanted > levels[0], scores)[0] >= RESTATES)
    if len(levels) < 2 or len(wanted) < 2 * FEWEST_TO_JUDGE or not np.ptp(scores):
        return False
    pair = stats.rankdata([scores, wanted], axis=1) if ranked else [scores, wanted]
    return bool(np.corrcoef(pair)[0, 1] >= np.sqrt(RESTATES))
