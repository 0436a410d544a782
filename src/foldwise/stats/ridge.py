"""Fitting a kernel ridge, tuned on held-out units."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from foldwise.arrays import Array, Floats, Ints
from foldwise.stats.inner import inner_split
from foldwise.stats.kernels import KernelRidge, Support, Waves, distances, rbf, standardiser
from foldwise.stats.leaving_out import known_patterns, solve_known
from foldwise.stats.projection import blocks, some_rows

Settings = tuple[tuple[float, float], ...]  # each is a gamma and a penalty
SETTINGS: Settings = ((0.5, 0.06), (0.5, 0.3), (0.125, 0.03), (0.125, 0.2), (0.125, 1.0))
TUNING_SAMPLES = 2000  # the best penalty is a noise-to-signal ratio, which more samples barely move
EXACT_SAMPLES = 12_000  # above this, the kernel is approximated through landmarks
LANDMARKS = 4096


@dataclass(frozen=True)
class Lesson:
    """What to learn from `rows` of the features. The other arrays are aligned with them."""

    rows: Ints
    truth: Array
    units: Ints
    strata: Ints
    design: Callable[[Array], tuple[Floats, Floats]]  # from the truth to centred targets and sample weights
    loss: Callable[[Floats, Array], float]  # of held-out scores, against the truth

    def take(self, some: Ints) -> "Lesson":
        return replace(self, **{it: getattr(self, it)[some] for it in ("rows", "truth", "units", "strata")})


@dataclass(frozen=True)
class RidgeFit:
    model: KernelRidge
    held_out: Ints  # positions among the training rows: all of them, unless the kernel was approximated
    held_out_scores: Floats  # each from a fit without the sample's unit
    penalty: float


def fit_ridge(
    features: Array,
    lesson: Lesson,
    *,
    settings: Settings = SETTINGS,
    versions: int = 1,
    keeps_samples: bool = True,
    seed: int = 0,
) -> RidgeFit:
    """The features are read in blocks. Their columns are `versions` equal parts, and the best one is kept.

    Features from which a picture could be read back must not stay in the model: turn `keeps_samples` off for those.
    """
    rows, width = lesson.rows, features.shape[1] // versions
    blanks = [standardiser(features[:, it : it + width], rows, it) for it in range(0, versions * width, width)]
    if len(rows) > min(TUNING_SAMPLES, EXACT_SAMPLES) and versions * len(settings) > 1:
        some = lesson.take(some_rows(len(rows), TUNING_SAMPLES, seed))
        tuned = _best_fit(blanks, features, some, settings, keeps_samples)
        blanks, settings = [tuned.model], ((tuned.model.gamma, tuned.penalty),)
    if len(rows) <= EXACT_SAMPLES:
        return _best_fit(blanks, features, lesson, settings, keeps_samples)
    (blank,), ((gamma, penalty),) = blanks, settings
    landmarks = rows[some_rows(len(rows), LANDMARKS, seed)]
    basis = Support.of(blank.standardise(features[landmarks])) if keeps_samples else Waves()
    return _fit_on_terms(replace(blank, basis=basis, gamma=gamma), features, lesson, penalty, seed)


def _best_fit(
    blanks: list[KernelRidge], features: Array, lesson: Lesson, settings: Settings, keeps_samples: bool
) -> RidgeFit:
    """The exact fit whose held-out scores have the least loss."""
    targets, weights = lesson.design(lesson.truth)
    everything = np.arange(len(targets))

    def on_support(blank: KernelRidge) -> Iterator[RidgeFit]:
        support = Support.of(blank.standardise(features[lesson.rows]))
        apart = distances(*[support.rows(len(blank.mean))] * 2)
        for gamma, penalty in settings:
            kernel = rbf(apart.copy() if len(settings) > 1 else apart, gamma)
            dual, held_out = solve_known(kernel, targets, penalty / weights, lesson.units)
            yield RidgeFit(replace(blank, basis=support, weights=dual, gamma=gamma), everything, held_out, penalty)

    def on_waves(blank: KernelRidge) -> Iterator[RidgeFit]:
        for gamma in dict(settings):
            model = replace(blank, gamma=gamma)
            terms = model.terms(features[lesson.rows])
            kernel = terms @ terms.T
            for penalty in (it for own, it in settings if own == gamma):
                dual, held_out = solve_known(kernel.copy(), targets, penalty / weights, lesson.units)
                yield RidgeFit(replace(model, weights=terms.T @ dual), everything, held_out, penalty)

    fits = (fit for blank in blanks for fit in (on_support if keeps_samples else on_waves)(blank))
    if len(blanks) * len(settings) == 1:
        return next(fits)
    return min(fits, key=lambda fit: lesson.loss(fit.held_out_scores, lesson.truth))


def _fit_on_terms(model: KernelRidge, features: Array, lesson: Lesson, penalty: float, seed: int) -> RidgeFit:
    """Ridge on the basis's terms. An inner held-out part is scored first, and then joins the fit."""
    targets, weights = lesson.design(lesson.truth)
    rows, patterns = lesson.rows, known_patterns(targets)
    prior = penalty * model.basis.roughness(len(model.mean), model.gamma)
    gram, moments = prior.copy(), np.zeros((len(prior), targets.shape[1]))

    def gram_of(positions: Ints) -> Iterator[tuple[Ints, Floats]]:
        for some in (positions[it] for it in blocks(len(positions))):
            yield some, model.terms(features[rows[some]]) * np.sqrt(weights[some])[:, None]

    def absorb(positions: Ints, so_far: Ints) -> KernelRidge:
        for some, terms in gram_of(positions):
            gram[:] += terms.T @ terms
            moments[:] += terms.T @ (np.nan_to_num(targets[some]) * np.sqrt(weights[some])[:, None])
        solved = np.zeros_like(moments)
        for known, columns in patterns:
            own = gram - sum(terms.T @ terms for _, terms in gram_of(np.setdiff1d(so_far, known)))
            solved[:, columns] = linalg.cho_solve(linalg.cho_factor(own), moments[:, columns])
        return replace(model, weights=solved)

    train, held_out = inner_split(lesson.strata, lesson.units, min(0.2, 5000 / len(rows)), seed)
    without = absorb(train, train)
    scores = [without.scores(features[rows[held_out[it]]]) for it in blocks(len(held_out))]
    return RidgeFit(absorb(held_out, np.arange(len(rows))), held_out, np.concatenate([targets[:0], *scores]), penalty)
