"""Pairing each image with its masks."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from foldwise.data import finding
from foldwise.data.formats.objects import unpack
from foldwise.data.intensity import thinned
from foldwise.data.layout import AUTO
from foldwise.data.mask_files import MOST_STRUCTURES, Masks
from foldwise.data.names import folded, listed, quoted, stem, words
from foldwise.data.sample import Reading, Sample
from foldwise.data.tables import columns as choose
from foldwise.data.tables.joining import Joined
from foldwise.data.tables.matching import Likeness, Matcher
from foldwise.data.walking import IMAGE_FOLDERS, MASK_FOLDERS, MASK_NAME, MASK_PREFIX
from foldwise.errors import FoldwiseError, UnreadableSample

SEPARATOR = re.compile(r"[-_ .]+")
TRIED_OF_A_SUFFIX = 3

Pairs = list[list[tuple[str, Sample]]]  # for each image its masks, each with the name of its structure


def gather_masks(reading: Reading, asked: Any) -> None:
    """Put all that may be masks in `reading.masks`, and leave none of them among the samples."""
    if not isinstance(asked, str | os.PathLike):
        return
    if _is_folder(asked):
        found = finding.find_in_path(Path(asked).expanduser(), None)
        reading.masks = [*found.samples, *found.masks]
        theirs = {_path(found, it) for it in reading.masks}
        reading.samples = [it for it in reading.samples if _path(reading, it) not in theirs]
        return
    others = finding.files_beside(reading)
    candidates, masks = [*reading.samples, *others], {it.id for it in others if MASK_NAME.fullmatch(_name(it))}
    names = {(it.id.rpartition("/")[0], _name(it)) for it in reading.samples}
    by_suffix = defaultdict(list)
    for sample in candidates:
        for start, rest in _starts(_name(sample)):
            if (sample.id.rpartition("/")[0], start) in names:
                by_suffix[_structure(rest)].append(sample)
                break
    for alike in by_suffix.values():
        if all(map(_looks_like_mask, alike[:TRIED_OF_A_SUFFIX])):
            masks |= {it.id for it in alike}
    reading.masks += [it for it in candidates if it.id in masks]
    reading.samples = [it for it in reading.samples if it.id not in masks]


def pair_masks(reading: Reading, joined: Joined, asked: Any, *, is_stored: bool) -> tuple[str, ...]:
    """Give the samples their regions. Returns the columns that named the masks, if any did."""
    samples, columns = reading.usable, _columns(joined, asked, is_stored)
    if columns:
        pairs = _from_columns(reading, joined, columns)
    elif isinstance(asked, str | os.PathLike):
        pairs = _by_name(samples, reading.masks)
    else:
        pairs = _in_order(reading, asked)
    if not any(pairs):
        example = f"The masks found include {quoted(reading.masks[0].id)}. " if reading.masks else ""
        raise FoldwiseError(
            f"{'The model needs masks, and' if is_stored else '--masks:'} no image has one, such as "
            f"{quoted(samples[0].id)}. {example}Name each mask like its image, or give --masks a folder or a column."
        )
    has_several = any(len({name for name, _ in own}) > 1 for own in pairs)
    for sample, own in zip(samples, pairs, strict=True):
        if problem := next((it.problem for _, it in own if it.problem), None):
            sample.exclude(f"its mask cannot be used: {problem}")
        elif own and sample.source:
            files = tuple((name * has_several, it.source) for name, it in own if it.source)
            sample.region = Masks(sample.source.header, files)
    used = {id(it) for own in pairs for _, it in own}
    reading.masks = [it for it in reading.masks if id(it) not in used]
    reading.samples = [it for it in reading.samples if id(it) not in used]
    return columns


def _is_folder(asked: str | os.PathLike[str]) -> bool:
    return asked != AUTO and Path(asked).expanduser().is_dir()


def _path(reading: Reading, sample: Sample) -> Path:
    return Path(reading.root or "", sample.id).resolve()


def _name(sample: Sample) -> str:
    return folded(stem(sample.id.rpartition("/")[2]))


def _starts(name: str) -> Iterator[tuple[str, str]]:
    """Each way to cut a name at a separator, the longest start first."""
    return ((name[: it.start()], name[it.end() :]) for it in reversed(list(SEPARATOR.finditer(name))))


def _structure(suffix: str) -> str:
    """`mask` and `mask_1` are two lesions of one kind."""
    return re.sub(r"[-_ .\d]+$", "", suffix)


def _looks_like_mask(sample: Sample) -> bool:
    try:
        values = thinned(sample.source.load().values) if sample.source else np.arange(100)
    except UnreadableSample:
        return False
    counts = np.sort(np.unique(values, return_counts=True)[1])
    return bool(counts[-MOST_STRUCTURES:].sum() > 0.99 * values.size)


def _columns(joined: Joined, asked: Any, is_stored: bool) -> tuple[str, ...]:
    if not isinstance(asked, str) or asked == AUTO or _is_folder(asked):
        return ()
    names = asked.split(",")
    if is_stored and not all(map(joined.has, names)):
        return ()
    if joined.table is None:
        raise FoldwiseError(
            f"--masks {quoted(asked)} is no folder, and there is no table with such a column. Check the path, or give "
            "--masks auto for the masks that lie beside the images."
        )
    return tuple(choose.find_column(joined.table, it, "masks") for it in names)


def _from_columns(reading: Reading, joined: Joined, columns: tuple[str, ...]) -> Pairs:
    files, samples = [*reading.masks, *reading.samples], reading.usable
    matcher = Matcher(files, reading.folder_name)

    def named(cell: str, image: Sample) -> list[Sample]:
        beside = f"{image.id.rpartition('/')[0]}/{cell}"
        for match in (it for each in (beside, cell) for it in matcher.match_column([each]).values()):
            if match.likeness > Likeness.CASE and not match.ambiguous and files[match.samples[0]] is not image:
                return [files[match.samples[0]]]
        for path in (Path(it, cell).expanduser() for it in (reading.root or "", (reading.root or Path()).parent, "")):
            if os.path.isfile(path):  # noqa: PTH113 (any text may be in a cell)
                return finding.find_in_list([path]).samples
        if len(several := [it.strip() for it in re.split("[&|;]", cell)]) > 1:
            return [mask for it in several if it for mask in named(it, image)]
        return [Sample(cell, problem=f"there is no file {quoted(cell)}")]

    return [
        [(column, it) for column in columns for cell in joined.known(image, column) for it in named(cell, image)]
        for image in samples
    ]


def _by_name(images: list[Sample], masks: list[Sample]) -> Pairs:
    """A mask is named like its image, or like the start of several images' names, or is the one in their folder."""
    by_start: dict[str, list[tuple[str, Sample]]] = defaultdict(list)
    by_base: dict[str, list[tuple[str, Sample]]] = defaultdict(list)
    for mask in masks:
        name = _name(mask)
        match = MASK_NAME.fullmatch(name) or MASK_PREFIX.fullmatch(name)
        base = (match["image"] or "") if match else name
        by_base[base].append(("", mask))
        for start, rest in (*_starts(name), (name, "")):
            by_start[start].append((_structure(rest), mask))
    pairs = []
    for image in images:
        name = _name(image)
        options = (by_base[name] + by_start[name], *(by_base[it] for it, _ in _starts(name)), by_base[""])
        own = next(filter(None, (_nearest(image, it) for it in options)), [])
        pairs.append(list({id(mask): (structure, mask) for structure, mask in own}.values()))
    _refuse_namesakes(images, pairs)
    return pairs


def _place(sample: Sample) -> list[str]:
    """Its folders, without those that only say whether it is an image or a mask."""
    kinds = MASK_FOLDERS | IMAGE_FOLDERS
    return [it for it in map(folded, sample.id.split("/")[:-1]) if kinds.isdisjoint(words(it.removesuffix("tr")))]


def _nearest(image: Sample, masks: list[tuple[str, Sample]]) -> list[tuple[str, Sample]]:
    """benign/1.png must not take the mask of malignant/1.png."""
    own = _place(image)
    shared = [len(it) if set(it := _place(mask)) <= set(own) or set(own) <= set(it) else -1 for _, mask in masks]
    best = max((min(it, len(own)) for it in shared), default=-1)
    return [it for it, depth in zip(masks, shared, strict=True) if depth >= best >= 0]


def _refuse_namesakes(images: list[Sample], pairs: Pairs) -> None:
    """Views of one case may share a mask. Files of one name in several folders may as well be strangers."""
    takers: dict[tuple[int, str], list[str]] = defaultdict(list)
    for image, own in zip(images, pairs, strict=True):
        for _, mask in own:
            takers[id(mask), _name(image)].append(image.id)
        if len({mask.id.rpartition("/")[0] for _, mask in own}) > len({name for name, _ in own}) > 0:
            raise FoldwiseError(
                f"{listed((it.id for _, it in own), 3)} could each be the mask of {quoted(image.id)}. "
                "Give --masks one folder, or a column that names each mask."
            )
    if shared := next((it for it in takers.values() if len(it) > 1), None):
        raise FoldwiseError(
            f"One mask fits {listed(shared, 3)}. Keep the masks in folders like those of the images, or give --masks "
            "a column that names each."
        )


def _in_order(reading: Reading, given: Any) -> Pairs:
    """From Python: a mask, or None, for each sample."""
    if not reading.positional or len(given) != len(reading.samples):
        raise FoldwiseError("Masks given one by one need data that is a list or an array, with one mask for each.")

    def opened(mask: Any) -> list[Sample]:
        if isinstance(mask, str | os.PathLike):
            return finding.find_in_list([mask]).samples
        return [] if mask is None else finding.find_in_arrays(unpack([mask])[0], None).samples

    pairs = zip(reading.samples, given, strict=True)
    return [[("", replace(it)) for it in opened(mask)] for sample, mask in pairs if sample.problem is None]
