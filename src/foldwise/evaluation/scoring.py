"""From tested samples to the scorecard."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Flags, Floats
from foldwise.errors import FoldwiseError
from foldwise.models.policy import Policy
from foldwise.stats.intervals import estimate_statistic
from foldwise.stats.metrics import Predictions
from foldwise.stats.scorecard import Candidates, Clinic, Scorecard, Scores

MOST_SUBGROUPS = 20
MOST_NUMBERS_AS_SUBGROUPS = 6
MISSING = "(empty)"


@dataclass(frozen=True)
class Judge:
    """Scores any part of one evaluation in the same way."""

    classes: tuple[str, ...]
    cross_validated: bool
    seed: int

    def scores(self, predictions: Predictions) -> Scores:
        return Scores.of(predictions, self.classes, cross_validated=self.cross_validated, seed=self.seed)

    def by_value(self, predictions: Predictions, values: Array) -> dict[str, Scores]:
        return {str(it): self.scores(predictions.take(values == it)) for it in sorted(set(values.tolist()))}

    def scorecard(
        self,
        predictions: Predictions,
        candidates: Flags,
        crossing: Flags,
        groups: Array | None = None,
        subgroups: pd.DataFrame | None = None,
        policy: Policy | None = None,
    ) -> Scorecard:
        """Samples that cross the split are left out of the headline, unless nothing else is left."""
        policy, subgroups = policy or Policy(), pd.DataFrame() if subgroups is None else subgroups
        counted = ~crossing if not crossing.all() else crossing
        kept = predictions.take(counted)
        per_group, group_accuracy = self._by_group(kept, None if groups is None else groups[counted])
        return Scorecard(
            scores=self.scores(kept),
            candidates=self._candidates(kept, candidates[counted]),
            positive=None if policy.positive is None else self.classes[policy.positive],
            wanted_sensitivity=policy.sensitivity,
            with_crossing=self.scores(predictions) if crossing.any() else None,
            crossing=int(crossing.sum()),
            per_group=per_group,
            group_accuracy=group_accuracy,
            subgroups={str(name): self.by_value(kept, it.to_numpy()[counted]) for name, it in subgroups.items()},
            clinic=self._clinic(kept, policy),
        )

    def _candidates(self, predictions: Predictions, sets: Flags) -> Candidates:
        own = {name: sets[predictions.labels == k, k] for k, name in enumerate(self.classes)}
        coverage = {name: float(held.mean()) if len(held) else None for name, held in own.items()}
        return Candidates(coverage, float(sets.sum(axis=1).mean()))

    def _by_group(
        self, predictions: Predictions, groups: Array | None
    ) -> tuple[Scores | None, dict[str, float] | None]:
        if groups is None:
            return None, None
        _, first, group_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
        if sizes.max() == 1:
            return None, None

        def mean(values: Array) -> Floats:
            return pd.DataFrame(values).groupby(group_of).mean().to_numpy(dtype=np.float64)

        labels = predictions.labels[first]
        if (labels[group_of] != predictions.labels).any():
            # Pooling a patient's samples class by class would use the labels that are being tested.
            spread = np.quantile(mean(predictions.predicted == predictions.labels), [0, 0.5, 1]).tolist()
            return None, dict(zip(("lowest", "median", "highest"), spread, strict=True))
        scores = mean(predictions.scores)
        votes = mean(np.eye(len(self.classes))[predictions.predicted])
        predicted = np.where(votes == votes.max(axis=1, keepdims=True), scores, -np.inf).argmax(axis=1)
        pooled = Predictions(labels, predicted, mean(predictions.probabilities), scores, predictions.units[first])
        return self.scores(pooled), None

    def _clinic(self, predictions: Predictions, policy: Policy) -> Clinic | None:
        shares = policy.clinic_shares
        if shares is None or policy.positive is None:
            return None
        truth = np.eye(2)[predictions.labels]

        def predictive_value(code: int, weights: Floats) -> Floats:
            with np.errstate(invalid="ignore"):
                called = (weights * (predictions.predicted == code)) @ truth / (weights @ truth) * shares
                return called[:, code] / called.sum(axis=1)

        positive, negative = (
            estimate_statistic(
                lambda weights, code=code: predictive_value(code, weights),  # type: ignore[misc]
                predictions.units,
                cross_validated=self.cross_validated,
                seed=self.seed,
            )
            for code in (policy.positive, 1 - policy.positive)
        )
        return Clinic(float(shares[policy.positive]), positive, negative)


def subgroup_table(columns: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    """The named columns as subgroups. A number such as age is cut at its quartiles."""
    known = {str(name).strip().casefold(): name for name in columns}
    table = pd.DataFrame(index=columns.index)
    for name in names:
        if name.strip().casefold() not in known:
            choices = f"Choose from {', '.join(map(str, columns))}." if known else "Give a table with --labels."
            raise FoldwiseError(f'--subgroups: there is no column "{name}". {choices}')
        text = columns[known[name.strip().casefold()]].fillna("").astype(str).str.strip()
        numbers = pd.to_numeric(text, errors="coerce")
        if numbers.nunique() > MOST_NUMBERS_AS_SUBGROUPS and numbers.notna().sum() > 0.9 * (text != "").sum():
            ranges = numbers.groupby(pd.qcut(numbers, 4, labels=False, duplicates="drop"))
            low, high = (ranges.transform(it).map("{:g}".format) for it in ("min", "max"))
            text = (low + " to " + high).where(numbers.notna(), text)
        table[name] = text.replace("", MISSING)
        if table[name].nunique() > MOST_SUBGROUPS:
            raise FoldwiseError(
                f'--subgroups: "{name}" has {table[name].nunique()} values. Merge them into {MOST_SUBGROUPS} or fewer.'
            )
    return table
