"""From clues to groups: samples that any clue links are one group."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from foldwise.arrays import Flags, Ints
from foldwise.data.dataset import Clue, Dataset
from foldwise.names import spelling_key, usual_spellings
from foldwise.words import and_joined

FEWEST_GROUPS = 5  # fewer values than this are sides, views or magnifications
MANY_GROUPS = 20  # fewer may be clinics or subtypes
MOST_PARTS_OF_A_PATIENT = 8
LONG_NUMBER = re.compile(r"(?:\d[- ]?){7,}")


def patient_key(name: str) -> str:
    """Equal for `P001`, `p-1` and `P 1`, but not for `1-23` and `12-3`."""
    text = spelling_key(name)
    if LONG_NUMBER.fullmatch(text):
        text = re.sub("[- ]", "", text)
    text = re.sub(r"(?<!\d)0+(?=\d)", "", text)
    return re.sub(r"(?<!\d)[\W_]+|[\W_]+(?!\d)", "", re.sub(r"[\W_]+", "-", text)) or text


def codes_of(values: Sequence[str]) -> Ints:
    """A number for each name, however it is spelt, and one of its own for each blank."""
    keys = {value: patient_key(value) for value in set(values)}
    return pd.factorize(np.array([keys[value] or row for row, value in enumerate(values)], dtype=object))[0]


def group_codes(dataset: Dataset) -> Ints:
    return np.arange(len(dataset)) if dataset.groups is None else np.unique(dataset.groups, return_inverse=True)[1]


def named_rows(dataset: Dataset) -> Flags:
    """The samples whose patient is stated, and not merely guessed."""
    stated = [it.values for it in dataset.clues if it.used and it.standing == "patient"]
    return np.array([any(values[row] for values in stated) for row in range(len(dataset))], dtype=bool)


def linked(first: Ints, second: Ints) -> Ints:
    from scipy.sparse import coo_array, csgraph  # prediction has no groups, and starts faster without

    count = len(first)
    links = coo_array((np.ones(count, dtype=bool), (first, count + second)), shape=(2 * count, 2 * count))
    return pd.factorize(csgraph.connected_components(links, directed=False)[1][first])[0]


def may_join(codes: Ints, used: Sequence[Clue], groups: Ints, *, named: bool) -> bool:
    """Whether `codes` could be of the same patients as the `groups` that the clues in use give.

    A slice's number cuts across patients, and a clinic holds many of them. Joining either would leave few groups.
    """
    if not used:
        return bool(codes.max() + 1 < len(codes) or named)
    before, own, after = groups.max() + 1, codes.max() + 1, linked(groups, codes).max() + 1
    if after == before or 2 * after < min(before, own):
        return False
    knows_patients = any(clue.standing == "patient" and all(clue.values) for clue in used)
    return bool(named or before <= MOST_PARTS_OF_A_PATIENT * after or (after >= MANY_GROUPS and not knows_patients))


def with_groups(dataset: Dataset, clues: Iterable[Clue]) -> Dataset:
    """The data set with these clues, and with the groups that those in use give."""
    dataset = replace(dataset, clues=tuple(clues))
    used = [clue for clue in dataset.clues if clue.used]
    if not used:
        return dataset
    codes = codes_of(used[0].values)
    for clue in used[1:]:
        codes = linked(codes, codes_of(clue.values))
    if secret := [clue for clue in used if clue.secret]:
        word = "study" if all(clue.standing == "part" for clue in secret) else "patient"
        groups = tuple(f"{word}-{code + 1:04}" for code in codes)
    else:
        groups = _names(codes, sorted(used, key=lambda clue: len(set(clue.values))), dataset.ids)
    origin = and_joined(dict.fromkeys(clue.origin for clue in used))
    return replace(dataset, groups=groups, group_origin=origin, groups_are_pseudonyms=bool(secret))


def _names(codes: Ints, widest_first: list[Clue], ids: Sequence[str]) -> tuple[str, ...]:
    """Each group takes a name from the widest clue that has one, or else its sample's id."""
    names: dict[int, str] = {}
    taken: set[str] = set()
    for values in (*(clue.values for clue in widest_first), ids):
        usual = usual_spellings(values)
        for code, value in zip(codes.tolist(), values, strict=True):
            if value and code not in names:
                names[code] = f"{usual[value]} ({code + 1})" if usual[value] in taken else usual[value]
                taken.add(names[code])
        if len(names) > codes.max():
            break
    return tuple(names[code] for code in codes.tolist())
