"""Facts other than the anatomy that predict the label on their own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.special import log_softmax, ndtr, ndtri
from scipy.stats import rankdata
from sklearn.cluster import KMeans

from foldwise.arrays import Floats, Ints
from foldwise.checks.contract import AuditInput, Check, Checker, Finding
from foldwise.checks.facts import (
    MOST_SOURCES,
    Fact,
    column_facts,
    is_identifier,
    name_facts,
    restates_label,
    sample_facts,
)
from foldwise.data.dataset import Dataset
from foldwise.data.thumbnails import Preview
from foldwise.words import capitalised, later, paragraph, tr

FOLDS = 10
SIGN_DRAWS = 10_000
MOST_BUNDLES = 256
FEWEST_UNITS_OF_A_CLASS = 5  # with fewer, its AUC is noise, and many such classes would drown the others
PRIOR = 2  # samples' worth of no link, so that a rare level is not trusted
LEAST_GAIN = 0.02  # in AUC, for a number's ranges to be preferred to its trend

LEAST_AUC = 0.6
LEAST_AUC_FOR_ONE_CLASS = 0.7
FALSE_ALARMS = 0.01  # for all facts together
FEWEST_UNITS = 12  # with fewer, even a perfect predictor can be chance

# By where a fact comes from: its gravity beside its AUC, and the advice.
ADVICE = {
    "source": (
        1.0,
        later("A model can learn the source in place of the disease: collect every class from every source."),
    ),
    "picture": (0.95, later("A model can score well on this alone, so judge it by how far it beats that figure.")),
    "name": (
        0.9,
        later("If it stands for a side, a view or a device, a model can learn that in place of the disease."),
    ),
    "column": (
        0.35,
        later("The model is given no such column. If one is a hospital, device or batch, add --sources."),
    ),
}
NO_EMPTY_MASK = later("it asks what tells an empty mask from the others, and none is empty")
PREDICTS = (
    later("{fact} alone predicts the label (AUC {auc})."),
    later("{fact} alone predicts the label (AUC {auc}), as does {others}."),
    later("{fact} alone predicts the label (AUC {auc}), as do {others}."),
)


@dataclass(frozen=True)
class Association:
    class_aucs: Floats  # NaN for a class that could not be scored
    p_value: float  # of no link with any class
    class_p_values: Floats
    counts: Ints  # (levels, classes) samples


class AssociationTest:
    def __init__(self, codes: Ints, units: Ints, seed: int = 0) -> None:
        units, random = np.unique(units, return_inverse=True)[1], np.random.default_rng(seed)
        self.codes = codes
        self.bundles = random.permutation(units.max() + 1)[units] % MOST_BUNDLES  # each one or more whole units
        self.signs = random.choice(np.array([-1, 1], dtype=np.float32), (SIGN_DRAWS, self.bundles.max() + 1))
        classes = range(codes.max() + 1)
        own, others = (np.array([len(np.unique(units[(codes == it) == side])) for it in classes]) for side in (1, 0))
        enough = own >= FEWEST_UNITS_OF_A_CLASS
        self.scored = np.flatnonzero(enough if enough.sum() > 1 else own > 1)
        self.noise = np.sqrt((1 / own.clip(min=1) + 1 / others.clip(min=1)) / 12)  # of an AUC, by chance

    def __call__(self, level_of: Ints, numbers: Floats | None = None) -> Association:
        """A number is judged by its trend, as logistic regression would, unless its ranges do clearly better."""
        counts = self._sum_by_level(level_of, np.ones(len(level_of), dtype=np.int64))
        aucs, p_value = self._aucs(self._by_level(counts, level_of)), self._p_value(counts)
        if numbers is not None:
            values = _normal_scores(numbers)
            sums = self._sum_by_level(np.zeros_like(level_of), values)
            by_trend = self._aucs(self._by_trend(sums[:, 0], counts.sum(axis=1), values))
            aucs = np.where(aucs > by_trend + np.maximum(LEAST_GAIN, self.noise), aucs, by_trend)
            p_value = min(1.0, 2 * p_value, 2 * self._p_value(sums))
        return Association(aucs, p_value, ndtr((0.5 - aucs) / self.noise), counts.sum(axis=0))

    def _sum_by_level(self, level_of: Ints, values: Floats | Ints) -> Ints:
        """(bundles, levels, classes)."""
        return coo_array((values, (self.bundles, level_of, self.codes))).toarray()

    def _by_level(self, counts: Ints, level_of: Ints) -> Floats:
        """A level's class shares in the other folds are the only prediction."""
        scores = np.zeros((len(level_of), counts.shape[2]))
        for fold in range(FOLDS):
            seen = counts.sum(axis=0) - counts[fold::FOLDS].sum(axis=0)
            # Relative to the class's share of what was seen, or a rare class would stand out in the folds that hold it.
            weighted = seen * seen.sum() / seen.sum(axis=0).clip(min=1)
            rows = self.bundles % FOLDS == fold
            scores[rows] = ((weighted + PRIOR) / (seen.sum(axis=1, keepdims=True) + PRIOR))[level_of[rows]]
        return scores

    def _by_trend(self, sums: Ints, sizes: Ints, values: Floats) -> Floats:
        """Linear discriminant analysis, which has logistic regression's form and needs only the classes' means."""
        scores, priors = np.zeros((len(values), sums.shape[1])), np.log(sizes.sum(axis=0).clip(min=0.5))
        for fold in range(FOLDS):
            rows = self.bundles % FOLDS == fold
            means = (sums.sum(axis=0) - sums[fold::FOLDS].sum(axis=0)) / (
                sizes.sum(axis=0) - sizes[fold::FOLDS].sum(axis=0)
            ).clip(min=1)
            # Centred on what was seen, or a fold's offset would tell against the very samples that it lacks.
            means -= values[~rows].mean()
            spread = np.var(values[~rows] - means[self.codes[~rows]]) + 0.05
            scores[rows] = log_softmax(priors + (values[rows, None] - means / 2) * means / spread, axis=1)
        return scores

    def _aucs(self, scores: Floats) -> Floats:
        aucs = np.full(scores.shape[1], np.nan)
        for code in self.scored:
            own = self.codes == code
            aucs[code] = (rankdata(scores[:, code])[own].mean() - (own.sum() + 1) / 2) / (~own).sum()
        return aucs

    def _p_value(self, by_level: Ints) -> float:
        """A score test of independence. Its null flips the sign of whole bundles, since a patient is one witness."""
        in_class = self._sum_by_level(np.zeros_like(self.codes), np.ones(len(self.codes)))
        sizes, in_level = in_class.sum(axis=2, keepdims=True), by_level.sum(axis=2, keepdims=True)
        level_share, class_share = in_level.sum(axis=0) / sizes.sum(), in_class.sum(axis=0) / sizes.sum()
        excess = by_level - in_level * class_share - level_share * in_class + sizes * level_share * class_share
        # Pearson's scale. A cell's own spread would make every empty cell of a rare class look like evidence.
        excess /= np.sqrt(np.abs(in_level).sum(axis=0) * class_share).clip(min=1e-9)
        excess = excess[:, :, self.scored].reshape(len(by_level), -1).astype(np.float32)
        observed = (excess.sum(axis=0) ** 2).sum()
        by_chance = ((self.signs @ excess) ** 2).sum(axis=1)
        return float((1 + (by_chance >= observed * (1 - 1e-4)).sum()) / (1 + SIGN_DRAWS))


def _normal_scores(numbers: Floats) -> Floats:
    """The same order, without the long tail that would decide a fit. A missing number is put in the middle."""
    known, scores = np.isfinite(numbers), np.zeros(len(numbers))
    scores[known] = ndtri(rankdata(numbers[known]) / (known.sum() + 1))
    return scores - scores.mean()


@dataclass(frozen=True)
class Shortcut:
    fact: Fact
    auc: float  # of this fact alone, on groups that it was not fitted to: the classes' mean, or `only_class`'s
    only_class: int | None  # when it is flagged for one class, and not for the label as a whole
    class_aucs: Floats  # NaN for a class that could not be scored
    flagged: bool
    levels: tuple[str, ...]  # the fact's values or ranges …
    counts: Ints  # … and (levels, classes) samples
    giveaway: Floats  # for each sample, how much commoner its class is at its level than overall

    @property
    def name(self) -> str:
        return self.fact.name

    @property
    def kind(self) -> str:
        """A key of ADVICE."""
        return "source" if self.fact.is_source else self.fact.origin if self.fact.is_users_text else "picture"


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
        """The flagged columns that name a hospital, a device or a batch, strongest first."""
        facts = [it.fact for it in self.found if it.fact.is_source]
        return tuple(str(it.column) for it in facts if len(set(it.values)) <= MOST_SOURCES)


def find_shortcuts(
    dataset: Dataset, previews: Sequence[Preview], labels: Ints, units: Ints, seed: int = 0
) -> Shortcuts:
    """`labels` is any array of class codes."""
    if len(np.unique(labels)) < 2:
        return Shortcuts(not_run=later("there is only one class"))
    if len(np.unique(units)) < FEWEST_UNITS:
        return Shortcuts(not_run=later("it takes {count} groups to tell a shortcut from chance", count=FEWEST_UNITS))
    test = AssociationTest(labels, units, seed)
    if not len(test.scored):
        return Shortcuts(not_run=later("no class comes from more than one group"))

    facts, set_aside = [], []
    for fact in (*sample_facts(dataset, previews), *name_facts(dataset), *column_facts(dataset)):
        if reason := _reason_to_set_aside(fact, labels, units):
            set_aside.append((fact.name, reason))
        else:
            facts.append(fact)
    tested = [_try_fact(fact, test, FALSE_ALARMS / len(facts), seed) for fact in facts]
    return Shortcuts(tuple(sorted(tested, key=lambda shortcut: -shortcut.auc)), tuple(set_aside))


def _try_fact(fact: Fact, test: AssociationTest, false_alarms: float, seed: int) -> Shortcut:
    level_of, levels = _levels(fact, seed)
    found = test(level_of, fact.values if not fact.is_text and fact.values.ndim == 1 else None)
    aucs, counts = found.class_aucs, found.counts
    auc, only_class = float(np.nanmean(aucs)), None
    flagged = auc >= LEAST_AUC and found.p_value <= max(false_alarms, 2 / SIGN_DRAWS)
    # Among many classes, one always looks predictable. It must rule out chance by itself.
    alone = (aucs >= LEAST_AUC_FOR_ONE_CLASS) & (found.class_p_values <= false_alarms / len(test.scored))
    if not flagged and alone.any():
        best = int(np.argmax(np.where(alone, aucs, 0)))
        auc, flagged, only_class = float(aucs[best]), True, best if len(aucs) > 2 else None
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1) - counts.sum(axis=0) / counts.sum()
    return Shortcut(fact, auc, only_class, aucs, flagged, levels, counts, shares[level_of, test.codes])


def _reason_to_set_aside(fact: Fact, labels: Ints, units: Ints) -> str | None:
    if len(pd.DataFrame(fact.values).drop_duplicates()) == 1:
        return later("the same for every sample")
    if not fact.is_users_text:
        return None
    if is_identifier(fact, units) and not (fact.is_source and len(set(fact.values)) < len(np.unique(units)) / 2):
        return later("an identifier")
    # A clinic that sent only one class is the worst shortcut of all, and only its words tell it from a synonym.
    if not fact.is_no_diagnosis and restates_label(fact, labels):
        return later("the label in other words")
    return None


def _levels(fact: Fact, seed: int) -> tuple[Ints, tuple[str, ...]]:
    """Sort the samples into a few levels, without looking at a label."""
    values = fact.values
    most = int(np.clip(np.sqrt(len(values) / 4), 2, 12))
    if fact.is_text:
        common = pd.Series(values).value_counts().index[:MOST_SOURCES]
        level_of, names = pd.factorize(np.where(pd.Series(values).isin(common), values, tr("(other)")), sort=True)
        return level_of, tuple(name or tr("(empty)") for name in names)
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
        return tr("(missing)")
    low, high = (f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}" for value in (values.min(), values.max()))
    span = low if low == high else tr("{low} to {high}", low=low, high=high)
    return f"{span} {unit}".strip()


def _findings(found: Sequence[Shortcut], classes: Sequence[str]) -> Iterator[Finding]:
    def figure(it: Shortcut) -> str:
        if it.only_class is None:
            return f"{it.auc:.2f}"
        return tr('{auc:.2f} for "{name}"', auc=it.auc, name=classes[it.only_class])

    for kind, (weight, advice) in ADVICE.items():
        if of_kind := [it for it in found if it.kind == kind]:
            first, *others = of_kind[: len(PREDICTS)]
            also = tr(" and ").join(tr("{what} ({figure})", what=it.name, figure=figure(it)) for it in others)
            sentence = tr(PREDICTS[len(others)], fact=capitalised(first.name), auc=figure(first), others=also)
            yield Finding(weight * first.auc, paragraph([sentence, advice]))


def _examine(given: AuditInput) -> Shortcuts:
    if given.dataset.target.is_drawn and not given.labels.any():
        return Shortcuts(not_run=NO_EMPTY_MASK)
    return find_shortcuts(given.dataset, given.embedding.previews, given.labels, given.units, given.seed)


def _answer(shortcuts: Shortcuts, dataset: Dataset) -> Check:
    """A sample is flagged when the strongest shortcut points to its label."""
    found, classes = shortcuts.found, dataset.classes
    score = found[0].giveaway if found else np.full(len(dataset), np.nan if shortcuts.not_run else 0.0)
    reason = np.where(score > 0, tr("{fact} points to its label", fact=found[0].name) if found else "", "")
    listed = [
        {"name": it.name, "auc": it.auc} | ({} if it.only_class is None else {"class": classes[it.only_class]})
        for it in found
    ]
    findings, not_run = list(_findings(found, classes)), shortcuts.not_run
    return Check(score, score > 0, reason, {"shortcuts": listed}, findings, {}, not_run, not_run is NO_EMPTY_MASK)


SHORTCUTS = Checker(later("shortcuts"), _examine, _answer)
