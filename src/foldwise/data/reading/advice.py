"""The flags that a data set calls for beyond those given. Each is kept only if the data reads better with it."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

from foldwise.data.dataset import Dataset
from foldwise.data.exclusions import require_learnable
from foldwise.data.formats import TABLE_FILES
from foldwise.data.layout import AUTO, FOLDER
from foldwise.data.masks.annotations import annotated, annotation_files
from foldwise.data.masks.recognition import has_hint
from foldwise.data.reading import finding
from foldwise.data.reading.groups import mask_sharers
from foldwise.data.reading.pipeline import find_samples, label_samples
from foldwise.data.sample import NoLabels, Reading, Undecided
from foldwise.data.tables.headings import LABEL_WORDS, names_group
from foldwise.data.tables.matching import Matcher
from foldwise.errors import FoldwiseError
from foldwise.names import EXTENSION, found_in, has_word, listed, part_named, quoted, spelling_key, stem, words
from foldwise.options.data import DataOptions
from foldwise.targets import OF_MASKS, OF_STEPS, USUAL
from foldwise.words import counted

MOST_TRIED = 6  # tables, or places for masks
MOST = 0.8  # of the samples: regions or views that fewer have are not recommended
MOST_VIEWS, FEWEST_CASES, MANY_IMAGES = 12, 10, 4
SCALE_WORDS = {"pixel", "spacing", "zoom", "magnification"}
ORDERED_WORDS = {"grade", "grading", "stage", "severity", "分级", "分期"}

Flags = dict[str, Any]


@dataclass(frozen=True)
class Attempt:
    """The data, read with some options."""

    options: DataOptions
    reading: Reading
    dataset: Dataset | None = None
    error: FoldwiseError | None = None
    added: tuple[tuple[Flags, str], ...] = ()  # to the user's options, each with its reason
    declined: tuple[tuple[Flags, str], ...] = ()  # what the files suggest, but does not work

    def because(self, reason: str) -> "Attempt":
        return replace(self, added=(*self.added[:-1], (self.added[-1][0], reason)))


class Adviser:
    def __init__(self, data: Any) -> None:
        self.path = Path(data).expanduser() if isinstance(data, str | os.PathLike) else None
        self._data, self._found = data, finding.find_in_path(self.path, None) if self.path else None

    def read(self, options: DataOptions) -> Attempt:
        reading, applied = find_samples(self._data, options, found=self._found)
        try:
            dataset = label_samples(reading, applied)
            require_learnable(dataset)
        except FoldwiseError as error:
            return Attempt(options, reading, error=error)
        return Attempt(options, reading, dataset)

    def best(self, attempt: Attempt) -> Attempt:
        """Its `dataset` is None if nothing was found that makes the data readable."""
        if self.path is None:
            return attempt
        attempt = self._with_table(self._decided(attempt))
        if not attempt.dataset or attempt.dataset.target.is_drawn:
            attempt = self._outlining(attempt)
            is_drawn = attempt.dataset and attempt.dataset.target.is_drawn
            return self._with_views(attempt, attempt.dataset) if is_drawn and attempt.dataset else attempt
        steps: tuple[Callable[[Attempt, Dataset], Attempt], ...] = (
            self._with_cases,
            self._with_views,
            self._with_scale,
            self._with_regions,
            self._with_grades,
        )
        for step in steps:
            attempt = step(attempt, attempt.dataset) if attempt.dataset else attempt
        return attempt

    def _adding(self, before: Attempt, reason: str = "", **flags: Any) -> Attempt:
        try:
            after = self.read(replace(before.options, **flags))
        except FoldwiseError as error:
            after = replace(before, dataset=None, error=error)
        return replace(after, added=(*before.added, (flags, reason)), declined=before.declined)

    def _decided(self, attempt: Attempt) -> Attempt:
        """With the likeliest answer to each question that reading asks."""
        while isinstance(error := attempt.error, Undecided):
            if any(getattr(attempt.options, it) for it in error.flags):
                break
            attempt = self._adding(attempt, error.doubt, **error.flags)
        return attempt

    def _beside(self) -> list[Path]:
        """The data's neighbours, as they would be typed."""
        assert self.path
        parent = self.path.parent if self.path.name not in ("", "..") else self.path / ".."
        try:
            return sorted(it for it in parent.iterdir() if not it.name.startswith((".", "~$")))
        except OSError:
            return []

    def _with_table(self, attempt: Attempt) -> Attempt:
        """Where folders give no labels, or give no patients and a table does."""
        is_asked = attempt.options.target == OF_MASKS
        before = None if attempt.dataset and attempt.dataset.target.is_drawn and not is_asked else attempt.dataset
        if attempt.options.labels is not None or (before and before.groups):
            return attempt
        tables = [*attempt.reading.tables, *(it for it in self._beside() if it.name.lower().endswith(TABLE_FILES))]
        tables.sort(key=lambda it: (not has_word(it.stem, LABEL_WORDS | {"participants", "metadata"}), len(it.parts)))
        tried = [
            self._decided(self._adding(attempt, "it labels the samples", labels=(it,))) for it in tables[:MOST_TRIED]
        ]
        if before:
            return next(
                (it.because("it names the patients") for it in tried if _adds_groups(it.dataset, before)), attempt
            )
        best = max(tried, key=lambda it: len(it.dataset or ()), default=attempt)
        if best.dataset or attempt.dataset:
            return best if best.dataset else attempt
        # Why a table that names the samples is refused says more than that there is none.
        return next((it for it in tried if it.reading.columns), attempt)

    def _outlining(self, attempt: Attempt) -> Attempt:
        """Where there are regions and no other label."""
        reason = "there are masks and no other label, so the model can learn to outline"
        if attempt.options.target or not (attempt.dataset or isinstance(attempt.error, NoLabels)):
            return attempt
        if attempt.dataset:
            return self._adding(attempt, reason, target=OF_MASKS)
        of_boxes = "there are boxes and no other label, so each box is a sample, with its class as the label"
        tried = (
            self._adding(attempt, reason, target=OF_MASKS, **it)
            if "masks" in it
            else self._adding(attempt, of_boxes, label="label", **it)
            for it in islice(self._places_of_regions(attempt, None), MOST_TRIED)
        )
        return next((it for it in tried if it.dataset), attempt)

    def _with_cases(self, attempt: Attempt, dataset: Dataset) -> Attempt:
        if dataset.layout.has_cases or dataset.layout.each_box:
            return attempt
        folders = Counter("/".join(it.folders) for it in attempt.reading.usable)
        classes = set(map(spelling_key, dataset.labels or ()))
        is_below_classes = classes.isdisjoint(spelling_key(it.rpartition("/")[2]) for it in folders)
        case = attempt.reading.case_column or _column_of_cases(dataset)
        if not attempt.reading.columns and is_below_classes and FEWEST_CASES <= len(folders) <= len(dataset) / 2:
            case = FOLDER
        if case and (found := (after := self._adding(attempt, case=case)).dataset) and len(found) == len(dataset):
            cases = len(found.by_case())
            reason = f"each label is of several images, so {counted(cases, 'case')} get one answer each"
            return after.because(reason) if cases <= MOST * len(found) else attempt
        return attempt

    def _with_views(self, attempt: Attempt, dataset: Dataset) -> Attempt:
        samples, cases = attempt.reading.usable, defaultdict(list)
        for sample, sharer in zip(samples, mask_sharers(samples), strict=True):
            cases[sharer if dataset.target.is_drawn else sample.case].append(sample.id)
        if dataset.layout.views or "" in cases or not (pattern := _view_pattern(list(cases.values()))):
            return attempt
        after = self._adding(attempt, view_pattern=pattern)
        if after.dataset and len(after.dataset) == len(cases if dataset.target.is_drawn else dataset):
            return after.because(f"a case's images are of different kinds: {listed(after.dataset.layout.views)}")
        return attempt

    def _with_scale(self, attempt: Attempt, dataset: Dataset) -> Attempt:
        names = [it for it in map(str, dataset.columns) if has_word(it, SCALE_WORDS)]
        if not dataset.target.is_amount or attempt.options.clinical or len(names) != 1:
            return attempt
        after = self._adding(attempt, "a size cannot be read off a picture without its scale", clinical=tuple(names))
        return after if after.dataset else attempt

    def _with_regions(self, attempt: Attempt, dataset: Dataset) -> Attempt:
        if dataset.layout.has_regions:
            return attempt
        declined, count = [], len(dataset.by_case())
        for flags in islice(self._places_of_regions(attempt, dataset), MOST_TRIED):
            after = self._adding(attempt, **flags)
            # Often only one of a case's views is outlined.
            marked = len({it.case or it.id for it in after.reading.usable if it.region and after.dataset})
            unit = "cases" if dataset.layout.has_cases else "samples"
            share = f"{marked:,} of the {count:,} {unit} have {next(iter(flags))}"
            if marked >= MOST * count and not dataset.target.is_amount:
                return after.because(f"{share}; new patients will need them too")
            if marked >= MOST * count:
                reason = f"{share}, but a measurement that was taken from them would be no test of the model"
                return replace(attempt, declined=((flags, reason),))
            declined.append((flags, str(after.error or f"only {share}")))
        return replace(attempt, declined=tuple(declined[:1]))

    def _places_of_regions(self, attempt: Attempt, dataset: Dataset | None) -> Iterator[Flags]:
        assert self.path
        reading = attempt.reading
        masks = Matcher(reading.masks, reading.folder_name)
        for name, column in (dataset.columns if dataset else reading.columns).items():
            cells = [it for it in column if it]
            are_files = all(EXTENSION.search(it) for it in cells) and has_hint(str(name))
            if len(cells) >= MOST * len(column) and (
                are_files or all(EXTENSION.search(it) and masks.names_sample(it) for it in cells[:20])
            ):
                yield {"masks": name}
        if reading.masks:
            yield {"masks": AUTO}
        own, part = set(words(self.path.name)), part_named(self.path.name)
        near = [
            it
            for it in self._beside()
            if it != self.path and (it.suffix == ".json" or (it.is_dir() and _may_hold_regions(it)))
        ]
        # labelsTr goes with imagesTr, and train_masks never with test_images.
        near = [it for it in near if part is None or part_named(it.name) in (None, part)]
        for place in (Path(AUTO), *sorted(near, key=lambda it: -len(own & set(words(it.name))))):
            try:
                marks = [
                    mark for it in annotated(reading, annotation_files(reading, place)).values() for mark in it.marks
                ]
            except FoldwiseError:
                continue
            if marks and not any(it.polygons or it.bitmap for it in marks):
                yield {"boxes": place}
            elif marks or (place.is_dir() and has_hint(place.name)):
                yield {"masks": place.as_posix()}
        tables = [*reading.tables, *(it for it in self._beside() if it.name.lower().endswith(TABLE_FILES))]
        yield from (
            {"boxes": it} for it in tables if "box" in it.name.lower() and it not in (attempt.options.labels or ())
        )

    def _with_grades(self, attempt: Attempt, dataset: Dataset) -> Attempt:
        labels = set(dataset.labels or ())
        if (
            attempt.options.target
            or dataset.label_kind != USUAL
            or len(labels) < 3
            or not all(map(str.isdecimal, labels))
        ):
            return attempt
        spent = (it for it in attempt.reading.columns if it not in dataset.columns)
        column = next((it for it in spent if has_word(it, ORDERED_WORDS)), None)
        after = (
            self._adding(attempt, f"the numbers in {quoted(column)} have an order", target=OF_STEPS)
            if column
            else attempt
        )
        return after if after.dataset else attempt


def _column_of_cases(dataset: Dataset) -> str | None:
    """Where each file has a row: the finest kind of id whose many images, such as slices, share one label."""
    ids = [name for name in map(str, dataset.columns) if names_group(name)]
    sizes = {name: Counter(dataset.columns[name]) for name in ids}
    fitting = [
        name
        for name, counts in sizes.items()
        if len(counts) >= FEWEST_CASES and median(counts.values()) >= MANY_IMAGES
        if len(set(zip(dataset.columns[name], dataset.labels or (), strict=True))) == len(counts)
    ]
    return max(fitting, key=lambda it: len(sizes[it]), default=None)


def _adds_groups(after: Dataset | None, before: Dataset) -> bool:
    if after is None or after.groups is None or after.ids != before.ids:
        return False
    return (
        len(set(zip(after.labels or (), before.labels or (), strict=True)))
        == len(set(after.labels or ()))
        == len(set(before.labels or ()))
    )


def _may_hold_regions(folder: Path) -> bool:
    return has_hint(folder.name) or not {"yolo", "voc", "labelme", "coco", "boxes", "json", "xml"}.isdisjoint(
        words(folder.name)
    )


def _view_pattern(cases: list[list[str]]) -> str | None:
    """Words of which each image has one, and most cases each once. Mere numbers count slices or visits."""
    ids = [it for members in cases for it in members]
    per_case: Counter[str] = Counter()
    for members in cases:
        counts = Counter(word for it in members for word in set(re.findall(r"[^\W_]+", stem(it))))
        per_case.update(it for it, count in counts.items() if count == 1 < len(members) and not it.isdecimal())
    views = sorted((it for it, count in per_case.items() if count >= MOST * len(cases)), key=lambda it: (-len(it), it))
    if not 1 < len(views) <= MOST_VIEWS or (len(views) > 4 and len({re.sub(r"\d+", "", it) for it in views}) == 1):
        return None
    own = [set(views) & set(re.findall(r"[^\W_]+", stem(it))) for it in ids]
    for pattern in ("|".join(views), f"(?:^|[-_ ./])({'|'.join(views)})[-_ ./]"):
        if own == [{found_in(re.compile(pattern), it)} for it in ids]:
            return pattern
    return None
