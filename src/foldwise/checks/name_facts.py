"""The folders, words and small numbers in samples' paths, as facts. A fact's name says only where it stands."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd

from foldwise.checks.facts import CAPTURE_WORDS, MOST_SOURCES, Fact
from foldwise.data.dataset import Dataset
from foldwise.data.names import part_named, stem, words
from foldwise.words import later

ORDINALS = (later("first"), later("second"), later("third"), later("fourth"), later("fifth"), later("sixth"))
MOST_NUMBERS = 12  # more than this, and the number counts pictures or patients
FEWEST_REPEATS = 4


def name_facts(dataset: Dataset) -> Iterator[Fact]:
    telling = _tells_more_than(dataset.classes)
    paths = [it.split("/") for it in dataset.ids]
    folders = [[it for it in path[:-1] if any(map(telling, _tokens(it)))] for path in paths]
    tokens = [list(filter(telling, _tokens(stem(path[-1])))) for path in paths]
    seen: set[bytes] = set()
    for noun, parts, most in (
        (
            later("the {place} word of the file name"),
            [[it for it in name if not it.isdigit()] for name in tokens],
            MOST_SOURCES,
        ),
        (
            later("the {place} number in the file name"),
            [[it for it in name if it.isdigit()] for name in tokens],
            MOST_NUMBERS,
        ),
        (later("the {place} folder of the path"), folders, MOST_SOURCES),
    ):
        for place, values in _places(parts):
            codes, distinct = pd.factorize(np.array(values, dtype=object))
            if 1 < len(distinct) <= min(most, len(values) / FEWEST_REPEATS) and codes.tobytes() not in seen:
                seen.add(codes.tobytes())
                yield Fact(later(noun, place=place), "name", distinct[codes])


def _places(parts: Sequence[Sequence[str]]) -> Iterator[tuple[str, list[str]]]:
    """Counted from both ends, since names differ in length."""
    for index, ordinal in enumerate(ORDINALS[: max(map(len, parts))]):
        yield (
            later("{ordinal} last", ordinal=ordinal) if index else later("last"),
            [it[-1 - index] if index < len(it) else "" for it in parts],
        )
        yield ordinal, [it[index] if index < len(it) else "" for it in parts]


def _tokens(name: str) -> list[str]:
    return [token for word in words(name) for token in re.findall(r"\d+|\D+", word)]


def _tells_more_than(classes: Sequence[str]) -> Callable[[str], bool]:
    """Whether a token is other than a class's name, that name cut short, or the name of a split's part."""
    spellings = {token for name in classes for token in _tokens(name)} | {"".join(_tokens(it)) for it in classes}
    sides = {it[0] for it in spellings if CAPTURE_WORDS.fullmatch(it)}  # the label may itself be L or R

    @cache
    def telling(token: str) -> bool:
        if CAPTURE_WORDS.fullmatch(token):
            return token[0] not in sides
        cut_short = len(token) > 2 and not token.isdigit() and any(it.startswith(token) for it in spellings)
        return not (token in spellings or cut_short or part_named(token))

    return telling
