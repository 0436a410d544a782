"""From a score to a risk, to survival at each horizon, and to a risk group."""

from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import numpy as np

from foldwise.arrays import Array, Floats, Nodes
from foldwise.targets.contract import Decisions, HeldOut
from foldwise.targets.policy import Policy
from foldwise.targets.predictions import Predictions
from foldwise.targets.survival.estimators import WIDEST_SCORE, Cox, Outcomes, relative_hazard
from foldwise.words import later

LEAST_SPREAD = 0.01  # of the risks: a model that has learnt nothing still ranks
FEWEST_EVENTS = 5
ROUGH = later("Too few events could be held out of training to calibrate on, so the chances of survival are rough.")


@dataclass(frozen=True)
class SurvivalRule:
    """It holds the baseline at the horizons alone, since its steps would be the training patients' own times."""

    slope: float
    middle: float  # the score that parts the risk groups
    hazards: list[float]  # cumulative, at that score
    policy: ClassVar = Policy()

    def answer(self, scores: Floats) -> Predictions:
        risks = self.slope * (scores - self.middle)
        return replace(answers_of(risks, np.exp(-relative_hazard(risks) * self.hazards)), scores=scores)

    def outputs(self, answers: Predictions) -> dict[str, Array]:
        risks = answers.margins[:, 0]
        return {"risk": risks, "survival": answers.probabilities, "risk_group": (risks > 0).astype(np.int64)}

    def add_to_graph(self, graph: Nodes, scores: str) -> dict[str, str]:
        risks = graph.op("Mul", graph.op("Sub", scores, self.middle), self.slope)
        relative, flat = (
            graph.op("Exp", graph.op("Clip", risks, -WIDEST_SCORE, WIDEST_SCORE)),
            graph.op("Reshape", risks, [-1]),
        )
        return {
            "risk": flat,
            "survival": graph.op("Exp", graph.op("Mul", relative, -np.array(self.hazards))),
            "risk_group": graph.op("Cast", graph.op("Greater", flat, 0.0), to=7),  # to int64
        }

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def answers_of(risks: Floats, survival: Floats) -> Predictions:
    """The margin is the risk. What is predicted has the form of an outcome: no time, and an event if that is high."""
    return Predictions(risks, np.column_stack([risks + np.nan, risks > 0]), survival, risks[:, :0], risks)


def calibrated(scores: Floats, truth: Array) -> Cox:
    """Of standardised scores. The penalty keeps a handful of events from setting a wild slope."""
    return Cox.fit((scores - scores.mean()) / (scores.std() or 1), truth, penalty=0.5)


def fit_survival_rule(held_out: HeldOut, horizons: tuple[float, ...]) -> Decisions:
    scores, truth = held_out.scores[:, 0], held_out.truth
    is_rough = len(np.unique(held_out.units[truth[:, 1] == 1])) < FEWEST_EVENTS
    middle, spread = (float(np.median(scores)), float(scores.std()) or 1) if len(scores) else (0, 1)
    slope = (LEAST_SPREAD if is_rough else max(calibrated(scores, truth).slope, LEAST_SPREAD)) / spread
    middle = round(middle / spread, 2) * spread  # the median itself is one patient's score
    risks = slope * (scores - middle)
    if is_rough:
        truth, risks = held_out.all_truth, np.zeros(len(held_out.all_truth))
    outcomes = Outcomes.of(truth)
    baseline = outcomes.hazard(risks)
    # Half an event, where there was none by then: nobody is certain to survive.
    hazards = [max(float(outcomes.value_at(baseline, it, 0)), 0.5 / relative_hazard(risks).sum()) for it in horizons]
    return Decisions(SurvivalRule(slope, middle, list(map(float, hazards))), (ROUGH,) * is_rough)
