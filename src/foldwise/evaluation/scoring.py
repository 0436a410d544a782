"""From tested samples to the scorecard."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Floats
from foldwise.data.dataset import Dataset
from foldwise.evaluation.scorecard import Candidates, Clinic, Scorecard, Scores
from foldwise.evaluation.subgroups import subgroup_table, subset
from foldwise.models.predictor import Predictor
from foldwise.splitters.folds import Folds
from foldwise.stats.intervals import Estimate, effective_units
from foldwise.targets.contract import Target
from foldwise.targets.predictions import Predictions


@dataclass(frozen=True)
class Scorer:
    """Scores any part of one evaluation in the same way."""

    target: Target
    cross_validated: bool
    seed: int
    sources: tuple[str, ...] = ()  # where each fold is one, every metric is a mean over the folds

    @classmethod
    def of(cls, target: Target, folds: Folds, seed: int) -> "Scorer":
        return cls(target, not folds.is_holdout, seed, tuple(folds.titles.values()))

    def estimate(self, tested: Predictions, less: Predictions | None = None) -> dict[str, Estimate]:
        return self.target.estimate(
            tested, less, cross_validated=self.cross_validated, apart=bool(self.sources), seed=self.seed
        )

    def scores(self, tested: Predictions, spanning: Mapping[str, Sequence[float]] | None = None) -> Scores:
        """Each interval named in `spanning` is widened to hold those limits too."""
        metrics: dict[str, Estimate] = {}
        per_class: dict[str, dict[str, Estimate]] = {name: {} for name in self.target.names}
        for key, it in self.estimate(tested).items():
            if spanning and key in spanning and it.low is not None and it.high is not None:
                it = Estimate(it.value, min(it.low, spanning[key][0]), max(it.high, spanning[key][1]))
            name, _, code = key.partition("/")
            (per_class[self.target.names[int(code)]] if code else metrics)[name] = it
        per_class = {name: it for name, it in per_class.items() if it}
        groups, counts = len(np.unique(tested.units)), self.target.counts(tested.truth)
        return Scores(len(tested), groups, effective_units(tested.units), metrics, per_class, counts)

    def by_value(self, tested: Predictions, values: Array | pd.Categorical) -> dict[str, Scores]:
        present = pd.Categorical(values).remove_unused_categories().categories
        return {str(it): self.scores(self.subset(tested, values == it)) for it in present}

    def subset(self, tested: Predictions, some: Array) -> Predictions:
        return subset(self.target, tested, some, apart=bool(self.sources))

    def by_source(self, tested: Predictions) -> dict[str, Scores]:
        """One model tested each, so nothing is shared that resampling cannot see."""
        alone = replace(self, cross_validated=False, sources=())
        return alone.by_value(tested, np.array(self.sources)[tested.folds]) if self.sources else {}

    def scorecard(
        self, tested: Predictions, dataset: Dataset, kept: Predictor | None = None, subgroups: tuple[str, ...] = ()
    ) -> Scorecard:
        counted = tested.counted
        # Where the folds' models were tested, the kept model's threshold is yet another.
        scores = self.scores(counted, kept.record.limits if kept and self.cross_validated else None)
        table = subgroup_table(dataset, subgroups)
        card = Scorecard(
            scores,
            self._candidates(counted),
            with_crossing=self.scores(tested) if tested.crossing.any() else None,
            crossing=int(tested.crossing.sum()),
            unlearnt=dict(Counter(self.target.spell(counted.truth[~counted.learnt]).tolist())),
            held_out=self.by_source(counted),
            subgroups={str(name): self.by_value(counted, it.array[counted.rows]) for name, it in table.items()},
        )
        if dataset.groups is not None and not self.target.is_drawn:
            card = self._by_group(card, counted, np.array(dataset.groups)[counted.rows])
        if kept is None:
            return card
        policy = kept.rule.policy
        positive = None if policy.positive is None else self.target.names[policy.positive]
        clinic = _clinic(scores.per_class[positive], policy.prevalence) if positive and policy.prevalence else None
        return replace(
            card,
            positive=positive,
            wanted_sensitivity=policy.sensitivity,
            thresholds=kept.record.thresholds,
            clinic=clinic,
        )

    def _candidates(self, tested: Predictions) -> Candidates | None:
        sets = tested.candidates
        if sets.shape[1] != len(self.target.names):
            return None
        own = {name: sets[tested.truth == k, k] for k, name in enumerate(self.target.names)}
        coverage = {name: float(held.mean()) if len(held) else None for name, held in own.items()}
        return Candidates(coverage, float(sets.sum(axis=1).mean()))

    def _by_group(self, card: Scorecard, tested: Predictions, groups: Array) -> Scorecard:
        _, first, group_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
        if sizes.max() == 1:
            return card

        def mean(values: Array) -> Floats:
            means = pd.DataFrame(values, dtype=np.float64).groupby(group_of).mean().to_numpy()
            return means.reshape(len(first), *values.shape[1:])

        if not np.array_equal(tested.truth[first][group_of], tested.truth, equal_nan=True):
            # Pooling a patient's samples label by label would use the labels that are being tested.
            spread = np.quantile(mean(self.target.errors(tested) == 0), [0, 0.5, 1]).tolist()
            return replace(card, group_accuracy=dict(zip(("lowest", "median", "highest"), spread, strict=True)))
        means: dict[str, Array] = {
            name: mean(getattr(tested, name)) for name in ("scores", "probabilities", "candidates", "margins")
        }
        pooled = replace(tested.take(first), **means)
        voted = self.target.vote(pooled, mean(self.target.ballots(tested)))
        return replace(card, per_group=self.scores(replace(pooled, predicted=voted)))


def _clinic(measured: dict[str, Estimate], prevalence: float) -> Clinic:
    """Bayes' rule on sensitivity and specificity, and on their limits: both values rise with each of them."""

    def predictive_value(share: float, own: Estimate, other: Estimate) -> Estimate:
        def at(found: float | None, cleared: float | None) -> float | None:
            if found is None or cleared is None or not (calls := share * found + (1 - share) * (1 - cleared)):
                return None
            return share * found / calls

        return Estimate(at(own.value, other.value), at(own.low, other.low), at(own.high, other.high))

    sensitivity, specificity = measured["sensitivity"], measured["specificity"]
    return Clinic(
        prevalence,
        predictive_value(prevalence, sensitivity, specificity),
        predictive_value(1 - prevalence, specificity, sensitivity),
    )
