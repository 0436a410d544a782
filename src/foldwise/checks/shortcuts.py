"""Facts other than the anatomy that predict the label on their own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.stats import rankdata
from sklearn.cluster import KMeans

from foldwise.arrays import Array, Floats, Ints
from foldwise.checks.facts import MOST_SOURCES, Fact, column_facts, is_identifier, restates_label, sample_facts
from foldwise.data.dataset import Dataset
from foldwise.data.glancing import Glance

LEAST_AUC = 0.6
LEAST_AUC_FOR_ONE_CLASS = 0.7
FALSE_ALARMS = 0.01  # for all facts together
FEWEST_UNITS = 12  # with fewer, even a perfect predictor can be chance
FOLDS = 10
SIGN_DRAWS = 10_000
MOST_BUNDLES = 256


@dataclass(frozen=True)
class Shortcut:
    fact: Fact
    auc: float  # of this fact alone, on groups that it was not fitted to; macro
    class_aucs: Floats  # NaN for a class that could not be scored
    p_value: float
    flagged: bool
    levels: tuple[str, ...]  # the fact's values or ranges …
    counts: Ints  # … and (levels, classes) samples

    @property
    def name(self) -> str:
        return self.fact.name

    @property
    def source_like(self) -> bool:
        fact = self.fact
        return fact.column is not None and fact.is_text and len(set(fact.values)) <= MOST_SOURCES


@dataclass(frozen=True)
class Shortcuts:
    tested: tuple[Shortcut, ...] = ()  # strongest first
    set_aside: tuple[tuple[str, str], ...] = ()  # (fact, why it was not tested)
    not_run: str | None = None  # why, as a clause

    @property
    def found(self) -> tuple[Shortcut, ...]:
        return tuple(shortcut for shortcut in self.tested if shortcut.flagged)

    @property
    def sources(self) -> tuple[str, ...]:
        """The flagged columns that could name a clinic or scanner. Those whose heading says so come first."""
        facts = [shortcut.fact for shortcut in self.found if shortcut.source_like]
        return tuple(str(fact.column) for fact in sorted(facts, key=lambda fact: not fact.named_as_source))


def find_shortcuts(dataset: Dataset, glances: Sequence[Glance], labels: Ints, units: Ints, seed: int = 0) -> Shortcuts:
    unit_of = np.unique(units, return_inverse=True)[1]
    if len(np.unique(labels)) < 2:
        return Shortcuts(not_run="there is only one class")
    if unit_of.max() + 1 < FEWEST_UNITS:
        return Shortcuts(not_run=f"it takes {FEWEST_UNITS} groups to tell a shortcut from chance")

    facts, set_aside = [], []
    for fact in (*sample_facts(dataset, glances), *column_facts(dataset)):
        if reason := _reason_to_set_aside(fact, labels, unit_of):
            set_aside.append((fact.name, reason))
        else:
            facts.append(fact)

    rng = np.random.default_rng(seed)
    bundles = rng.permutation(unit_of.max() + 1)[unit_of] % MOST_BUNDLES
    signs = rng.choice(np.array([-1, 1], dtype=np.float32), (SIGN_DRAWS, bundles.max() + 1))
    tested = []
    for fact in facts:
        level_of, levels = _levels(fact, seed)
        counts = _tally(bundles, level_of, labels)
        class_aucs = _held_out_aucs(counts, bundles, level_of, labels)
        if np.isnan(class_aucs).all():
            return Shortcuts(not_run="no class comes from more than one group")
        auc, p_value = float(np.nanmean(class_aucs)), _p_value(counts, signs)
        strong = auc >= LEAST_AUC or np.nanmax(class_aucs) >= LEAST_AUC_FOR_ONE_CLASS
        flagged = bool(strong and p_value <= max(FALSE_ALARMS / len(facts), 2 / SIGN_DRAWS))
        tested.append(Shortcut(fact, auc, class_aucs, p_value, flagged, levels, counts.sum(axis=0)))
    return Shortcuts(tuple(sorted(tested, key=lambda shortcut: -shortcut.auc)), tuple(set_aside))


def _reason_to_set_aside(fact: Fact, labels: Ints, units: Ints) -> str | None:
    if len(pd.DataFrame(fact.values).drop_duplicates()) == 1:
        return "the same for every sample"
    if fact.column is None:
        return None
    if is_identifier(fact, units):
        return "an identifier"
    # A clinic that sent only one class is the worst shortcut of all, and only its heading tells it from a synonym.
    if not fact.named_as_source and restates_label(fact, labels):
        return "the label in other words"
    return None


def _levels(fact: Fact, seed: int) -> tuple[Ints, tuple[str, ...]]:
    """Sort the samples into a few levels, without looking at a label."""
    values = fact.values
    most = int(np.clip(np.sqrt(len(values) / 4), 2, 12))
    if fact.is_text:
        common = pd.Series(values).value_counts().index[:MOST_SOURCES]
        level_of, names = pd.factorize(np.where(pd.Series(values).isin(common), values, "(other)"), sort=True)
        return level_of, tuple(name or "(empty)" for name in names)
    if values.ndim == 2:
        colours = KMeans(min(most, len(np.unique(values, axis=0))), n_init=1, random_state=seed).fit(values)
        names = ["#{:02x}{:02x}{:02x}".format(*colour) for colour in colours.cluster_centers_.round().astype(int)]
        return colours.labels_, tuple(names)
    known = np.isfinite(values)
    edges = np.unique(values[known])
    if len(edges) > most:
        edges = np.unique(np.quantile(values[known], np.arange(1, most + 1) / most, method="inverted_cdf"))
        # A value that most samples share keeps a level to itself: the level below it ends just short of it.
        distinct, repeats = np.unique(values[known], return_counts=True)
        edges = np.union1d(edges, distinct[:-1][repeats[1:] > known.sum() / most])
    level_of = np.where(known, np.searchsorted(edges, values), len(edges))
    return level_of, tuple(_span(values[level_of == level], fact.unit) for level in range(level_of.max() + 1))


def _span(values: Floats, unit: str) -> str:
    if np.isnan(values).any():
        return "(missing)"
    low, high = (f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}" for value in (values.min(), values.max()))
    return f"{low if low == high else f'{low} to {high}'} {unit}".strip()


def _tally(bundles: Ints, level_of: Ints, labels: Ints) -> Ints:
    """(bundles, levels, classes). A bundle is one or more whole units."""
    return coo_array((np.ones(len(labels), dtype=np.int64), (bundles, level_of, labels))).toarray()


def _held_out_aucs(counts: Ints, bundles: Ints, level_of: Ints, labels: Ints) -> Floats:
    """Each class's AUC when a level's class shares in the other folds are the only prediction."""
    scores = np.zeros((len(labels), counts.shape[2]))
    for fold in range(FOLDS):
        seen = counts.sum(axis=0) - counts[fold::FOLDS].sum(axis=0)
        expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
        rows = bundles % FOLDS == fold
        scores[rows] = ((seen + 1) / (expected + 1))[level_of[rows]]
    aucs = np.full(counts.shape[2], np.nan)
    for code in np.flatnonzero((counts.sum(axis=1) > 0).sum(axis=0) > 1):
        own = labels == code
        aucs[code] = (rankdata(scores[:, code])[own].mean() - (own.sum() + 1) / 2) / (~own).sum()
    return aucs


def _p_value(counts: Ints, signs: Array) -> float:
    """A score test of independence. Its null flips the sign of whole bundles, as a patient's samples go together."""
    sizes = counts.sum(axis=(1, 2))[:, None, None]
    in_level, in_class = counts.sum(axis=2, keepdims=True), counts.sum(axis=1, keepdims=True)
    level_share, class_share = in_level.sum(axis=0) / sizes.sum(), in_class.sum(axis=0) / sizes.sum()
    excess = counts - in_level * class_share - level_share * in_class + sizes * level_share * class_share
    excess = excess.reshape(len(counts), -1)
    excess = (excess / np.maximum(np.linalg.norm(excess, axis=0), 1e-9)).astype(np.float32)
    observed = (excess.sum(axis=0) ** 2).sum()
    by_chance = ((signs @ excess) ** 2).sum(axis=1)
    return float((1 + (by_chance >= observed * (1 - 1e-4)).sum()) / (1 + len(signs)))
