"""Letting findings that go together lend each other their scores."""

from collections.abc import Callable

import numpy as np

from foldwise.arrays import Floats

STRENGTHS = (0.4, 0.8)
LEAST_GAIN = 0.003  # of the loss: for less, each finding is better judged by itself
HALF_TRUSTED = 10  # samples with a finding, at which its correlations count half


def fit_sharing(scores: Floats, targets: Floats, loss: Callable[[Floats], float]) -> Floats | None:
    """A matrix to multiply scores by, or None if none lowers the `loss` of these held-out ones.

    `targets` are the training part's centred labels, with NaN where unknown.
    """
    if len(scores) < 2 or scores.shape[1] < 2:
        return None
    known = np.nan_to_num(targets)
    rarer = np.minimum((known > 0).sum(axis=0), (known < 0).sum(axis=0))
    trusted = known / (np.linalg.norm(known, axis=0) + 1e-12) * rarer / (rarer + HALF_TRUSTED)
    own, spreads = np.eye(scores.shape[1]), scores.std(axis=0) + 1e-9
    lent = trusted.T @ trusted * (1 - own) * spreads / spreads[:, None] * (spreads > 1e-6)[:, None]
    best = min((own + it * lent for it in STRENGTHS), key=lambda it: loss(scores @ it))
    alone = loss(scores)
    return np.asarray(best) if alone - loss(scores @ best) > LEAST_GAIN * abs(alone) else None
