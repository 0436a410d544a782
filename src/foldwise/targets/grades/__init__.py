"""One of several ordered grades. The model learns one score that rises with the grade."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from foldwise.arrays import Array, Floats, Ints
from foldwise.names import MISSING, relabelling, spelling_key
from foldwise.options.data import DataOptions
from foldwise.stats.calibration import fit_cumulative
from foldwise.stats.intervals import Correlation, Loss, Scale, Share, effective_units
from foldwise.stats.metrics import auc_within, mean, quadratic_kappa, rates
from foldwise.stats.regression import Coefficients, logistic_regression
from foldwise.stats.thresholds import conformal_thresholds
from foldwise.targets.classes import ACCURACY, rate_scale
from foldwise.targets.classes.rule import UNCALIBRATED
from foldwise.targets.contract import Decisions, Doubts, HeldOut, Metric, Rule, surest
from foldwise.targets.grades.parsing import grades_in_order
from foldwise.targets.grades.rule import GradeRule
from foldwise.targets.grades.sentences import why_this_grade, worded
from foldwise.targets.named import OneOf
from foldwise.targets.parsing import DemoLabels, LabelTable, Parsed
from foldwise.targets.policy import Policy
from foldwise.targets.predictions import Predictions
from foldwise.targets.question import AT_LEAST, Question
from foldwise.targets.wording import WordedAnswer
from foldwise.words import later

NEVER = 1e9  # a cut point that no score passes
UNLIKELY = 0.02  # the chance of a grade as far out as the label, below which it is doubted


@dataclass(frozen=True)
class Grades(OneOf):
    kind = "grades"
    noun = later("grade")
    link = "identity"
    metrics: ClassVar = {
        "kappa": Metric(
            later("quadratic kappa"), later("Agreement beyond chance, where a far miss costs more."), chance=0
        ),
        "mae": Metric(later("mean error"), later("How many grades a prediction is off, on average."), False),
        "accuracy": ACCURACY,
        "within_one": Metric(later("share within one grade"), later("The share that is right, or off by one grade.")),
    }
    headline = ("kappa", "mae", "accuracy", "within_one")
    main = leaks_into = "kappa"
    works = ("ordinal", "kappa")
    regression = later("proportional odds regression, fitted by estimating equations")
    is_ordered = True
    coefficient = later("quadratic kappa")
    flags = ("grades",)
    demo = DemoLabels(lambda ragged, *_: {"label": str(min(int(4 * ragged), 3))})
    purpose = later("The model gives each {sample} one of these grades, with probabilities: {names}.")
    mistake = later("Given another grade")
    method = later(
        "The model predicted the rank of the grade. Cutoffs on this score preserved the distribution of grades in the "
        "training data, and a cumulative logit model gave probabilities. Agreement was measured by weighted κ."
    )

    @classmethod
    def unknown_labels(cls, table: LabelTable) -> set[str]:
        """A cell such as "NA" has no place on a scale, unless the user gave it one."""
        return MISSING - set(map(spelling_key, (*table.options.grades, *table.known_names)))

    @classmethod
    def name_categories(cls, present: set[str], options: DataOptions, known: tuple[str, ...]) -> Parsed:
        order = known or grades_in_order(present, options.grades, relabelling(options.relabel))
        return Parsed(names=(*order, *sorted(present - set(order))))

    def overview(self, labels: Sequence[str]) -> str:
        return f"grades, in the order {', '.join(self.names)}"

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("grade",)

    def design(self, truth: Array) -> tuple[Floats, Floats]:
        return ((truth - truth.mean()) / (truth.std() or 1))[:, None], np.ones(len(truth))

    def fit_rule(self, held_out: HeldOut, policy: Policy) -> Decisions:
        scores, grades, count = held_out.scores, held_out.truth, len(self.names)
        slope, offsets = fit_cumulative(scores[:, 0], grades, np.bincount(held_out.all_truth, minlength=count))
        below = np.mean(held_out.all_truth[:, None] <= np.arange(count - 1), axis=0)
        # Rounding a shrunken score would never reach the outer grades, so each grade keeps its share instead.
        spread = scores if len(np.unique(grades)) > 1 else self.design(held_out.all_truth)[0]
        cuts = np.select([below == 0, below == 1], [-NEVER, NEVER], np.quantile(spread, below))
        probabilities = GradeRule(slope, offsets, cuts, np.zeros(count)).probabilities(scores)
        rule = GradeRule(slope, offsets, cuts, conformal_thresholds(probabilities, grades, held_out.units))
        return Decisions(rule, () if spread is scores else (UNCALIBRATED,))

    def load_rule(self, stored: dict[str, Any]) -> Rule:
        return GradeRule(stored["slope"], *(np.array(stored[it]) for it in ("offsets", "cuts", "candidate_thresholds")))

    def measure(self, tested: Predictions, weights: Floats) -> dict[str, Floats]:
        grades, off = tested.truth, np.abs(tested.predicted - tested.truth)
        found = {
            "kappa": quadratic_kappa(grades, tested.predicted, weights) + (0 if self.varies(grades) else np.nan),
            "mae": mean(off, weights),
            "accuracy": mean(off == 0, weights),
            "within_one": mean(off <= 1, weights),
        }
        for code in range(len(self.names)):
            each = rates(grades == code, tested.predicted == code, weights)
            each["auc_at_least"] = auc_within(tested.folds, grades >= code, tested.scores[:, 0], weights)
            found |= {f"{name}/{code}": it for name, it in each.items()}
        return found

    def scale(self, metric: str, tested: Predictions) -> Scale:
        name, _, code = metric.partition("/")
        step = 1 / effective_units(tested.units)
        if name == "kappa":
            return Correlation(step / (2 * tested.truth.var()))
        if name == "mae":
            return Loss(len(self.names) - 1, step)
        if name == "auc_at_least":
            return Share.of_auc(tested.truth >= int(code), tested.units, tested.folds)
        if code:
            return rate_scale(name, tested.truth == int(code), tested.predicted == int(code), tested)
        return Share.among(np.ones(len(tested), dtype=bool), tested.units)

    def questions(self, tested: Predictions, positive: int | None = None) -> list[Question]:
        def about(code: int) -> Question:
            answers = tested.predicted >= code, tested.scores[:, 0], tested.probabilities[:, code:].sum(axis=1)
            name, known = AT_LEAST + self.names[code], np.ones(len(tested), dtype=bool)
            return Question.of(name, code, tested, known, tested.truth >= code, *answers, tested.margins[:, code - 1])

        return list(map(about, range(1, len(self.names))))

    def regress(self, terms: Floats, truth: Array, units: Ints, output: int) -> Coefficients:
        return logistic_regression(terms, truth[:, None] >= np.unique(truth), units)

    def vote(self, mean: Predictions, votes: Floats) -> Array:
        return (mean.margins > 0).sum(axis=1)

    def errors(self, tested: Predictions) -> Floats:
        return np.abs(tested.predicted - tested.truth) * (2 - self._tail(tested))

    def doubts(self, tested: Predictions) -> Doubts:
        tail, far = self._tail(tested), np.abs(tested.predicted - tested.truth) >= min(2, len(self.names) - 1)
        return Doubts(-np.log(np.maximum(tail, 1e-12)), far & (tail < UNLIKELY), tested.predicted)

    def _tail(self, tested: Predictions) -> Floats:
        """The chance of the labelled grade or one further from the prediction."""
        grades, label = np.arange(len(self.names)), tested.truth[:, None]
        beyond = (grades - label) * np.sign(label - tested.predicted[:, None]) >= 0
        return (tested.probabilities * beyond).sum(axis=1)

    def score_columns(self, tested: Predictions) -> dict[str, Array]:
        # How far inside each grade's cut points the score lies, so the predicted grade's is the largest.
        ends = np.full((len(tested), 1), NEVER)
        inside = np.minimum(np.hstack([ends, tested.margins]), np.hstack([-tested.margins, ends]))
        return {f"score_{name}": it for name, it in zip(self.names, inside.T, strict=True)} | {
            "score": tested.scores[:, 0]
        }

    def worded(self, rule: Rule, answers: Predictions) -> Iterator[WordedAnswer]:
        return worded(self.names, rule, answers)

    def _why(self, name: str, likeliest: str, policy: Policy) -> str:
        return why_this_grade(name, likeliest)

    def evidence(self, answers: Predictions) -> list[dict[int, float]]:
        return [{0: 1.0 if grade else -1.0} for grade in answers.predicted]

    def showcase(self, tested: Predictions) -> list[tuple[str, int, float, Ints]]:
        right = tested.predicted == tested.truth
        return [
            (name, 0, 1 if code else -1, surest(right & (tested.truth == code), tested.probabilities[:, code]))
            for code, name in enumerate(self.names)
        ]
