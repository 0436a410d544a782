"""From whatever the user has to a Dataset. Only headers are read."""

import os
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from foldwise.data import finding, folders, groups
from foldwise.data.casing.arranging import arrange, check_request
from foldwise.data.casing.boxes import box_columns, with_boxes_as_samples
from foldwise.data.casing.masks import gather_masks
from foldwise.data.dataset import NO_FINDING, Dataset, Exclusion, Kind, Member
from foldwise.data.formats.objects import unpack
from foldwise.data.formats.settling import NOT_SAMPLES, settle
from foldwise.data.labels import agreed, relabelling, settle_classes, spelling_key, texts_from_values
from foldwise.data.layout import PLAIN, Layout
from foldwise.data.linking import with_groups
from foldwise.data.losses import require_same_question
from foldwise.data.names import flag, listed, quoted
from foldwise.data.sample import NoLabels, Reading, Sample
from foldwise.data.scales import grades_in_order
from foldwise.data.sequences import ONE_COLUMN, aligned, is_matrix, label_cells
from foldwise.data.tables import columns as choose
from foldwise.data.tables.cells import Table, table_from_frame
from foldwise.data.tables.gathering import Given, gather, in_order, tables_in, tables_of_parts
from foldwise.data.tables.joining import Joined, join
from foldwise.data.tables.targets import EMPTY, assign_labels
from foldwise.errors import FoldwiseError
from foldwise.options.data import DataOptions
from foldwise.words import counted, later

KIND_NAMES = {"image": "picture", "volume": "volume"}


def read_dataset(
    data: Any,
    options: DataOptions,
    *,
    labelled: bool | None = True,
    kind: Kind | None = None,
    known_kind: str | None = None,
    known_classes: tuple[str, ...] = (),
    layout: Layout | None = None,
) -> Dataset:
    """Read a folder, a file, an array, a list of paths or arrays, or a DataFrame with a column of paths.

    With `labelled=None`, labels are read if there are any. The later arguments are a trained model's.
    For a model of pictures, DICOM series stay single slices; for a model of volumes, a lone 3-D array is one
    volume. Labels are read as its kind of target, and take the spelling of the names that it knows.
    """
    if labelled is False:
        return _unlabelled(*find_samples(data, options, kind, layout), layout)
    try:
        reading, options = find_samples(data, options, kind, layout)
        reading.label_kind = known_kind or ("classes" if known_classes else None)
        reading.known_names, reading.needs_labels = known_classes, bool(labelled)
        return label_samples(reading, options, kind, layout)
    except FoldwiseError as error:
        raise FoldwiseError(f"{error} To see what is read, use foldwise inspect.") from error


def find_samples(
    data: Any, options: DataOptions, kind: Kind | None = None, stored: Layout | None = None
) -> tuple[Reading, DataOptions]:
    """With the options as they apply to these samples: labels may come with the data, or follow its index."""
    if options.group is not None and options.group_pattern:
        raise FoldwiseError("--group and --group-pattern both name the groups. Give one of them.")
    check_request(options, stored)
    options = stored.applied_to(options) if stored else options
    labels, group = aligned(options.labels, data, "labels"), aligned(options.group, data, "groups")
    data, own_labels = unpack(data)
    is_missing = labels is None or (isinstance(labels, tuple) and not labels)
    options = replace(options, labels=own_labels if is_missing else labels, group=group)
    if isinstance(data, pd.DataFrame):
        frame = table_from_frame(data)
        column = _path_column(frame, options.id)
        reading = replace(_find(frame.columns[column], kind), columns=frame.columns, path_column=column)
    else:
        reading = _find(data, kind)
    reading.each_box = stored.each_box if stored else _is_each_box(options)
    gather_masks(reading, options.masks)
    settle(reading, kind)
    if (options.slices or kind == "image") and not reading.positional:
        reading.samples = [piece for sample in reading.samples for piece in sample.slices or [sample]]
    _require_samples(reading)
    return reading, options


def _is_each_box(options: DataOptions) -> bool:
    """Whether the labels are those of the boxes."""
    if not options.boxes or options.target == "findings":
        return False
    return _is_among(options.boxes, tables_in(options.labels)) or bool(options.labels is None and options.label)


def _is_among(path: Path, tables: list[Given]) -> bool:
    return path.expanduser().resolve() in (it.resolve() for it in tables if isinstance(it, Path))


def _unlabelled(reading: Reading, options: DataOptions, stored: Layout | None) -> Dataset:
    joined = _join_tables(reading, options, tables_in(options.labels), []) or Joined({})
    if reading.path_column and not joined.table and stored not in (None, PLAIN):
        table = Table("The DataFrame", reading.columns, list(range(len(reading.samples))))
        joined = join(reading, in_order(table, reading.path_column), replace(options, ignore_split=True), [])
    _require_samples(reading)
    layout, joined = arrange(reading, joined, options, stored)
    _require_samples(reading)
    return replace(_dataset(reading, layout), columns=pd.DataFrame(joined.cells_of(reading.usable), dtype=str))


def label_samples(
    reading: Reading, options: DataOptions, kind: Kind | None = None, stored: Layout | None = None
) -> Dataset:
    reading.label_kind = _kind_asked_for(options, reading.label_kind)
    reading.expected_classes = (*reading.known_names, *options.classes)
    split_at = folders.split_depth(reading)
    if split_at is not None:
        folders.parts_from_folders(reading, split_at)
    joined = _label(reading, options, split_at)
    if all(sample.label is None for sample in reading.samples) and not reading.needs_labels:
        reading.label_kind = None
    _group_from_sequence(reading, options.group)
    _merge_repeats(reading)
    _keep_one_kind(reading, kind)
    if stacked := [len(sample.slices) for sample in reading.usable if sample.slices]:
        reading.notes.append(
            later(
                "{count:,} DICOM files form {volumes}. --slices takes each as a picture.",
                count=sum(stacked),
                volumes=counted(len(stacked), "volume"),
            )
        )
    _settle_labels(reading, options)
    _settle_parts(reading, options.ignore_split)
    _require_samples(reading)
    layout, joined = arrange(reading, joined, options, stored)
    _require_samples(reading)
    clues = groups.find_clues(reading, options, joined)
    _require_samples(reading)

    samples = reading.usable
    columns = joined.without(joined.case_column, options.case).cells_of(samples)
    dataset = replace(
        _dataset(reading, layout, options.classes or reading.known_names),
        labels=tuple(sample.label or "" for sample in samples) if reading.label_kind else None,
        label_kind=reading.label_kind or "classes",
        label_names=reading.label_names,
        parts=tuple(sample.part or "" for sample in samples) if samples[0].part else None,
        columns=pd.DataFrame(columns, dtype=str),
        accepts_exclusions=options.accept_exclusions,
        independent=options.declines_groups,
    )
    require_same_question(dataset)
    return with_groups(dataset, clues)


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _find(data: Any, kind: Kind | None) -> Reading:
    if _is_path(data):
        return finding.find_in_path(Path(data).expanduser(), kind)
    if not hasattr(data, "__len__") or not len(data):
        raise FoldwiseError("The data is empty. Give a folder, a file, an array, a list of paths or a DataFrame.")
    if _is_path(next(iter(data))):
        return finding.find_in_list(list(data))
    return finding.find_in_arrays(data, kind)


def _path_column(table: Table, given: str | None) -> str:
    if given:
        return choose.find_column(table, given, "id")
    found = {
        name: [cell for cell in set(cells[:200]) if os.path.exists(cell)]  # noqa: PTH110 (any text may be in a cell)
        for name, cells in table.columns.items()
    }
    most = max(map(len, found.values()), default=0)
    candidates = [name for name, paths in found.items() if 2 * len(paths) > most and "mask" not in name.lower()]
    if len(candidates) > 1:
        raise choose.ambiguity(table, candidates, "path", "id")
    if not candidates:
        raise FoldwiseError(
            f"The DataFrame: none of {listed(table.columns)} holds paths that exist. "
            "Give whole paths, or pass the folder as the data and the DataFrame as the labels."
        )
    return candidates[0]


def _kind_asked_for(options: DataOptions, known: str | None) -> str | None:
    asked = options.target or ("grades" if options.grades else None)
    if options.grades and asked != "grades":
        raise FoldwiseError(f"--grades does not go with --target {asked}. Leave one of them out.")
    if asked and known and asked != known:
        raise FoldwiseError(f"The model predicts {known}, and not {asked}. Leave out --target and --grades.")
    return asked or known


def _label(reading: Reading, options: DataOptions, split_at: int | None) -> Joined:
    labels: Any = options.labels
    tables = tables_in(labels)
    if tables or (labels is None and not folders.has_class_folders(reading, split_at)):
        tables = tables_of_parts(reading, tables)
    if joined := _join_tables(reading, options, tables, options.label):
        return joined
    if labels is None and not reading.path_column:
        _refuse_columns(options)
        _label_from_data(reading, options, split_at)
        return Joined({})
    given, are_lists = ({}, False) if labels is None else label_cells(labels)
    reading.label_kind = reading.label_kind or ("findings" if are_lists else None)
    given = {name: _in_order(reading, cells, "labels") for name, cells in given.items()}
    if not reading.path_column and not is_matrix(labels):
        _refuse_columns(options)
    name = "The DataFrame" if labels is None else "The labels"
    table = Table(name, reading.columns | given, list(range(len(reading.samples))))
    columns = options.label if not given or (options.label and is_matrix(labels)) else list(given)
    return join(reading, in_order(table, reading.path_column), options, columns)


def _join_tables(
    reading: Reading, options: DataOptions, tables: list[Given], label: str | list[str] | None
) -> Joined | None:
    if reading.each_box and options.boxes and not _is_among(options.boxes, tables):
        tables = [options.boxes.expanduser(), *tables]
    if not tables:
        return None
    named = gather(reading, tables, options)
    named = with_boxes_as_samples(reading, named) if reading.each_box else named
    reading.columns = named.table.columns
    return join(reading, named, options, label).without(*box_columns(named.table) if reading.each_box else ())


def _label_from_data(reading: Reading, options: DataOptions, split_at: int | None) -> None:
    """An array file's own labels, or else the names of folders."""
    if all(sample.label is None for sample in reading.samples):
        try:
            folders.labels_from_folders(reading, split_at, options.class_level)
        except NoLabels:
            if reading.needs_labels:
                raise
            return
        reading.label_kind = reading.label_kind or "classes"
    rows = {at: [at] for at, sample in enumerate(reading.samples) if sample.label is not None}
    cells = [sample.label or "" for sample in reading.samples]
    assign_labels(
        reading, Table(reading.name, {ONE_COLUMN: cells}, list(range(len(cells)))), [ONE_COLUMN], rows, options
    )


def _settle_labels(reading: Reading, options: DataOptions) -> None:
    if reading.label_kind == "values":
        if options.classes:
            raise FoldwiseError("--classes does not go with a measurement, which has none. Leave it out.")
        for sample in reading.usable:
            if not sample.label:
                sample.exclude(EMPTY)
    elif reading.label_kind in ("classes", "grades"):
        settle_classes(reading, options.classes, reading.known_names)
        _require_samples(reading)
        present = {sample.label or "" for sample in reading.usable}
        if reading.label_kind == "grades":
            order = reading.known_names or grades_in_order(present, options.grades, relabelling(options.relabel))
            reading.label_names = (*order, *sorted(present - set(order)))
        elif len(present) > 2 and all(map(str.isdecimal, present)) and not (options.target or reading.known_names):
            reading.notes.append(
                later("The labels are whole numbers, taken as classes. If they have an order, add --target grades.")
            )


def _refuse_columns(options: DataOptions) -> None:
    named = {
        "id": options.id,
        "label": options.label,
        "group": options.group_column,
        "split-column": options.split_column,
    }
    for name, value in named.items():
        if value:
            raise FoldwiseError(
                f"{flag(name, value)} names a column, but there is no table. Give one with --labels"
                f"{', or find the group in file names with --group-pattern' * (name == 'group')}."
            )


def _in_order(reading: Reading, values: list[str], role: str) -> list[str]:
    if not reading.positional:
        raise FoldwiseError(
            f"{reading.name}: files in a folder have no order for a sequence of {role} to follow. "
            "Give a table with a column of file names, or a list of paths as the data."
        )
    if len(values) != len(reading.samples):
        raise FoldwiseError(
            f"There are {len(reading.samples):,} samples but {len(values):,} {role}. Give one for each."
        )
    return values


def _group_from_sequence(reading: Reading, given: Any) -> None:
    if given is not None and not isinstance(given, str):
        for sample, group in zip(reading.samples, _in_order(reading, texts_from_values(given), "groups"), strict=True):
            sample.group = group


def _merge_repeats(reading: Reading) -> None:
    """A path that is listed twice is one sample."""
    repeats = {name for name, count in Counter(sample.id for sample in reading.samples).items() if count > 1}
    copies: dict[str, list[Sample]] = defaultdict(list)
    for sample in reading.samples:
        if sample.id in repeats:
            copies[sample.id].append(sample)
    for first, *others in copies.values():
        for role in ("label", "group", "part"):
            values = [getattr(sample, role) or "" for sample in (first, *others)]
            setattr(first, role, agreed(first, values, f"{role}s") or getattr(first, role))
    reading.samples = [it for it in reading.samples if it.id not in repeats or it is copies[it.id][0]]


def _keep_one_kind(reading: Reading, wanted: Kind | None) -> None:
    kinds = [(sample, sample.source.header.kind) for sample in reading.usable if sample.source]
    counts = Counter(kind for _, kind in kinds)
    if len(counts) < 2:
        return
    # Scanners put scouts and dose reports beside each series, and these may outnumber the volumes.
    dicom_only = all(sample.header_ids for sample, _ in kinds)
    kept = wanted or ("volume" if counts["volume"] * (4 if dicom_only else 1) >= counts["image"] else "image")
    for sample, kind in kinds:
        if kind != kept:
            sample.exclude(f"it is a {KIND_NAMES[kind]} among {KIND_NAMES[kept]}s")
    reading.notes.append(
        later(
            "Found {pictures} and {volumes}. One model cannot take both, so only the {kept} are used.",
            pictures=counted(counts["image"], "picture"),
            volumes=counted(counts["volume"], "volume"),
            kept=later("pictures" if kept == "image" else "volumes"),
        )
    )


def _settle_parts(reading: Reading, ignore: bool) -> None:
    samples = reading.usable
    if ignore or len({sample.part for sample in samples} - {None}) < 2:
        for sample in samples:
            sample.part = None
        return
    for sample in samples:
        if sample.part is None:
            sample.exclude("it is in none of the train, val and test parts")


def _exclusions(reading: Reading, wanted: tuple[str, ...] = ()) -> list[Exclusion]:
    """`wanted` are the classes that the user chose. Nothing is lost with the others, or with a scout."""
    keys = set(map(spelling_key, wanted)) if reading.label_kind in ("classes", "grades") else set()
    empty = NO_FINDING if reading.label_kind == "findings" else ""
    files = [
        Exclusion(sample.id, sample.problem, "" if sample.label is None else sample.label or empty)
        for sample in reading.samples
        if sample.problem
    ]
    found = [
        replace(it, label="") if it.reason in NOT_SAMPLES or (keys and spelling_key(it.label) not in keys) else it
        for it in sorted([*reading.unmatched_rows, *files], key=lambda it: (it.id, it.reason, not it.label))
    ]
    return list(dict.fromkeys(found))


def _require_samples(reading: Reading) -> None:
    if reading.usable:
        return
    excluded = _exclusions(reading)
    example = {it.reason: it.id for it in reversed(excluded)}
    causes = [
        f"{quoted(example[reason])}{f' and {count - 1:,} more' * (count > 1)}: {reason}."
        for reason, count in Counter(it.reason for it in excluded).most_common(3)
    ]
    raise FoldwiseError(" ".join([f"{reading.name}: no sample can be used.", *causes]))


def _dataset(reading: Reading, layout: Layout, wanted: tuple[str, ...] = ()) -> Dataset:
    _merge_repeats(reading)
    samples = reading.usable
    remarks: dict[str, list[str]] = defaultdict(list)
    for sample in samples:
        if sample.remark:
            remarks[sample.remark].append(sample.id)
    for remark, ids in remarks.items():
        reading.notes.append(later("{samples} had {remark}.", samples=counted(len(ids), "sample"), remark=remark))
        reading.private_notes.append(later("Samples that had {remark}: {ids}.", remark=remark, ids=listed(ids, 3)))
    if reading.masks:
        reading.notes.append(
            later("Masks are not samples: left out {files}.", files=counted(len(reading.masks), "file"))
        )
        reading.private_notes.append(later("The masks include {name}.", name=quoted(reading.masks[0].id)))
    members = ((Member(it.id, it.source, it.case or it.id, it.view, it.region),) for it in samples if it.source)
    return Dataset(
        layout=layout,
        held=None if layout == PLAIN else tuple(members),
        ids=tuple(sample.id for sample in samples),
        sources=tuple(sample.source for sample in samples if sample.source),
        excluded=tuple(_exclusions(reading, wanted)),
        notes=tuple(reading.notes),
        private_notes=tuple(reading.private_notes),
    )
