"""Which columns hold the label, by heading and by content; its kind of target; and each sample's label."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from foldwise.data.labels import CLASS_WORDS, agreed
from foldwise.data.sample import NoLabels, Reading, Undecided
from foldwise.data.tables import headings
from foldwise.data.tables.cells import TextTable
from foldwise.data.tables.columns import ambiguity, column_flag, find_column
from foldwise.data.tables.headings import BOX_WORDS, LABEL_WORDS
from foldwise.errors import FoldwiseError
from foldwise.names import has_word, heading_key, listed, quoted, spelling_key
from foldwise.options.data import DataOptions
from foldwise.targets import recognise
from foldwise.targets.parsing import (
    BLANK_IS_ABSENT,
    MARKS,
    MEASUREMENT,
    MOST_NUMBERED_CLASSES,
    LabelTable,
    Parsed,
    holds_marks,
    is_nothing,
)
from foldwise.words import later

ZERO_AND_ONE = {"0", "1", "-1", "true", "false"}

EMPTY = "its label is empty"


def label_columns(table: TextTable, given: str | None, taken: set[str], reading: Reading) -> list[str]:
    """One column, or one for each class or finding."""
    if given:
        whole = any(heading_key(column) == heading_key(given) for column in table.columns)
        return [find_column(table, name, "label") for name in ([given] if whole else given.split(","))]
    free = [column for column, cells in table.columns.items() if column not in taken and any(cells)]
    marks = [column for column in free if _values(table, column) <= ZERO_AND_ONE]
    one_hot = _one_hot(table, marks)
    kind = reading.target_type
    known = set(map(heading_key, reading.known_names)) if not kind.is_category else set()
    if same := [column for column in free if heading_key(column) in known]:
        return same + [it for it in marks if is_nothing(it) and kind.is_several]
    if kind.is_amount:
        return [_measured(table, free)]
    findings = _finding_columns(table, free)
    beside_normal = len(findings) > 2 and not one_hot and any(map(is_nothing, findings))
    are_findings = bool(findings) and (kind.is_several or beside_normal)
    # Beside a column for each finding, "No Finding" or "Other pathology" is just one more.
    more = [it for it in findings if findings[1:] and (are_findings or has_word(it, {"finding"}))]
    aside = one_hot + [it for it in more if heading_key(it) not in LABEL_WORDS]
    if named := [column for column in free if headings.names_label(column) and column not in aside]:
        wanted = set(map(spelling_key, reading.expected_classes))
        holding = [column for column in named if wanted & _values(table, column)]
        return [_best_named(table, holding or [it for it in named if _is_categorical(table, it)] or named)]
    if named := [it for it in free if headings.bare_key(it) in headings.DIAGNOSIS_WORDS and it not in aside]:
        return [_best_named(table, named)]
    if empty := [it for it in table.columns if it not in {*taken, *free} and headings.names_label(it)]:
        raise FoldwiseError(
            f"{table.name}: the column {quoted(empty[0])} is empty. Fill it, or name another with --label."
        )
    return findings if are_findings else _by_content(table, free, marks, one_hot)


def _finding_columns(table: TextTable, free: list[str]) -> list[str]:
    """The columns of 0 and 1. One headed like "Sex" or "Heart size" counts only where it lies among the others."""
    marked = [it for it in free if holds_marks(table.columns[it]) and not headings.names_person(it)]
    plain = [at for at, it in enumerate(marked) if not _describes(it)]
    return marked[plain[0] : plain[-1] + 1] if plain else []


def _measured(table: TextTable, columns: list[str]) -> str:
    """Of the columns of numbers, the one that is the label."""
    numeric = [
        it
        for it in columns
        if 2 * sum(bool(MEASUREMENT.fullmatch(cell)) for cell in _values(table, it)) > len(_values(table, it)) > 2
        and not (headings.names_group(it) or has_word(it, headings.SERIAL_WORDS | {"id"}))
    ]
    best = [it for it in numeric if headings.names_label(it)] or [it for it in numeric if not _describes(it)] or numeric
    if not best:
        raise FoldwiseError(f"{table.name}: none of {listed(table.columns, 40)} holds measurements. Check --target.")
    if best[1:]:
        raise ambiguity(table, best, "measurement", "label")
    return best[0]


def _by_content(table: TextTable, free: list[str], marks: list[str], one_hot: list[str]) -> list[str]:
    # "group" and "biopsy" may hold the class, where they hold no ids.
    ids = [it for it in free if headings.names_group(it) and not _holds_classes(table, it)]
    others = [it for it in free if it not in one_hot and (it in marks or it not in ids)]
    categorical = [it for it in others if _is_categorical(table, it)]
    plausible = _ranked(table, [it for it in categorical if _may_be_label(table, it)])
    if len(one_hot) > 2 or (one_hot and not plausible):
        return one_hot
    if len(plausible) == 1 and not one_hot and (plausible == categorical or _sounds_like_label(table, plausible[0])):
        return plausible
    if free == others == free[:1] and free and not has_word(free[0], headings.ATTRIBUTE_WORDS | headings.SERIAL_WORDS):
        return free
    if len(plausible) > 2 and set(plausible) <= set(marks):
        raise _column_for_each_finding(table, plausible)
    if candidates := plausible + [",".join(one_hot)] * bool(one_hot):
        raise ambiguity(table, candidates, "label", "label")
    guesses = {it: recognise(LabelTable.of_cells(table.columns[it]))[1] for it in others if not _describes(it)}
    if measured := [it for it, guess in guesses.items() if guess and not guess.doubt]:
        if measured[1:]:
            raise ambiguity(table, measured, "label", "label")
        return measured
    raise NoLabels(
        f"{table.name}: none of {listed(table.columns, 40)} looks like a label. "
        "Name the column with --label, or add the table that holds it with another --labels."
    )


def _column_for_each_finding(table: TextTable, columns: list[str]) -> FoldwiseError:
    best = max(columns, key=lambda it: sum(bool(MARKS.get(spelling_key(cell))) for cell in table.columns[it]))
    unsure = any("-1" in _values(table, it) or not all(table.columns[it]) for it in columns)
    return FoldwiseError(
        f"{table.name}: {listed(columns, 40)} each hold 0 and 1. If they are all findings, add --target findings. "
        f"To predict one of them, choose it with {column_flag('label', best)}."
        f"{f' If a blank means absent and -1 unknown, also add {BLANK_IS_ABSENT}.' * unsure}"
    )


def _best_named(table: TextTable, named: list[str]) -> str:
    if len({_partition(table.columns[column]) for column in named}) == 1:
        # `class_id` and `class_name` say the same, and the names read better.
        return min(named, key=lambda column: all(cell.isdecimal() for cell in table.columns[column]))
    bare = [column for column in named if heading_key(column) in LABEL_WORDS]
    if [heading_key(column) for column in bare] == ["label"] and all(
        re.match(r"label\D*$", heading_key(column)) for column in named
    ):
        return bare[0]
    raise ambiguity(table, _ranked(table, named), "label", "label")


def _ranked(table: TextTable, columns: list[str]) -> list[str]:
    def merit(column: str) -> tuple[bool, ...]:
        cells = table.columns[column]
        counts = Counter(filter(None, cells))
        learnable = 1 < len(counts) <= 10 and 2 * counts.total() > len(cells)
        sounds = _sounds_like_label(table, column) or has_word(column, headings.DIAGNOSIS_WORDS)
        is_a_place = has_word(column, headings.PLACE_WORDS)
        is_named = heading_key(column) in LABEL_WORDS
        return learnable, is_named, _has_companion(table, column), sounds, not is_a_place, len(counts) <= 5

    return sorted(columns, key=merit, reverse=True)


def _has_companion(table: TextTable, column: str) -> bool:
    """Whether a kind of label reads it together with another column, as an event with the time to it."""
    others = {name: it for name, it in table.columns.items() if name != column}
    alone = LabelTable.of_cells(table.columns[column])
    guess = recognise(replace(alone, raw={column: table.columns[column]}, others=others))[1]
    return bool(guess and guess.flags)


def _values(table: TextTable, column: str) -> set[str]:
    return set(map(spelling_key, set(table.columns[column]))) - {""}


def _partition(cells: list[str]) -> tuple[int, ...]:
    first: dict[str, int] = {}
    return tuple(first.setdefault(cell, len(first)) for cell in cells)


def _is_categorical(table: TextTable, column: str) -> bool:
    return len(set(table.columns[column])) <= max(2, len(table) // 2)


def _describes(column: str) -> bool:
    return has_word(column, headings.ATTRIBUTE_WORDS | headings.SERIAL_WORDS | {"id", "编号"})


def _may_be_label(table: TextTable, column: str) -> bool:
    """Under any heading, many whole numbers are ages or serial numbers."""
    values = _values(table, column)
    many_numbers = len(values) > MOST_NUMBERED_CLASSES and all(re.search(r"\d", it) for it in values)
    varies = len(set(table.columns[column])) > 1
    return varies and not (_describes(column) or many_numbers or values <= headings.SEXES_SIDES_AND_VIEWS)


def _sounds_like_label(table: TextTable, column: str) -> bool:
    return has_word(column, headings.LESSER_LABEL_WORDS) or any(
        has_word(it, CLASS_WORDS) for it in _values(table, column)
    )


def _holds_classes(table: TextTable, column: str) -> bool:
    return any(it in CLASS_WORDS for it in _values(table, column))


def _one_hot(table: TextTable, marks: list[str]) -> list[str]:
    binary = [it for it in marks if "-1" not in _values(table, it)]
    if len(binary) < 2:
        return []
    ticks = [[it for it in binary if MARKS[spelling_key(table.columns[it][row])]] for row in range(len(table))]
    single = [each[0] for each in ticks if len(each) == 1]
    filled = sum(map(any, zip(*(table.columns[it] for it in binary), strict=True)))
    return binary if len(single) >= 0.9 * filled and len(set(single)) > 1 else []


def assign_labels(
    reading: Reading, table: TextTable, columns: list[str], rows: Mapping[int, list[int]], options: DataOptions
) -> Parsed:
    """Label the samples."""
    given = LabelTable(
        table.name,
        {name: table.columns[name] for name in columns},
        rows,
        options,
        {name: it for name, it in table.columns.items() if name not in columns},
        reading.known_names,
        reading.label_settings,
        is_sequence=reading.positional,
        has_boxes=sum(has_word(name, BOX_WORDS) for name in table.columns) > 1,
        unlisted=len(reading.samples) - len(rows),
    )
    _settle_kind(reading, given)
    parsed = reading.target_type.parse(given)
    reading.label_names, reading.label_settings = parsed.names, parsed.settings
    reading.notes += parsed.notes
    for at, own in rows.items():
        sample = reading.samples[at]
        if parsed.samples is None:
            sample.label = agreed(sample, [it for row in own for it in parsed.rows[row]], "labels")
        else:
            sample.label = parsed.samples[at]
        if sample.label is None or (not sample.label and own[0] in parsed.problems):
            sample.exclude(parsed.problems.get(own[0], EMPTY))
    return parsed


def _settle_kind(reading: Reading, table: LabelTable) -> None:
    if reading.label_kind is None:
        reading.label_kind, guess = recognise(table)
        if guess and guess.doubt:
            said = f"{table.subject} does not look like one class for each sample: {guess.evidence}. {guess.doubt}"
            reason = f"a guess at what {quoted(table.first)} is: {guess.evidence}"
            raise Undecided(said, reason, **guess.flags) if guess.flags else FoldwiseError(said)
        if guess:
            told = {"taken": guess.taken_as, "kind": reading.label_kind, "evidence": guess.evidence}
            reading.notes.append(later("The label is {taken} (--target {kind}), because {evidence}.", **told))
    elif reading.target_type.is_category and reading.known_names:
        kind, guess = recognise(table)
        # The model may have been trained on just such labels, as classes.
        if guess and not guess.doubt and kind != recognise(LabelTable.of_cells(reading.known_names * 3))[0]:
            raise FoldwiseError(
                f"{table.subject} holds {kind}, since {guess.evidence}, but the model predicts one of "
                f"{listed(reading.known_names)}. Give --label a column of those."
            )
