"""What a prognostic study reports beyond the scores: risk groups, calibration and net benefit."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldwise.arrays import Array, Floats, Ints
from foldwise.stats.intervals import Draws, Estimate, Share
from foldwise.stats.metrics import THRESHOLDS
from foldwise.targets.predictions import Predictions
from foldwise.targets.survival.estimators import Cox, Outcomes, net_benefit

UNKNOWN = Estimate(None, None, None)
MOST_BINS, EVENTS_PER_BIN = 10, 10


@dataclass(frozen=True)
class RiskGroup:
    patients: int
    events: int
    survival: list[Estimate]  # at each horizon


@dataclass(frozen=True)
class Horizon:
    """Chances are of the event by then."""

    time: float
    stated: float
    observed: Estimate
    bins: list[tuple[float, Estimate]]  # the same two, from the lowest stated chances to the highest
    thresholds: list[float]
    net_benefit: list[float | None]


@dataclass(frozen=True)
class Prognosis:
    patients: int
    events: int
    median_follow_up: float | None
    risk_groups: dict[str, RiskGroup]
    hazard_ratio: Estimate  # of the high-risk group to the low-risk one
    calibration_slope: Estimate
    horizons: list[Horizon]


def by_patient(tested: Predictions) -> tuple[Ints, Floats]:
    """Samples of one unit with one outcome are one patient: each one's first row, and mean risk."""
    keys = np.column_stack([tested.units, tested.folds, tested.truth])
    _, first, patient = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    risks, order = np.bincount(patient, tested.margins[:, 0]) / np.bincount(patient), np.argsort(first)
    return first[order], risks[order]


def prognosis(tested: Predictions, horizons: tuple[float, ...], draws: Draws) -> Prognosis:
    rows, risks = by_patient(tested)
    truth, folds, own = tested.truth[rows], tested.folds[rows], draws.take(rows)
    groups = {}
    for name, members in (("low", risks <= 0), ("high", risks > 0)):
        chances = [observed_by(it, truth, own, np.flatnonzero(members)) for it in horizons]
        groups[name] = RiskGroup(int(members.sum()), int(truth[members, 1].sum()), list(map(_rest, chances)))
    # With no event in a group, the likeliest ratio is 0 or has no end.
    ratio = _slope(1.0 * (risks > 0), truth, folds, own) if all(it.events for it in groups.values()) else UNKNOWN
    return Prognosis(
        len(rows),
        int(truth[:, 1].sum()),
        Outcomes.of(truth).median_follow_up(),
        groups,
        Estimate(*(None if it is None else float(np.exp(it)) for it in vars(ratio).values())),
        _slope(tested.margins[:, 0], tested.truth, tested.folds, draws),
        [_at(time, 1 - it, tested.truth, draws) for time, it in zip(horizons, tested.probabilities.T, strict=True)],
    )


def observed_by(horizon: float, truth: Array, draws: Draws, rows: Ints) -> Estimate:
    """The Kaplan–Meier chance of the event. No model was trained to find it."""
    if not len(rows):
        return UNKNOWN
    outcomes, own = Outcomes.of(truth[rows]), replace(draws.take(rows), cross_validated=False)
    is_known = outcomes.event | (outcomes.time >= horizon)
    return own.estimate(outcomes.risk_by(horizon, own.weights), partial(Share.among, is_known, own.units))


def _rest(share: Estimate) -> Estimate:
    return Estimate(*(None if it is None else 1 - it for it in (share.value, share.high, share.low)))


def _slope(x: Floats, truth: Array, folds: Ints, draws: Draws) -> Estimate:
    """Each fold has a baseline of its own, so that no model's patients are ranked among another's."""
    fitted = Cox.fit(x, truth, folds)
    if fitted.information < 1e-4 * x.var() or not x.var() or np.isnan(draws.reach):
        return UNKNOWN
    half = draws.reach * fitted.error(draws.weights[1:])
    return Estimate(fitted.slope, fitted.slope - half, fitted.slope + half)


def _at(time: float, chances: Floats, truth: Array, draws: Draws) -> Horizon:
    outcomes = Outcomes.of(truth)
    events = len(np.unique(draws.units[outcomes.event & (outcomes.time <= time)]))
    parts = np.array_split(np.argsort(chances, kind="stable"), np.clip(events // EVENTS_PER_BIN, 2, MOST_BINS))
    return Horizon(
        time,
        float(chances.mean()),
        observed_by(time, truth, draws, np.arange(len(truth))),
        [(float(chances[it].mean()), observed_by(time, truth, draws, np.sort(it))) for it in parts if len(it)],
        THRESHOLDS.tolist(),
        [None if np.isnan(it) else round(it, 6) for it in net_benefit(outcomes, time, chances).tolist()],
    )
