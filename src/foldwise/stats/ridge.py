"""Class-weighted kernel ridge with an RBF kernel, tuned on held-out units."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from foldwise.arrays import Array, Floats, Ints
from foldwise.stats.calibration import fit_calibration
from foldwise.stats.inner import inner_split

# Each is a gamma, which multiplies the mean squared difference between standardised features, and a penalty.
SETTINGS = ((0.5, 0.06), (0.5, 0.3), (0.125, 0.03), (0.125, 0.2), (0.125, 1.0))
TUNING_SAMPLES = 2000  # the best penalty is a noise-to-signal ratio, which more samples barely move
EXACT_SAMPLES = 12_000  # above this, the kernel is approximated through landmarks
LANDMARKS = 4096
CLIP = 8.0  # deviations: a feature that was constant in training must not outvote all others
BLOCK = 2048


@dataclass(frozen=True)
class KernelRidge:
    mean: Floats
    scale: Floats
    support: Floats  # standardised
    weights: Floats  # (support, classes)
    gamma: float
    first_column: int = 0

    @property
    def columns(self) -> slice:
        return slice(self.first_column, self.first_column + len(self.mean))

    def standardise(self, features: Array) -> Floats:
        standard = np.asarray(features[:, self.columns], dtype=np.float32) - self.mean
        standard /= self.scale
        return np.clip(standard, -CLIP, CLIP, out=standard)

    def kernel(self, features: Array) -> Floats:
        return _rbf(_distances(self.standardise(features), self.support), self.gamma)

    def scores(self, features: Array) -> Floats:
        blocks = (self.kernel(features[start : start + BLOCK]) for start in range(0, len(features), BLOCK))
        return np.concatenate([block @ self.weights.astype(np.float64) for block in blocks])


@dataclass(frozen=True)
class RidgeFit:
    model: KernelRidge
    held_out: Ints  # positions among the training rows: all of them, unless the kernel was approximated
    held_out_scores: Floats  # each from a fit without the sample's unit
    penalty: float


def fit_ridge(
    features: Array,
    labels: Ints,
    units: Ints,
    n_classes: int,
    *,
    rows: Ints | None = None,
    settings: tuple[tuple[float, float], ...] = SETTINGS,
    versions: int = 1,
    seed: int = 0,
) -> RidgeFit:
    """Fit on `features[rows]`, which is read in blocks. `labels` and `units` are aligned with `rows`.

    The columns are `versions` equal parts, and tuning keeps the one that predicts best.
    """
    rows = np.arange(len(features)) if rows is None else rows
    width = features.shape[1] // versions
    blanks = [
        replace(_standardiser(features[:, it : it + width], rows), first_column=it)
        for it in range(0, versions * width, width)
    ]
    if len(rows) <= min(TUNING_SAMPLES, EXACT_SAMPLES):
        return _best_fit(blanks, features, rows, labels, units, n_classes, settings)
    if versions * len(settings) > 1:
        some = np.sort(np.random.default_rng(seed).permutation(len(rows))[:TUNING_SAMPLES])
        tuned = _best_fit(blanks, features, rows[some], labels[some], units[some], n_classes, settings)
        blanks, settings = [tuned.model], ((tuned.model.gamma, tuned.penalty),)
    if len(rows) <= EXACT_SAMPLES:
        return _best_fit(blanks, features, rows, labels, units, n_classes, settings)
    (blank,), ((gamma, penalty),) = blanks, settings
    landmarks = np.sort(np.random.default_rng(seed).choice(rows, min(LANDMARKS, len(rows)), replace=False))
    model = replace(blank, support=blank.standardise(features[landmarks]), gamma=gamma)
    inner = inner_split(labels, units, min(0.2, 5000 / len(rows)), seed)
    return _fit_on_landmarks(model, features, rows, *_targets(labels, n_classes), inner, penalty)


def _blocks(positions: Ints) -> Iterator[Ints]:
    return (positions[start : start + BLOCK] for start in range(0, len(positions), BLOCK))


def _standardiser(features: Array, rows: Ints) -> KernelRidge:
    mean = sum(features[block].sum(axis=0, dtype=np.float64) for block in _blocks(rows)) / len(rows)
    mean = np.asarray(mean, dtype=np.float32)
    squares = sum(np.square(features[block] - mean).sum(axis=0, dtype=np.float64) for block in _blocks(rows))
    variance = np.asarray(squares) / len(rows)
    scale = np.sqrt(variance + 1e-6 * variance.mean() + 1e-12).astype(np.float32)
    return KernelRidge(mean, scale, np.empty(0), np.empty(0), 0.0)


def _targets(labels: Ints, n_classes: int) -> tuple[Floats, Floats]:
    """Centred one-hot targets, and sample weights that give each class the same total."""
    counts = np.bincount(labels, minlength=n_classes)
    present = np.count_nonzero(counts)
    return np.eye(n_classes)[labels] - 1 / present, len(labels) / (present * counts[labels])


def _distances(left: Floats, right: Floats) -> Floats:
    distances = left @ right.T
    distances *= -2
    distances += np.einsum("ij,ij->i", left, left)[:, None]
    distances += np.einsum("ij,ij->i", right, right)[None, :]
    distances /= left.shape[1]
    return np.maximum(distances, 0, out=distances)


def _rbf(distances: Floats, gamma: float) -> Floats:
    distances *= -gamma
    return np.exp(distances, out=distances)


def _best_fit(
    blanks: list[KernelRidge],
    features: Array,
    rows: Ints,
    labels: Ints,
    units: Ints,
    n_classes: int,
    settings: tuple[tuple[float, float], ...],
) -> RidgeFit:
    """The exact fit whose held-out scores give the best probabilities."""
    targets, weights = _targets(labels, n_classes)

    def fits() -> Iterator[RidgeFit]:
        for blank in blanks:
            support = blank.standardise(features[rows])
            distances = _distances(support, support)
            for gamma, penalty in settings:
                kernel = _rbf(distances.copy() if len(settings) > 1 else distances, gamma)
                dual, held_out = _solve(kernel, targets, penalty / weights, units)
                model = replace(blank, support=support, weights=dual, gamma=gamma)
                yield RidgeFit(model, np.arange(len(rows)), held_out, penalty)

    def log_loss(fit: RidgeFit) -> float:
        # Squared error would punish scores for being shrunken, which calibration undoes.
        calibration = fit_calibration(fit.held_out_scores, labels, np.bincount(labels, minlength=n_classes))
        return float(-np.log(calibration.probabilities(fit.held_out_scores)[fit.held_out, labels] + 1e-12).sum())

    return min(fits(), key=log_loss) if len(blanks) * len(settings) > 1 else next(fits())


def _solve(kernel: Floats, targets: Floats, ridge: Floats, units: Ints) -> tuple[Floats, Floats]:
    """Dual weights, and each sample's score from the fit without its unit. Overwrites `kernel`."""
    # Single precision cannot resolve a smaller ridge, which a very rare class's weight would ask for.
    kernel[np.diag_indices_from(kernel)] += np.maximum(ridge, 1e-3).astype(kernel.dtype)
    factor = linalg.cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
    dual = linalg.cho_solve((factor, True), targets.astype(kernel.dtype), check_finite=False)
    (invert,) = lapack.get_lapack_funcs(("trtri",), (factor,))
    # The kernel's inverse is the products of these rows, and only those within a unit are needed.
    roots = invert(factor, lower=True, overwrite_c=True)[0].T
    # Leaving a unit out turns its residuals into (its block of the inverse)⁻¹ times its dual weights.
    held_out = np.empty_like(targets)
    order = np.argsort(units, kind="stable")
    _, starts, sizes = np.unique(units[order], return_index=True, return_counts=True)
    for size in np.unique(sizes):
        alike = order[starts[sizes == size, None] + np.arange(size)]
        for members in np.array_split(alike, min(len(alike), 1 + alike.size // BLOCK)):
            own = roots[members]
            blocks = (own @ own.transpose(0, 2, 1)).astype(np.float64)
            held_out[members] = targets[members] - np.linalg.solve(blocks, dual[members])
    return dual, held_out


def _fit_on_landmarks(
    model: KernelRidge,
    features: Array,
    rows: Ints,
    targets: Floats,
    weights: Floats,
    inner: tuple[Ints, Ints],
    penalty: float,
) -> RidgeFit:
    """Nyström's method. The inner held-out part is scored first, and then joins the fit."""
    gram = penalty * _rbf(_distances(model.support, model.support), model.gamma).astype(np.float64)
    gram[np.diag_indices_from(gram)] += 1e-3 * penalty
    moments = np.zeros((len(gram), targets.shape[1]))

    def absorb(positions: Ints) -> KernelRidge:
        for block in _blocks(positions):
            root = np.sqrt(weights[block])[:, None]
            design = model.kernel(features[rows[block]]) * root
            gram[:] += design.T @ design
            moments[:] += design.T @ (targets[block] * root)
        return replace(model, weights=linalg.cho_solve(linalg.cho_factor(gram), moments))

    train, held_out = inner
    without = absorb(train)
    scores = [without.scores(features[rows[block]]) for block in _blocks(held_out)]
    return RidgeFit(absorb(held_out), held_out, np.concatenate([targets[:0], *scores]), penalty)
