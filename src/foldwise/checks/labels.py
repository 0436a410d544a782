"""Labels that a model which never saw them disagrees with."""

import numpy as np

from foldwise.checks.contract import AuditInput, Check, Checker, about_samples, flag_column
from foldwise.data.dataset import Dataset
from foldwise.targets.contract import Doubts
from foldwise.words import later, tr

AT_CHANCE = later("a model that does not clearly beat chance cannot judge labels")


def _examine(given: AuditInput) -> Doubts | str:
    """Or else why nothing was checked, as a clause."""
    if isinstance(given.answers, str):
        return given.answers
    target = given.dataset.target
    if target.never_doubted:
        return target.never_doubted
    doubts = target.doubts(given.answers)
    if np.isnan(doubts.score).all():
        return later("too few groups share each label")
    low = target.estimate(given.answers, seed=given.seed)[target.main].low
    return AT_CHANCE if low is not None and low <= (target.metrics[target.main].chance or 0) else doubts


def _answer(found: Doubts | str, dataset: Dataset) -> Check:
    target, unchecked = dataset.target, np.full(len(dataset), np.nan)
    doubts = Doubts(unchecked, unchecked > 0, dataset.truth) if isinstance(found, str) else found
    score, flagged = doubts.score, doubts.doubtful
    suggested = np.where(np.isnan(score), "", target.spell(doubts.suggested).astype(object))
    reasons = doubts.reasons or [later("looks like {label}", label=it) for it in target.say(doubts.suggested)]
    return Check(
        score,
        flagged,
        np.where(flagged, list(map(tr, reasons)), ""),
        {"doubtful_labels": int(flagged.sum())},
        about_samples(
            flagged,
            0.4,
            later("{number:,} sample is doubtfully labelled."),
            later("{number:,} samples are doubtfully labelled."),
            later("Have an expert look again; none was dropped."),
        ),
        {"label_doubt": score, "doubtful": flag_column(flagged, score), "suggested": suggested},
        found if isinstance(found, str) else None,
        is_told=found in (AT_CHANCE, target.never_doubted),
    )


LABELS = Checker(later("doubtful labels"), _examine, _answer)
