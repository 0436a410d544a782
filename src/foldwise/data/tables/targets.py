"""From a table's label columns to the kind of target, and to each sample's label."""

from collections.abc import Mapping
from dataclasses import replace

from foldwise.data.labels import ONE_COLUMN, agreed
from foldwise.data.sample import Reading
from foldwise.data.scales import measurements
from foldwise.data.tables import findings
from foldwise.data.tables.cells import TextTable
from foldwise.data.tables.headings import BOX_WORDS, has_word, heading_key
from foldwise.data.tables.kinds import LabelKind, kind_of_label
from foldwise.errors import FoldwiseError
from foldwise.names import MISSING, NO_FINDING, chosen_names, listed, quoted, relabelling, spelling_key
from foldwise.options.data import DataOptions
from foldwise.words import counted, later

Rows = Mapping[int, list[int]]  # by the sample's position
EMPTY = "its label is empty"


def assign_labels(
    reading: Reading, table: TextTable, columns: list[str], rows: Rows, options: DataOptions
) -> list[str]:
    """Label the samples. Returns each row's own label, for the rows that turn out to have no file."""
    subject, rules = f"{table.name}: {listed(columns, 4)}", relabelling(options.relabel)
    speaks_of_findings = sum(has_word(name, BOX_WORDS) for name in table.columns) > 1 or has_word(
        columns[0], {"finding", "findings"}
    )
    raw = replace(table, columns={name: table.columns[name] for name in columns})
    cells = {name: [rules.get(spelling_key(it), it) for it in each] for name, each in raw.columns.items()}
    _settle_kind(reading, _apparent_kind(cells, rows, speaks_of_findings, reading.positional), subject)
    if reading.label_kind == "grades":
        cells = {name: _without_ungraded(each, (*options.grades, *reading.known_names)) for name, each in cells.items()}
    as_columns = len(columns) > 1 or (reading.label_kind == "findings" and findings.holds_marks(cells[columns[0]]))
    if not as_columns and not options.accept_exclusions and "" not in rules:
        _require_few_blanks(reading, subject, [[raw.columns[columns[0]][row] for row in own] for own in rows.values()])
    if reading.label_kind == "findings":
        return _assign_findings(reading, raw, rows, options, as_columns)
    if reading.label_kind == "values":
        if as_columns:
            raise FoldwiseError(f"{subject} are several columns, and a measurement is one. Choose it with --label.")
        (column,) = cells.values()
        values = measurements({column[row] for own in rows.values() for row in own}, subject)
        reading.label_names, labels = (columns[0],), [[values.get(cell, cell)] for cell in column]
    else:
        labels = _ticked(cells, subject) if as_columns else [[cell] for cell in cells[columns[0]]]
    for at, own in rows.items():
        reading.samples[at].label = agreed(reading.samples[at], [it for row in own for it in labels[row]], "labels")
    return ["".join(each[:1]) for each in labels]


def _without_ungraded(cells: list[str], grades: tuple[str, ...]) -> list[str]:
    """A cell such as "NA" has no place on a scale, unless the user gave it one."""
    missing = MISSING - set(map(spelling_key, grades))
    return ["" if spelling_key(cell) in missing else cell for cell in cells]


def _apparent_kind(cells: dict[str, list[str]], rows: Rows, speaks_of_findings: bool, in_order: bool) -> LabelKind:
    filled = [own for own in rows.values() if any(each[row] for each in cells.values() for row in own)]
    first = next(iter(cells))
    if len(cells) == 1:
        headed_class = heading_key(first).startswith(("class", "category")) or (first == ONE_COLUMN and in_order)
        labels = [[cells[first][row] for row in own] for own in filled]
        return kind_of_label(labels, speaks_of_findings=speaks_of_findings, headed_class=headed_class)
    keys = {name: list(map(spelling_key, each)) for name, each in cells.items()}
    used = {each[row] for each in keys.values() for own in filled for row in own}
    if "-1" in used or ({"", "0"} <= used and not _one_each(keys, filled)):
        return LabelKind("findings", later("it has a column for each"))
    ticked = [
        [name for name, each in keys.items() if any(findings.MARKS.get(each[row]) for row in own)] for own in filled
    ]
    return kind_of_label(ticked, in_columns=True)


def _one_each(keys: dict[str, list[str]], filled: list[list[int]]) -> bool:
    return all(sum(bool(findings.MARKS.get(each[own[0]])) for each in keys.values()) == 1 for own in filled)


def _settle_kind(reading: Reading, apparent: LabelKind, subject: str) -> None:
    if reading.label_kind is None:
        if apparent.doubt:
            raise FoldwiseError(
                f"{subject} does not look like one class for each sample: {apparent.evidence}. {apparent.doubt}"
            )
        reading.label_kind = apparent.name
        if apparent.name != "classes":
            taken = later("several findings an image") if apparent.name == "findings" else later("a measurement")
            reading.notes.append(
                later(
                    "The label is {taken} (--target {kind}), because {evidence}.",
                    taken=taken,
                    kind=apparent.name,
                    evidence=apparent.evidence,
                )
            )
    elif reading.label_kind in ("classes", "grades") and reading.known_names and not apparent.doubt:
        # The model may have been trained on just such labels, as classes.
        trained_on = kind_of_label([[name] for name in reading.known_names] * 3).name
        if apparent.name not in ("classes", trained_on):
            raise FoldwiseError(
                f"{subject} holds {apparent.name}, since {apparent.evidence}, but the model predicts one of "
                f"{listed(reading.known_names)}. Give --label a column of those."
            )


def _assign_findings(
    reading: Reading, table: TextTable, rows: Rows, options: DataOptions, as_columns: bool
) -> list[str]:
    rules, known = relabelling(options.relabel), reading.known_names
    if as_columns:
        found = findings.from_columns(table, [row for own in rows.values() for row in own], rules, known)
    else:
        found = findings.from_lists(next(iter(table.columns.values())), rules, known)
    present = {name for own in rows.values() for row in own for name in found.rows[row] or ()}
    names = (
        chosen_names(options.classes, found.names) if options.classes else [it for it in found.names if it in present]
    )
    if known:
        if names and set(known).isdisjoint(names):
            raise FoldwiseError(
                f"{table.name}: its findings, {listed(names)}, are not the model's, {listed(known)}. Rename them with "
                "--relabel, or choose others with --label."
            )
        if others := [name for name in names if name not in known]:
            reading.notes.append(
                later(
                    "The model does not know {findings}: {names}.",
                    findings=counted(len(others), "finding"),
                    names=listed(others),
                )
            )
    reading.label_names = known or tuple(names)
    if not reading.label_names:
        raise FoldwiseError(f"{table.name}: no sample has a finding in {listed(table.columns)}. Check --label.")
    for at, own in rows.items():
        reading.samples[at].label = found.label(own, reading.label_names)
        if reading.samples[at].label is None:
            reading.samples[at].exclude(EMPTY)
    if (unlisted := len(reading.samples) - len(rows)) and all(reading.samples[at].label != "" for at in rows):
        reading.notes.append(
            later(
                "Every listed sample has a finding, and {files} had no row. If those have no finding, add a row of "
                "{name} for each.",
                files=counted(unlisted, "file"),
                name=quoted(NO_FINDING),
            )
        )
    labels = (found.label([row], reading.label_names) for row in range(len(table)))
    return ["" if label is None else label or NO_FINDING for label in labels]


def _ticked(cells: dict[str, list[str]], subject: str) -> list[list[str]]:
    """For each row, those of the one-hot columns that hold a 1."""
    marks = {cell: spelling_key(cell) for each in cells.values() for cell in set(each)}
    if odd := sorted(cell for cell, key in marks.items() if key not in findings.MARKS):
        raise FoldwiseError(
            f"{subject} are one-hot columns, which hold 0 or 1, and not {quoted(odd[0])}. Check --label."
        )
    rows = zip(*cells.values(), strict=True)
    return [[name for name, cell in zip(cells, row, strict=True) if findings.MARKS[marks[cell]]] for row in rows]


def _require_few_blanks(reading: Reading, subject: str, cells: list[list[str]]) -> None:
    """A blank may mean "absent", and then leaving those samples out asks another question."""
    blanks = sum(not any(own) for own in cells)
    values = {spelling_key(cell) for own in cells for cell in own} - {""}
    only_mentions = len(values) == 1 or values == {"-1", "0", "1"}
    if reading.label_kind == "findings":
        only_mentions = not any(map(findings.is_nothing, values))
    if blanks < max(5, len(cells) * (0.1 if only_mentions else 0.5)):
        return
    example = f'--relabel "={"0" if all(it[:1].isdigit() for it in values) else "normal"}"'
    example = f"{findings.BLANK_IS_ABSENT}, where -1 is unknown" if "-1" in values else example
    raise FoldwiseError(
        f"{subject} is blank for {blanks:,} of {len(cells):,} samples, and leaving them out may change the question. "
        f"Say what a blank means, as in {example}. To go on without them, add --accept-exclusions."
    )
