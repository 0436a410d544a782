"""Kaplan–Meier, Cox's partial likelihood, and metrics under censoring, on plain arrays.

`weights` is (weightings, samples). Where an event and a censoring share a time, the event came first.
"""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.stats.metrics import THRESHOLDS, auc_within, mean_of_defined, ratio, roc_within

MOST_PAIRED = 256  # samples whose pairs are compared in one table
WIDEST_SCORE = 20.0  # a log hazard ratio


@dataclass(frozen=True)
class Outcomes:
    time: Floats
    event: Flags
    times: Floats  # the distinct ones, rising
    step: Ints  # each sample's place among them

    @classmethod
    def of(cls, truth: Array) -> "Outcomes":
        return cls(truth[:, 0], truth[:, 1] == 1, *np.unique(truth[:, 0], return_inverse=True))

    def at_each_time(self, values: Floats) -> Floats:
        """The sums along the last axis."""
        order = np.argsort(self.step, kind="stable")
        return np.add.reduceat(values[..., order], np.searchsorted(self.step[order], range(len(self.times))), axis=-1)

    def at_risk(self, values: Floats) -> Floats:
        return self.at_each_time(values)[..., ::-1].cumsum(axis=-1)[..., ::-1]

    def survival(self, weights: Floats) -> Floats:
        """Kaplan and Meier's, just after each of `times`."""
        return np.cumprod(1 - np.nan_to_num(ratio(self.at_each_time(weights * self.event), self.at_risk(weights))), 1)

    def followed(self, weights: Floats) -> Floats:
        """The same for the chance of not yet being censored."""
        left = self.at_risk(weights) - self.at_each_time(weights * self.event)
        return np.cumprod(1 - np.nan_to_num(ratio(self.at_each_time(weights * ~self.event), left)), 1)

    def value_at(self, curve: Floats, time: float, start: float = 1) -> Floats:
        passed = int(np.searchsorted(self.times, time, "right"))
        return curve[..., passed - 1] if passed else np.full(curve.shape[:-1], float(start))

    def risk_by(self, horizon: float, weights: Floats) -> Floats:
        """Not known where the curve ends before the horizon, above 0."""
        left = self.value_at(self.survival(weights), horizon)
        return np.where((weights @ (self.time >= horizon) > 0) | (left == 0), 1 - left, np.nan)

    def median_follow_up(self) -> float | None:
        """By the reverse Kaplan–Meier method."""
        past = self.times[self.followed(np.ones((1, len(self.time))))[0] <= 0.5 + 1e-12]
        return float(past[0]) if len(past) else None

    def hazard(self, scores: Floats) -> Floats:
        """Breslow's cumulative hazard at each of `times`, for a score of 0."""
        return np.cumsum(self.at_each_time(1.0 * self.event) / self.at_risk(relative_hazard(scores)))

    def expected(self, scores: Floats) -> Floats:
        """Each sample's events. Less its own, this is the gradient of minus the log partial likelihood."""
        return self.hazard(scores)[self.step] * relative_hazard(scores)


def relative_hazard(scores: Floats) -> Floats:
    return np.exp(np.clip(scores, -WIDEST_SCORE, WIDEST_SCORE, dtype=np.float64))


@dataclass(frozen=True)
class Cox:
    """A regression on one variable, with Breslow's handling of ties."""

    slope: float
    likelihood: float  # its logarithm
    information: float
    residuals: Floats  # what each sample adds to the score

    @classmethod
    def fit(cls, x: Floats, truth: Array, strata: Ints | None = None, penalty: float = 0.0) -> "Cox":
        each = [np.arange(len(x))] if strata is None else [np.flatnonzero(strata == it) for it in np.unique(strata)]
        parts, slope = [(it, x[it] - x[it].mean(), Outcomes.of(truth[it])) for it in each if len(it)], 0.0
        longest = 1 / (float(x.std()) or 1) if len(x) else 1  # a longer step may overshoot
        for _ in range(30):
            likelihood, information, residuals = 0.0, penalty, np.zeros(len(x))
            for rows, own, outcomes in parts:
                hazards, events = relative_hazard(slope * own), outcomes.at_each_time(1.0 * outcomes.event)
                total, first, second = outcomes.at_risk(np.stack([hazards, hazards * own, hazards * own**2]))
                usual, jumps, at = first / total, events / total, outcomes.step
                likelihood += slope * own[outcomes.event].sum() - events @ np.log(total)
                information += events @ (second / total - usual**2)
                exposed = own * jumps.cumsum()[at] - (jumps * usual).cumsum()[at]
                residuals[rows] = outcomes.event * (own - usual[at]) - hazards * exposed
            step = (residuals.sum() - penalty * slope) / information if information > 1e-12 else 0.0
            if abs(step) < 1e-7 * longest:
                break
            slope += float(np.clip(step, -longest, longest))
        return cls(slope, float(likelihood), float(information), residuals)

    def error(self, resamples: Floats) -> float:
        """Each resample moves the slope by one Newton step. With few events, theory sets a floor."""
        return max(float((resamples @ self.residuals).std()) / self.information, self.information**-0.5)


def partial_likelihood(outcomes: Outcomes, terms: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """Cox's, with Breslow's handling of ties: what each sample adds to the gradient, and the information."""
    hazards, events = np.exp((scores := terms @ slopes) - scores.max()), outcomes.at_each_time(1.0 * outcomes.event)
    total, at = outcomes.at_risk(hazards), outcomes.step
    usual, jumps = (outcomes.at_risk(terms.T * hazards) / total).T, events / total
    expected = hazards * jumps.cumsum()[at]
    exposed = terms * expected[:, None] - hazards[:, None] * (jumps[:, None] * usual).cumsum(axis=0)[at]
    information = (terms.T * expected) @ terms - (usual.T * events) @ usual
    return outcomes.event[:, None] * (terms - usual[at]) - exposed, information


def concordance(outcomes: Outcomes, risks: Floats, folds: Ints, weights: Floats, worths: list[Floats]) -> list[Floats]:
    """The mean over the folds, for each way to weigh an event's pairs. No table of all pairs is made."""
    turns, each = 2 * outcomes.step + ~outcomes.event, []
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        rows = rows[np.argsort(turns[rows], kind="stable")]
        own, events = weights[:, rows], outcomes.event[rows]
        right = _outranked(turns[rows], events, risks[rows], own)
        so_far = own.cumsum(axis=1)
        pairs = so_far[:, -1:] - so_far[:, np.searchsorted(turns[rows], turns[rows][events], "right") - 1]
        counts = [it[:, rows[events]] for it in worths]
        each.append([ratio((it * right).sum(axis=1), (it * pairs).sum(axis=1)) for it in counts])
    return [mean_of_defined(list(it)) for it in zip(*each, strict=True)]


def _outranked(turns: Ints, events: Flags, risks: Floats, weights: Floats) -> Floats:
    """For each event, the weight of those who lasted longer and have a lower risk. Equal risks count half."""
    if turns[0] == turns[-1]:
        return np.zeros((len(weights), events.sum()))
    if len(turns) <= MOST_PAIRED:
        return weights @ ((turns[:, None] > turns[events]) * (1 + np.sign(risks[events] - risks[:, None])) / 2)
    middle = turns[len(turns) // 2]
    half = int(np.searchsorted(turns, middle) or np.searchsorted(turns, middle, "right"))
    early, late = (
        _outranked(turns[it], events[it], risks[it], weights[:, it]) for it in (slice(half), slice(half, None))
    )
    order = half + np.argsort(risks[half:], kind="stable")
    below = np.zeros((len(weights), len(order) + 1))
    np.cumsum(weights[:, order], axis=1, out=below[:, 1:])
    under, up_to = (np.searchsorted(risks[order], risks[:half][events[:half]], side) for side in ("left", "right"))
    return np.hstack([early + (below[:, under] + below[:, up_to]) / 2, late])


def at_horizon(
    outcomes: Outcomes, horizon: float, followed: Floats, risks: Floats, stated: Floats, folds: Ints, weights: Floats
) -> tuple[Floats, Floats]:
    """The cumulative/dynamic AUC and the Brier score of `stated` survival. Those whose fate is known stand in for the
    censored, by the inverse of `followed`."""
    cases, controls = outcomes.event & (outcomes.time <= horizon), outcomes.time > horizon
    known, chances = (
        cases | controls,
        np.where(cases, followed[:, outcomes.step], outcomes.value_at(followed, horizon)[:, None]),
    )
    standing = np.nan_to_num(ratio(weights * known, chances))
    auc = (
        auc_within(folds[known], cases[known], risks[known], standing[:, known])
        if known.any()
        else weights[:, 0] + np.nan
    )
    brier = ratio(standing @ np.square(stated - controls), weights.sum(axis=1))
    return auc, np.where(weights @ controls > 0, brier, np.nan)


def roc_at(outcomes: Outcomes, horizon: float, risks: Floats, folds: Ints) -> Floats:
    """The curve under which that AUC lies."""
    cases, controls = outcomes.event & (outcomes.time <= horizon), outcomes.time > horizon
    if not (cases.any() and controls.any()):
        return np.array([np.nan])
    followed, known = outcomes.followed(np.ones((1, len(risks)))), cases | controls
    weights = np.nan_to_num(ratio(1.0 * known[None], np.where(cases, followed[:, outcomes.step], 1)))
    return np.asarray(roc_within(folds[known], cases[known], risks[known], weights[:, known])[0])


def net_benefit(outcomes: Outcomes, horizon: float, chances: Floats) -> Floats:
    """At each of `THRESHOLDS`, of acting where the stated chance of the event reaches it."""
    acted = 1.0 * (chances >= THRESHOLDS[:, None])
    risks, shares = outcomes.risk_by(horizon, acted), acted.mean(axis=1)
    return np.where(shares > 0, shares * (risks - (1 - risks) * THRESHOLDS / (1 - THRESHOLDS)), 0)
