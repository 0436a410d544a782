"""One class of several."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.errors import FoldwiseError
from foldwise.options.common import DecisionOptions
from foldwise.options.data import DataOptions
from foldwise.stats.calibration import balanced_indicators, fit_calibration
from foldwise.stats.intervals import Gap, Loss, Scale, Share, chance_gap
from foldwise.stats.metrics import auc_within, calibration_gaps, mean, mean_of_defined, rates, ratio
from foldwise.targets.classes.rule import ClassRule, fit_class_rule
from foldwise.targets.classes.sentences import worded
from foldwise.targets.contract import Decisions, Doubts, HeldOut, Metric, Rule, surest
from foldwise.targets.named import OneOf
from foldwise.targets.parsing import DemoLabels, Parsed
from foldwise.targets.policy import Policy
from foldwise.targets.predictions import Predictions
from foldwise.targets.question import Question
from foldwise.targets.wording import WordedAnswer
from foldwise.words import later, tr

NEGATIVE_NAME = re.compile(
    r"0|no?|false|neg(ative)?|.*-|normal|healthy|well|controls?|absent|uninfected|alive|no[nt]?[ _-].*"
    r"|阴性|正常|健康|对照|存活|否|[无未非].*"
)
MILD_NAME = re.compile(r"benign|mild|stable|low([ _-].*)?|良性|[低轻].*")  # positive only beside a negative one
POSITIVE_NAME = re.compile(
    r"y(es)?|true|pos(itive)?|.*\+|malignant|abnormal|sick|diseased?|cancer|tumou?r|present|infected|dead|died"
    r"|severe|high([ _-].*)?|恶性|阳性|异常|死亡|是|[有高].*"
)
LEANINGS = ((NEGATIVE_NAME, -2), (MILD_NAME, -1), (POSITIVE_NAME, 1))
FOLDER_NUMBER = re.compile(r"^\d+[ _.-]+(?=[^\W\d]{2})")  # as in "0_normal"
RANK = re.compile(r"(\D*?)(-?\d+(?:\.\d+)?|(?<![a-z])(?:i{1,3}|iv))([a-d]?)")  # "2", "grade 2", "4a" or "stage II"
ROMAN = {"i": 1, "ii": 2, "iii": 3, "iv": 4}
FEWEST_UNITS_TO_DOUBT = 3
ODDS_TO_DOUBT = 4
ACCURACY = Metric(later("accuracy"), later("The share called right."))


@dataclass(frozen=True)
class Classes(OneOf):
    kind = "classes"
    noun = later("class")
    link = "softmax"
    metrics: ClassVar = {
        "auc": Metric(
            later("AUC"), later("The chance that a sample of a class outscores one that is not."), chance=0.5
        ),
        "accuracy": ACCURACY,
        "balanced_accuracy": Metric(later("balanced accuracy"), later("The mean of the classes' sensitivities.")),
        "log_loss": Metric(later("log loss"), later("Lower is better; confident mistakes cost most."), False),
        "brier": Metric(later("Brier score"), later("The squared error of the probabilities; lower is better."), False),
        "calibration_error": Metric(
            later("calibration error"),
            later("The mean gap between stated probability and observed share, in ten bins."),
            False,
        ),
    }
    headline = ("auc", "accuracy", "balanced_accuracy")
    main = "auc"
    leaks_into = "balanced_accuracy"
    coefficient = later("Cohen's kappa")
    demo = DemoLabels(
        lambda ragged, *_: {"label": "malignant" if ragged > 0.5 else "benign"},
        lambda patient, _: np.full(2, 0.75 if patient % 5 < 2 else 0.25),
        blur=0.15,
    )
    purpose = later("The model assigns each {sample} to one of these classes, with probabilities: {names}.")
    mistake = later("Misclassified")

    @property
    def method(self) -> str:  # type: ignore[override]
        if len(self.names) == 2:
            return later("Scores were converted to probabilities by logistic calibration.")
        return later(
            "Scores were converted to probabilities by one slope and an offset for each class. The AUC was the mean of "
            "each class's AUC against the rest."
        )

    @classmethod
    def name_categories(cls, present: set[str], options: DataOptions, known: tuple[str, ...]) -> Parsed:
        note = later("The labels are whole numbers, taken as classes. If they have an order, add --target grades.")
        may_have_order = len(present) > 2 and all(map(str.isdecimal, present)) and not (options.target or known)
        return Parsed(notes=(note,) * may_have_order)

    def overview(self, labels: Sequence[str]) -> str:
        return "one class for each sample"

    def learnt(self, truth: Array, trained_on: Array) -> Flags:
        return np.isin(truth, trained_on)

    def design(self, truth: Array) -> tuple[Floats, Floats]:
        return balanced_indicators(truth, len(self.names))

    def loss(self, scores: Floats, truth: Array) -> float:
        calibration = fit_calibration(scores, truth, np.bincount(truth, minlength=len(self.names)))
        return float(-np.log(calibration.probabilities(scores)[np.arange(len(truth)), truth] + 1e-12).sum())

    def blend(self, scores: Floats, truth: Array) -> Floats:
        from foldwise.stats.blending import blend_weights

        return blend_weights(scores, truth)

    def policy(self, asked: DecisionOptions, truth: Array) -> Policy:
        asked.check_shares()
        if len(self.names) == 2:
            return Policy(self._positive(asked.positive, truth), asked.sensitivity, asked.prevalence)
        if (asked.sensitivity, asked.prevalence, asked.positive) != (None, None, None):
            raise FoldwiseError(
                f"--sensitivity, --prevalence and --positive need two classes, and there are {len(self.names)}. "
                "Choose two with --classes, or merge them with --relabel."
            )
        return Policy()

    def _positive(self, named: str | None, truth: Array) -> int:
        folded = [name.casefold() for name in self.names]
        if named is not None:
            if named.casefold() not in folded:
                raise FoldwiseError(f'--positive "{named}" is not a class. Choose {" or ".join(self.names)}.')
            return folded.index(named.casefold())
        bare = (FOLDER_NUMBER.sub("", it) for it in folded)
        leanings = [next((way for name, way in LEANINGS if name.fullmatch(it)), 0) for it in bare]
        first, second = map(RANK.fullmatch, folded)
        if leanings[0] != leanings[1]:
            return int(np.argmax(leanings))
        if first and second and first[1] == second[1]:
            lower, higher = ((ROMAN.get(it[2]) or float(it[2]), it[3]) for it in (first, second))
            return int(lower < higher)
        return int(np.bincount(truth, minlength=2).argmin())

    def fit_rule(self, held_out: HeldOut, policy: Policy) -> Decisions:
        return fit_class_rule(held_out, self.names, policy)

    def load_rule(self, stored: dict[str, Any]) -> Rule:
        return ClassRule.from_json(stored)

    def in_clinic(self, rule: Rule, asked: DecisionOptions) -> Rule:
        own = cast(ClassRule, rule)
        named = asked.positive or (None if own.policy.positive is None else self.names[own.policy.positive])
        policy = self.policy(DecisionOptions(prevalence=asked.prevalence, positive=named), np.empty(0))
        if own.threshold is not None and policy.positive != own.policy.positive:
            raise FoldwiseError(
                f'--positive: the model\'s threshold was set to find the class other than "{named}". Leave it out.'
            )
        return replace(own, policy=replace(policy, sensitivity=own.policy.sensitivity))

    def measure(self, tested: Predictions, weights: Floats) -> dict[str, Floats]:
        labels, probabilities, each = tested.truth, tested.probabilities, []
        for code in range(len(self.names)):
            # No model can find a class that it never saw, and that says nothing of the kept one.
            own = labels == code
            fair = weights if tested.learnt[own].all() else weights * (tested.learnt | ~own)
            found = rates(own, tested.predicted == code, fair)
            found["auc"] = auc_within(tested.folds, own, tested.scores[:, code], fair)
            never = own.any() and not tested.learnt[own].any()
            each.append({name: it + np.nan if never else it for name, it in found.items()})
        sensitivities = np.column_stack([it["sensitivity"] for it in each])
        present = np.isfinite(sensitivities).sum(axis=1)
        # With two classes the Brier score is that of one of them, as in scikit-learn.
        squared_error = np.square(probabilities - np.eye(len(each))[labels]).sum(axis=1) / (1 + (len(each) == 2))
        surprise = -np.log(np.maximum(probabilities[np.arange(len(labels)), labels], np.finfo(np.float64).eps))
        gaps = np.abs(weights @ calibration_gaps(probabilities, labels)).sum(axis=1)
        return {
            "auc": mean_of_defined([it["auc"] for it in each]),
            "accuracy": mean(labels == tested.predicted, weights),
            "balanced_accuracy": ratio(np.nansum(sensitivities, axis=1), present * (present > 1)),
            "log_loss": mean(surprise, weights),
            "brier": mean(squared_error, weights),
            "calibration_error": ratio(gaps, weights.sum(axis=1)),
        } | {f"{name}/{code}": values for code, it in enumerate(each) for name, values in it.items()}

    def scale(self, metric: str, tested: Predictions) -> Scale:
        name, _, code = metric.partition("/")
        labels, units = tested.truth, tested.units
        if name == "calibration_error":
            return Gap(lambda: chance_gap(calibration_gaps(tested.probabilities, labels), units))
        if name in ("log_loss", "brier"):
            return Loss(np.inf if name == "log_loss" else 1 if len(self.names) == 2 else 2)
        if code:
            return rate_scale(name, labels == int(code), tested.predicted == int(code), tested)
        if name == "accuracy":
            return Share.among(np.ones(len(labels), dtype=bool), units)
        parts = [rate_scale(name, labels == it, labels == it, tested) for it in np.unique(labels[tested.learnt])]
        return Share.of_mean(parts, 1 if name == "auc" and len(parts) == 2 else None)

    def questions(self, tested: Predictions, positive: int | None = None) -> list[Question]:
        def about(code: int) -> Question:
            own, margins = tested.truth == code, np.full(len(tested), np.nan)
            if len(self.names) == 2 and tested.margins.size:
                margins = tested.margins[:, code] - tested.margins[:, 1 - code]
            answers = tested.predicted == code, tested.scores[:, code], tested.probabilities[:, code], margins
            return Question.of(self.names[code], code, tested, tested.learnt | ~own, own, *answers)

        return list(map(about, range(len(self.names)) if positive is None else [positive]))

    def vote(self, mean: Predictions, votes: Floats) -> Array:
        return np.where(votes == votes.max(axis=1, keepdims=True), mean.margins, -np.inf).argmax(axis=1)

    def errors(self, tested: Predictions) -> Floats:
        return (tested.predicted != tested.truth) * (2 - tested.probabilities[np.arange(len(tested)), tested.truth])

    def doubts(self, tested: Predictions) -> Doubts:
        labels, each = tested.truth, np.arange(len(tested))
        units = np.array([len(np.unique(tested.units[labels == it])) for it in range(len(self.names))])
        checked = (units >= FEWEST_UNITS_TO_DOUBT)[labels] & ((units >= FEWEST_UNITS_TO_DOUBT).sum() > 1)
        others = np.where(np.eye(len(units), dtype=bool)[labels], -np.inf, tested.scores)
        rival = others.argmax(axis=1)
        margin = others[each, rival] - tested.scores[each, labels]
        # The rival must win clearly with and without the class shares, or a rare class is doubted for being rare.
        shares = np.bincount(labels, minlength=len(units)).clip(min=1)
        needed_odds = ODDS_TO_DOUBT * np.maximum(1, shares[rival] / shares[labels])
        clear = tested.probabilities[each, rival] > needed_odds * tested.probabilities[each, labels]
        beaten = checked & (margin > 0)
        return Doubts(np.where(checked, margin, np.nan), beaten & clear, np.where(beaten, rival, labels))

    def worded(self, rule: Rule, answers: Predictions) -> Iterator[WordedAnswer]:
        return worded(self.names, rule, answers)

    def _why(self, name: str, likeliest: str, policy: Policy) -> str:
        if policy.sensitivity is None or policy.positive is None:
            return tr(
                'Why "{name}", when "{likeliest}" is more likely? The model answers with the class that is furthest '
                "above its usual share, so that rare classes are not missed. It is a reason to look closer.",
                name=name,
                likeliest=likeliest,
            )
        return tr(
            'Why "{name}", when "{likeliest}" is more likely? The model was set to find {wanted:g} % of '
            '"{positive}" cases.',
            name=name,
            likeliest=likeliest,
            wanted=100 * policy.sensitivity,
            positive=self.names[policy.positive],
        )

    def guide(self, rule: Rule) -> str:
        if rule.policy.prevalence is None or rule.policy.positive is None:
            return super().guide(rule)
        return tr(
            'Probabilities are restated for a clinic where {percent:g}% are "{positive}".',
            percent=100 * rule.policy.prevalence,
            positive=self.names[rule.policy.positive],
        )

    def evidence(self, answers: Predictions) -> list[dict[int, float]]:
        return [{int(code): 1.0} for code in answers.predicted]

    def showcase(self, tested: Predictions) -> list[tuple[str, int, float, Ints]]:
        right = tested.predicted == tested.truth
        return [
            (name, code, 1, surest(right & (tested.truth == code), tested.scores[:, code]))
            for code, name in enumerate(self.names)
        ]


def rate_scale(metric: str, positive: Flags, called: Flags, tested: Predictions) -> Share:
    """For a metric of one class against the rest."""
    if metric == "auc":
        return Share.of_auc(positive, tested.units, tested.folds)
    return Share.among({"specificity": ~positive, "precision": called}.get(metric, positive), tested.units)
