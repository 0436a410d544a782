"""Pairing each image with its masks."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from foldwise.data.formats.objects import unpack
from foldwise.data.layout import AUTO, Layout
from foldwise.data.masks.annotations import annotated, annotation_files, first_problem, give_drawings
from foldwise.data.masks.files import MaskFiles, as_fitting
from foldwise.data.masks.recognition import (
    IMAGE_FOLDERS,
    MASK_NAME,
    MASK_PREFIX,
    SEPARATOR,
    are_alike,
    folder_of,
    has_hint,
    looks_like_mask,
    masks_among,
    name_of,
    refuse_shared,
    without_hint,
)
from foldwise.data.reading import finding
from foldwise.data.reading.conventions import BIDS_NAME, bids_names, bids_pairs
from foldwise.data.sample import Reading, Sample
from foldwise.data.tables import columns as choose
from foldwise.data.tables.joining import JoinedTable
from foldwise.data.tables.matching import Likeness, Matcher
from foldwise.errors import FoldwiseError
from foldwise.names import folded, listed, part_named, quoted, words

MOST_NUMBERED_KINDS = 8  # of folders, such as images_part_1 and masks_part_1

Pairs = list[list[tuple[str, Sample]]]  # for each image its masks, each with the name of its structure


def gather_masks(reading: Reading, asked: Any) -> None:
    """Put all that may be masks in `reading.masks`, and leave none of them among the usable samples."""
    if reading.rows_of_arrays:
        if is_path(asked) and not _named_arrays(reading, asked):
            reading.masks = _row_for_row(reading.samples, Path(asked).expanduser())
        return
    given = finding.find_in_path(Path(asked).expanduser(), None) if is_path(asked) else None
    if given and given.root and reading.root and given.is_whole_folder and reading.root.is_relative_to(given.root):
        given = None  # the folder holds the images too
    theirs = {_path(given, it) for it in (*given.samples, *given.masks)} if given else set()
    inside = [it for it in reading.samples if theirs and _path(reading, it) in theirs]
    for sample in inside:
        sample.is_mask = True
    beside = finding.files_beside(reading) if isinstance(asked, str | os.PathLike) and not given else []
    found = masks_among([*reading.samples, *beside])
    if reading.positional:  # each keeps its place, so that the labels keep theirs
        listed_too = {id(it) for it in reading.samples}
        found = [it for it in found if it.is_mask or asked is not None or id(it) not in listed_too]
        reading.masks += map(replace, found)
        for sample in found:
            sample.is_mask, sample.problem = True, "it is a mask"
    else:
        reading.masks += found
        ids = {it.id for it in found}
        reading.samples = [it for it in reading.samples if it.id not in ids]
    if given:
        reading.masks = [replace(it, is_mask=True) for it in (*given.samples, *given.masks)]
        reading.other_files = list(dict.fromkeys([*reading.other_files, *given.other_files]))


def _row_for_row(images: list[Sample], path: Path) -> list[Sample]:
    """The masks of an array's samples, from another array."""
    alone = images[0].source.header.kind if len(images) == 1 and images[0].source else None
    given = finding.find_in_path(path, alone)
    masks = given.samples or given.masks
    if len(masks) != len(images) or (masks[1:] and not given.rows_of_arrays):
        raise FoldwiseError(
            f"--masks {given.name}: the data is an array of {len(images):,}, so give one array of as many masks."
        )
    pairs = zip(images, masks, strict=True)
    return [Sample(f"{it.id}#mask", own.source, own.problem, is_mask=True, refers_to=(it.id,)) for it, own in pairs]


def pair_masks(reading: Reading, joined: JoinedTable, asked: Any, stored: Layout | None) -> tuple[str, ...]:
    """Give the samples their regions. Returns the columns or the arrays that were named, if any were."""
    samples, is_stored = reading.usable, stored is not None
    known = stored.mask_schema.structures if stored and stored.mask_schema else ()
    arrays = _named_arrays(reading, asked)
    columns = () if arrays else _columns(joined, asked, is_stored)
    if columns:
        pairs = _from_columns(reading, joined, columns)
    elif isinstance(asked, str | os.PathLike):
        pairs = _found(reading, arrays, [it.name for it in known if not it.by_value])
        if len(samples) == len(reading.masks) == 1 and is_path(asked) and not any(pairs):
            pairs = [[("", reading.masks[0])]]
        # A folder of annotations often holds copies of the pictures too.
        first = next((own[0][1] for own in pairs if own), None)
        saved = annotation_files(reading, os.fspath(asked))
        may_be_drawn = saved and (first is None or (not first.patient and looks_like_mask(first) is False))
        if may_be_drawn and ((is_path(asked) and not reading.masks) or annotated(reading, saved)):
            give_drawings(reading, os.fspath(asked))
            return ()
    else:
        pairs = _in_order(reading, asked)
    if not any(pairs) and not (stored and stored.learns_masks and isinstance(asked, str) and asked == stored.masks):
        example = f"The masks found include {quoted(reading.masks[0].id)}. " if reading.masks else ""
        if not example and (damage := first_problem(annotation_files(reading, AUTO))):
            raise FoldwiseError(f"--masks: no image has one. {damage}.")
        raise FoldwiseError(
            f"{'The model needs masks, and' if is_stored else '--masks:'} no image has one, such as "
            f"{quoted(samples[0].id)}. {example}Name each mask like its image, or give --masks a folder or a column."
        )
    has_several = any(len({name for name, _ in own}) > 1 for own in pairs)
    # New cases may each have only one of the files that the model tells apart.
    has_several |= any(f"{it.name} ".startswith(f"{name} ") for own in pairs for name, _ in own for it in known)
    legends = bids_names(reading.other_files)
    for sample, own in zip(samples, pairs, strict=True):
        if problem := next((it.problem for _, it in own if not it.source), None):
            sample.exclude(f"its mask cannot be used: {problem}")
        elif own and sample.source:
            image = sample.source.header
            files = tuple((name * has_several, as_fitting(it.source, image)) for name, it in own if it.source)
            legend = reading.structure_names or legends.get(name_of(own[0][1])) or legends.get("", {})
            sample.region = MaskFiles(image, files, tuple(legend.items()))
    used = {id(it) for own in pairs for _, it in own}
    reading.masks = [it for it in reading.masks if id(it) not in used]
    reading.samples = [it for it in reading.samples if id(it) not in used]
    return columns or arrays


def is_path(asked: Any) -> bool:
    """Whether --masks names a folder or a file."""
    return isinstance(asked, str | os.PathLike) and asked != AUTO and os.path.exists(Path(asked).expanduser())  # noqa: PTH110


def _path(reading: Reading, sample: Sample) -> Path:
    return Path(reading.root or "", sample.id).resolve()


def _starts(name: str) -> Iterator[tuple[str, str]]:
    """Each way to cut a name at a separator, the longest start first."""
    return ((name[: it.start()], name[it.end() :]) for it in reversed(list(SEPARATOR.finditer(name))))


def _structure(suffix: str) -> str:
    """`mask` and `mask_1` are two lesions of one kind, but `L1` and `L2` are two vertebrae."""
    return suffix if re.search(r"(^|[-_ .])[ctls]\d\d?$", suffix) else re.sub(r"[-_ .\d]+$", "", suffix)


def _array_name(mask: Sample) -> str | None:
    """Of an array that lies in its image's own file."""
    return mask.id.rpartition("#")[2] if mask.refers_to == (mask.id.rpartition("#")[0],) else None


def _named_arrays(reading: Reading, asked: Any) -> tuple[str, ...]:
    names = tuple(asked.split(",")) if isinstance(asked, str) else ()
    return names if set(names) <= set(map(_array_name, reading.masks)) else ()


def _found(reading: Reading, arrays: tuple[str, ...], known: Collection[str]) -> Pairs:
    """The first kind of mask that each image has: in its own file, named in a DICOM header, or named like it."""
    images, files = reading.usable, [it for it in reading.masks if _array_name(it) is None]
    ways = [_in_own_file(images, [it for it in reading.masks if _array_name(it)], arrays)]
    # These are SEG and RT files. A mask that was saved as an ordinary DICOM image says nothing of its scan.
    if dicom := [it for it in files if it.patient is not None and getattr(it.source, "segments", True)]:
        from foldwise.data.formats.dicom_outlines import outlined_by

        outlines = outlined_by(dicom, images)
        ways.append([[("", mask) for mask in _of_one_kind(own)] for own in outlines])
        files = [it for it in files if it.patient is None] if any(outlines) else files
    if files and not arrays:
        ways.append(_by_any_name(images, files, reading.folder_name, known))
    return [next(filter(None, own), []) for own in zip(*ways, strict=True)]


def _in_own_file(images: list[Sample], masks: list[Sample], asked: tuple[str, ...]) -> Pairs:
    by_name = defaultdict(list)
    for mask in masks:
        by_name[_array_name(mask) or ""].append(mask)
    names = asked or [it for it in by_name if has_hint(it)]
    names = names or [name for name, own in by_name.items() if any(map(looks_like_mask, own[:5]))]
    of_image = defaultdict(list)
    for name in names:
        for mask in by_name[name]:
            of_image[mask.refers_to[0]].append((name, mask))
    return [of_image[it.id] for it in images]


def _columns(joined: JoinedTable, asked: Any, is_stored: bool) -> tuple[str, ...]:
    if not isinstance(asked, str) or asked == AUTO or is_path(asked):
        return ()
    names = asked.split(",")
    if is_stored and not all(map(joined.has, names)):
        return ()
    if joined.table is None:
        raise FoldwiseError(
            f"--masks {quoted(asked)} is no folder or file, and there is no table with such a column. "
            "Check the path, or give --masks auto for the masks that lie beside the images."
        )
    return tuple(choose.find_column(joined.table, it, "masks") for it in names)


def _from_columns(reading: Reading, joined: JoinedTable, columns: tuple[str, ...]) -> Pairs:
    files, samples = [*reading.masks, *reading.samples], reading.usable
    matcher = Matcher(files, reading.folder_name)

    def named(cell: str, image: Sample) -> list[Sample]:
        beside = f"{image.id.rpartition('/')[0]}/{cell}"
        for match in (it for each in (beside, cell) for it in matcher.match_column([each]).values()):
            if (
                match.likeness > Likeness.CASE
                and len(own := [at for at in match.samples if files[at] is not image]) == 1
            ):
                return [files[own[0]]]
        for path in (Path(it, cell).expanduser() for it in (reading.root or "", (reading.root or Path()).parent, "")):
            if os.path.exists(path):  # noqa: PTH110 (any text may be in a cell)
                return finding.find_in_list([path]).samples
        if len(several := [it.strip() for it in re.split("[&|;]", cell)]) > 1:
            return [mask for it in several if it for mask in named(it, image)]
        return [Sample(cell, problem=f"there is no file {quoted(cell)}")]

    return [
        [(column, it) for column in columns for cell in joined.known(image, column) for it in named(cell, image)]
        for image in samples
    ]


def _of_one_kind(masks: list[Sample]) -> list[Sample]:
    """Archives ship the same outlines both ways, and a SEG has them voxel for voxel."""
    kinds = [it.source.header.file_type if it.source else None for it in masks]
    if "DICOM SEG" in kinds:
        return [it for it, kind in zip(masks, kinds, strict=True) if kind == "DICOM SEG"]
    return [it for it in masks if it.source] or masks


def _by_any_name(images: list[Sample], masks: list[Sample], top: str, known: Collection[str]) -> Pairs:
    if all(BIDS_NAME.fullmatch(name_of(it)) for it in images) and any(pairs := bids_pairs(images, masks)):
        return pairs
    if any(pairs := _by_name(images, masks, top, name_of, known)):
        return pairs
    # As volume-7 and segmentation-7, or img0007 and label0007.
    images_numbered = all(map(_numbers, images))
    return _by_name(images, list(filter(_numbers, masks)), top, _numbers, known) if images_numbered else pairs


def _numbers(sample: Sample) -> str:
    return "_".join(it.lstrip("0") or "0" for it in re.findall(r"\d+", name_of(sample)))


def _by_name(
    images: list[Sample], masks: list[Sample], top: str, naming: Callable[[Sample], str], known: Collection[str]
) -> Pairs:
    """A mask is named like its image, its case or its folder, or else lies in that folder."""
    place, names = _places(images, masks), set(map(naming, images))
    words_of_images = {word for it in names for word in SEPARATOR.split(it)}
    namesakes, company = Counter(map(naming, masks)), Counter(map(place, images))
    endings = Counter(SEPARATOR.split(it)[-1] for it in namesakes)
    are_numbered = any(re.search(r"\d", it) for it in names)
    of_image, of_case, of_folder = (_Index(place, top) for _ in range(3))
    for mask in masks:
        name = naming(mask)
        match = MASK_NAME.fullmatch(name) or MASK_PREFIX.fullmatch(name)
        base = (match["image"] or "") if match else name
        is_alone = company[place(mask)] == 1
        # mask_7 is a further mask of its folder's only image, or else that of image_7.
        if base or is_alone or not name[-1:].isdigit() or not are_numbered:
            of_case.add(base, "", mask)
        # x_2_mask is of x_2 if there is one, and otherwise a further mask of x.
        cuts = (name, ""), (without_hint(name), ""), *_starts(name), (base, "")
        if cut := next((it for it in cuts if it[0] in names), None):
            of_image.add(cut[0], _structure(cut[1]), mask)
            continue
        # x_tumor is of x_ct, but x_right is not of x_left.
        for start, rest in list(_starts(base))[:1]:
            if rest not in words_of_images and (_structure(rest) or 2 * endings[rest] > len(masks) + 1):
                of_case.add(start, _structure(rest), mask)
        # A structure's name, such as "liver", is the same for every patient.
        if (namesakes[name] > 1 or len(images) == 1) and (is_alone or not re.search(r"\d", name)):
            of_folder.add("", _structure(base), mask)

    def options(image: Sample) -> Iterator[list[tuple[str, Sample]]]:
        name = naming(image)
        yield of_image.nearest(name, image)
        yield from (of_case.nearest(start, image) for start, _ in _starts(name))
        yield from (of_case.nearest(it, image) for it in map(folded, reversed(image.folders)) if it not in names)
        yield [it for it in of_folder.nearest("", image) if (place(it[1]) and place(image)) or len(images) == 1]
        yield of_case.nearest("", image)

    pairs = _named_by_folder(images, [next(filter(None, options(it)), []) for it in images], known)
    _refuse_namesakes(images, pairs, naming)
    return pairs


def _named_by_folder(images: list[Sample], pairs: Pairs, known: Collection[str]) -> Pairs:
    """Masks of one image in liver/ and in tumor/ are its structures, unless they are two drawings of one thing."""
    titles = {it: _title(it) for it in {folder for own in pairs for _, mask in own for folder in mask.folders}}
    titles |= {folder: "" for it in images for folder in it.folders}  # a class may be "tumor" too
    telling = {folder for folder, it in titles.items() if it and any(f"{name} ".startswith(f"{it} ") for name in known)}
    doubtful = [own for own in pairs if _are_namesakes(own)]
    if telling or sum(are_alike([mask for _, mask in own]) for own in doubtful[:5]) <= len(doubtful[:5]) / 2:
        for own in doubtful:
            folders = [set(mask.folders) for _, mask in own]
            telling |= set.union(*folders) - set.intersection(*folders)

    def named(name: str, mask: Sample) -> str:
        title = next((titles[it] for it in mask.folders if it in telling and titles[it]), "")
        return f"{title} {_title(name)}".strip() if title else name

    return [[(named(name, mask), mask) for name, mask in own] for own in pairs]


def _title(folder: str) -> str:
    """Nothing for train/, reader2/ and masks/."""
    kept = [it for it in words(folder) if not (re.search(r"\d", it) or has_hint(it))]
    return "" if part_named(folder) else " ".join(kept)


def _are_namesakes(masks: list[tuple[str, Sample]]) -> bool:
    return len({folder_of(mask) for _, mask in masks}) > len({name for name, _ in masks})


def _places(images: list[Sample], masks: list[Sample]) -> Callable[[Sample], frozenset[str]]:
    """Tells a file's folders, without those that only say whether it is an image or a mask."""
    of_images = {name for it in images for name in it.folders}
    of_masks = Counter(name for it in masks for name in set(it.folders))
    generic = {it for it in {*of_images, *of_masks} if has_hint(it) or not IMAGE_FOLDERS.isdisjoint(words(it))}
    if len(numbered := {it for it in generic if re.search(r"\d", it)}) > MOST_NUMBERED_KINDS:
        generic -= numbered  # image_001 is a case
    generic |= {name for name, count in of_masks.items() if name not in of_images and 2 * count > len(masks) + 1}
    everywhere = set.intersection(*(set(it.folders) for it in images)) if len(images) > 1 else set()
    generic |= {it for it in everywhere if it not in of_masks and not re.search(r"\d", it)}
    return lambda sample: frozenset(folded(it) for it in sample.folders if it not in generic)


class _Index:
    """Masks by a name and by their folders, so that benign/1.png does not take the mask of malignant/1.png."""

    def __init__(self, place: Callable[[Sample], frozenset[str]], top: str) -> None:
        self.place, self.top = place, folded(top)
        self.masks: dict[str, dict[frozenset[str], list[tuple[str, Sample]]]] = defaultdict(dict)

    def add(self, name: str, structure: str, mask: Sample) -> None:
        self.masks[name].setdefault(self.place(mask), []).append((structure, mask))

    def nearest(self, name: str, image: Sample) -> list[tuple[str, Sample]]:
        own, found = self.place(image), self.masks.get(name, {})
        if own in found and own:
            return found[own]
        fits = {it: len(it & {*own, self.top}) for it in found if it <= own or own <= it}
        return [mask for it, depth in fits.items() if depth == max(fits.values()) for mask in found[it]]


def _refuse_namesakes(images: list[Sample], pairs: Pairs, naming: Callable[[Sample], str]) -> None:
    """Views of one case may share a mask. Files of one name in several folders may as well be strangers."""
    takers: dict[tuple[int, str], list[str]] = defaultdict(list)
    for image, own in zip(images, pairs, strict=True):
        for _, mask in own:
            takers[id(mask), naming(image)].append(image.id)
        if _are_namesakes(own):
            raise FoldwiseError(
                f"{listed((it.id for _, it in own), 3)} could each be the mask of {quoted(image.id)}. "
                "Give --masks one folder, or a column that names each mask."
            )
    refuse_shared(takers.values(), "mask", ", or give --masks a column that names each")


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
