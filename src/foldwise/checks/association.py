"""How well one fact predicts any array of class codes, on groups that it was not fitted to."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.special import log_softmax, ndtr, ndtri
from scipy.stats import rankdata

from foldwise.arrays import Floats, Ints

FOLDS = 10
SIGN_DRAWS = 10_000
MOST_BUNDLES = 256
FEWEST_UNITS_OF_A_CLASS = 5  # with fewer, its AUC is noise, and many such classes would drown the others
PRIOR = 2  # samples' worth of no link, so that a rare level is not trusted
LEAST_GAIN = 0.02  # in AUC, for a number's ranges to be preferred to its trend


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
        counts = self._tally(level_of, np.ones(len(level_of), dtype=np.int64))
        aucs, p_value = self._aucs(self._by_level(counts, level_of)), self._p_value(counts)
        if numbers is not None:
            values = _normal_scores(numbers)
            sums = self._tally(np.zeros_like(level_of), values)
            by_trend = self._aucs(self._by_trend(sums[:, 0], counts.sum(axis=1), values))
            aucs = np.where(aucs > by_trend + np.maximum(LEAST_GAIN, self.noise), aucs, by_trend)
            p_value = min(1.0, 2 * p_value, 2 * self._p_value(sums))
        return Association(aucs, p_value, ndtr((0.5 - aucs) / self.noise), counts.sum(axis=0))

    def _tally(self, level_of: Ints, values: Floats | Ints) -> Ints:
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

    def _p_value(self, tally: Ints) -> float:
        """A score test of independence. Its null flips the sign of whole bundles, since a patient is one witness."""
        in_class = self._tally(np.zeros_like(self.codes), np.ones(len(self.codes)))
        sizes, in_level = in_class.sum(axis=2, keepdims=True), tally.sum(axis=2, keepdims=True)
        level_share, class_share = in_level.sum(axis=0) / sizes.sum(), in_class.sum(axis=0) / sizes.sum()
        excess = tally - in_level * class_share - level_share * in_class + sizes * level_share * class_share
        # Pearson's scale. A cell's own spread would make every empty cell of a rare class look like evidence.
        excess /= np.sqrt(np.abs(in_level).sum(axis=0) * class_share).clip(min=1e-9)
        excess = excess[:, :, self.scored].reshape(len(tally), -1).astype(np.float32)
        observed = (excess.sum(axis=0) ** 2).sum()
        by_chance = ((self.signs @ excess) ** 2).sum(axis=1)
        return float((1 + (by_chance >= observed * (1 - 1e-4)).sum()) / (1 + SIGN_DRAWS))


def _normal_scores(numbers: Floats) -> Floats:
    """The same order, without the long tail that would decide a fit. A missing number is put in the middle."""
    known, scores = np.isfinite(numbers), np.zeros(len(numbers))
    scores[known] = ndtri(rankdata(numbers[known]) / (known.sum() + 1))
    return scores - scores.mean()
