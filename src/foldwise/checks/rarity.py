"""How unlike the rest of the data each sample is, and the check that reports the rarest."""

import numpy as np

from foldwise.checks.contract import AuditInput, Check, Checker, about_samples, flag_column
from foldwise.data.dataset import Dataset
from foldwise.embeddings.rarity import Rarity, score_rarity
from foldwise.words import later, tr


def _examine(given: AuditInput) -> Rarity:
    return score_rarity(given.embedding.features, given.labels, given.units, given.seed)


def _answer(found: Rarity, dataset: Dataset) -> Check:
    return Check(
        found.rarity,
        found.rare,
        np.where(found.rare, [tr("rarity {score:.1f}", score=it) for it in found.rarity], ""),
        {"rare_samples": int(found.rare.sum())},
        about_samples(
            found.rare,
            0.1,
            later("{number:,} sample is unlike the rest."),
            later("{number:,} samples are unlike the rest."),
            later("Check for files that do not belong."),
        ),
        {"rarity": found.rarity, "rare": flag_column(found.rare, found.rarity)},
        found.not_run,
    )


RARE = Checker(later("rare samples"), _examine, _answer)
