"""Inferring each column's meaning from all its cells. Labels play no part."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from foldwise.arrays import Floats
from foldwise.data.columns import quantities
from foldwise.data.columns.quantities import CODE, FRACTION, YEARS, Quantity
from foldwise.data.columns.schema import GRADED, SIGNS, Column, are_fractions, rounded_outwards, written_numbers
from foldwise.data.dataset import ROWS, Dataset
from foldwise.data.labels import as_text
from foldwise.data.tables.headings import source_columns
from foldwise.errors import FoldwiseError
from foldwise.names import in_natural_order, listed, quoted, spelling_key, usual_spellings
from foldwise.targets.scales import SCALES
from foldwise.words import later

MOST_NUMBERS_AS_GRADES, MOST_GRADES = 8, 16
FEWEST_IN_A_HEAP = 5
ROLES = {"input": later("given to the model"), "source": later("a source"), "other": ""}


def with_schema(
    dataset: Dataset, categorical: Sequence[str] = (), sources: Sequence[str] = (), *, is_new: bool = False
) -> Dataset:
    """Without `sources`, the headings tell which those are. The clinical columns of new data are for `as_trained`."""
    table, inputs, schema = dataset.columns, dataset.layout.clinical, {}
    found = sources or [it for it in source_columns(table) if it not in inputs]
    for name in map(str, table):
        column = Column(name, "category", "source" if name in found else "input" if name in inputs else "other")
        column = infer(table[name], column, is_coded=name in (*categorical, *found))
        schema[name] = replace(column, named=name in (*inputs, *categorical, *sources))
    return _with_conversions(replace(dataset, schema=schema), () if is_new else inputs)


def as_trained(dataset: Dataset, columns: Sequence[Column]) -> Dataset:
    """New data, whose clinical columns mean what they meant to a stored model. Raises for a cell that cannot."""
    own = dict(zip(dataset.layout.clinical, columns, strict=True))
    for name, column in own.items():
        column.check(dataset.columns[name])
    return _with_conversions(replace(dataset, schema={**dataset.schema, **own}), own)


def typed(cells: pd.Series) -> pd.Series:
    """As `Dataset.values`, for a column that may belong to no data set."""
    if pd.api.types.is_float_dtype(cells) or isinstance(cells.dtype, pd.CategoricalDtype):
        return cells
    texts = pd.Series(list(map(as_text, cells)), cells.index, name=str(cells.name), dtype=str)
    return infer(texts).values(texts)


def infer(cells: pd.Series, start: Column | None = None, *, is_coded: bool = False) -> Column:
    start = start or Column(str(cells.name), "category")
    pieces = pd.Series([piece for cell in cells for piece in cell.split(ROWS)], name=cells.name, dtype=str)
    given = Counter({cell: count for cell, count in Counter(pieces).items() if not quantities.is_gap(cell)})
    if given and not is_coded:
        codes = {it for it in map(spelling_key, given) if CODE.fullmatch(it)}
        words = set(map(spelling_key, given)) - codes
        graded = replace(start, codes=tuple(sorted(float(it) for it in codes if it != "9")))
        if column := _graded(graded, pieces, words | (codes & {"9"})) or _numeric(start, pieces, given):
            return column
        if not any(it[0].isdigit() for it in words):
            start = replace(start, codes=tuple(sorted(map(float, codes))))
    return replace(start, categories=in_natural_order(set().union(*start.parts(pieces))))


def _graded(start: Column, cells: pd.Series, keys: set[str]) -> Column | None:
    if len(keys) > 2 * MOST_GRADES or all(map(str.isdecimal, keys)):
        return None
    grades = list(map(quantities.grade, keys))
    if all(grades) and len({it[0] for it in grades if it} - {""}) < 2:
        column = replace(start, kind="ordered", scale=SIGNS if any("+" in it for it in keys) else GRADED)
    elif scale := next((it for it in SCALES if keys <= set(it.split("/")) and len(keys) > 2), None):
        column = replace(start, kind="ordered", scale=scale)
    else:
        return None
    usual, places = usual_spellings(cells), column.numbers(cells)
    names = cells.map(usual).groupby(places).agg(lambda it: it.mode().min())
    return replace(column, categories=tuple(names), range=rounded_outwards(names.index[0], names.index[-1]))


def _numeric(start: Column, cells: pd.Series, given: Counter[str]) -> Column | None:
    found = {cell: it for cell in given if (it := quantities.quantity(cell, start.name))}
    if not found:
        return None
    column = _with_unit(replace(start, kind="amount"), found, given)
    numbers = column.numbers(cells)
    read = set(cells[np.isfinite(numbers)])
    unread, distinct = given.keys() - read, len(np.unique(numbers[np.isfinite(numbers)]))
    if not read:  # the commas leave a doubt, which is put to the user if the column is used
        return column if len(found) > max(MOST_NUMBERS_AS_GRADES, len(given) / 2) else None
    most = MOST_NUMBERS_AS_GRADES // (2 if np.nansum(numbers % 1) else 1)
    if distinct > most or 2 * distinct > np.isfinite(numbers).sum():
        if len({spelling_key(it) for it in unread}) >= distinct:
            return None
        kind = "amount"
    elif unread or _are_bands({cell: found[cell] for cell in read}):
        return None
    else:
        kind = "ordered"
    plain = numbers[cells.isin([cell for cell in read if not found[cell].is_bound]).to_numpy()]
    column = replace(column, codes=_codes(plain, 100 if column.bare_unit == FRACTION else 1))
    known = np.unique(column.numbers(cells))
    known = known[np.isfinite(known)]
    if kind == "ordered":
        column = replace(column, kind="ordered", categories=tuple(f"{it:.10g}" for it in known))
    else:
        known = _without_slips(known)
    return replace(column, range=rounded_outwards(known[0], known[-1]))


def _are_bands(found: dict[str, Quantity]) -> bool:
    """As "<40" and "≥40" are."""
    numbers = Counter(it.number for it in {spelling_key(cell): it for cell, it in found.items()}.values())
    return any(it.is_bound and numbers[it.number] > 1 for it in found.values())


def _with_unit(column: Column, found: dict[str, Quantity], counts: Counter[str]) -> Column:
    """A bare number has the heading's unit, or else the one that the cells leave no doubt of."""
    units: Counter[str] = Counter()
    for cell in sorted(found):
        units[found[cell].unit] += counts[cell]
    bare, headed = units.pop("", 0), quantities.unit_in_heading(column.name)
    usual = max(units, key=units.__getitem__, default="")
    if headed and (not usual or quantities.conversion(usual, headed)):
        unit = headed
    elif bare and usual and quantities.is_age(column.name):
        unit = YEARS
    else:
        unit = usual if not bare or usual == "%" or (len(units) == 1 and units[usual] > bare) else ""
    column = replace(column, unit=unit, bare_unit=unit if bare else "")
    if usual == "%" and bare:
        try:
            numbers = written_numbers([it for it in found.values() if not it.unit], "").values()
        except FoldwiseError:
            return column
        if are_fractions([it for it in numbers if abs(it) < 99 or not CODE.fullmatch(f"{it:.10g}")]):
            return replace(column, bare_unit=FRACTION)
    return column


def _codes(numbers: Floats, factor: float) -> tuple[float, ...]:
    """Numbers such as 999 and -1 that stand apart from all the others, as they were written."""
    distinct = np.unique(numbers)
    suspects = [it for it in distinct if CODE.fullmatch(f"{it / factor:.10g}")]
    rest = np.setdiff1d(distinct, [it for it in suspects if it != 9 or it == distinct[-1]])
    if len(rest) < 2:
        return ()
    # A saturation of 99 beside 96, 97 and 98 goes on where the others stop.
    for it in distinct[distinct > rest[-1]]:
        if it - rest[-1] <= 2 * np.median(np.diff(rest)):
            rest = np.append(rest, it)
    low, high, span = rest[0], rest[-1], np.ptp(rest)
    near_the_top = ((numbers > high - span / 10) & (numbers <= high)).sum()

    def is_code(it: float) -> bool:
        count = (numbers == it).sum()
        if it < 0:
            return bool(it < low - span or (low >= 0 and (it < -1 or len(rest) > 2)))
        is_heap = it >= 99 and it > high + span / 20 and count >= max(FEWEST_IN_A_HEAP, 2 * near_the_top)
        return bool(is_heap or (it > high + span and (count > 1 or it > 100)))

    return tuple(float(it / factor) for it in suspects if is_code(it))


def _without_slips(distinct: Floats) -> Floats:
    """An age of 670 must not make every later slip look usual."""
    few = len(distinct) // 20
    for count in range(few, 0, -1):
        if distinct[-count] - distinct[-count - 1] > 2 * (distinct[-count - 1] - distinct[0]):
            return distinct[:-count]
    return distinct


def code_warnings(dataset: Dataset) -> Iterator[str]:
    """For the clinical columns."""
    for name in dataset.layout.clinical:
        if codes := [it for it in dataset.schema[name].gaps(dataset.columns[name]).index if CODE.fullmatch(it)]:
            said = "In {column}, {codes} looks like a code for unknown, and was read as an empty cell."
            yield later(said, column=quoted(name), codes=listed(codes))


def _with_conversions(dataset: Dataset, names: Iterable[str]) -> Dataset:
    notes = []
    for name in names:
        column, cells = dataset.schema[name], dataset.columns[name].drop_duplicates()
        if column.kind == "category" or not column.unit:
            continue
        for cell, number in zip(cells, column.numbers(cells), strict=True):
            found = quantities.quantity(cell, name)
            if (
                found
                and np.isfinite(number)
                and (found.unit or quantities.unit_in_heading(name)) not in ("", column.unit)
            ):
                said = "In {column}, other units are converted: {cell} is read as {number:g} {unit}."
                notes.append(later(said, column=quoted(name), cell=quoted(cell), number=number, unit=column.unit))
                break
    return replace(dataset, private_notes=(*dataset.private_notes, *notes))


def described(dataset: Dataset, *, with_cells: bool = True) -> Iterator[tuple[str, str, str, str]]:
    """Each column's heading, meaning, gaps and role."""
    for name in map(str, dataset.columns):
        column, gaps = dataset.schema[name], dataset.schema[name].gaps(dataset.columns[name])
        missing = later("{count:,} missing", count=gaps.sum()) if len(gaps) else ""
        if with_cells and (spellings := [it for it in gaps.index if it]):
            missing = later("{missing}, written {spellings}", missing=missing, spellings=listed(spellings, 4))
        yield name, column.meaning(with_cells=with_cells), missing, ROLES[column.role]
