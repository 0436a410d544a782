"""Any number of findings, each present, absent or unknown. The truth is 1, 0 or NaN for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, ClassVar, cast

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.errors import FoldwiseError
from foldwise.names import NO_FINDING
from foldwise.options.common import DecisionOptions
from foldwise.stats.intervals import Scale, Share
from foldwise.stats.metrics import auc, auc_within, average_precision, mean_of_defined, rates
from foldwise.stats.sharing import fit_sharing
from foldwise.stats.thresholds import FEWEST_POSITIVES
from foldwise.targets.classes import Classes, rate_scale
from foldwise.targets.classes.rule import ClassRule, fit_class_rule
from foldwise.targets.contract import (
    Decisions,
    Doubts,
    HeldOut,
    Metric,
    Particulars,
    Rule,
    Target,
    joined_names,
    numbers_in,
    surest,
)
from foldwise.targets.findings import parsing
from foldwise.targets.findings.rule import FindingsRule
from foldwise.targets.findings.sentences import FindingsForm, worded
from foldwise.targets.parsing import DemoLabels, Guess, LabelTable, Parsed
from foldwise.targets.policy import Policy
from foldwise.targets.predictions import Predictions
from foldwise.targets.question import Question
from foldwise.targets.wording import WordedAnswer
from foldwise.words import counted, later, tr

NONE = later("no finding")
FEWEST_UNITS = 10  # with a finding, and without, to measure it
FEWEST_UNITS_IN_A_SMALL_SET = 3  # where no finding has that many
NEVER = 1e9
PRESENCE = Classes(("absent", "present"))


@dataclass(frozen=True)
class Findings(Target):
    kind = "findings"
    noun = later("finding")
    link = "sigmoid"
    metrics: ClassVar = {
        "auc": Metric(
            later("mean AUC"), later("The chance that a sample with a finding outscores one without."), chance=0.5
        ),
        "average_precision": Metric(
            later("mean average precision"), later("Guessing scores each finding's share of the samples.")
        ),
    }
    headline = ("auc", "average_precision")
    main = leaks_into = "auc"
    is_named = is_several = has_readers = True
    form = FindingsForm
    coefficient = later("pooled kappa")
    demo = DemoLabels(
        lambda a, b, _: {"label": "|".join(compress(("ragged", "mottled"), (a > 0.5, b > 0.5))) or NO_FINDING},
        lambda patient, _: np.where([patient % 5 < 2, patient % 3 == 0], 0.75, 0.25),
        blur=0.15,
    )
    purpose = later("For each {sample}, the model gives the probability of each of these findings: {names}.")
    mistake = later("With a finding missed or wrongly flagged")
    method = later(
        "Correlated findings shared their scores where inner validation favoured it. Each finding had its own "
        "calibration and threshold, and an unknown label was omitted for that finding only. The AUC and average "
        "precision were averaged over the findings that were present in at least {count} tested patients and absent "
        "in as many ({fewer}, if none was so common).",
        count=FEWEST_UNITS,
        fewer=FEWEST_UNITS_IN_A_SMALL_SET,
    )

    @classmethod
    def recognise(cls, table: LabelTable) -> Guess | None:
        return parsing.recognise(table)

    @classmethod
    def parse(cls, table: LabelTable) -> Parsed:
        return parsing.parse(table)

    def counted_under(self, label: str) -> list[str]:
        return [name for name in label.split("|") if name and not name.startswith("?")] or [NO_FINDING]

    def overview(self, labels: Sequence[str]) -> str:
        unknown = int(np.isnan(self.encode(labels)).sum())
        return counted(len(self.names), "finding") + f"; {counted(unknown, 'label')} not known" * bool(unknown)

    def encode(self, labels: Sequence[str]) -> Floats:
        """A label joins its findings by "|", and has "?" before one that is not known."""
        truth = np.zeros((len(labels), len(self.names)))
        position = {name: code for code, name in enumerate(self.names)}
        for row, label in enumerate(labels):
            for name in filter(None, label.split("|")):
                truth[row, position.get(name, position.get(name[1:]))] = 1 if name in position else np.nan
        return truth

    def spell(self, truth: Array) -> Array:
        return joined_names(self.names, truth == 1)

    def say(self, truth: Array) -> list[str]:
        return [it.replace("|", " + ") or tr(NONE) for it in self.spell(truth)]

    def strata(self, truth: Array) -> tuple[Ints, tuple[str, ...]]:
        """Each sample counts under its rarest finding."""
        present = truth == 1
        rarest = np.where(present, present.sum(axis=0), np.inf).argmin(axis=1)
        return np.where(present.any(axis=1), rarest, len(self.names)), (*self.names, tr(NONE))

    def balanced_on(self, truth: Array) -> Floats:
        return (truth == 1).astype(np.float64)

    def members(self, truth: Array) -> dict[str, Flags]:
        return dict(zip(self.names, truth.T == 1, strict=True)) | {tr(NONE): ~(truth == 1).any(axis=1)}

    def varies(self, truth: Array) -> bool:
        return bool(((truth == 1).any(axis=0) & (truth == 0).any(axis=0)).any())

    def design(self, truth: Array) -> tuple[Floats, Floats]:
        return truth - np.nansum(truth, axis=0) / np.maximum(np.isfinite(truth).sum(axis=0), 1), np.ones(len(truth))

    def loss(self, scores: Floats, truth: Array) -> float:
        """Minus the mean AUC, in which a finding counts for more the better its AUC is known."""
        known, weights = np.isfinite(truth).T, np.sqrt(np.minimum((truth == 1).sum(axis=0), (truth == 0).sum(axis=0)))
        each = [auc(own[it] == 1, score[it])[0] for it, own, score in zip(known, truth.T, scores.T, strict=True)]
        return -float(np.nan_to_num(each) @ weights)

    def policy(self, asked: DecisionOptions, truth: Array) -> Policy:
        if asked.prevalence is not None or asked.positive is not None:
            raise FoldwiseError("--prevalence and --positive are for two classes, and these are findings. Drop them.")
        asked.check_shares()
        return Policy(sensitivity=asked.sensitivity)

    def fit_rule(self, held_out: HeldOut, policy: Policy) -> Decisions:
        lines: list[tuple[float, float, float]] = []
        warnings: list[str] = []
        told: list[dict[str, Any]] = []
        design = self.design(held_out.all_truth)[0]
        sharing = fit_sharing(held_out.scores, design, lambda scores: self.loss(scores, held_out.truth))
        shared = held_out.scores if sharing is None else held_out.scores @ sharing
        for name, scores, truth, all_truth in zip(
            self.names, shared.T, held_out.truth.T, held_out.all_truth.T, strict=True
        ):
            known, trained = np.isfinite(truth), all_truth[np.isfinite(all_truth)].astype(np.int64)
            counts = np.bincount(trained, minlength=2)
            if counts.min() < FEWEST_POSITIVES:
                lines.append((0, np.log((counts[1] + 0.5) / (counts[0] + 0.5)), -NEVER if counts.argmax() else NEVER))
                continue
            # A rare finding's scores are tiny from one head and far below zero from another.
            centre, spread = (scores[known].mean(), 2 * scores[known].std() + 1e-9) if known.any() else (0, 1)
            standard, labels = _as_two((scores[known] - centre) / spread), truth[known].astype(np.int64)
            wanted = Policy(1, policy.sensitivity if len(set(labels)) > 1 else None)
            fitted = fit_class_rule(HeldOut(standard, labels, held_out.units[known], trained), ("", name), wanted)
            rule = cast(ClassRule, fitted.rule)
            slope, offset = rule.calibration.slope / spread, np.diff(rule.calibration.offsets)[0]
            lines.append((slope, offset - slope * centre, centre - np.diff(rule.shifts)[0] / slope))
            warnings += fitted.warnings
            told += fitted.thresholds
        slopes, offsets, thresholds = np.array(lines, dtype=np.float64).T
        fitted_rule = FindingsRule(slopes, offsets, thresholds, policy.sensitivity, sharing)
        return Decisions(fitted_rule, tuple(dict.fromkeys(warnings)), tuple(told))

    def load_rule(self, stored: dict[str, Any]) -> Rule:
        slopes, offsets, thresholds = (np.array(stored[it]) for it in ("slopes", "offsets", "thresholds"))
        sharing = np.array(stored["sharing"]) if stored.get("sharing") else None
        return FindingsRule(slopes, offsets, thresholds, stored["sensitivity"], sharing)

    def _each(self, tested: Predictions) -> Iterator[tuple[Flags, Predictions]]:
        """Where each finding is known, and the predictions for it there as two classes."""
        for code in range(len(self.names)):
            known, stated = np.isfinite(tested.truth[:, code]), tested.probabilities[:, code]
            own = replace(
                tested,
                scores=_as_two(tested.scores[:, code]),
                predicted=tested.predicted[:, code].astype(np.int64),
                probabilities=np.column_stack([1 - stated, stated]),
                truth=(tested.truth[:, code] == 1).astype(np.int64),
            )
            yield known, own.take(known)

    def _fewest(self, tested: Predictions) -> int:
        has_enough = any(_units(own) >= FEWEST_UNITS for _, own in self._each(tested))
        return FEWEST_UNITS if has_enough else FEWEST_UNITS_IN_A_SMALL_SET

    def measure(self, tested: Predictions, weights: Floats) -> dict[str, Floats]:
        each, fewest = [], self._fewest(tested)
        for known, own in self._each(tested):
            positive, some = own.truth == 1, weights if known.all() else weights[:, known]
            found = dict.fromkeys((*self.headline, "sensitivity", "specificity", "precision"), weights[:, 0] + np.nan)
            if _units(own) >= fewest:
                found["auc"] = auc_within(own.folds, positive, own.scores[:, 1], some)
                found["average_precision"] = average_precision(positive, own.probabilities[:, 1], some)
                found |= rates(positive, own.predicted == 1, some)
            each.append(found)
        means = {name: mean_of_defined([it[name] for it in each]) for name in self.metrics}
        return means | {f"{name}/{code}": values for code, it in enumerate(each) for name, values in it.items()}

    def scale(self, metric: str, tested: Predictions) -> Scale:
        name, _, code = metric.partition("/")
        each = [own for _, own in self._each(tested)]
        if code:
            own = each[int(code)]
            return rate_scale(name, own.truth == 1, own.predicted == 1, own)
        fewest = self._fewest(tested)
        return Share.of_mean(
            [rate_scale(name, it.truth == 1, it.truth == 1, it) for it in each if _units(it) >= fewest]
        )

    def questions(self, tested: Predictions, positive: int | None = None) -> list[Question]:
        return self._questions(tested, self._fewest(tested))

    def _questions(self, tested: Predictions, fewest: int) -> list[Question]:
        columns = tested.truth == 1, tested.predicted, tested.scores, tested.probabilities, tested.margins
        return [
            Question.of(self.names[code], code, tested, known, *(it[:, code] for it in columns))
            for code, (known, own) in enumerate(self._each(tested))
            if _units(own) >= fewest
        ]

    def vote(self, mean: Predictions, votes: Floats) -> Array:
        return np.where(votes == 0.5, mean.margins > 0, votes > 0.5)

    def errors(self, tested: Predictions) -> Floats:
        wrong = np.isfinite(tested.truth) & (tested.truth != tested.predicted)
        return np.where(wrong, 1 + np.abs(tested.truth - tested.probabilities), 0).sum(axis=1)

    def doubts(self, tested: Predictions) -> Doubts:
        score, doubtful = np.full(tested.truth.shape, np.nan), np.zeros(tested.truth.shape, dtype=bool)
        for code, (known, own) in enumerate(self._each(tested)):
            if _units(own) >= FEWEST_UNITS:
                # Log-odds as if the finding were as common as not, so that all findings share one scale.
                stated = np.log(own.probabilities.clip(min=1e-12) / np.bincount(own.truth))
                found = PRESENCE.doubts(replace(own, scores=stated))
                score[known, code], doubtful[known, code] = found.score, found.doubtful
        suggested = np.where(doubtful, 1 - tested.truth, tested.truth)
        worst = np.fmax.reduce(np.where(doubtful | ~doubtful.any(axis=1, keepdims=True), score, np.nan), axis=1)
        return Doubts(worst, doubtful.sum(axis=1) > 0, suggested)

    def columns(self, answers: Predictions) -> dict[str, Array]:
        stated = {f"p_{name}": it for name, it in zip(self.names, answers.probabilities.T, strict=True)}
        return {"predicted": self.spell(answers.predicted)} | stated

    def score_columns(self, tested: Predictions) -> dict[str, Array]:
        unknown = np.isnan(tested.truth)
        return super().score_columns(tested) | ({"unknown": joined_names(self.names, unknown)} if unknown.any() else {})

    def read_columns(self, table: pd.DataFrame) -> tuple[Predictions, Array]:
        truth, predicted = (self.encode(table[it].tolist()) for it in ("label", "predicted"))
        scores, stated = (numbers_in(table, *(f"{start}_{it}" for it in self.names)) for start in ("score", "p"))
        if "unknown" in table:
            truth[self.encode(table["unknown"].tolist()) == 1] = np.nan
        return Predictions(scores, predicted == 1, stated, stated > 0, scores), truth

    def statistics(self, particulars: Particulars) -> Iterator[str]:
        """With --classes, or a stored model, a sample may have other findings."""
        yield tr('In the counts, "{none}" means that none of the studied findings was recorded as present.', none=NONE)

    def worded(self, rule: Rule, answers: Predictions) -> Iterator[WordedAnswer]:
        return worded(self.names, cast(FindingsRule, rule), answers)

    def evidence(self, answers: Predictions) -> list[dict[int, float]]:
        return [dict.fromkeys(range(len(self.names)), 1.0)] * len(answers)

    def showcase(self, tested: Predictions) -> list[tuple[str, int, float, Ints]]:
        right = (tested.truth == 1) & tested.predicted
        return [(name, k, 1, surest(right[:, k], tested.scores[:, k])) for k, name in enumerate(self.names)]

    def misses(self, tested: Predictions) -> Flags:
        """A finding too many is no miss, or nearly every sample would be one."""
        return np.any((tested.truth == 1) & ~tested.predicted, axis=1)

    def distances(self, tested: Predictions) -> dict[str, Floats]:
        """Of the finding on which the model is furthest off, and of the one on which it is least sure."""
        stated = tested.probabilities
        return {
            "error": np.fmax.reduce(abs(stated - tested.truth), 1),
            "confidence": np.fmax(stated, 1 - stated).min(1),
        }

    def sliders(self, tested: Predictions, truth: Array) -> list[Question]:
        return self._questions(tested, 0)

    def why_unlikely(self, answer: Predictions, policy: Policy) -> str | None:
        if not (answer.predicted & (answer.probabilities < 0.5)).any():
            return None
        return tr(
            "Why flag a finding that is more likely absent? Each is flagged from a probability of its own, so that "
            "rare ones are not missed."
        )


def _as_two(scores: Floats) -> Floats:
    return np.column_stack([-scores, scores]) / 2


def _units(own: Predictions) -> int:
    """With the finding, or without: whichever are fewer."""
    return min(len(np.unique(own.units[own.truth == it])) for it in (0, 1))
