"""Measurements in a table."""

import re
from collections import Counter
from dataclasses import replace

from foldwise.errors import FoldwiseError
from foldwise.names import ONE_COLUMN, heading_key, quoted
from foldwise.targets.parsing import MEASUREMENT, MOST_NUMBERED_CLASSES, Guess, LabelTable, Parsed
from foldwise.targets.scales import measurements
from foldwise.words import later


def recognise(table: LabelTable) -> Guess | None:
    cells = Counter(cell for each in table.said for cell in each)
    numbers = [cell for cell in cells if MEASUREMENT.fullmatch(cell)]
    if len(table.raw) > 1 or sum(cells[cell] for cell in numbers) < 0.8 * cells.total():
        return None
    guess = Guess(later("a measurement"), later("it holds {count:,} different numbers", count=len(numbers)))
    if any(re.search(r"\d[.,]\d", cell) for cell in numbers):
        return guess if len(numbers) > max(5, min(10, cells.total() / 2)) else None
    is_unheaded = table.first == ONE_COLUMN and table.is_sequence
    headed_class = is_unheaded or heading_key(table.first).startswith(("class", "category"))
    counts_from_start = {"1", "2", str(len(numbers) - 1)} <= set(numbers)
    if len(numbers) <= MOST_NUMBERED_CLASSES or (headed_class and counts_from_start):
        return None
    doubt = f"If {quoted(numbers[0])} is a measurement, add --target values. If it is a class, add --target classes."
    return replace(guess, doubt=doubt)


def parse(table: LabelTable) -> Parsed:
    if len(table.raw) > 1:
        raise FoldwiseError(f"{table.subject} are several columns, and a measurement is one. Choose it with --label.")
    if table.options.classes:
        raise FoldwiseError("--classes does not go with a measurement, which has none. Leave it out.")
    table.require_few_blanks()
    column = table.cells[table.first]
    values = measurements({column[row] for row in table.used}, table.subject)
    return Parsed([[values.get(cell, cell)] for cell in column], names=(table.first,))
