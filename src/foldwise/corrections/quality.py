"""What a review says of the labels as a whole, and of the reviewers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.corrections.decisions import FLAGGED, RANDOM, Decision, Item
from foldwise.corrections.settling import Corrections, Outcome
from foldwise.stats.intervals import Correlation, Estimate, effective_units, estimate
from foldwise.stats.metrics import mean, ratio
from foldwise.targets.contract import Target

FEWEST_CHECKED = 5  # of a stratum


class ReviewStratum(NamedTuple):
    size: int
    checked: int
    wrong: int


def label_error(strata: Sequence[ReviewStratum]) -> Estimate:
    """The limits come from the count among the unchecked, which is beta-binomial under Jeffreys' prior."""
    from scipy.stats import betabinom

    strata = [it for it in strata if it.size]
    if not strata or any(it.checked < min(it.size, FEWEST_CHECKED) for it in strata):
        return Estimate(None, None, None)
    total, found = sum(it.size for it in strata), sum(it.wrong for it in strata)
    value = sum(it.size * it.wrong / it.checked for it in strata) / total
    hidden = (
        betabinom.pmf(np.arange(size - checked + 1), size - checked, wrong + 0.5, checked - wrong + 0.5)
        for size, checked, wrong in strata
    )
    low, high = (found + np.searchsorted(reduce(np.convolve, hidden).cumsum(), [0.025, 0.975])) / total
    return Estimate(value, min(float(low), value), max(float(high), value))


def agreement(one: Floats, other: Floats, units: Ints, seed: int = 0) -> Estimate:
    """One less the squared distance between two readings of a sample, over that between readings of any two.

    For one-hot rows this is Cohen's kappa, for ranks the quadratic kappa, and for measurements Lin's concordance.
    """
    apart, lengths = np.square(one - other).sum(axis=1), (np.square(one) + np.square(other)).sum(axis=1)

    def measure(weights: Floats) -> dict[str, Floats]:
        shares = weights / weights.sum(axis=1, keepdims=True)
        by_chance = mean(lengths, weights) - 2 * ((shares @ one) * (shares @ other)).sum(axis=1)
        return {"": 1 - ratio(mean(apart, weights), by_chance * (by_chance > 1e-9))}

    scale = Correlation(1 / effective_units(units))
    return estimate(measure, lambda _: scale, units, cross_validated=False, seed=seed)[""]


@dataclass(frozen=True)
class LabelError:
    """The share of all first labels that the reviewers would change."""

    share: Estimate
    flagged: ReviewStratum
    unflagged: ReviewStratum
    not_blind: int  # of the checked ones
    disputed: int  # of those: some reviewers would keep the label and some would not


@dataclass(frozen=True)
class ReviewerAgreement:
    reviewers: tuple[int, int]  # counted from 1, in the order of their first decisions
    samples: int  # that both labelled
    agreed: int
    kappa: Estimate  # for measurements, Lin's concordance
    pairs: int
    pairs_agreed: int


def estimate_label_error(corrections: Corrections, samples: int) -> LabelError:
    """Only what the queue drew counts. What a reviewer picked out is no random draw."""
    judged = [it for it in corrections.having("kept", "relabelled", "disputed").values() if it.opening.pool]

    def drawn(*queues: str) -> tuple[int, list[Outcome]]:
        own = [it for it in judged if it.opening.queue in queues]
        pool = own[0].opening.pool if own else 0
        return pool, [it for it in own if it.opening.pool == pool][:pool]

    (flagged, first), (unflagged, second) = drawn(*FLAGGED), drawn(RANDOM)
    sizes = flagged or max(samples - unflagged, 0) * bool(unflagged), unflagged or max(samples - flagged, 0)
    lots = list(zip(sizes, (first, second), strict=True))
    surely, perhaps = (
        [ReviewStratum(size, len(own), sum(_is_wrong(it, in_dispute) for it in own)) for size, own in lots]
        for in_dispute in (all, any)
    )
    share, most = label_error(surely), label_error(perhaps)
    if share.value is not None and most.value is not None:
        # Nothing says who is right in a dispute, so it counts as half, and the interval allows for either side.
        share = Estimate((share.value + most.value) / 2, share.low, most.high)
    disputed = sum(it.wrong for it in perhaps) - sum(it.wrong for it in surely)
    return LabelError(share, surely[0], surely[1], sum(not it.is_blind for it in first + second), disputed)


def _is_wrong(outcome: Outcome, in_dispute: Callable[[Iterator[bool]], bool]) -> bool:
    if outcome.result != "disputed":
        return outcome.result == "relabelled"
    return in_dispute(it.action != "keep" and it.label != it.was for it in outcome.decisions if it.label)


def reviewers_of(corrections: Corrections) -> dict[str, dict[Item, Decision]]:
    found: dict[str, dict[Item, Decision]] = {}
    made = ((item, it) for item, outcome in corrections.outcomes.items() for it in outcome.decisions)
    for item, decision in sorted(made, key=lambda it: it[1].line):
        found.setdefault(decision.reviewer, {})[item] = decision
    return found


def agreements(
    corrections: Corrections, target: Target, units: Mapping[str, int], seed: int
) -> Iterator[ReviewerAgreement]:
    """Of each two reviewers who judged some of the same."""
    form = corrections.form
    for (first, one), (second, other) in combinations(enumerate(reviewers_of(corrections).values(), 1), 2):
        shared = [(one[it], other[it]) for it in one if it in other and it[0] in units]
        both = [(a, b) for a, b in shared if a.label and b.label]
        pairs = [a.action == b.action for a, b in shared if {a.action, b.action} <= {"same", "different"}]
        kappa = Estimate(None, None, None)
        if len(both) > 1:
            truth = target.encode([form.as_label(it.label) for side in zip(*both, strict=True) for it in side])
            readings = np.split(target.design(truth)[0], 2)
            kappa = agreement(readings[0], readings[1], np.array([units[a.id] for a, _ in both]), seed)
        if both or pairs:
            agreed = sum(form.agree(a.label, b.label) for a, b in both)
            yield ReviewerAgreement((first, second), len(both), agreed, kappa, len(pairs), sum(pairs))
