"""From whatever the user has to a Dataset. Only headers are read."""

import os
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from foldwise.data import finding, folders, groups
from foldwise.data.dataset import Dataset, Exclusion, Kind
from foldwise.data.formats.objects import unpack
from foldwise.data.formats.settling import NOT_SAMPLES, settle
from foldwise.data.labels import labels_from_values, relabelled, settle_classes, spelling_key, texts_from_values
from foldwise.data.linking import with_groups
from foldwise.data.losses import require_same_question
from foldwise.data.names import flag, listed, quoted
from foldwise.data.sample import Reading, Sample
from foldwise.data.tables import columns as choose
from foldwise.data.tables.cells import Table, table_from_frame
from foldwise.data.tables.gathering import gather, in_order, tables_in, tables_of_parts
from foldwise.data.tables.joining import Joined, agreed, join
from foldwise.data.tables.kinds import kind_of_label, require_one_class_each
from foldwise.errors import FoldwiseError
from foldwise.options.data import DataOptions
from foldwise.words import counted

KIND_NAMES = {"image": "picture", "volume": "volume"}


def read_dataset(
    data: Any,
    options: DataOptions,
    *,
    labelled: bool = True,
    kind: Kind | None = None,
    known_classes: tuple[str, ...] = (),
) -> Dataset:
    """Read a folder, a file, an array, a list of paths or arrays, or a DataFrame with a column of paths.

    `kind` and `known_classes` are a trained model's. For a model of pictures, DICOM series stay single slices; for a
    model of volumes, a lone 3-D array is one volume. Labels take the spelling of the classes that it knows.
    """
    if not labelled:
        return _dataset(find_samples(data, options, kind)[0])
    try:
        return label_samples(*find_samples(data, options, kind), kind, known_classes)
    except FoldwiseError as error:
        raise FoldwiseError(f"{error} To see what is read, use foldwise inspect.") from error


def find_samples(data: Any, options: DataOptions, kind: Kind | None = None) -> tuple[Reading, DataOptions]:
    """With the options as they apply to these samples: labels may come with the data, or follow its index."""
    if options.group is not None and options.group_pattern:
        raise FoldwiseError("--group and --group-pattern both name the groups. Give one of them.")
    labels, group = _aligned(options.labels, data, "labels"), _aligned(options.group, data, "groups")
    data, own_labels = unpack(data)
    is_missing = labels is None or (isinstance(labels, tuple) and not labels)
    options = replace(options, labels=own_labels if is_missing else labels, group=group)
    if isinstance(data, pd.DataFrame):
        frame = table_from_frame(data)
        column = _path_column(frame, options.id)
        reading = replace(_find(frame.columns[column], kind), columns=frame.columns, path_column=column)
    else:
        reading = _find(data, kind)
    settle(reading, kind)
    if (options.slices or kind == "image") and not reading.positional:
        reading.samples = [piece for sample in reading.samples for piece in sample.slices or [sample]]
    _require_samples(reading)
    return reading, options


def label_samples(
    reading: Reading, options: DataOptions, kind: Kind | None = None, known_classes: tuple[str, ...] = ()
) -> Dataset:
    reading.expected_classes = (*known_classes, *options.classes)
    split_at = folders.split_depth(reading)
    if split_at is not None:
        folders.parts_from_folders(reading, split_at)
    joined = _label(reading, options, split_at)
    _group_from_sequence(reading, options.group)
    _merge_repeats(reading)
    _keep_one_kind(reading, kind)
    if stacked := [len(sample.slices) for sample in reading.usable if sample.slices]:
        reading.notes.append(
            f"{sum(stacked):,} DICOM files form {counted(len(stacked), 'volume')}. --slices takes each as a picture."
        )
    settle_classes(reading, options.classes, known_classes)
    _settle_parts(reading, options.ignore_split)
    _require_samples(reading)
    clues = groups.find_clues(reading, options, joined)
    _require_samples(reading)

    samples = reading.usable
    columns = {name: cells for name, cells in joined.cells_of(samples).items() if name != joined.case_column}
    dataset = replace(
        _dataset(reading, options.classes or known_classes),
        labels=tuple(sample.label or "" for sample in samples),
        parts=tuple(sample.part or "" for sample in samples) if samples[0].part else None,
        columns=pd.DataFrame(columns, dtype=str),
        accepts_exclusions=options.accept_exclusions,
        independent=options.declines_groups,
    )
    require_same_question(dataset)
    return with_groups(dataset, clues)


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _aligned(values: Any, data: Any, role: str) -> Any:
    """A Series follows the index of a DataFrame or Series of data, as it does in pandas."""
    if not isinstance(values, pd.Series) or not isinstance(data, pd.DataFrame | pd.Series):
        return values
    if values.index.equals(data.index):
        return values
    if not values.index.is_unique or not data.index.isin(values.index).all():
        raise FoldwiseError(
            f"The {role} are a Series whose index does not fit the data's. Give both the same index or, if they are "
            "in the same order, pass the Series' .to_numpy()."
        )
    return values.loc[data.index]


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


def _label(reading: Reading, options: DataOptions, split_at: int | None) -> Joined:
    labels: Any = options.labels
    tables = tables_in(labels)
    if tables or (labels is None and not folders.has_class_folders(reading, split_at)):
        tables = tables_of_parts(reading, tables)
    if tables:
        named = gather(reading, tables, options)
        reading.columns = named.table.columns
        return join(reading, named, options)
    given = None if labels is None else _in_order(reading, labels_from_values(labels), "labels")
    if reading.path_column:
        frame = Table("The DataFrame", reading.columns, list(range(len(reading.samples))))
        if given is not None:
            frame, options = replace(frame, columns=frame.columns | {"label": given}), replace(options, label="label")
        return join(reading, in_order(frame, reading.path_column), options)
    _refuse_columns(options)
    if given is None and all(sample.label is None for sample in reading.samples):
        folders.labels_from_folders(reading, split_at, options.class_level)
    names = relabelled(given or [sample.label or "" for sample in reading.samples], options.relabel)
    for sample, label in zip(reading.samples, names, strict=True):
        sample.label = label
    if given and not options.target:
        require_one_class_each(kind_of_label([[label] for label in names], headed_class=True), "The label")
    return Joined({})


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
        f"Found {counted(counts['image'], 'picture')} and {counted(counts['volume'], 'volume')}. "
        f"One model cannot take both, so only the {KIND_NAMES[kept]}s are used."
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
    keys = set(map(spelling_key, wanted))
    files = [Exclusion(sample.id, sample.problem, sample.label or "") for sample in reading.samples if sample.problem]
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


def _dataset(reading: Reading, wanted: tuple[str, ...] = ()) -> Dataset:
    _merge_repeats(reading)
    samples = reading.usable
    remarks: dict[str, list[str]] = defaultdict(list)
    for sample in samples:
        if sample.remark:
            remarks[sample.remark].append(sample.id)
    for remark, ids in remarks.items():
        reading.notes.append(f"{counted(len(ids), 'sample')} had {remark}.")
        reading.private_notes.append(f"Samples that had {remark}: {listed(ids, 3)}.")
    if reading.masks:
        reading.notes.append(f"Masks are not samples: left out {counted(len(reading.masks), 'file')}.")
        reading.private_notes.append(f"The masks include {quoted(reading.masks[0].id)}.")
    return Dataset(
        ids=tuple(sample.id for sample in samples),
        sources=tuple(sample.source for sample in samples if sample.source),
        excluded=tuple(_exclusions(reading, wanted)),
        notes=tuple(reading.notes),
        private_notes=tuple(reading.private_notes),
    )
