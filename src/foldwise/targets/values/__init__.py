"""A measurement."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Floats, Ints
from foldwise.display.plots import Plot
from foldwise.display.references import cite
from foldwise.names import quoted
from foldwise.stats.intervals import Draws, Estimate, Explained, Loss, Scale, Share, Signed, difference
from foldwise.stats.metrics import mean, mean_of_defined, ratio
from foldwise.stats.regression import Coefficients, linear_regression
from foldwise.stats.reliability import of_values
from foldwise.stats.thresholds import conformal_floor
from foldwise.targets.contract import (
    Decisions,
    Doubts,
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
from foldwise.targets.question import Question
from foldwise.targets.values import parsing
from foldwise.targets.values.figures import agreement_sentence, value_plots
from foldwise.targets.values.rule import ValueRule
from foldwise.targets.values.sentences import Measurement, worded
from foldwise.targets.wording import WordedAnswer
from foldwise.words import figure, later, tr

MOST_BANDS, SAMPLES_PER_BAND = 5, 10
DEVIATIONS_TO_DOUBT = 4
ROUGH = later("Too few groups could be held out of training to calibrate on, so the prediction intervals are rough.")


@dataclass(frozen=True)
class Values(Target):
    kind = "values"
    noun = later("range")
    link = "identity"
    is_amount = True
    metrics: ClassVar = {
        "mae": Metric(later("mean error"), later("How far a prediction is off, on average."), False),
        "rmse": Metric(later("RMSE"), later("The root of the mean squared error; large misses cost most."), False),
        "r2": Metric(later("R²"), later("The share of the variance that is explained."), chance=0),
        "mae_guessing": Metric(
            later("mean error of guessing"), later("Of always answering the training part's mean."), False
        ),
        "rmse_guessing": Metric(later("RMSE of guessing"), later("Of the same guess."), False),
        "bias": Metric(later("bias"), later("The mean of predicted less measured."), False),
        "coverage": Metric(
            later("coverage"), later("How often the 90 % prediction interval holds the measured value.")
        ),
    }
    headline = ("mae", "rmse", "r2")
    baselines: ClassVar = {"mae": "mae_guessing", "rmse": "rmse_guessing"}
    main = leaks_into = "r2"
    works = ("conformal",)
    effect, regression = later("coefficient"), later("linear regression")
    contrasted = ("mae", "bias")
    number_columns = ("label", "predicted", "guess", "suggested")
    has_readers = True
    form = Measurement
    demo = DemoLabels(lambda ragged, *_: {"label": f"{100 * ragged:.1f}"})
    purpose = later("For each {sample}, the model estimates {names}, with a 90 % prediction interval.")
    mistake = later("Outside their 90 % prediction interval")
    method = later(
        "The model predicted the standardised value, and was calibrated linearly. The 90% prediction intervals were "
        "conformal intervals from held-out errors."
    )

    @classmethod
    def recognise(cls, table: LabelTable) -> Guess | None:
        return parsing.recognise(table)

    @classmethod
    def parse(cls, table: LabelTable) -> Parsed:
        return parsing.parse(table)

    def overview(self, labels: Sequence[str]) -> str:
        values = self.encode(labels)
        return f"a measurement, {quoted(self.names[0])}, from {values.min():g} to {values.max():g}"

    def asks_the_same(self, other: Target) -> bool:
        """Whatever its column was called."""
        return isinstance(other, Values)

    def encode(self, labels: Sequence[str]) -> Floats:
        return np.array(labels, dtype=np.float64)

    def spell(self, truth: Array) -> Array:
        return truth

    def say(self, truth: Array) -> list[str]:
        return list(map(figure, truth))

    def strata(self, truth: Array) -> tuple[Ints, tuple[str, ...]]:
        count = int(np.clip(len(truth) // SAMPLES_PER_BAND, 2, MOST_BANDS))
        tops = np.quantile(truth, np.arange(1, count) / count, method="lower")
        # Where most samples share the highest value, the rest still get a band.
        tops = np.minimum(tops, np.unique(truth)[-2:][0])
        codes = np.unique(np.searchsorted(tops, truth), return_inverse=True)[1]

        def name(code: int) -> str:
            """Never by the lowest or the highest value of all, which is one patient's."""
            low, high = map(figure, np.quantile(truth[codes == code], [0, 1]))
            if low == high:
                return low
            if code in (0, codes.max()):
                return f"≥{low}" if code else f"≤{high}"
            return tr("{low} to {high}", low=low, high=high)

        return codes, tuple(map(name, range(codes.max() + 1)))

    def describe(self, truth: Array) -> str:
        low, middle, high = map(figure, np.quantile(truth, [0, 0.5, 1]))
        return tr(
            'with values of "{name}" from {low} to {high} (median {median})',
            name=self.names[0],
            low=low,
            high=high,
            median=middle,
        )

    def aggregate(self, truth: Array) -> str:
        low, middle, high = map(figure, np.quantile(truth, [0.25, 0.5, 0.75]))
        return tr(
            'median "{name}" {median}, IQR {low} to {high}', name=self.names[0], median=middle, low=low, high=high
        )

    def balanced_on(self, truth: Array) -> Floats:
        return truth[:, None]

    def design(self, truth: Array) -> tuple[Floats, Floats]:
        return ((truth - truth.mean()) / (truth.std() or 1))[:, None], np.ones(len(truth))

    def fit_rule(self, held_out: HeldOut, policy: Policy) -> Decisions:
        usual, spread = float(held_out.all_truth.mean()), float(held_out.all_truth.std())
        # One more sample on each side, on the line that training aimed at, keeps a handful from setting a wild one.
        scores, values = np.r_[held_out.scores[:, 0], -1, 1], np.r_[held_out.truth, usual - spread, usual + spread]
        slope = max(float(np.polyfit(scores, values, 1)[0]), 0)
        offset = float(values.mean() - slope * scores.mean())
        errors = np.abs(slope * scores + offset - values)[:-2]
        floor = conformal_floor(-errors, held_out.units)
        half_width = max(float(errors.max(initial=0)), 2 * spread) if floor is None else -floor
        return Decisions(ValueRule(slope, offset, half_width, usual), (ROUGH,) * (floor is None))

    def load_rule(self, stored: dict[str, Any]) -> Rule:
        return ValueRule(**stored)

    def measure(self, tested: Predictions, weights: Floats) -> dict[str, Floats]:
        off, centred = tested.predicted - tested.truth, tested.truth - tested.truth[0]
        guess_off, squared = off - tested.margins[:, 0], mean(off**2, weights)
        variance = mean(centred**2, weights) - mean(centred, weights) ** 2
        return {
            "mae": mean(np.abs(off), weights),
            "rmse": np.sqrt(squared),
            "r2": 1 - ratio(squared, variance * (variance > 1e-12 * centred.var())),
            "mae_guessing": mean(np.abs(guess_off), weights),
            "rmse_guessing": np.sqrt(mean(guess_off**2, weights)),
            "bias": mean(off, weights),
            "coverage": mean(self.errors(tested) == 0, weights),
        }

    def scale(self, metric: str, tested: Predictions) -> Scale:
        if metric == "coverage":
            return Share.among(np.ones(len(tested), dtype=bool), tested.units)
        if metric == "r2":
            return Explained()
        return Signed() if metric == "bias" else Loss()

    def appraise(self, tested: Predictions, metrics: dict[str, Estimate], draws: Draws) -> Particulars:
        fitted, exact = of_values(tested.truth, tested.predicted, draws), Estimate(0, 0, 0)
        return {"calibration": replace(fitted, intercept=difference(exact, metrics["bias"], 0))}

    def ranking(self, tested: Predictions, weights: Floats) -> tuple[str, Ranking]:
        return "r2", (_explained(tested, weights), partial(Explained, 1))

    def vote(self, mean: Predictions, votes: Floats) -> Array:
        return votes

    def errors(self, tested: Predictions) -> Floats:
        low, high = tested.candidates.T
        return np.maximum(np.maximum(low - tested.truth, tested.truth - high), 0)

    def doubts(self, tested: Predictions) -> Doubts:
        off = np.abs(tested.predicted - tested.truth)
        # A normal's deviation, from a quantile that a few wrong labels do not move.
        deviations = off / max(np.quantile(off, 0.8) / 1.282, 1e-12)
        return Doubts(deviations, deviations > DEVIATIONS_TO_DOUBT, tested.predicted)

    def columns(self, answers: Predictions) -> dict[str, Array]:
        return {"predicted": answers.predicted, "low": answers.candidates[:, 0], "high": answers.candidates[:, 1]}

    def score_columns(self, tested: Predictions) -> dict[str, Array]:
        return {"guess": tested.predicted - tested.margins[:, 0]}

    def read_columns(self, table: pd.DataFrame) -> tuple[Predictions, Array]:
        scores, bounds = numbers_in(table, "predicted"), numbers_in(table, "low", "high")
        answers = Predictions(scores, scores[:, 0], scores[:, :0], bounds, scores - numbers_in(table, "guess"))
        return answers, self.encode(table["label"].tolist())

    def regress(self, terms: Floats, truth: Array, units: Ints, output: int) -> Coefficients:
        return linear_regression(terms, truth, units)

    def plots(self, tested: Predictions, particulars: Particulars) -> list[Plot]:
        return value_plots(self.names[0], tested, particulars.get("calibration"))

    def results(self, tested: Predictions, particulars: Particulars) -> Iterator[str]:
        yield agreement_sentence(tested)

    def statistics(self, particulars: Particulars) -> Iterator[str]:
        yield cite(tr("Agreement with the measured values was shown in a Bland–Altman plot."), "bland-altman")
        if (fitted := particulars.get("calibration")) and fitted.curve:
            said = tr("Measured values were regressed on predicted ones, by a line and by a spline.")
            yield cite(said, "calibration")

    def guide(self, rule: Rule) -> str:
        return tr("The true value lies within the prediction interval in about 9 cases out of 10.")

    def worded(self, rule: Rule, answers: Predictions) -> Iterator[WordedAnswer]:
        return worded(self.names, answers)

    def evidence(self, answers: Predictions) -> list[dict[int, float]]:
        return [{0: 1.0 if it >= 0 else -1.0} for it in answers.margins[:, 0]]

    def showcase(self, tested: Predictions) -> list[tuple[str, int, float, Ints]]:
        right, above = self.errors(tested) == 0, tested.margins[:, 0]
        return [
            (name, 0, it, surest(right & (it * above > 0), it * above))
            for name, it in ((tr("high"), 1), (tr("low"), -1))
        ]

    def distances(self, tested: Predictions) -> dict[str, Floats]:
        return {"error": np.abs(tested.predicted - tested.truth)}

    def answer_strata(self, tested: Predictions, truth: Array) -> Ints:
        return np.searchsorted(self._tops(truth), tested.predicted)

    def sliders(self, tested: Predictions, truth: Array) -> list[Question]:
        """The prediction itself stands for a probability."""
        known, said = np.ones(len(tested), dtype=bool), tested.predicted
        return [
            Question.of(f"> {figure(top)}", code, tested, known, tested.truth > top, said > top, said, said, said - top)
            for code, top in enumerate(self._tops(truth))
        ]

    def _tops(self, truth: Array) -> list[float]:
        """Of each stratum but the last."""
        codes = self.strata(truth)[0]
        return [truth[codes == it].max() for it in range(codes.max())]


def _explained(tested: Predictions, weights: Floats) -> Floats:
    """The mean of the folds' R², were each one's scores calibrated by a rising line."""

    def in_fold(rows: Ints) -> Floats:
        x, y, own = tested.scores[rows, 0].astype(np.float64), tested.truth[rows], weights[:, rows]
        x, y = x - x.mean(), y - y.mean()
        xy, xx, yy = (mean(a * b, own) - mean(a, own) * mean(b, own) for a, b in ((x, y), (x, x), (y, y)))
        return ratio(np.maximum(xy, 0) ** 2, xx * yy * (yy > 1e-12 * y.var()))

    return mean_of_defined([in_fold(np.flatnonzero(tested.folds == it)) for it in np.unique(tested.folds)])
