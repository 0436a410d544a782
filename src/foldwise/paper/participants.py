"""Who was studied: labels and characteristics, by part and by label."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from foldwise.arrays import Flags, Floats, Ints
from foldwise.data.description import sample_noun
from foldwise.data.labels import MISSING
from foldwise.data.names import folded
from foldwise.paper.disclosure import FEWEST_PATIENTS, named_columns
from foldwise.report.account import Account
from foldwise.report.blocks import Table
from foldwise.report.sections.methods import PART_NAMES
from foldwise.splitters.columns import EMPTY, categories, numbers
from foldwise.words import capitalised, later, paragraph, tr, translated

AGE = re.compile(r"(patient.?)?age(.?(approx|in.years|years?|y|\(\w+\)))?|年龄(\(岁\))?")
SEX = re.compile(r"(patient.?)?(sex|gender)|性别")
YEARS = r"^\s*(\d+(?:\.\d+)?)\s*(?:y|yrs?|years?|岁)?\s*$"  # DICOM writes 058Y
SEXES = {later("Female"): "f|female|woman|women|女|女性", later("Male"): "m|male|man|men|男|男性"}
MOST_COLUMNS, MOST_LEVELS = 6, 8
INDENT = "\u2003"


def participant_tables(account: Account) -> list[Table]:
    dataset, columns = account.dataset, characteristics(account)
    members = dataset.target.members(dataset.truth)
    by_part = tr("The data by part.") if account.folds else tr("The data.")
    tables = list(_tables(account, _parts(account), members, columns, by_part))
    if columns and len(members) <= MOST_COLUMNS:
        tables += _tables(account, members, {}, columns, tr("Characteristics by label."))
    return tables


def characteristics(account: Account) -> list[pd.Series]:
    """The columns that the user named. Journals ask for age and sex too, which are told without any cell's text."""
    named, found = named_columns(account), []
    for title, column in account.dataset.columns.items():
        if (name := folded(str(title))) in named or (AGE.fullmatch(name) and _measurements(column) is not None):
            found.append(column)
        elif SEX.fullmatch(name) and (sexes := column.map(_sex)).isin(map(tr, SEXES)).any():
            found.append(sexes)
    return found


def _sex(cell: str) -> str:
    other = "" if not cell or folded(cell) in MISSING else tr("Other")
    return next((tr(name) for name, spelt in SEXES.items() if re.fullmatch(spelt, folded(cell))), other)


def part_name(account: Account, name: str) -> str:
    assert account.folds is not None
    return account.folds.titles.get(name) or capitalised(PART_NAMES.get(name) or tr("fold {name}", name=name))


def _parts(account: Account) -> dict[str, Flags]:
    folds = account.folds
    return {part_name(account, it): folds.names == it for it in folds.order} if folds else {}


def _tables(
    account: Account, sets: Mapping[str, Flags], labels: Mapping[str, Flags], columns: list[pd.Series], title: str
) -> Iterator[Table]:
    """Each of `sets` is a column. Where they would not fit across a page, they go on in another table."""
    dataset, named = account.dataset, [(tr("All"), np.ones(len(account.dataset), dtype=bool)), *sets.items()]
    noun, has_groups = tr(f"{sample_noun(dataset)}s"), 0 < len(set(dataset.groups or ())) < len(dataset)
    note = tr("Counts and percentages are of {samples}, not of patients.", samples=noun) if has_groups else ""
    rare = [tr("What fewer than five patients share is not shown.")] * bool(columns)
    for start in range(0, len(named), MOST_COLUMNS + 1):
        names, flags = zip(*named[start : start + MOST_COLUMNS + 1], strict=True)
        rows = [[capitalised(noun), *(f"{it.sum():,}" for it in flags)]]
        if has_groups:
            groups = pd.factorize(pd.Series(dataset.groups))[0]
            rows.append([tr("Patients or lesions"), *(f"{len(np.unique(groups[it])):,}" for it in flags)])
        if labels:
            rows += _shares(capitalised(tr(dataset.target.noun)), labels, flags)
        for column in columns:
            rows += _characteristic(column, flags, account.units)
        yield Table([tr("Characteristic"), *names], rows, paragraph(filter(None, [title, note, *rare])))


def _shares(title: str, levels: Mapping[str, Flags], sets: tuple[Flags, ...]) -> list[list[str]]:
    def share(own: Flags) -> str:
        return f"{own.sum():,} ({100 * own.mean():.1f})" if len(own) else "–"

    rows = [[INDENT + translated(name), *(share(own[it]) for it in sets)] for name, own in levels.items()]
    return [[tr("{name}, n (%)", name=title), *[""] * len(sets)], *rows]


def _characteristic(column: pd.Series, sets: tuple[Flags, ...], units: Ints) -> list[list[str]]:
    def are_many(flags: Flags) -> bool:
        return len(np.unique(units[flags])) >= FEWEST_PATIENTS

    title, sets = str(column.name), tuple(it & are_many(it) for it in sets)
    if (values := _measurements(column)) is not None:
        known = [it & np.isfinite(values) for it in sets]
        rows = [[tr("{name}, median (IQR)", name=title), *(_quartiles(values[it & are_many(it)]) for it in known)]]
        missing = _shares(title, {tr("Missing"): np.isnan(values)}, sets)[1:]
        return rows + missing * bool(np.isnan(values).any())
    cells = categories(column.mask(column.map(folded).isin(MISSING), "")).to_numpy(dtype=str)
    patients = pd.Series(units[cells != EMPTY]).groupby(cells[cells != EMPTY]).nunique()
    common = sorted(patients[patients >= FEWEST_PATIENTS].nlargest(MOST_LEVELS).index)
    levels, others = {name: cells == name for name in common}, ~np.isin(cells, [*common, EMPTY])
    rest = {tr("Other values"): others & are_many(others), tr("Missing"): cells == EMPTY}
    return _shares(title, levels | {name: it for name, it in rest.items() if it.any()}, sets)


def _measurements(column: pd.Series) -> Floats | None:
    if not AGE.fullmatch(folded(str(column.name))):
        return numbers(column)
    years = column.astype(str).str.extract(YEARS, flags=re.I)[0].astype(float).to_numpy()
    has_digits = column.astype(str).str.contains(r"\d").to_numpy(dtype=bool)
    # Bands such as 60-69 are categories. Words such as "not available" are missing ages.
    return years if has_digits.any() and np.isfinite(years[has_digits]).mean() > 0.9 else numbers(column)


def _quartiles(values: Floats) -> str:
    if np.isnan(values).all():
        return "–"
    low, middle, high = (
        f"{it:.3g}" if abs(it) < 100 else f"{it:.0f}" for it in np.nanquantile(values, [0.25, 0.5, 0.75])
    )
    return f"{middle} ({low}{'–' if low[0] != '-' else ', '}{high})"
