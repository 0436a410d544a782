"""From a table's label columns to the kind of target, and to each sample's label."""

from collections.abc import Mapping

from foldwise.data.labels import agreed
from foldwise.data.sample import Reading
from foldwise.data.tables.cells import TextTable
from foldwise.data.tables.headings import BOX_WORDS
from foldwise.errors import FoldwiseError
from foldwise.names import has_word, listed
from foldwise.options.data import DataOptions
from foldwise.targets import recognise
from foldwise.targets.parsing import LabelTable, Parsed
from foldwise.words import later

EMPTY = "its label is empty"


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
            raise FoldwiseError(
                f"{table.subject} does not look like one class for each sample: {guess.evidence}. {guess.doubt}"
            )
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
