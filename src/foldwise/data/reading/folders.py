"""Classes and splits that folder names give."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from foldwise.data.formats.annotations import ANNOTATION_FILES
from foldwise.data.labels import CLASS_WORDS
from foldwise.data.linking import FEWEST_GROUPS
from foldwise.data.masks.recognition import IMAGE_FOLDERS
from foldwise.data.sample import NoLabels, Reading, Sample
from foldwise.data.tables.headings import LABEL_WORDS, LESSER_LABEL_WORDS, SEXES_SIDES_AND_VIEWS
from foldwise.errors import FoldwiseError
from foldwise.names import flag, folded, has_word, listed, part_named, words
from foldwise.words import capitalised, later

MOST_CLASSES = 10  # more numbered folders than this are likelier to be patients
KINDS = LABEL_WORDS | LESSER_LABEL_WORDS | CLASS_WORDS | {"type"}
PART_OF_A_DOWNLOAD = re.compile(r"images( ?\d\d+)?|(.* )?part ?\d+|(.* )?(image|volume|scan)s? (pt|batch) ?\d+")
PATIENT_FOLDER = re.compile(r"(?:patient|subject|sub|case|pat|p|患者|病人|病例)[-_ ]?\d|\D*\d{4}", re.I)


def split_depth(reading: Reading) -> int | None:
    """The level at which folders are called train, val and test."""
    paths = {tuple(sample.folders) for sample in reading.usable}
    for depth in range(max(map(len, paths), default=0)):
        names = {path[depth] for path in paths if len(path) > depth}
        if len({part_named(name) for name in names} - {None}) > 1:
            return depth
    return None


def parts_from_folders(reading: Reading, depth: int) -> None:
    part_of = cache(part_named)
    for sample in (*reading.usable, *reading.masks):
        sample.part = part_of(sample.folders[depth]) if len(sample.folders) > depth else None


def has_class_folders(reading: Reading, split_at: int | None) -> bool:
    return len({tuple(path) for path in _paths(reading.usable, split_at)}) > 1


def labels_from_folders(reading: Reading, split_at: int | None, level: int | None) -> None:
    """`level` counts folders from 1. Without it, the class is the first level that differs and is not the patients."""
    paths = _paths(reading.usable, split_at)
    if _name_no_class(reading, set(map(tuple, paths)), is_asked=level is not None):
        raise NoLabels(
            f"{reading.name}: the samples have no labels. Put each class in a folder of its own, or {_table(reading)}."
            + " If the numbered folders are classes, choose them with --class-level."
            * has_class_folders(reading, split_at)
        )
    levels = _Levels(paths, split_at)
    top = _below_wrappers(levels, reading.expected_classes)
    depth = _class_depth(reading, levels, top) if level is None else levels.depth_of(level, reading.name)
    if depth > top and _are_ids(levels.names(top)):
        reading.patient_level = levels.number(top) - 1
    if depth:
        reading.notes.append(
            later("The classes are the folders at level {level} (--class-level).", level=levels.number(depth))
        )
    # A broken file keeps its class, so that it is known what each class has lost.
    wrappers = max(paths, key=len)[: min(top, depth)]
    for sample, path in zip(reading.samples, _paths(reading.samples, split_at), strict=True):
        if len(path) > depth and (sample.problem is None or path[: len(wrappers)] == wrappers):
            sample.label = path[depth]
        else:
            sample.exclude("it is not in a class folder")


def _name_no_class(reading: Reading, paths: set[tuple[str, ...]], *, is_asked: bool) -> bool:
    """One folder of images, perhaps beside another of their masks; or the numbered parts of a download."""
    names = {name for path in paths for name in path}
    if paths == {()} or not set(map(folded, names)).isdisjoint(map(folded, reading.expected_classes)):
        return not names
    if len(paths) > 1:
        return not is_asked and all(PART_OF_A_DOWNLOAD.fullmatch(" ".join(words(it))) for it in names)
    is_marked = reading.masks or any(it.suffix.lower() in ANNOTATION_FILES for it in reading.other_files)
    return bool(is_marked and not reading.known_names) or all(IMAGE_FOLDERS.intersection(words(it)) for it in names)


def _paths(samples: list[Sample], split_at: int | None) -> list[list[str]]:
    part_of = cache(part_named)
    return [[name for at, name in enumerate(it.folders) if at != split_at or not part_of(name)] for it in samples]


def _table(reading: Reading) -> str:
    if len(reading.tables) != 1:
        return "give a table with --labels"
    return f"give a table, such as {flag('labels', reading.tables[0].as_posix())}"


@dataclass(frozen=True)
class _Levels:
    paths: list[list[str]]  # without the split's folder
    split_at: int | None

    @property
    def depths(self) -> range:
        return range(max(map(len, self.paths)))

    def names(self, depth: int) -> list[str]:
        return sorted({path[depth] for path in self.paths if len(path) > depth})

    def number(self, depth: int) -> int:
        """As the user counts: from 1, and with the split's folder."""
        return depth + 1 + (self.split_at is not None and self.split_at <= depth)

    def depth_of(self, level: int, data: str) -> int:
        depths = {self.number(depth): depth for depth in self.depths}
        if level not in depths:
            choices = "; ".join(map(self.described, self.depths))
            raise FoldwiseError(f"{data}: --class-level {level} names no class folders. Choose from {choices}.")
        return depths[level]

    def described(self, depth: int) -> str:
        return f"level {self.number(depth)} ({listed(self.names(depth), 3)})"

    def recurs(self, depth: int, top: int) -> bool:
        """Whether nearly all samples have a folder at `depth`, of a few names that repeat in the folders at `top`."""
        pairs = [(path[top], path[depth]) for path in self.paths if len(path) > depth]
        count = len(self.names(depth))
        return len(pairs) >= 0.9 * len(self.paths) and 1 < count <= min(MOST_CLASSES, len(set(pairs)) / 2)


def _below_wrappers(levels: _Levels, expected: Sequence[str]) -> int:
    """An unpacked archive often wraps the classes in one more folder."""
    depth = 0
    while len(names := levels.names(depth)) == 1 and folded(names[0]) not in map(folded, expected):
        deeper = [tuple(path) for path in levels.paths if len(path) > depth + 1]
        if len(set(deeper)) < 2 or len(deeper) <= sum(len(path) == depth + 1 for path in levels.paths):
            break
        depth += 1
    return depth


def _class_depth(reading: Reading, levels: _Levels, top: int) -> int:
    upper, expected = levels.names(top), set(map(folded, reading.expected_classes))
    are_ids = _are_ids(upper)
    for depth in levels.depths[top:]:
        names = set(map(folded, levels.names(depth)))
        if names & expected and (depth > top or not are_ids or names <= expected):
            return depth
    if len(upper) == len(levels.paths) > MOST_CLASSES and len(levels.depths) == top + 1:
        raise NoLabels(
            f"{reading.name}: each folder holds one sample, so the folders ({listed(upper, 3)}) are not classes. "
            f"{capitalised(_table(reading))}."
        )
    lower = [depth for depth in levels.depths[top + 1 :] if levels.recurs(depth, top)]
    telling = [depth for depth in lower if _sound_like_classes(levels.names(depth), len(upper))]
    if _sound_like_classes(upper, 0) or not (are_ids or telling):
        return top
    if len(telling) == 1 and not any(re.search(r"\d\D|\D\d", name) for name in levels.names(telling[0])):
        return telling[0]
    if choices := telling or [depth for depth in lower if not _are_visits_or_views(levels.names(depth))]:
        raise FoldwiseError(
            f"{reading.name}: the classes could be the folders at {levels.described(top)}"
            f"{', which look like patients,' * are_ids} or at {levels.described(choices[0])}. "
            f"{capitalised(_table(reading))}, or choose with --class-level {levels.number(choices[0])}."
        )
    raise NoLabels(
        f"{reading.name}: the folders at {levels.described(top)} look like patients, and are not classes. "
        f"{capitalised(_table(reading))} or, if they are classes after all, add --class-level {levels.number(top)}."
    )


def _are_ids(names: list[str]) -> bool:
    numbered = [name for name in names if re.search(r"\d", name) and not has_word(re.sub(r"\d", " ", name), KINDS)]
    if len(numbered) < 0.9 * len(names) or (len(names) <= 20 and set(names) == set(map(str, range(len(names))))):
        return False
    return len(names) > MOST_CLASSES or (len(names) > 2 and all(map(PATIENT_FOLDER.match, numbered)))


def _are_visits_or_views(names: list[str]) -> bool:
    return all(
        folded(name) in SEXES_SIDES_AND_VIEWS or re.search(r"\d|image|mask|dicom|^(anat|dwi|perf|pet)$", name, re.I)
        for name in names
    )


def _sound_like_classes(names: list[str], folders_above: int) -> bool:
    if names == ["0", "1"]:
        return folders_above >= FEWEST_GROUPS
    return len(names) <= MOST_CLASSES and any(has_word(name, CLASS_WORDS) for name in names)
