import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import count, islice
from pathlib import Path
from typing import Any

from foldwise.data.columns.inference import code_warnings, described
from foldwise.data.dataset import Dataset
from foldwise.data.description import exclusion_kind, sample_noun
from foldwise.data.linking import codes_of, group_codes, may_join
from foldwise.data.masks.recognition import looks_like_mask
from foldwise.data.reading.advice import Adviser
from foldwise.data.sample import Reading
from foldwise.errors import FoldwiseError
from foldwise.names import flag, listed, printable, quoted, typed
from foldwise.options.common import DecisionOptions, ScoreOptions
from foldwise.options.data import DataOptions
from foldwise.options.request import verb
from foldwise.options.verbs import Inspect
from foldwise.words import counted

MOST_LISTED, MOST_COLUMNS = 16, 48


@dataclass(frozen=True, repr=False)
class Inspection:
    """`print(inspection)` tells what would be read."""

    dataset: Dataset  # as the given flags read it
    lines: tuple[str, ...]
    command: str | None  # with the recommended flags too. None for data or labels that are in memory

    def __repr__(self) -> str:
        return "\n".join([*self.lines, *_last_lines(self.command)])


@verb(Inspect)
def inspect(request: Inspect) -> Inspection:
    """Tell what `run` would read, and which flags the data calls for. It loads no model and leaves no result.

    `data` is a path, an array or a DataFrame. The keywords are the flags of `foldwise inspect`.
    """
    adviser = Adviser(request.data)
    given = adviser.read(request[DataOptions])
    best = adviser.best(given)
    advice = [
        (title, f"{' '.join(_flags(flags))}: {reason}")
        for title, each in (("Added", best.added), ("Not added", best.declined))
        for flags, reason in each
    ]
    if best.dataset:
        _check_scoring(best.dataset.by_case(), request)
    command = _command(request, best.options) if best.dataset else None
    if not (dataset := given.dataset):
        reading = given.reading if given.reading.columns else best.reading
        rows = _found(given.reading) + (_tables(reading) if not best.dataset else _target(best.dataset.by_case()))
        lines = [str(given.error), "", "What was found:", *_aligned(rows), "", *_aligned(advice)]
        lines += [str(best.error)] if best.added and best.error else _last_lines(command)
        raise FoldwiseError("\n".join(lines).strip()) from given.error
    notes = [*dataset.all_notes, *code_warnings(dataset), *_doubts(given.reading)]
    rows = _rows(dataset, given.reading) + _exclusions(dataset) + [("Note", it) for it in notes]
    return Inspection(dataset, _aligned(rows + advice), command)


def _check_scoring(cases: Dataset, request: Inspect) -> None:
    cases.target.policy(request, cases.truth)
    for name in cases.layout.clinical:
        cases.schema[name].check(cases.columns[name])
    if request[ScoreOptions] != ScoreOptions():
        from foldwise.evaluation.appraisal import check_scoring

        check_scoring(cases, request)


def _last_lines(command: str | None) -> list[str]:
    return ["", "To train on this:", f"  {command}"] if command else []


def _doubts(reading: Reading) -> list[str]:
    """With no scans beside them, masks are taken for the samples: their shapes may be the question."""
    samples = reading.usable
    if all(looks_like_mask(it) for it in samples[:: 1 + len(samples) // 5]):
        return ["The samples hold only a few values each, as masks do. If they are masks, give the scans as the data."]
    return []


def _aligned(rows: list[tuple[str, str]]) -> tuple[str, ...]:
    return tuple(f"{name:<10}{printable(text)}" for name, text in rows)


def _counts(counts: Counter[str]) -> str:
    return ", ".join(
        f"{name}{':' * name[-1:].isdigit()} {it:,}" for name, it in counts.most_common(MOST_LISTED)
    ) + ", …" * (len(counts) > MOST_LISTED)


def _found(reading: Reading) -> list[tuple[str, str]]:
    """What is known before any label is."""
    samples = [it for it in reading.samples if it.source]
    rows = [("Samples", f"{len(samples):,}, such as {listed(it.id for it in samples[:2])}")]
    rows += [("Masks", f"{len(reading.masks):,}, such as {quoted(it.id)}") for it in reading.masks[:1]]
    paths = {tuple(sample.folders) for sample in samples}
    for depth in range(max(map(len, paths), default=0)):
        names = sorted({path[depth] for path in paths if len(path) > depth})
        rows.append((f"Level {depth + 1}", f"{counted(len(names), 'folder name')}: {listed(names, 4)}"))
    return rows + [("Table", path.as_posix()) for path in reading.tables[:MOST_LISTED]]


def _tables(reading: Reading) -> list[tuple[str, str]]:
    rows = []
    for name, cells in list(reading.columns.items())[:MOST_COLUMNS]:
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
    columns = islice(described(dataset.by_case()), MOST_COLUMNS)
    return [
        ("Samples", f"{samples}, such as {listed(dataset.ids[:1])}"),
        *_target(dataset.by_case()),
        *_patients(dataset),
        *_cases(dataset, reading),
        ("Parts", _counts(Counter(dataset.parts)) if dataset.parts else "none, so it will be cross-validated"),
        *(("Column", f"{quoted(name)}: {'; '.join(filter(None, facts))}") for name, *facts in columns),
    ]


def _cases(images: Dataset, reading: Reading) -> list[tuple[str, str]]:
    layout, members = images.layout, [images.members(row)[0] for row in range(len(images))]
    cases = "each sample is a case of its own; --case gives several one prediction"
    if layout.has_cases:
        sizes = Counter(it.case for it in members)
        span = " to ".join(dict.fromkeys(f"{it(sizes.values()):,}" for it in (min, max)))
        cases = f"{len(sizes):,} of {span} samples each, such as {listed([members[0].case])}"
    masks = "none found"
    if layout.masks or layout.boxes:
        marked = counted(sum(it.region is not None for it in members), "sample")
        masks = f"{'boxes' if layout.boxes else 'masks'} for {marked}"
    elif reading.masks:
        masks = f"{len(reading.masks):,}, such as {listed([reading.masks[0].id])}, are not used"
    views = _counts(Counter(it.view for it in members)) if layout.views else "none are named"
    return [
        *[("Cases", cases), ("Views", views)] * (not layout.masks_are_label),
        ("Masks", masks),
        *(("", it) for it in (layout.mask_schema.describe() if layout.mask_schema else ())),
        *[("Clinical", listed(layout.clinical))] * bool(layout.clinical),
    ]


def _target(dataset: Dataset) -> list[tuple[str, str]]:
    labels, target = dataset.labels or (), dataset.target
    counts = Counter(name for label in labels for name in target.counted_under(label))
    each = ("Findings" if target.is_several else "Classes"), _counts(counts)
    return [("Target", target.overview(labels)), *[each] * target.is_named]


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
    by_kind, rows = defaultdict(list), []
    for exclusion in dataset.excluded:
        by_kind[exclusion_kind(exclusion.reason)].append(exclusion)
    for kind, own in sorted(by_kind.items(), key=lambda it: -len(it[1])):
        reason = own[0].reason if len({it.reason for it in own}) == 1 else kind
        names = listed((it.id for it in own), MOST_LISTED if len(own) <= MOST_LISTED else 3)
        rows.append(("Left out", f"{len(own):,} because {reason}: {names}"))
    return rows or [("Left out", "none so far; damage inside a file shows only when it is decoded")]


def _command(request: Inspect, options: DataOptions) -> str | None:
    data = request.data
    if not all(isinstance(it, str | os.PathLike | None) for it in (data, options.group, options.masks)):
        return None
    tables: Any = () if options.labels is None else options.labels
    if not isinstance(tables, tuple) or not all(isinstance(it, Path) for it in tables):
        return None
    path, groups = Path(data).expanduser(), (options, request[DecisionOptions], request[ScoreOptions])
    values = ((it, getattr(group, it.name)) for group in groups for it in fields(group))
    flags = {"labels": tables} | {it.name: value for it, value in values if it.name != "labels" and value != it.default}
    return " ".join(["foldwise run", typed(path.as_posix()), *_flags(flags | {"out": _free_folder(path.resolve())})])


def _flags(values: dict[str, Any]) -> Iterator[str]:
    for name, value in ((name.replace("_", "-"), it) for name, it in values.items()):
        if value is True:
            yield f"--{name}"
        elif isinstance(value, tuple) and name != "labels":
            yield flag(name, ",".join(map(str, value)))
        else:
            each = value if isinstance(value, tuple) else [value]
            yield from (flag(name, it.expanduser().as_posix() if isinstance(it, Path) else str(it)) for it in each)


def _free_folder(data: Path) -> Path:
    runs = data.parent / "runs" if Path("runs").resolve().is_relative_to(data) else Path("runs")
    return next(folder for number in count(1) if not (folder := runs / f"run-{number}").exists())
