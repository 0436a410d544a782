"""One draw of the DML-GMM protocol, for every arm, in about a second."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection

from foldwise.arrays import Flags, Floats, Ints
from foldwise.embeddings.metric import MetricNetwork
from foldwise.evaluation.splitter_trials import TRIAL_COLUMNS, Draw
from foldwise.splitters import SPLITTERS
from foldwise.stats.kernels import distances, rbf
from foldwise.stats.metrics import auc
from foldwise.stats.split_errors import POOLED

FOLDS = 5
COLUMNS = 512  # more than a draw has samples, so the metric network can still memorise them
GAMMA = 0.5
PENALTIES = (1.0, 0.3, 0.1, 0.03)
MOST_SET_ASIDE = 1000


@dataclass(frozen=True)
class Pool:
    """A data set of two classes, with all that its draws can share worked out once."""

    projected: Floats  # what the splitters see
    kernel: Floats  # what the model under test sees
    positive: Flags
    units: Ints
    arms: tuple[str, ...]  # as --splitters names them
    epochs: int

    @classmethod
    def of(cls, features: Floats, positive: Flags, units: Ints, arms: tuple[str, ...], epochs: int) -> "Pool":
        projected = standard = StandardScaler().fit_transform(features).astype(np.float32)
        if standard.shape[1] > COLUMNS:
            projected = GaussianRandomProjection(COLUMNS, random_state=0).fit_transform(standard)
        return cls(projected, rbf(distances(standard, standard), GAMMA), positive, units, arms, epochs)


def try_arms(pool: Pool, draw: Draw) -> pd.DataFrame:
    """Rows as in trials.csv. Here the pooled score is the mean of the folds'."""
    aside = np.random.default_rng(draw.seed).permutation(draw.aside)[:MOST_SET_ASIDE]
    rows = np.concatenate([draw.rows, aside])
    kernel, positive = pool.kernel[draw.rows][:, rows], pool.positive[rows]
    records = []
    for arm, folds in _dealt(pool, draw):
        found = np.array([_test_fold(kernel, positive, folds, it) for it in range(FOLDS)])
        for fold, each in [*enumerate(found), (POOLED, found.mean(axis=0))]:
            records += [(draw.number, arm, str(fold), *it) for it in zip(("auc", "accuracy"), *each, strict=True)]
    return pd.DataFrame(records, columns=TRIAL_COLUMNS)


def _dealt(pool: Pool, draw: Draw) -> Iterator[tuple[str, Ints]]:
    """Arms with the same loss share one network, so that they differ in the splitter alone."""
    labels, seen = pool.positive[draw.rows], {"": pool.projected[draw.rows]}
    for arm in pool.arms:
        name, _, loss = arm.partition(":")
        if loss not in seen:
            network = MetricNetwork(loss=loss, epochs=pool.epochs, device="cpu", random_state=draw.seed)
            seen[loss] = network.fit_transform(seen[""], labels)
        splitter = SPLITTERS[name](FOLDS, random_state=draw.seed, embedder=FunctionTransformer() if loss else None)
        yield arm, splitter.assign(seen[loss], labels, pool.units[draw.rows])


def _test_fold(kernel: Floats, positive: Flags, folds: Ints, fold: int) -> list[tuple[float, float]]:
    """The AUC and accuracy of a fold's model, on its fold and on the samples set aside, which follow the draw's.

    Three folds train a kernel ridge, and the next one picks its penalty, as it would a network's stopping epoch.
    """
    test, validation = (np.flatnonzero(folds == it % FOLDS) for it in (fold, fold + 1))
    train = np.setdiff1d(np.arange(len(folds)), [*test, *validation])
    near, signs = kernel[train], np.where(positive, 1, -1).astype(np.float32)
    own, identity = near[:, train], np.eye(len(train), dtype=np.float32)
    duals = [linalg.cho_solve(linalg.cho_factor(own + it * identity), signs[train]) for it in PENALTIES]
    scores = min(np.array(duals) @ near, key=lambda it: np.square(it - signs)[validation].sum())
    return [
        (auc(positive[it], scores[it])[0], np.mean((scores[it] > 0) == positive[it]))
        for it in (test, slice(len(folds), None))
    ]
