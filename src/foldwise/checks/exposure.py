"""Blank and badly exposed samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array, Flags, Floats
from foldwise.checks.contract import Check, Checker, about_samples
from foldwise.data.dataset import Dataset
from foldwise.data.thumbnails import Preview, blank
from foldwise.words import later, tr

FAULTS = {it: it for it in (later("blank"), later("too dark"), later("too bright"), later("low contrast"))}


@dataclass(frozen=True)
class Exposure:
    score: Floats  # higher is worse; 1 or more is flagged
    fault: Array  # "", "blank", "too dark", "too bright" or "low contrast"

    @property
    def flagged(self) -> Flags:
        return self.fault != ""


def check_exposure(previews: Sequence[Preview]) -> Exposure:
    """A fault is bad in itself and unusual in this data set: angiograms are dark, and slides are pale, by nature."""
    mean, deviation, burnt = np.array([(it.mean, it.deviation, it.bright_share) for it in previews]).T
    highlights, shadows = mean + 2 * deviation, (255 - mean) + 2 * deviation

    def shortfall(values: Floats, limit: float, share_of_usual: float) -> Floats:
        return min(limit, share_of_usual * float(np.median(values))) / np.maximum(values, 0.5)

    # A small crop of lung is dark and flat in its field of view, and nothing is wrong with it.
    pictures = np.array([it.planes == 1 for it in previews])
    scores = {
        "too dark": shortfall(highlights, 64, 0.3) * pictures,
        "too bright": np.maximum(shortfall(shadows, 48, 0.3), burnt / (0.5 + 2 * np.median(burnt))),
        "low contrast": shortfall(deviation, 5, 0.2) * pictures,
    }
    score = np.max(list(scores.values()), axis=0)
    empty = blank(previews)
    fault = np.select([empty, *(values >= 1 for values in scores.values())], ["blank", *scores], "")
    return Exposure(np.where(empty, max(score.max(), 1) + 1, score), fault)


def _answer(found: Exposure, dataset: Dataset) -> Check:
    findings = about_samples(
        found.flagged,
        0.4,
        later("{number:,} sample is blank or badly exposed."),
        later("{number:,} samples are blank or badly exposed."),
        later("Replace or remove what cannot be read."),
    )
    reasons = np.array([tr(FAULTS[it]) if it else "" for it in found.fault])
    summary = {"badly_exposed": int(found.flagged.sum())}
    return Check(found.score, found.flagged, reasons, summary, findings, {"exposure": found.fault})


EXPOSURE = Checker(later("exposure"), lambda subject: check_exposure(subject.embedding.previews), _answer)
