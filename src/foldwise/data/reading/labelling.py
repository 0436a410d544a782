"""Each sample's label, and from the samples that are left to a data set, with the reasons for the others."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from foldwise.data.dataset import Dataset, Exclusion, Member
from foldwise.data.formats import is_paperwork
from foldwise.data.formats.arrays import NOT_SAMPLES
from foldwise.data.labels import agreed, is_matrix, label_cells, settle_classes
from foldwise.data.layout import PLAIN, Layout
from foldwise.data.masks.annotations import as_table
from foldwise.data.masks.boxes import box_columns, with_boxes_as_samples
from foldwise.data.masks.labels import check_options
from foldwise.data.reading import folders
from foldwise.data.sample import NoLabels, Reading, Sample
from foldwise.data.tables.cells import TextTable
from foldwise.data.tables.joining import JoinedTable, join
from foldwise.data.tables.labels import EMPTY, assign_labels
from foldwise.data.tables.merging import Given, gather, in_order, tables_in, tables_of_parts
from foldwise.errors import FoldwiseError
from foldwise.names import NO_FINDING, ONE_COLUMN, flag, listed, quoted, spelling_key
from foldwise.options.data import DataOptions
from foldwise.targets import OF_LISTS, TARGETS, USUAL
from foldwise.words import counted, later


def merge_repeats(reading: Reading) -> None:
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


def _exclusions(reading: Reading, wanted: tuple[str, ...] = ()) -> list[Exclusion]:
    """`wanted` are the classes that the user chose. Nothing is lost with the others, or with a scout."""
    keys = set(map(spelling_key, wanted)) if reading.target_type.is_category else set()
    empty = NO_FINDING if reading.target_type.is_several else ""
    files = [
        Exclusion(sample.id, sample.problem, "" if sample.label is None else sample.label or empty)
        for sample in reading.samples
        if sample.problem and not sample.is_mask
    ]
    found = [
        replace(it, label="") if it.reason in NOT_SAMPLES or (keys and spelling_key(it.label) not in keys) else it
        for it in sorted([*reading.unmatched_rows, *files], key=lambda it: (it.id, it.reason, not it.label))
    ]
    return list(dict.fromkeys(found))


def require_usable(reading: Reading) -> None:
    if reading.usable:
        return
    excluded = _exclusions(reading)
    example = {it.reason: it.id for it in reversed(excluded)}
    causes = [
        f"{quoted(example[reason])}{f' and {count - 1:,} more' * (count > 1)}: {reason}."
        for reason, count in Counter(it.reason for it in excluded).most_common(3)
    ]
    raise FoldwiseError(" ".join([f"{reading.name}: no sample can be used.", *causes]))


def assemble(reading: Reading, layout: Layout, wanted: tuple[str, ...] = ()) -> Dataset:
    merge_repeats(reading)
    samples = reading.usable
    remarks: dict[str, list[str]] = defaultdict(list)
    for sample in samples:
        if sample.remark:
            remarks[sample.remark].append(sample.id)
    for remark, ids in remarks.items():
        told = {"samples": counted(len(ids), "sample"), "remark": remark}
        reading.notes.append(later("{samples} had {remark}.", **told))
        reading.private_notes.append(later("{samples} had {remark}: {ids}.", **told, ids=listed(ids, 3)))
    if reading.masks:
        reading.notes.append(
            later("Masks are not samples: left out {files}.", files=counted(len(reading.masks), "file"))
        )
        reading.private_notes.append(later("The masks include {name}.", name=quoted(reading.masks[0].id)))
    if unread := [it for it in reading.other_files if not is_paperwork(it.name)]:
        reading.notes.append(later("Not images, and so not read: {files}.", files=counted(len(unread), "file")))
        reading.private_notes.append(
            later("The files that were not read include {names}.", names=listed((it.name for it in unread), 3))
        )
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


def is_each_box(options: DataOptions) -> bool:
    """Whether the labels are those of the boxes."""
    if not options.boxes or options.target == OF_LISTS:
        return False
    return _is_among(options.boxes, tables_in(options.labels)) or bool(options.labels is None and options.label)


def _is_among(path: Path, tables: list[Given]) -> bool:
    return path.expanduser().resolve() in (it.resolve() for it in tables if isinstance(it, Path))


def kind_asked_for(options: DataOptions, known: str | None) -> str | None:
    given = {name: kind for kind, it in TARGETS.items() for name in it.flags if getattr(options, name)}
    implied = next(iter(given.values()), None)
    asked = options.target or implied
    for name in (name for name, kind in given.items() if kind != asked):
        raise FoldwiseError(f"--{name.replace('_', '-')} does not go with --target {asked}. Leave one of them out.")
    if asked and known and asked != known:
        flags = " and ".join(f"--{it}".replace("_", "-") for it in ("target", *TARGETS[asked].flags))
        raise FoldwiseError(f"The model predicts {known}, and not {asked}. Leave out {flags}.")
    return asked or known


def give_labels(reading: Reading, options: DataOptions, split_at: int | None) -> JoinedTable:
    labels: Any = options.labels
    tables = tables_in(labels)
    if reading.target_type.is_drawn:
        return _join_unlabelled(reading, options, tables)
    if tables or (labels is None and not folders.has_class_folders(reading, split_at)):
        tables = tables_of_parts(reading, tables)
    if joined := join_tables(reading, options, tables, options.label):
        return joined
    if labels is None and not reading.path_column:
        _refuse_columns(options)
        _label_from_data(reading, options, split_at)
        return JoinedTable({})
    given, are_lists = ({}, False) if labels is None else label_cells(labels)
    reading.label_kind = reading.label_kind or (OF_LISTS if are_lists else None)
    given = {name: one_for_each(reading, cells, "labels") for name, cells in given.items()}
    if not reading.path_column and not is_matrix(labels):
        _refuse_columns(options)
    name = "The DataFrame" if labels is None else "The labels"
    table = TextTable(name, reading.columns | given, list(range(len(reading.samples))))
    columns = options.label if not given or (options.label and is_matrix(labels)) else list(given)
    return join(reading, in_order(table, reading.path_column), options, columns)


def _join_unlabelled(reading: Reading, options: DataOptions, tables: list[Given]) -> JoinedTable:
    """Beside masks, a table only names patients, parts and other columns."""
    check_options(options, has_table=bool(tables))
    if joined := join_tables(reading, options, tables, []):
        return joined
    if not reading.path_column:
        _refuse_columns(options)
        return JoinedTable({})
    table = TextTable("The DataFrame", reading.columns, list(range(len(reading.samples))))
    return join(reading, in_order(table, reading.path_column), options, [])


def join_tables(
    reading: Reading, options: DataOptions, tables: list[Given], label: str | list[str] | None
) -> JoinedTable | None:
    if reading.each_box and options.boxes and not _is_among(options.boxes, tables):
        tables = [options.boxes.expanduser(), *tables]
    if not tables:
        return None
    given, tables = tables, [as_table(reading, it, "boxes" if reading.each_box else "labels") for it in tables]
    has_boxes = reading.each_box or any(one is not other for one, other in zip(given, tables, strict=True))
    named = gather(reading, tables, options)
    named = with_boxes_as_samples(reading, named) if reading.each_box else named
    reading.columns = named.table.columns
    return join(reading, named, options, label).without(*box_columns(named.table) if has_boxes else ())


def _label_from_data(reading: Reading, options: DataOptions, split_at: int | None) -> None:
    """An array file's own labels, or else the names of folders."""
    if all(sample.label is None for sample in reading.samples):
        try:
            folders.labels_from_folders(reading, split_at, options.class_level)
        except NoLabels:
            if reading.needs_labels:
                raise
            return
        reading.label_kind = reading.label_kind or USUAL
    rows = {at: [at] for at, sample in enumerate(reading.samples) if sample.label is not None}
    cells = [sample.label or "" for sample in reading.samples]
    assign_labels(
        reading, TextTable(reading.name, {ONE_COLUMN: cells}, list(range(len(cells)))), [ONE_COLUMN], rows, options
    )


def settle_labels(reading: Reading, options: DataOptions) -> None:
    if (kind := reading.target_type).is_category:
        settle_classes(reading, options.classes, reading.known_names)
        require_usable(reading)
        named = kind.name_categories({it.label or "" for it in reading.usable}, options, reading.known_names)
        reading.label_names = named.names
        reading.notes += named.notes
    elif reading.label_kind and not (kind.is_several or kind.is_drawn):
        for sample in reading.usable:
            if not sample.label:
                sample.exclude(EMPTY)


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


def one_for_each(reading: Reading, values: list[str], role: str) -> list[str]:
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
