"""From whatever the user has to a Dataset. Of the scans, little but the headers is read."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from foldwise.data.columns.inference import with_schema
from foldwise.data.dataset import Dataset, one_cell
from foldwise.data.exclusions import require_same_question
from foldwise.data.formats.arrays import settle
from foldwise.data.formats.objects import unpack
from foldwise.data.labels import aligned, texts_from_values
from foldwise.data.layout import AUTO, PLAIN, Layout
from foldwise.data.linking import with_groups
from foldwise.data.masks.labels import as_mask_labels, label_by_masks, views_as_channels
from foldwise.data.masks.pairing import gather_masks
from foldwise.data.reading import finding, folders, groups
from foldwise.data.reading.cases import arrange, check_request
from foldwise.data.reading.conventions import follow_conventions
from foldwise.data.reading.labelling import (
    assemble,
    give_labels,
    is_each_box,
    join_tables,
    kind_asked_for,
    merge_repeats,
    one_for_each,
    require_usable,
    settle_labels,
)
from foldwise.data.sample import NoLabels, Reading
from foldwise.data.scan import Kind
from foldwise.data.tables import columns as choose
from foldwise.data.tables.cells import TextTable, table_from_frame
from foldwise.data.tables.joining import JoinedTable, join
from foldwise.data.tables.merging import in_order, tables_in
from foldwise.errors import FoldwiseError
from foldwise.names import listed
from foldwise.options.data import DataOptions
from foldwise.targets import OF_MASKS, USUAL
from foldwise.targets.contract import Target
from foldwise.words import counted, later

KIND_NAMES = {"image": "picture", "volume": "volume"}


def read_dataset(
    data: Any,
    options: DataOptions,
    *,
    labelled: bool | None = True,
    kind: Kind | None = None,
    known: Target | None = None,
    layout: Layout | None = None,
) -> Dataset:
    """Read a folder, a file, an array, a list of paths or arrays, or a DataFrame with a column of paths.

    With `labelled=None`, labels are read if there are any. The later arguments are a trained model's.
    For a model of pictures, DICOM series stay single slices; for a model of volumes, a lone 3-D array is one
    volume. Labels are read as its kind of target, and take the spelling of the names that it knows.
    """
    if labelled is False:
        if layout and layout.masks_are_label:
            options, layout = replace(options, masks=None), replace(layout, masks=None, mask_schema=None)
        return _unlabelled(*find_samples(data, options, kind, layout), layout)
    try:
        reading, options = find_samples(data, options, kind, layout)
        reading.needs_labels = bool(labelled)
        if known:
            reading.label_kind, reading.known_names, reading.label_settings = known.kind, known.names, known.settings
        return label_samples(reading, options, kind, layout)
    except FoldwiseError as error:
        raise FoldwiseError(f"{error} To see what is read, use foldwise inspect.") from error


def find_samples(
    data: Any,
    options: DataOptions,
    kind: Kind | None = None,
    stored: Layout | None = None,
    found: Reading | None = None,
) -> tuple[Reading, DataOptions]:
    """With the options as they apply to these samples: labels may come with the data, or follow its index.

    `found` is an earlier search of the same path, which spares opening its files again.
    """
    if options.group is not None and options.group_pattern:
        raise FoldwiseError("--group and --group-pattern both name the groups. Give one of them.")
    if kind_asked_for(options, None) == OF_MASKS and options.masks is None and not stored:
        options = replace(options, masks=AUTO)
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
        reading = found.copy() if found and found.samples else _find(data, kind)
    reading.each_box = stored.each_box if stored else is_each_box(options)
    gather_masks(reading, options.masks)
    settle(reading, kind)
    options = follow_conventions(reading, options, is_stored=stored is not None)
    if (options.slices or kind == "image") and not reading.positional:
        reading.samples = [piece for sample in reading.samples for piece in sample.slices or [sample]]
    require_usable(reading)
    return reading, options


def _unlabelled(reading: Reading, options: DataOptions, stored: Layout | None) -> Dataset:
    joined = join_tables(reading, options, tables_in(options.labels), []) or JoinedTable({})
    if reading.path_column and not joined.table and stored not in (None, PLAIN):
        table = TextTable("The DataFrame", reading.columns, list(range(len(reading.samples))))
        joined = join(reading, in_order(table, reading.path_column), replace(options, ignore_split=True), [])
    require_usable(reading)
    layout, joined = arrange(reading, joined, options, stored)
    if stored and stored.masks_are_label:
        layout = views_as_channels(reading, layout)
    require_usable(reading)
    return replace(
        assemble(reading, layout), columns=pd.DataFrame(joined.cells_of(reading.usable, one_cell), dtype=str)
    )


def label_samples(
    reading: Reading, options: DataOptions, kind: Kind | None = None, stored: Layout | None = None
) -> Dataset:
    reading.label_kind = kind_asked_for(options, reading.label_kind)
    reading.expected_classes = (*reading.known_names, *options.classes)
    split_at = folders.split_depth(reading)
    if split_at is not None:
        folders.parts_from_folders(reading, split_at)
    try:
        joined = give_labels(reading, options, split_at)
    except NoLabels:
        if reading.label_kind or not (masked := as_mask_labels(reading, options)):
            raise
        return label_samples(reading, masked, kind, stored)
    reading.case_column = joined.case_column
    if all(sample.label is None for sample in reading.samples) and not reading.needs_labels:
        reading.label_kind = None
    _group_from_sequence(reading, options.group)
    merge_repeats(reading)
    _keep_one_kind(reading, kind)
    if stacked := [len(sample.slices) for sample in reading.usable if sample.slices]:
        reading.notes.append(
            later(
                "{count:,} DICOM files form {volumes}. --slices takes each as a picture.",
                count=sum(stacked),
                volumes=counted(len(stacked), "volume"),
            )
        )
    settle_labels(reading, options)
    _settle_parts(reading, options.ignore_split)
    require_usable(reading)
    layout, joined = arrange(reading, joined, options, stored)
    if reading.target_type.is_drawn:
        layout = label_by_masks(reading, options, views_as_channels(reading, layout), is_stored=stored is not None)
        _settle_parts(reading, options.ignore_split)  # a challenge's test part has no masks
    require_usable(reading)
    clues = groups.find_clues(reading, options, joined)
    require_usable(reading)

    samples = reading.usable
    columns = joined.without(joined.case_column, options.case).cells_of(samples, one_cell)
    dataset = replace(
        assemble(reading, layout, options.classes or reading.known_names),
        labels=tuple(sample.label or "" for sample in samples) if reading.label_kind else None,
        label_kind=reading.label_kind or USUAL,
        label_names=reading.label_names,
        label_settings=reading.label_settings,
        parts=tuple(sample.part or "" for sample in samples) if samples[0].part else None,
        columns=pd.DataFrame(columns, dtype=str),
        accepts_exclusions=options.accept_exclusions,
        independent=options.declines_groups,
    )
    require_same_question(dataset)
    named = joined.headings(options.categorical, "categorical"), joined.headings(options.sources, "sources")
    dataset = with_schema(dataset, *named, is_new=stored is not None)
    return with_groups(dataset, clues)


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _find(data: Any, kind: Kind | None) -> Reading:
    if _is_path(data):
        reading = finding.find_in_path(Path(data).expanduser(), kind)
        if not reading.samples:
            raise FoldwiseError(
                f"{reading.name}: found {'masks, but ' * bool(reading.masks)}no images or volumes. foldwise reads PNG, "
                "JPEG, TIFF, BMP, WebP, DICOM, NIfTI, NRRD, MetaImage, NumPy, IDX and CIFAR's binary batches. "
                "A table goes in --labels, and masks in --masks."
            )
        return reading
    if not hasattr(data, "__len__") or not len(data):
        raise FoldwiseError("The data is empty. Give a folder, a file, an array, a list of paths or a DataFrame.")
    if _is_path(next(iter(data))):
        return finding.find_in_list(list(data))
    return finding.find_in_arrays(data, kind)


def _path_column(table: TextTable, given: str | None) -> str:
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


def _group_from_sequence(reading: Reading, given: Any) -> None:
    if given is not None and not isinstance(given, str):
        for sample, group in zip(
            reading.samples, one_for_each(reading, texts_from_values(given), "groups"), strict=True
        ):
            sample.group = group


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
