"""Who was studied: labels and characteristics, by part and by label."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from foldwise.arrays import Flags, Floats, Ints
from foldwise.data.description import sample_noun
from foldwise.data.names import folded
from foldwise.data.quantities import is_gap
from foldwise.data.schema import Column
from foldwise.paper.disclosure import FEWEST_PATIENTS, named_columns
from foldwise.report.account import Account
from foldwise.report.blocks import Table
from foldwise.report.sections.methods import PART_NAMES
from foldwise.words import capitalised, later, paragraph, tr, translated

AGE = re.compile(r"(patient.?)?age(.?(approx|in.years|years?|y|\(\w+\)))?|年龄(\(岁\))?")
SEX = re.compile(r"(patient.?)?(sex|gender)|性别")
SEXES = {later("Female"): "f|female|woman|women|女|女性", later("Male"): "m|male|man|men|男|男性"}
MOST_COLUMNS, MOST_LEVELS = 6, 12
INDENT = "\u2003"


def participant_tables(account: Account) -> list[Table]:
    dataset, columns = account.dataset, characteristics(account)
    members = dataset.target.members(dataset.truth)
    by_part = tr("The data by part.") if account.folds else tr("The data.")
    tables = list(_tables(account, _parts(account), members, columns, by_part))
    if columns and len(members) <= MOST_COLUMNS:
        tables += _tables(account, members, {}, columns, tr("Characteristics by label."))
    return tables


def characteristics(account: Account) -> list[tuple[Column, pd.Series]]:
    """The columns that the user named. Journals ask for age and sex too, which are told without any cell's text."""
    named, found = named_columns(account), []
    for title, cells in account.dataset.columns.items():
        column = account.dataset.schema[str(title)]
        if (name := folded(str(title))) in named or (AGE.fullmatch(name) and column.holds_numbers):
            found.append((column, cells))
        elif SEX.fullmatch(name) and (sexes := cells.map(_sex)).isin(map(tr, SEXES)).any():
            found.append((Column(column.name, "category"), sexes))
    return found


def _sex(cell: str) -> str:
    other = "" if is_gap(cell) else tr("Other")
    return next((tr(name) for name, spelt in SEXES.items() if re.fullmatch(spelt, folded(cell))), other)


def part_name(account: Account, name: str) -> str:
    assert account.folds is not None
    return account.folds.titles.get(name) or capitalised(PART_NAMES.get(name) or tr("fold {name}", name=name))


def _parts(account: Account) -> dict[str, Flags]:
    folds = account.folds
    return {part_name(account, it): folds.names == it for it in folds.order} if folds else {}


def _tables(
    account: Account,
    sets: Mapping[str, Flags],
    labels: Mapping[str, Flags],
    columns: list[tuple[Column, pd.Series]],
    title: str,
) -> Iterator[Table]:
    """Each of `sets` is a column. Where they would not fit across a page, they go on in another table."""
    dataset, named = account.dataset, [(tr("All"), np.ones(len(account.dataset), dtype=bool)), *sets.items()]
    noun, has_groups = tr(f"{sample_noun(dataset)}s"), 0 < len(set(dataset.patients or ())) < len(dataset)
    note = tr("Counts and percentages are of {samples}, not of patients.", samples=noun) if has_groups else ""
    rare = [tr("What fewer than five patients share is not shown.")] * bool(columns)
    for start in range(0, len(named), MOST_COLUMNS + 1):
        names, flags = zip(*named[start : start + MOST_COLUMNS + 1], strict=True)
        rows = [[capitalised(noun), *(f"{it.sum():,}" for it in flags)]]
        if has_groups:
            groups = pd.factorize(pd.Series(dataset.patients))[0]
            rows.append([tr("Patients or lesions"), *(f"{len(np.unique(groups[it])):,}" for it in flags)])
        if labels:
            rows += _shares(capitalised(tr(dataset.target.noun)), labels, flags)
        for column, cells in columns:
            rows += _characteristic(column, cells, flags, account.units)
        yield Table([tr("Characteristic"), *names], rows, paragraph(filter(None, [title, note, *rare])))


def _shares(title: str, levels: Mapping[str, Flags], sets: tuple[Flags, ...]) -> list[list[str]]:
    def share(own: Flags) -> str:
        return f"{own.sum():,} ({100 * own.mean():.1f})" if len(own) else "–"

    rows = [[INDENT + translated(name), *(share(own[it]) for it in sets)] for name, own in levels.items()]
    return [[tr("{name}, n (%)", name=title), *[""] * len(sets)], *rows]


def _characteristic(column: Column, cells: pd.Series, sets: tuple[Flags, ...], units: Ints) -> list[list[str]]:
    def patients(flags: Flags) -> int:
        return len(np.unique(units[flags]))

    def shown(flags: Flags) -> Flags:
        return flags & (patients(flags) >= FEWEST_PATIENTS)

    title, sets, values = column.title, tuple(map(shown, sets)), column.values(cells)
    gaps = values.isna().to_numpy()
    if column.kind == "amount":
        rows = [
            [tr("{name}, median (IQR)", name=title), *(_quartiles(values.to_numpy()[shown(it & ~gaps)]) for it in sets)]
        ]
        return rows + _shares(title, {tr("Missing"): gaps}, sets)[1:] * bool(gaps.any())
    members = column.members(cells)
    common = sorted((name for name, it in members.items() if shown(it).any()), key=lambda it: -patients(members[it]))
    levels, others = {}, np.zeros_like(gaps)
    for name, flags in members.items():
        if name in common[:MOST_LEVELS]:
            levels[name] = flags
        else:
            others |= flags
    rest = {tr("Other values"): shown(others), tr("Missing"): gaps}
    return _shares(title, levels | {name: it for name, it in rest.items() if it.any()}, sets)


def _quartiles(values: Floats) -> str:
    if np.isnan(values).all():
        return "–"
    low, middle, high = (
        f"{it:.3g}" if abs(it) < 100 else f"{it:.0f}" for it in np.nanquantile(values, [0.25, 0.5, 0.75])
    )
    return f"{middle} ({low}{'–' if low[0] != '-' else ', '}{high})"
