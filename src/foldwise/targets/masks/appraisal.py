"""How well the outlines' sizes agree with the drawn ones, and what the flag for a wrong outline is worth."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from foldwise.stats.intervals import Correlation, Draws, Estimate, Loss, Share, Signed
from foldwise.stats.metrics import auc, mean, ratio
from foldwise.stats.segmentation import POOR_DICE
from foldwise.targets.masks.answers import flagged, quality
from foldwise.targets.predictions import Predictions


@dataclass(frozen=True)
class SizeAgreement:
    """Of predicted less drawn, over the images in which either mask has the structure."""

    bias: Estimate
    mae: Estimate
    concordance: Estimate  # Lin's
    limits: tuple[float, float] | None  # of agreement, after Bland and Altman


@dataclass(frozen=True)
class FlagWorth:
    flagged: int
    wrong: int  # outlines with a Dice below POOR_DICE
    wrong_and_flagged: int
    dice_flagged: float | None
    dice_others: float | None
    auc: Estimate  # of the expected Dice, for telling the wrong outlines


def size_agreement(tested: Predictions, code: int, draws: Draws) -> SizeAgreement:
    drawn, predicted = tested.truth[:, code], tested.predicted[:, code]
    present, off = (drawn > 0) | (predicted > 0), predicted - drawn
    average = partial(mean, weights=draws.weights * present)
    covariance = average(drawn * predicted) - average(drawn) * average(predicted)
    concordance = ratio(2 * covariance, 2 * covariance + average(off**2))
    spread = 1.96 * off[present].std(ddof=1) if present.sum() > 1 else None
    return SizeAgreement(
        draws.estimate(average(off), Signed),
        draws.estimate(average(np.abs(off)), Loss),
        draws.estimate(concordance, partial(Correlation, 0)),
        None if spread is None else (float(off[present].mean() - spread), float(off[present].mean() + spread)),
    )


def flag_worth(tested: Predictions, draws: Draws) -> FlagWorth:
    dice, marked = quality(tested), flagged(tested)
    wrong = dice < POOR_DICE
    telling = Estimate(None, None, None)
    if 0 < wrong.sum() < len(wrong):
        measured = auc(wrong, -tested.probabilities[:, 0], draws.weights)
        telling = draws.estimate(measured, partial(Share.of_auc, wrong, tested.units, 0 * tested.folds))
    inside, outside = (float(dice[it].mean()) if it.any() else None for it in (marked, ~marked))
    return FlagWorth(int(marked.sum()), int(wrong.sum()), int((wrong & marked).sum()), inside, outside, telling)
