"""Whether samples that share a folder, a part of their name or a cell look more alike than strangers do."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.data.dataset import Clue, Dataset
from foldwise.data.linking import codes_of, group_codes, linked, may_join, with_groups

MOST_GROUPS, TRIALS, MOST_MATES, STRANGER_SETS = 300, 600, 8, 12
LEAST_LIKENESS = 0.6  # strangers score 0.5
LEAST_STANDARD_ERRORS = 3.0
CHANCE_SPREAD = 12**-0.5  # of one trial, which is uniform among strangers


def with_confirmed_groups(dataset: Dataset, features: Floats) -> Dataset:
    """Join every guess at the patients that the pictures support."""
    clues = list(dataset.clues)
    if all(clue.standing != "guess" for clue in clues):
        return dataset
    looks = _Looks(features, dataset.codes() if dataset.labels else np.zeros(len(dataset), dtype=np.int64))
    groups = group_codes(dataset)
    for at, clue in enumerate(clues):
        used = [it for it in clues if it.used]
        if clue.standing != "guess" or not may_join(codes_of(clue.values), used, groups, named=False):
            continue
        clue = _without_catch_alls(clue, looks, groups)
        codes = codes_of(clue.values)
        if looks.are_alike(codes, groups) and not looks.shade_off(codes, groups, _places(clue.values)):
            clues[at], groups = replace(clue, used=True), linked(groups, codes)
    return with_groups(dataset, clues) if clues != list(dataset.clues) else dataset


def _places(values: Sequence[str]) -> Ints:
    """Each value's place among them all, with numbers in order of size."""
    padded = [re.sub(r"\d+", lambda number: number[0].zfill(20), it) for it in values]
    return np.unique(padded, return_inverse=True)[1]


def _without_catch_alls(clue: Clue, looks: "_Looks", groups: Ints) -> Clue:
    """Where files are named in two ways, the common start of one way passes for a very large patient."""
    codes = codes_of(clue.values)
    sizes = np.bincount(codes)
    large = np.flatnonzero((sizes > 10 * np.median(sizes)) & (sizes > 0.05 * len(codes))).tolist()
    unlike = {
        it for it in large if (trials := looks.trials(codes, groups, it, 60)) and np.mean(trials) < LEAST_LIKENESS
    }
    return replace(
        clue, values=tuple("" if code in unlike else it for code, it in zip(codes, clue.values, strict=True))
    )


class _Looks:
    def __init__(self, features: Floats, labels: Ints) -> None:
        centred = np.array(features, dtype=np.float32)
        self._classes = [np.flatnonzero(labels == code) for code in range(labels.max() + 1)]
        for rows in filter(len, self._classes):
            centred[rows] -= centred[rows].mean(axis=0)
        centred /= centred.std(axis=0) + 1e-6
        self._unit = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6)
        self._labels = labels
        self._random = np.random.default_rng(0)  # who the patients are does not depend on --seed

    def are_alike(self, codes: Ints, groups: Ints) -> bool:
        """Only samples that `groups` does not yet link are compared."""
        if not (trials := self._all_trials(codes, groups)):
            return False
        means = np.array([np.mean(it) for it in trials])
        # A pair is tried from both ends, and so two trials count as one.
        spread = max(means.std(), CHANCE_SPREAD * np.sqrt(np.mean([min(1, 2 / len(it)) for it in trials])))
        return bool(means.mean() >= max(LEAST_LIKENESS, 0.5 + LEAST_STANDARD_ERRORS * spread / np.sqrt(len(means))))

    def shade_off(self, codes: Ints, groups: Ints, places: Ints) -> bool:
        """Slice 11 is as much like slice 12 as like another slice 11. Patient 11 is not like patient 12."""
        trials = self._all_trials(codes, groups, places)
        return bool(np.mean([np.mean(it) for it in trials]) < LEAST_LIKENESS)

    def _all_trials(self, codes: Ints, groups: Ints, places: Ints | None = None) -> list[list[float]]:
        joining = np.flatnonzero(np.bincount(np.unique(np.stack([codes, groups]), axis=1)[0]) > 1)
        chosen = self._random.permutation(joining)[:MOST_GROUPS]
        return [it for code in chosen if (it := self.trials(codes, groups, code, TRIALS // len(chosen), places))]

    def trials(self, codes: Ints, groups: Ints, code: int, most: int, places: Ints | None = None) -> list[float]:
        """For some members, how often the nearest of their mates is nearer than the nearest of as many strangers.

        With `places`, the strangers are those whose own place is nearest.
        """
        members = np.flatnonzero(codes == code)
        outside = (codes != code) & ~np.isin(groups, groups[members])
        strangers = {it: self._classes[it][outside[self._classes[it]]] for it in set(self._labels[members].tolist())}
        if places is not None:
            for label, rows in strangers.items():
                nearness = np.abs(places[rows] - places[members[0]]) + self._random.random(len(rows))
                strangers[label] = rows[np.argsort(nearness)[: 2 * len(members)]]
        comparable = members[[len(strangers[label]) > 0 for label in self._labels[members]]]
        scores = []
        for row in self._random.permutation(members)[:most]:
            mates = self._random.permutation(comparable[groups[comparable] != groups[row]])[:MOST_MATES]
            if len(mates):
                others = np.stack([self._random.choice(strangers[it], STRANGER_SETS) for it in self._labels[mates]])
                nearest = (self._unit[mates] @ self._unit[row]).max()
                lead = nearest - (self._unit[others] @ self._unit[row]).max(axis=0)
                scores.append(float(np.mean(np.sign(lead.round(5)) + 1) / 2))
        return scores
