"""Survival in the words of a verdict, a paper, a clinician and a reviewer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.display.lines import Line, Rank
from foldwise.display.numbers import with_ci, with_interval
from foldwise.display.references import cite
from foldwise.errors import FoldwiseError
from foldwise.names import quoted
from foldwise.targets.forms import Form
from foldwise.targets.predictions import Predictions
from foldwise.targets.survival.appraisal import Horizon, Prognosis
from foldwise.targets.values.sentences import Measurement
from foldwise.targets.wording import Bar, WordedAnswer, percent
from foldwise.words import and_joined, capitalised, counted, later, listed, paragraph, tr

GROUPS = {"low": later("low risk"), "high": later("high risk")}
TOO_FEW_EVENTS, FEW_EVENTS = 20, 100

COX = (
    "Cox DR. Regression models and life-tables. J R Stat Soc Series B 1972;34(2):187–202. "
    "doi:10.1111/j.2517-6161.1972.tb00899.x"
)
HARRELL = (
    "Harrell FE, Califf RM, Pryor DB, Lee KL, Rosati RA. Evaluating the yield of medical tests. JAMA "
    "1982;247(18):2543–2546. doi:10.1001/jama.1982.03320430047030"
)
UNO = (
    "Uno H, Cai T, Pencina MJ, D'Agostino RB, Wei LJ. On the C-statistics for evaluating overall adequacy of risk "
    "prediction procedures with censored survival data. Stat Med 2011;30(10):1105–1117. doi:10.1002/sim.4154"
)
GRAF = (
    "Graf E, Schmoor C, Sauerbrei W, Schumacher M. Assessment and comparison of prognostic classification schemes for "
    "survival data. Stat Med 1999;18(17–18):2529–2545."
)


def remarks(found: Prognosis, spoken: Callable[[float], str]) -> Iterator[Line]:
    told = {"events": counted(found.events, "event"), "patients": counted(found.patients, "patient")}
    said = [tr("The test had {events} in {patients}.", **told)]
    if found.median_follow_up is not None:
        said.append(tr("Median follow-up was {time}.", time=spoken(found.median_follow_up)))
    ratio = found.hazard_ratio
    if ratio.low is None or ratio.high is None:
        said.append(tr("The risk groups have too few events for a hazard ratio."))
    else:
        said.append(
            tr("The hazard ratio of the high-risk to the low-risk group is {ratio}.", ratio=with_interval(ratio))
        )
        said += [tr("That is no evidence that they differ.")] * (ratio.low <= 1 <= ratio.high)
    yield Line(Rank.ANSWER, paragraph(said))
    yield from (Line(Rank.CAVEAT, it, warns=True) for it in _miscalibration(found, spoken))
    if found.events < TOO_FEW_EVENTS:
        few = tr("With only {events}, there are too few to conclude anything.", events=told["events"])
        yield Line(Rank.CAVEAT, few, warns=True)
    elif found.events < FEW_EVENTS:
        few = tr("With fewer than {count} events, the estimates are imprecise.", count=FEW_EVENTS)
        yield Line(Rank.NEWS, few, warns=True)
    competing = tr(
        "Competing risks, such as death from another cause, are treated as censoring. Where they are common, the "
        "chance of the event is overstated."
    )
    yield Line(Rank.CAVEAT, competing, warns=True)


def results(found: Prognosis, spoken: Callable[[float], str]) -> Iterator[str]:
    told = {"events": found.events, "patients": counted(found.patients, "patient")}
    if found.median_follow_up is None:
        yield tr("The event occurred in {events:,} of {patients}.", **told)
    else:
        time = spoken(found.median_follow_up)
        yield tr(
            "Over a median follow-up of {time}, the event occurred in {events:,} of {patients}.", time=time, **told
        )
    if found.hazard_ratio.low is not None:
        ratio = with_ci(found.hazard_ratio)
        yield tr("The hazard ratio of the high-risk versus the low-risk group was {ratio}.", ratio=ratio)
    yield from (_risks(it, spoken) for it in found.horizons if it.observed.low is not None)


def _risks(horizon: Horizon, spoken: Callable[[float], str]) -> str:
    return tr(
        "At {time}, the mean predicted risk was {stated:.1%}, and the observed risk {value:.1%} (95% CI, {low:.1%} to "
        "{high:.1%}).",
        time=spoken(horizon.time),
        stated=horizon.stated,
        **vars(horizon.observed),
    )


def _miscalibration(found: Prognosis, spoken: Callable[[float], str]) -> Iterator[str]:
    """The ranking can hold at a hospital where every stated risk is too low."""
    for it in found.horizons:
        if it.observed.low is not None and not it.observed.low <= it.stated <= (it.observed.high or 0):
            yield paragraph([_risks(it, spoken), tr("The predicted risks would need recalibrating on local cases.")])
            return


def limitations(found: Prognosis, spoken: Callable[[float], str]) -> Iterator[str]:
    yield from _miscalibration(found, spoken)
    if found.events < FEW_EVENTS:
        yield tr("With only {events}, the estimates were imprecise.", events=counted(found.events, "event"))
    yield tr("Competing events were treated as censoring, which overestimates the risk where they are common.")


def statistics(horizons: list[str]) -> Iterator[str]:
    said = tr(
        "Discrimination was measured by Harrell's C, by Uno's C up to {last}, and by the cumulative/dynamic AUC at "
        "{horizons}.",
        last=horizons[-1],
        horizons=and_joined(filter(None, [listed(horizons[:-1]), horizons[-1]])),
    )
    yield cite(said, HARRELL, UNO)
    said = tr(
        "Uno's C, the AUC and the Brier score were weighted by the inverse Kaplan–Meier probability of remaining "
        "uncensored in the tested data."
    )
    yield cite(said, GRAF)
    said = tr("Calibration and net benefit at each horizon used Kaplan–Meier estimates of the observed risk.")
    yield cite(said, "calibration", "decision-curve")
    yield tr(
        "The hazard ratio of the risk groups and the calibration slope came from Cox models with Breslow's handling of "
        "ties and a baseline for each tested model. Proportional hazards were assumed, and not tested. Median "
        "follow-up was the reverse Kaplan–Meier estimate. Competing events were treated as censoring. [Define the "
        "event, and the time from which it was counted.]"
    )


def worded(answers: Predictions, horizons: list[str]) -> Iterator[WordedAnswer]:
    for risk, survival in zip(answers.margins[:, 0], answers.probabilities, strict=True):
        chances = [(tr("Event-free at {time}", time=time), it) for time, it in zip(horizons, survival, strict=True)]
        yield WordedAnswer(
            capitalised(GROUPS["high" if risk > 0 else "low"]),
            tr("{chance} event-free at {time}", chance=percent(survival[-1]), time=horizons[-1]),
            {0: tr("Evidence for a high risk") if risk > 0 else tr("Evidence for a low risk")},
            [Bar(name, it, False) for name, it in chances],
            [tr("The hazard is {ratio:.2f} times that of the median patient in training.", ratio=np.exp(risk))],
        )


@dataclass(frozen=True)
class OutcomeForm(Form):
    entry = "text"

    def parse(self, text: str) -> str:
        time, is_censored = text.strip().removesuffix("+"), text.strip().endswith("+")
        if not time[:1].isdigit():
            raise FoldwiseError(later("{text} is no time, such as 420, or 420+ if censored", text=quoted(text)))
        return Measurement((), ()).parse(time) + "+" * is_censored

    def _names_in(self, label: str) -> list[str]:
        return []
