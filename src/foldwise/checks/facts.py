"""What is known of each sample apart from its content: its header, border colour, path and table columns."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd

from foldwise.arrays import Array, Ints
from foldwise.data.dataset import Dataset
from foldwise.data.scan import Header
from foldwise.data.tables.headings import SOURCE_WORDS
from foldwise.data.thumbnails import Preview
from foldwise.names import part_named, stem, words
from foldwise.words import later, tr

Origin = Literal["header", "border", "name", "column"]

# How a picture was taken: its side, its view, its maker, and the prefixes that cameras give to files.
CAPTURE_WORDS = re.compile(
    r"\b(left|right|l|r|lt|rt|od|os|ap|pa|lat|lateral|frontal|cc|mlo|axial|coronal|sagittal|portable|supine|"
    r"siemens|philips|ge|toshiba|canon|nikon|zeiss|topcon|hologic|olympus|fuji\w*|dsc[nf]?|screenshot)\b|左|右"
)
ID_WORDS = re.compile(
    r"\b(id|uid|index|row|no|nr|serial|mrn|accession|patient|subject|case|unnamed)\b( \d+)?$|编号|序号"
)
MOST_SOURCES = 50

ORDINALS = (later("first"), later("second"), later("third"), later("fourth"), later("fifth"), later("sixth"))
MOST_NUMBERS = 12  # more than this, and the number counts pictures or patients
FEWEST_REPEATS = 4


@dataclass(frozen=True)
class Fact:
    name: str  # as a sentence would have it: 'image size', 'the column "dataset"'
    origin: Origin
    values: Array  # text, numbers (NaN when missing), or (samples, 3) colours
    column: str | None = None
    unit: str = ""
    is_source: bool = False  # a hospital, a device or a batch

    @property
    def is_text(self) -> bool:
        return self.values.dtype == object

    @property
    def is_no_diagnosis(self) -> bool:
        """Whether its words show that it tells where or how a picture was taken, however well it follows the label."""
        if self.origin != "name":
            return self.is_source
        values = [_words(re.sub(r"\d", " ", it)) for it in set(self.values) if it]
        return 2 * sum(bool(SOURCE_WORDS.search(it) or CAPTURE_WORDS.search(it)) for it in values) > len(values)

    @property
    def is_users_text(self) -> bool:
        """Whether its values are file names or cells, which could identify a patient."""
        return self.origin in ("name", "column")


def sample_facts(dataset: Dataset, previews: Sequence[Preview]) -> Iterator[Fact]:
    headers = [source.header for source in dataset.sources]
    yield from _geometry(headers)
    for name, values in {
        later("file type"): [header.file_type for header in headers],
        later("grey or colour"): [tr("grey") if header.channels == 1 else tr("colour") for header in headers],
        later("bit depth"): [tr("8 bits") if header.eight_bit else tr("over 8 bits") for header in headers],
        later("modality"): [header.modality or "" for header in headers],
    }.items():
        yield Fact(name, "header", np.array(values, dtype=object))
    yield Fact(later("border colour"), "border", np.array([preview.border for preview in previews]).round())


def column_facts(dataset: Dataset) -> Iterator[Fact]:
    """Those that the model is given are no shortcuts."""
    for heading, cells in dataset.columns.items():
        column, name = dataset.schema[str(heading)], later('the column "{column}"', column=heading)
        if column.role == "input":
            continue
        if not column.holds_numbers:
            values = column.values(cells).astype(object).fillna("").to_numpy(dtype=object)
        else:
            values = column.numbers(cells)
        yield Fact(name, "column", values, str(heading), column.unit or "", column.role == "source")


def is_identifier(fact: Fact, units: Ints) -> bool:
    """Ids often run in the order of the classes, which tells a model nothing."""
    distinct = pd.Series(fact.values).nunique()
    if fact.is_text:
        return distinct > max(len(units) / 2, 2) or (distinct > MOST_SOURCES and distinct >= len(np.unique(units)))
    known = fact.values[np.isfinite(fact.values)]
    if distinct <= 2 or (known != known.round()).any():
        return False
    counts_rows = distinct == len(units) and np.ptp(known) < 1.5 * distinct
    return bool(counts_rows or ID_WORDS.search(_words(fact.column or "")))


def restates_label(fact: Fact, labels: Ints) -> bool:
    """Whether the fact is the label in other words, or a coarser or finer form of it."""
    values = pd.factorize(fact.values, use_na_sentinel=False)[0]
    n_values, n_classes = values.max() + 1, len(np.unique(labels))
    combinations = len(np.unique(values * (labels.max() + 1) + labels))
    finer = combinations == n_values and (fact.is_text or n_values == n_classes)
    return bool(finer or combinations == n_classes)


def _geometry(headers: Sequence[Header]) -> Iterator[Fact]:
    volumes = headers[0].kind == "volume"
    size = np.array([np.prod(header.shape) for header in headers], dtype=float)
    spacing = np.array([header.spacing or (np.nan,) * len(header.shape) for header in headers], dtype=float)
    if volumes and np.isfinite(spacing).all():
        yield Fact(later("crop size"), "header", (size * spacing.prod(axis=1) / 1000).round(3), unit="mL")
    else:
        yield Fact(
            later("crop size") if volumes else later("image size"),
            "header",
            size,
            unit=tr("voxels") if volumes else tr("pixels"),
        )
    yield Fact(later("aspect ratio"), "header", np.array([header.shape[-1] / header.shape[-2] for header in headers]))
    yield Fact(later("pixel spacing"), "header", spacing[:, -1].round(4), unit="mm")
    if volumes:
        yield Fact(later("slice spacing"), "header", spacing[:, 0].round(4), unit="mm")


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).lower().strip()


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
