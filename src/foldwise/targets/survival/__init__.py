"""The time to an event, with censoring. The truth is the time, and 1 if the event came then or 0 if follow-up ended."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Flags, Floats, Ints, Working
from foldwise.display.blocks import Table
from foldwise.display.lines import Line
from foldwise.display.plots import Plot
from foldwise.names import listed, quoted
from foldwise.stats.intervals import Draws, Estimate, Loss, Scale, Share, effective_units
from foldwise.stats.metrics import ratio
from foldwise.stats.regression import Coefficients, fit_likelihood
from foldwise.targets.contract import (
    Decisions,
    HeldOut,
    Metric,
    Particulars,
    Ranking,
    Rule,
    Target,
    numbers_in,
    surest,
)
from foldwise.targets.parsing import DemoLabels, Guess, LabelTable, Parsed
from foldwise.targets.policy import Policy
from foldwise.targets.predictions import Predictions
from foldwise.targets.survival import parsing, sentences
from foldwise.targets.survival.appraisal import prognosis
from foldwise.targets.survival.estimators import Outcomes, at_horizon, concordance, partial_likelihood, roc_at
from foldwise.targets.survival.figures import survival_plots, survival_tables
from foldwise.targets.survival.rule import SurvivalRule, answers_of, calibrated, fit_survival_rule
from foldwise.targets.wording import WordedAnswer
from foldwise.words import later, tr

EVENT, CENSORED = later("event"), later("censored")
LEAST_CURVATURE = 1e-3  # of one who was censored before any event, and so says nothing


def _followed_up(ragged: float, mottled: float, random: np.random.Generator) -> dict[str, str]:
    death, end = random.exponential(1500 * np.exp(4 * (0.5 - ragged))), random.uniform(400, 2600)
    return {"died": str(int(death <= end)), "days": f"{np.ceil(min(death, end)):.0f}"}


@dataclass(frozen=True)
class Survival(Target):
    horizons: tuple[float, ...] = ()
    time: tuple[str, ...] = ()  # the columns that it was read from
    unit: str = ""  # where the table showed it

    kind = "survival"
    noun = later("outcome")
    link = "identity"
    main = leaks_into = "c_index"
    ranked_within_folds = later("C and AUC were computed within each fold and averaged; other metrics were pooled.")
    needs_rivals = True
    answer_column = "risk_group"
    number_columns = ("risk", "time", "survival_")
    form = sentences.OutcomeForm
    flags = ("time", "horizons")
    demo = DemoLabels(_followed_up, options={"label": "died", "time": ("days",)}, has_wrong_labels=False)
    purpose = later(
        'For each {sample}, the model gives the risk of the event recorded in "{names}", a risk group, and the chance '
        "of staying free of the event up to each horizon."
    )
    never_doubted = later("an outcome that surprises the model is no sign of a wrong record")
    mistake = later("In the low-risk group, yet had the event")
    method = later(
        "Ridge regressions on pooled features or on tabular variables maximised Cox's penalised partial likelihood; "
        "any other component was fitted to the martingale residuals of the null model. A Cox model on held-out "
        "training scores gave the scale of the risk and Breslow's baseline at each horizon, and their median divided "
        "the risk groups."
    )
    without_a_model = later("Kaplan–Meier estimates")
    effect, regression = later("hazard ratio"), later("Cox regression")
    works = (sentences.COX,)

    @property
    def metrics(self) -> dict[str, Metric]:  # type: ignore[override]
        pairs = later("Of two patients, the chance that the one whose event came first had the higher risk.")
        found = {
            "c_index": Metric(later("Harrell's C"), pairs, chance=0.5),
            "uno_c": Metric(
                later("Uno's C"), later("The same up to the last horizon, corrected for censoring."), chance=0.5
            ),
        }
        by_then = later("The chance that a patient with the event by then had a higher risk than one without.")
        squared = later("The squared error of the probabilities; lower is better.")
        for it in self.horizons:
            found[f"auc_{it:g}"] = Metric(later("AUC at {time}", time=self.spoken(it)), by_then, chance=0.5)
            found[f"brier_{it:g}"] = Metric(later("Brier score at {time}", time=self.spoken(it)), squared, False)
        return found

    @property
    def headline(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("c_index", *(f"auc_{it:g}" for it in self.horizons[:3]))

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("risk",)

    def asks_the_same(self, other: Target) -> bool:
        return isinstance(other, Survival) and (self.names, self.horizons) == (other.names, other.horizons)

    def spoken(self, time: float) -> str:
        number = f"{time:,.0f}" if time >= 100 else f"{time:.3g}"
        unit = next((it for it in parsing.UNITS if it == self.unit), None)
        if number == "1" and unit:
            unit = parsing.ONE_OF[unit]
        return later("{number} {unit}", number=number, unit=unit) if unit else number

    @classmethod
    def recognise(cls, table: LabelTable) -> Guess | None:
        return parsing.recognise(table)

    @classmethod
    def parse(cls, table: LabelTable) -> Parsed:
        return parsing.parse(table)

    def counted_under(self, label: str) -> list[str]:
        return [CENSORED if label.endswith("+") else EVENT]

    def overview(self, labels: Sequence[str]) -> str:
        horizons, events = ", ".join(map(self.spoken, self.horizons)), self.encode(labels)[:, 1].sum()
        columns = f"the time to the event in {quoted(self.names[0])}, from {listed(self.time)}"
        return f"{columns}: {events:,.0f} events; horizons {horizons}"

    def encode(self, labels: Sequence[str]) -> Floats:
        return np.array([(float(it.rstrip("+")), not it.endswith("+")) for it in labels]).reshape(-1, 2)

    def spell(self, truth: Array) -> Array:
        groups = list(sentences.GROUPS)
        return np.array(
            [groups[int(it)] if np.isnan(time) else parsing.as_label(time, it) for time, it in truth], dtype=object
        )

    def say(self, truth: Array) -> list[str]:
        def said(time: float, event: float) -> str:
            if np.isnan(time):
                return tr(sentences.GROUPS["high" if event else "low"])
            return tr("event at {time}" if event else "censored at {time}", time=self.spoken(time))

        return [said(*it) for it in truth.tolist()]

    def strata(self, truth: Array) -> tuple[Ints, tuple[str, ...]]:
        if len(truth) and truth[:, 1].all():
            return (truth[:, 0] > np.median(truth[:, 0])).astype(np.int64), (tr("early event"), tr("late event"))
        return truth[:, 1].astype(np.int64), (tr(CENSORED), tr(EVENT))

    def balanced_on(self, truth: Array) -> Floats:
        """The times of the events, and of the follow-up."""
        time, event = truth.T
        return np.column_stack([(time - time[it].mean()) * it for it in (event == 1, event == 0) if it.any()])

    def members(self, truth: Array) -> dict[str, Flags]:
        return {tr(EVENT): truth[:, 1] == 1, tr(CENSORED): truth[:, 1] == 0}

    def amounts(self, truth: Array) -> dict[str, Floats]:
        unit = next((it for it in parsing.UNITS if it == self.unit), None)
        return {later("Observation time ({unit})", unit=unit) if unit else later("Observation time"): truth[:, 0]}

    def describe(self, truth: Array) -> str:
        return tr("with times to an event ({counts})", counts=self.aggregate(truth))

    def aggregate(self, truth: Array) -> str:
        events = int(truth[:, 1].sum())
        told = {"name": self.names[0], "events": events, "censored": len(truth) - events}
        return tr('{events:,} with the event recorded in "{name}", {censored:,} censored', **told)

    def varies(self, truth: Array) -> bool:
        time, event = truth.T
        return bool(
            event.any() and ((time > time[event == 1].min()) | ((time == time[event == 1].min()) & (event == 0))).any()
        )

    def design(self, truth: Array) -> tuple[Floats, Floats]:
        """Martingale residuals, which are the gradient of the partial likelihood where all risks are equal."""
        residuals, known = truth[:, 1] - 0.5, np.isfinite(truth[:, 0])  # an answer has no time
        if known.any():
            residuals[known] = truth[known, 1] - Outcomes.of(truth[known]).expected(np.zeros(known.sum()))
        return (residuals / (residuals.std() or 1))[:, None], np.ones(len(truth))

    def newton_step(self, truth: Array) -> Working:
        return partial(_working_response, Outcomes.of(truth))

    def loss(self, scores: Floats, truth: Array) -> float:
        """Scores that point the wrong way are worse than none, lest a tie favour them."""
        fitted = calibrated(scores[:, 0], truth)
        return (
            -fitted.likelihood if fitted.slope > 0 else -calibrated(0 * scores[:, 0], truth).likelihood - fitted.slope
        )

    def blend(self, scores: Floats, truth: Array) -> Floats:
        """Cox's likelihood leaves each head's level free."""
        return super().blend(scores - scores.mean(axis=1, keepdims=True), truth)

    def fit_rule(self, held_out: HeldOut, policy: Policy) -> Decisions:
        return fit_survival_rule(held_out, self.horizons)

    def load_rule(self, stored: dict[str, Any]) -> Rule:
        return SurvivalRule(**stored)

    def measure(self, tested: Predictions, weights: Floats) -> dict[str, Floats]:
        outcomes, risks = Outcomes.of(tested.truth), tested.margins[:, 0]
        followed = outcomes.followed(weights)
        corrected = np.nan_to_num(ratio(weights * (outcomes.time < self.horizons[-1]), followed[:, outcomes.step] ** 2))
        harrell, uno = concordance(outcomes, risks, tested.folds, weights, [weights, corrected])
        found = {"c_index": harrell, "uno_c": uno}
        for time, stated in zip(self.horizons, tested.probabilities.T, strict=True):
            both = at_horizon(outcomes, time, followed, risks, stated, tested.folds, weights)
            found[f"auc_{time:g}"], found[f"brier_{time:g}"] = both
        return found

    def scale(self, metric: str, tested: Predictions) -> Scale:
        (time, event), (name, _, end) = tested.truth.T, metric.partition("_")
        if name == "brier":
            return Loss(1, 0.5 / effective_units(tested.units))
        if name == "auc":
            known = (time > float(end)) | (event == 1)
            return Share.of_auc(time[known] <= float(end), tested.units[known], tested.folds[known])
        counted = (event == 1) & (time < (self.horizons[-1] if name == "uno" else np.inf))
        # Where few have the event, C varies by chance as the mean rank of those few does.
        share = Share.among(counted, tested.units)
        return Share(lambda it: share.variance(it) / 3, share.per_unit)

    def appraise(self, tested: Predictions, metrics: dict[str, Estimate], draws: Draws) -> Particulars:
        return {"prognosis": prognosis(tested, self.horizons, draws)}

    def ranking(self, tested: Predictions, weights: Floats) -> tuple[str, Ranking]:
        (measured,) = concordance(Outcomes.of(tested.truth), tested.scores[:, 0], tested.folds, weights, [weights])
        return "c_index", (measured, partial(self.scale, "c_index", tested))

    def vote(self, mean: Predictions, votes: Floats) -> Array:
        return answers_of(mean.margins, mean.probabilities).predicted

    def errors(self, tested: Predictions) -> Floats:
        return (tested.truth[:, 1] == 1) * (tested.margins[:, 0] <= 0) * (1 + np.abs(tested.margins[:, 0]))

    def _survival_columns(self) -> list[str]:
        return [f"survival_{it:g}" for it in self.horizons]

    def columns(self, answers: Predictions) -> dict[str, Array]:
        survival = dict(zip(self._survival_columns(), answers.probabilities.T, strict=True))
        return {"risk": answers.margins[:, 0], **survival, "risk_group": self.spell(answers.predicted)}

    def score_columns(self, tested: Predictions) -> dict[str, Array]:
        """The label is two columns here, as any package for survival takes it."""
        return {"label": tested.truth[:, 1].astype(np.int64), "time": tested.truth[:, 0]}

    def read_columns(self, table: pd.DataFrame) -> tuple[Predictions, Array]:
        answers = answers_of(numbers_in(table, "risk"), numbers_in(table, *self._survival_columns()))
        return answers, numbers_in(table, "time", "label")

    def roc(self, tested: Predictions) -> tuple[str, Floats] | None:
        """At the middle horizon, or else the nearest that has both outcomes."""
        outcomes, middle = Outcomes.of(tested.truth), self.horizons[(len(self.horizons) - 1) // 2]
        nearest = sorted(self.horizons, key=lambda it: abs(it - middle))
        each = ((f"auc_{it:g}", roc_at(outcomes, it, tested.margins[:, 0], tested.folds)) for it in nearest)
        return next((it for it in each if np.isfinite(it[1]).all()), None)

    def regress(self, terms: Floats, truth: Array, units: Ints, output: int) -> Coefficients:
        return fit_likelihood(partial(partial_likelihood, Outcomes.of(truth)), terms, units)

    def plots(self, tested: Predictions, particulars: Particulars) -> list[Plot]:
        return survival_plots(tested, particulars["prognosis"], self.unit, lambda it: tr(self.spoken(it)))

    def tables(self, particulars: Particulars) -> list[Table]:
        return survival_tables(particulars["prognosis"], lambda it: tr(self.spoken(it)))

    def results(self, tested: Predictions, particulars: Particulars) -> Iterator[str]:
        return sentences.results(particulars["prognosis"], self.spoken)

    def limitations(self, particulars: Particulars) -> Iterator[str]:
        return sentences.limitations(particulars["prognosis"], self.spoken)

    def remarks(self, tested: Predictions, particulars: Particulars) -> Iterator[Line]:
        return sentences.remarks(particulars["prognosis"], self.spoken)

    def statistics(self, particulars: Particulars) -> Iterator[str]:
        return sentences.statistics(list(map(self.spoken, self.horizons)))

    def worded(self, rule: Rule, answers: Predictions) -> Iterator[WordedAnswer]:
        return sentences.worded(answers, list(map(self.spoken, self.horizons)))

    def guide(self, rule: Rule) -> str:
        return tr(
            "A chance holds for patients like those that the model learnt from, and treated as they were. High risk "
            "means above the median of those patients."
        )

    def evidence(self, answers: Predictions) -> list[dict[int, float]]:
        return [{0: 1.0 if it > 0 else -1.0} for it in answers.margins[:, 0]]

    def showcase(self, tested: Predictions) -> list[tuple[str, int, float, Ints]]:
        risks, right = tested.margins[:, 0], tested.predicted[:, 1] == tested.truth[:, 1]
        signs = zip(sentences.GROUPS.values(), (-1, 1), strict=True)
        return [(tr(name), 0, it, surest(right & (it * risks > 0), it * risks)) for name, it in signs]


def _working_response(outcomes: Outcomes, scores: Floats) -> tuple[Floats, Floats]:
    expected = outcomes.expected(scores[:, 0])
    curvature = np.maximum(expected, LEAST_CURVATURE)
    return scores + ((outcomes.event - expected) / curvature)[:, None], curvature
