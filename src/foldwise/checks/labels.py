"""Labels that a model which never saw them disagrees with."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Flags, Floats, Ints
from foldwise.checks.contract import Check, Checker, Subject, about_samples, flag_column
from foldwise.data.dataset import Dataset

FEWEST_UNITS = 3
ODDS_TO_DOUBT = 4


@dataclass(frozen=True)
class LabelDoubts:
    label_doubt: Floats  # higher is more suspect; above 0, another class scored higher; NaN where not checked
    doubtful: Flags
    suggested: Ints  # the best-scoring class, which for most samples is the label
    not_run: str | None = None  # why nothing was checked, as a clause
    unchecked_classes: tuple[int, ...] = ()  # from too few units to be learnt without them

    @classmethod
    def skipped(cls, labels: Ints, reason: str) -> "LabelDoubts":
        return cls(np.full(len(labels), np.nan), np.zeros(len(labels), dtype=bool), labels.copy(), reason)


def doubt_labels(scores: Floats, probabilities: Floats, labels: Ints, units: Ints) -> LabelDoubts:
    """Rank labels by their out-of-fold margin. Both matrices are (samples, classes), NaN where there is no score."""
    n_classes = scores.shape[1]
    scored = np.isfinite(probabilities).all(axis=1) & ~np.isnan(scores).any(axis=1)
    learnable = np.array([len(np.unique(units[labels == code])) >= FEWEST_UNITS for code in range(n_classes)])
    rows = np.flatnonzero(scored & learnable[labels])
    if len(np.unique(labels[rows])) < 2:
        return LabelDoubts.skipped(labels, f"it needs two classes with {FEWEST_UNITS} or more groups each")

    given, each = labels[rows], np.arange(len(rows))
    others = scores[rows].astype(np.float64)
    own = others[each, given]
    others[each, given] = -np.inf
    rival = others.argmax(axis=1)
    margin = others[each, rival] - own

    # The rival must win clearly with and without the class shares, or a rare class is doubted for being rare.
    shares = np.bincount(labels, minlength=n_classes).clip(min=1)
    needed_odds = ODDS_TO_DOUBT * np.maximum(1, shares[rival] / shares[given])
    clear = probabilities[rows, rival] > needed_odds * probabilities[rows, given]

    label_doubt, doubtful, suggested = np.full(len(labels), np.nan), np.zeros(len(labels), dtype=bool), labels.copy()
    label_doubt[rows] = margin
    doubtful[rows] = clear & (margin > 0)
    suggested[rows] = np.where(margin > 0, rival, given)
    unchecked = tuple(int(code) for code in np.unique(labels) if not learnable[code])
    return LabelDoubts(label_doubt, doubtful, suggested, None, unchecked)


def _examine(subject: Subject) -> LabelDoubts:
    if isinstance(answers := subject.answers, str):
        return LabelDoubts.skipped(subject.labels, answers)
    return doubt_labels(answers.scores, answers.probabilities, subject.labels, subject.units)


def _answer(doubts: LabelDoubts, dataset: Dataset) -> Check:
    score, flagged = doubts.label_doubt, doubts.doubtful
    suggested = np.where(np.isnan(score), "", np.array(dataset.classes, dtype=object)[doubts.suggested])
    return Check(
        score,
        flagged,
        np.where(flagged, "looks like " + suggested, ""),
        {"doubtful_labels": int(flagged.sum())},
        about_samples(flagged, 0.4, "doubtfully labelled", "Have an expert look again; none was dropped."),
        {"label_doubt": score, "doubtful": flag_column(flagged, score), "suggested": suggested},
        doubts.not_run,
    )


LABELS = Checker("doubtful labels", _examine, _answer)
