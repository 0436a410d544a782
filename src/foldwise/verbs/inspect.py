import os
from collections import Counter, defaultdict
from dataclasses import dataclass, fields
from itertools import count
from pathlib import Path
from typing import Any

from foldwise.data.dataset import NO_FINDING, Dataset
from foldwise.data.description import exclusion_kind, sample_noun
from foldwise.data.linking import codes_of, group_codes, may_join
from foldwise.data.losses import require_learnable
from foldwise.data.names import flag, listed, printable, typed
from foldwise.data.reading import find_samples, label_samples
from foldwise.data.sample import Reading
from foldwise.errors import FoldwiseError
from foldwise.options.data import DataOptions
from foldwise.options.request import verb
from foldwise.options.verbs import Inspect
from foldwise.words import counted

MOST_LISTED = 16


@dataclass(frozen=True, repr=False)
class Inspection:
    """`print(inspection)` tells what would be read."""

    dataset: Dataset
    lines: tuple[str, ...]
    command: str | None  # None for data or labels that are in memory

    def __repr__(self) -> str:
        return "\n".join([*self.lines, *(["", "To train on this:", f"  {self.command}"] if self.command else [])])


@verb(Inspect)
def inspect(request: Inspect) -> Inspection:
    """Tell what `run` would read, from headers and tables alone. It loads no model and writes nothing.

    `data` is a path, an array or a DataFrame. The keywords are the flags of `foldwise inspect`.
    """
    data, given = request.data, request[DataOptions]
    reading, options = find_samples(data, given)
    found = _found(reading)
    try:
        dataset = label_samples(reading, options)
        require_learnable(dataset)
    except FoldwiseError as error:
        raise FoldwiseError(
            "\n".join([str(error), "", "What was found:", *_aligned(found + _tables(reading))])
        ) from error
    rows = _rows(dataset, reading) + _exclusions(dataset) + [("Note", it) for it in dataset.notes]
    return Inspection(dataset, _aligned(rows), _command(data, given))


def _aligned(rows: list[tuple[str, str]]) -> tuple[str, ...]:
    return tuple(f"{name:<10}{printable(text)}" for name, text in rows)


def _counts(counts: Counter[str]) -> str:
    return ", ".join(
        f"{name}{':' * name[-1:].isdigit()} {it:,}" for name, it in counts.most_common(MOST_LISTED)
    ) + ", …" * (len(counts) > MOST_LISTED)


def _found(reading: Reading) -> list[tuple[str, str]]:
    """What is known before any label is."""
    samples = reading.usable
    rows = [("Samples", f"{len(samples):,}, such as {listed(it.id for it in samples[:2])}")]
    paths = {tuple(sample.folders) for sample in samples}
    for depth in range(max(map(len, paths), default=0)):
        names = sorted({path[depth] for path in paths if len(path) > depth})
        rows.append((f"Level {depth + 1}", f"{counted(len(names), 'folder name')}: {listed(names, 4)}"))
    return rows + [("Table", path.as_posix()) for path in reading.tables[:MOST_LISTED]]


def _tables(reading: Reading) -> list[tuple[str, str]]:
    rows = []
    for name, cells in list(reading.columns.items())[: 3 * MOST_LISTED]:
        values = Counter(filter(None, cells))
        blank = f", and {len(cells) - values.total():,} blank" * (values.total() < len(cells))
        commonest = listed(value[:40] for value, _ in values.most_common(3))
        rows.append(
            (
                "Column",
                f"{listed([name])}: {counted(len(values), 'value')}{f', such as {commonest}' * bool(values)}{blank}",
            )
        )
    return rows


def _rows(dataset: Dataset, reading: Reading) -> list[tuple[str, str]]:
    types = Counter(source.header.file_type for source in dataset.sources)
    samples = f"{counted(len(dataset), sample_noun(dataset))} ({_counts(types)})"
    return [
        ("Samples", f"{samples}, such as {listed(dataset.ids[:1])}"),
        *_target(dataset.by_case()),
        *_patients(dataset),
        *_cases(dataset, reading),
        ("Parts", _counts(Counter(dataset.parts)) if dataset.parts else "none, so it will be cross-validated"),
    ]


def _cases(images: Dataset, reading: Reading) -> list[tuple[str, str]]:
    layout, members = images.layout, [images.members(row)[0] for row in range(len(images))]
    cases = "each sample is a case of its own; --case gives several one prediction"
    if layout.has_cases:
        sizes = Counter(it.case for it in members)
        span = " to ".join(dict.fromkeys(f"{it(sizes.values()):,}" for it in (min, max)))
        cases = f"{len(sizes):,} of {span} samples each, such as {listed([members[0].case])}"
    masks = "none found"
    if layout.has_regions:
        marked = counted(sum(it.region is not None for it in members), "sample")
        masks = f"{'boxes' if layout.boxes else 'masks'} for {marked}"
    elif reading.masks:
        masks = f"{len(reading.masks):,}, such as {listed([reading.masks[0].id])}; add --masks auto to use them"
    views = _counts(Counter(it.view for it in members)) if layout.views else "none are named"
    return [
        ("Cases", cases),
        ("Views", views),
        ("Masks", masks),
        *[("Clinical", listed(layout.clinical))] * bool(layout.clinical),
    ]


def _target(dataset: Dataset) -> list[tuple[str, str]]:
    labels, names = dataset.labels or (), dataset.label_names
    if dataset.label_kind == "values":
        values = sorted(map(float, labels))
        return [("Target", f"a measurement, {listed(names)}, from {values[0]:g} to {values[-1]:g}")]
    if dataset.label_kind == "findings":
        counts = Counter(name for label in labels for name in (label or NO_FINDING).split("|"))
        unknown = sum(counts.pop(name) for name in list(counts) if name.startswith("?"))
        target = counted(len(names), "finding") + f"; {counted(unknown, 'label')} not known" * bool(unknown)
        return [("Target", target), ("Findings", _counts(counts))]
    target = (
        f"grades, in the order {', '.join(names)}" if dataset.label_kind == "grades" else "one class for each sample"
    )
    return [("Target", target), ("Classes", _counts(Counter(labels)))]


def _patients(dataset: Dataset) -> list[tuple[str, str]]:
    if sizes := Counter(dataset.patients or ()):
        largest = counted(max(sizes.values()), "sample")
        rows = [("Patients", f"{counted(len(sizes), 'group')} ({dataset.group_origin}), of up to {largest}")]
    else:
        rows = [("Patients", "each sample is another (--group none)" if dataset.independent else "none are named")]
    used, groups = [clue for clue in dataset.clues if clue.used], group_codes(dataset)
    for clue in dataset.clues:
        if clue.standing == "guess" and may_join(codes_of(clue.values), used, groups, named=False):
            values = list(dict.fromkeys(filter(None, clue.values)))
            found = f"{len(values):,} values{f', such as {listed(values[:2])}' * (not clue.secret)}"
            return [*rows, ("", f"{clue.origin} ({found}) will be used if the pictures agree")]
    return rows


def _exclusions(dataset: Dataset) -> list[tuple[str, str]]:
    ids = defaultdict(list)
    for exclusion in dataset.excluded:
        ids[exclusion_kind(exclusion.reason)].append(exclusion.id)
    kinds = sorted(ids, key=lambda kind: -len(ids[kind]))
    rows = [("Left out", f"{len(ids[kind]):,} because {kind}: {listed(ids[kind], 2)}") for kind in kinds]
    return rows or [("Left out", "none so far; damage inside a file shows only when it is decoded")]


def _command(data: Any, options: DataOptions) -> str | None:
    if not all(isinstance(it, str | os.PathLike | None) for it in (data, options.group, options.masks)):
        return None
    tables: Any = () if options.labels is None else options.labels
    if not isinstance(tables, tuple) or not all(isinstance(it, Path) for it in tables):
        return None
    path = Path(data).expanduser()
    words = [
        "foldwise run",
        typed(path.as_posix()),
        *(flag("labels", it.expanduser().as_posix()) for it in tables),
    ]
    for field in fields(options):
        name, value = field.name.replace("_", "-"), getattr(options, field.name)
        if value is True:
            words.append(f"--{name}")
        elif name != "labels" and value != field.default:
            words.append(flag(name, ",".join(map(str, value)) if isinstance(value, tuple) else str(value)))
    return " ".join([*words, flag("out", _free_folder(path.resolve()).as_posix())])


def _free_folder(data: Path) -> Path:
    runs = data.parent / "runs" if Path("runs").resolve().is_relative_to(data) else Path("runs")
    return next(folder for number in count(1) if not (folder := runs / f"run-{number}").exists())
