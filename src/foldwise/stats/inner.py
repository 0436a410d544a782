"""Grouped splits within a training part."""

import numpy as np

from foldwise.arrays import Ints


def inner_split(labels: Ints, units: Ints, share: float, seed: int) -> tuple[Ints, Ints]:
    """Positions to train on and to hold out: about `share` of each class, in whole units.

    Every class keeps a unit for training, so the held-out part is empty when no unit can be spared.
    """
    _, unit_of = np.unique(units, return_inverse=True)
    counts = np.zeros((unit_of.max() + 1, labels.max() + 1), dtype=np.int64)
    np.add.at(counts, (unit_of, labels), 1)
    totals = counts.sum(axis=0)
    wanted = np.maximum(share * totals, 1)
    taken = np.zeros_like(totals)
    held = np.zeros(len(counts), dtype=bool)
    order = np.random.default_rng(seed).permutation(len(counts))

    def take(unit: int) -> None:
        if (taken + counts[unit] < totals)[counts[unit] > 0].all():
            held[unit] = True
            taken[:] += counts[unit]

    for unit in order:
        if (taken + counts[unit] / 2 <= wanted)[counts[unit] > 0].all():
            take(unit)
    # Units larger than the share leave a class out above: its smallest unit stands in.
    smallest_first = order[np.argsort(counts.sum(axis=1)[order], kind="stable")]
    for code in np.flatnonzero((taken == 0) & (totals > 0)):
        for unit in smallest_first[counts[smallest_first, code] > 0]:
            if taken[code] == 0:
                take(unit)
    return np.flatnonzero(~held[unit_of]), np.flatnonzero(held[unit_of])
