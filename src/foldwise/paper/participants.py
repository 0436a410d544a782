"""Who was studied: labels and characteristics, by part and by label."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from foldwise.arrays import Flags, Floats
from foldwise.data.description import sample_noun
from foldwise.data.labels import MISSING
from foldwise.data.names import folded
from foldwise.report.account import Account
from foldwise.report.blocks import Table
from foldwise.report.sections.methods import PART_NAMES
from foldwise.splitters.columns import EMPTY, categories, numbers
from foldwise.words import capitalised, paragraph, tr, translated

AGE = re.compile(r"(patient.?)?age(.?(approx|in.years|years?|y|\(\w+\)))?|年龄(\(岁\))?")
SEX = re.compile(r"(patient.?)?(sex|gender)|性别")
YEARS = r"^\s*(\d+(?:\.\d+)?)\s*(?:y|yrs?|years?|岁)?\s*$"  # DICOM writes 058Y
OPTIONS_WITH_COLUMNS = ("clinical", "subgroups", "balance")
MOST_COLUMNS, MOST_LEVELS = 6, 8
FEWEST_TO_NAME = 5  # a rarer value could point to one person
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
    """Age, sex, and the columns that the user named. A subgroup may carry its bands, as in age:40,65."""
    named = {folded(it.partition(":")[0]) for name in OPTIONS_WITH_COLUMNS for it in account.plan.options.get(name, ())}
    return [
        column
        for title, column in account.dataset.columns.items()
        if (name := folded(str(title))) in named or AGE.fullmatch(name) or SEX.fullmatch(name)
    ]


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
    for start in range(0, len(named), MOST_COLUMNS + 1):
        names, flags = zip(*named[start : start + MOST_COLUMNS + 1], strict=True)
        rows = [[capitalised(noun), *(f"{it.sum():,}" for it in flags)]]
        if has_groups:
            groups = pd.factorize(pd.Series(dataset.groups))[0]
            rows.append([tr("Patients or lesions"), *(f"{len(np.unique(groups[it])):,}" for it in flags)])
        if labels:
            rows += _shares(capitalised(tr(dataset.target.noun)), labels, flags)
        for column in columns:
            rows += _characteristic(column, flags)
        yield Table([tr("Characteristic"), *names], rows, paragraph([title, note]).strip())


def _shares(title: str, levels: Mapping[str, Flags], sets: tuple[Flags, ...]) -> list[list[str]]:
    def share(own: Flags) -> str:
        return f"{own.sum():,} ({100 * own.mean():.1f})" if len(own) else "–"

    rows = [[INDENT + translated(name), *(share(own[it]) for it in sets)] for name, own in levels.items()]
    return [[tr("{name}, n (%)", name=title), *[""] * len(sets)], *rows]


def _characteristic(column: pd.Series, sets: tuple[Flags, ...]) -> list[list[str]]:
    title = str(column.name)
    if (values := _measurements(column)) is not None:
        rows = [[tr("{name}, median (IQR)", name=title), *(_quartiles(values[it]) for it in sets)]]
        missing = _shares(title, {tr("Missing"): np.isnan(values)}, sets)[1:]
        return rows + missing * bool(np.isnan(values).any())
    cells = categories(column.mask(column.map(folded).isin(MISSING), ""))
    counts = cells[cells != EMPTY].value_counts().sort_index()
    common = sorted(counts[counts >= FEWEST_TO_NAME].nlargest(MOST_LEVELS).index)
    rest = {tr("Other values"): ~cells.isin([*common, EMPTY]), tr("Missing"): cells == EMPTY}
    levels = {name: cells == name for name in common} | {name: it for name, it in rest.items() if it.any()}
    return _shares(title, {name: it.to_numpy(dtype=bool) for name, it in levels.items()}, sets)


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
