"""The threshold that reaches a wanted sensitivity on new patients."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import beta

from foldwise.arrays import Flags, Floats, Ints
from foldwise.errors import FoldwiseError
from foldwise.stats.clustering import design_effect

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Threshold:
    value: float  # call a sample positive when its score is at least this
    confidence: float  # that the sensitivity on new patients reaches the wanted one
    positives: int  # counted as independent cases: several images of one patient count for less
    positives_needed: int
    too_few: str | None  # a sentence, when even the lowest positive score falls short of the confidence


def sensitivity_threshold(
    scores: Floats, positive: Flags, units: Ints, sensitivity: float, confidence: float = CONFIDENCE
) -> Threshold:
    """The highest threshold whose one-sided Clopper-Pearson bound on sensitivity reaches `sensitivity`.

    `scores` are held out, one for each sample, and higher for the positive class.
    """
    if not 0 < sensitivity < 1:
        raise FoldwiseError(f"--sensitivity {sensitivity:g} is not between 0 and 1. Give a share, such as 0.95.")
    rows = positive & np.isfinite(scores)
    if not rows.any():
        raise FoldwiseError(
            "--sensitivity: no held-out sample is of the positive class, so no threshold can be set. "
            "Add positive samples from more patients, or leave the option out."
        )
    ordered = np.sort(scores[rows])
    effect = design_effect(scores[rows], units[rows])
    missed = np.arange(len(ordered))
    sureness = beta.sf(sensitivity, (len(ordered) - missed) / effect, missed / effect + 1)
    allowed = max(int((sureness >= confidence).sum()) - 1, 0)
    positives = int(len(ordered) / effect)
    needed = math.ceil(math.log(1 - confidence) / math.log(sensitivity))
    too_few = None
    if sureness[0] < confidence:
        too_few = (
            f"Too few positives to promise a sensitivity of {sensitivity:g}: that takes {needed} independent cases, "
            f"and these count as {positives}. The threshold is the lowest positive's score, which reaches it with "
            f"{sureness[0]:.0%} confidence."
        )
    return Threshold(float(ordered[allowed]), float(sureness[allowed]), positives, needed, too_few)
