"""The check for samples that are unlike the rest."""

import numpy as np

from foldwise.checks.contract import Check, Checker, Subject, about_samples, flag_column
from foldwise.checks.rarity import Rarity, score_rarity
from foldwise.data.dataset import Dataset


def _examine(subject: Subject) -> Rarity:
    return score_rarity(subject.embedding.features, subject.labels, subject.units, subject.seed)


def _answer(found: Rarity, dataset: Dataset) -> Check:
    return Check(
        found.rarity,
        found.rare,
        np.where(found.rare, np.char.mod("rarity %.1f", found.rarity), ""),
        {"rare_samples": int(found.rare.sum())},
        about_samples(found.rare, 0.1, "unlike the rest", "Check for files that do not belong."),
        {"rarity": found.rarity, "rare": flag_column(found.rare, found.rarity)},
        found.not_run,
    )


RARE = Checker("rare samples", _examine, _answer)
