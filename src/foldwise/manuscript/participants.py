"""Who was studied: each cohort's labels and characteristics, and Table 1."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from foldwise.arrays import Flags, Floats, Ints
from foldwise.data.columns.quantities import YEARS, is_gap
from foldwise.display.blocks import Table
from foldwise.jobs.cache import key_of
from foldwise.manuscript.disclosure import FEWEST_PATIENTS, describable, named_columns, patients_in
from foldwise.manuscript.parts import INDENT, NOTHING
from foldwise.manuscript.study import Level, People, Study, Trait
from foldwise.names import folded, spelling_key
from foldwise.report.result import RunResult
from foldwise.words import capitalised, later, paragraph, tr, translated

AGE = re.compile(r"(patient.?)?age(.?(approx|in.years|years?|y|\(\w+\)))?|年龄(\(岁\))?")
SEX = re.compile(r"(patient.?)?(sex|gender)|性别")
SEXES = {later("Female"): "f|female|woman|women|女|女性", later("Male"): "m|male|man|men|男|男性"}
OTHER_SEX = later("Other")
AGE_KEY, SEX_KEY = "age", "sex"
MOST_LEVELS = 12


@dataclass(frozen=True)
class Characteristic:
    """Every array covers the data set."""

    title: str
    gaps: Flags
    amounts: Floats | None = None
    members: Mapping[str, Flags] | None = None
    is_label: bool = False  # its levels are named however rare they are

    def among(self, some: Flags, units: Ints) -> Trait:
        missing = int((self.gaps & some).sum())
        if self.amounts is not None:
            known = some & ~np.isnan(self.amounts)
            own, is_told = self.amounts[known], patients_in(known, units) >= FEWEST_PATIENTS
            figures = [own.mean(), own.std(ddof=1), *np.quantile(own, [0.25, 0.5, 0.75])] if is_told else []
            return Trait(self.title, missing, list(map(float, figures)))
        assert self.members is not None
        levels = {
            level_key(name): Level(
                translated(name) * (self.is_label or patients_in(it, units) >= FEWEST_PATIENTS),
                int((it & some).sum()),
                patients_in(it & some, units),
            )
            for name, it in self.members.items()
        }
        return Trait(self.title, missing, None, levels, bool(np.max(sum(self.members.values())) > 1))


def level_key(name: str) -> str:
    """It matches a level between cohorts, without naming a rare one."""
    return key_of(spelling_key(name))[:12]


def characteristics(result: RunResult) -> dict[str, Characteristic]:
    """The columns that the user named. Journals ask for age and sex too, which are told without any cell's text."""
    named, found = named_columns(result), {}
    for heading, cells in result.dataset.columns.items():
        column, name = result.dataset.schema[str(heading)], folded(str(heading))
        is_age = bool(AGE.fullmatch(name)) and column.holds_numbers
        if SEX.fullmatch(name) and (sexes := cells.map({it: _sex(it) for it in set(cells)})).isin(SEXES).any():
            members = {it: own for it in (*SEXES, OTHER_SEX) if (own := (sexes == it).to_numpy()).any()}
            found[SEX_KEY] = Characteristic(column.title, (sexes == "").to_numpy(), members=members)
        elif is_age or name in named:
            key = AGE_KEY if is_age and column.unit in (None, "", YEARS) else folded(column.title)
            if is_age or column.kind == "amount":
                amounts = column.numbers(cells)
                found[key] = Characteristic(column.title, np.isnan(amounts), amounts)
            else:
                gaps = column.values(cells).isna().to_numpy()
                found[key] = Characteristic(column.title, gaps, members=column.members(cells))
    for title, amounts in result.dataset.target.amounts(result.dataset.truth).items():
        found[f"label: {title}"] = Characteristic(title, np.zeros(len(amounts), dtype=bool), amounts)
    return dict(sorted(found.items(), key=lambda it: (it[0] != AGE_KEY, it[0] != SEX_KEY)))


def _sex(cell: str) -> str:
    other = "" if is_gap(cell) else OTHER_SEX
    return next((name for name, spelt in SEXES.items() if re.fullmatch(spelt, folded(cell))), other)


def people(result: RunResult, columns: Mapping[str, Characteristic], sets: Mapping[str, Flags]) -> list[People]:
    """`sets` do not overlap."""
    dataset, units, target = result.dataset, result.units, result.dataset.target
    no_gaps = np.zeros(len(dataset), dtype=bool)
    label = Characteristic(target.names[0], no_gaps, dataset.truth)
    if not target.is_amount:
        label = Characteristic(capitalised(target.noun), no_gaps, None, target.members(dataset.truth), True)
    groups = np.arange(len(dataset)) if dataset.independent else None
    groups = pd.factorize(pd.Series(dataset.patients))[0] if dataset.patients else groups
    return [
        People(
            name,
            int(some.sum()),
            None if groups is None else patients_in(some, groups),
            label.among(some, units) if is_shown or len(sets) == 1 else None,
            {key: it.among(some, units) for key, it in columns.items() if is_shown},
        )
        for (name, some), is_shown in zip(sets.items(), describable(list(sets.values()), units), strict=True)
    ]


Pairs = Mapping[str, Sequence[tuple[int, int]]]  # for each column of differences, the columns that it compares


def every_pair(first: int, count: int) -> Pairs:
    pairs = list(combinations(range(first, first + count), 2))
    return {tr("Largest SMD") if pairs[1:] else tr("SMD"): pairs} if pairs else {}


def against_the_first(names: Sequence[str]) -> Pairs:
    pairs = [(0, it) for it in range(1, len(names))]
    if len(pairs) == 2:
        return {tr("SMD, {name}", name=names[it[1]]): [it] for it in pairs}
    return {tr("Largest SMD") if pairs[1:] else tr("SMD"): pairs}


def participants_table(study: Study, columns: Sequence[People], pairs: Pairs, title: str, *, label: bool) -> Table:
    noun, blank = tr(f"{study.noun}s"), [""] * len(pairs)
    rows = [[capitalised(noun), *(f"{it.samples:,}" for it in columns), *blank]]
    if has_groups := any(it.groups not in (None, it.samples) for it in columns):
        counts = (f"{it.groups:,}" if it.groups else NOTHING for it in columns)
        rows.insert(0, [capitalised(tr(f"{study.group_noun}s")), *counts, *blank])
    keys = dict.fromkeys(key for it in columns for key in it.traits)
    each = [[it.traits.get(key) for it in columns] for key in keys] + [[it.label for it in columns]] * label
    for traits in filter(any, each):
        rows += _rows(traits, [it.samples for it in columns], pairs)
    notes = [
        title,
        tr("Data are numbers of {samples}, with percentages in parentheses, or medians (IQR).", samples=noun),
    ]
    notes += [tr("SMD, absolute standardised mean difference.")] * bool(pairs)
    if len(compared := [it for own in pairs.values() for it in own]) > 1:
        is_to_one = all(first == 0 for first, _ in compared)
        notes.append(
            tr("Each cohort was compared with the first.")
            if is_to_one
            else tr("The largest is that between any two of the compared columns.")
        )
    told = {"groups": capitalised(tr(f"{study.group_noun}s")), "samples": noun}
    notes += [tr("{groups} with several {samples} were counted once for each.", **told)] * has_groups
    kinds = [own for traits in each if (own := [it for it in traits if it and it.levels])]
    if any(it.overlap for own in kinds for it in own):
        notes.append(tr("A sample could have several values of one characteristic."))
    if any(set(it.levels) - set(_named_levels(own)) for own in kinds for it in own):
        notes.append(tr("The rarest values are not named."))
    if any(NOTHING in it[1 : 1 + len(columns)] for it in rows):
        notes.append(tr("A dash marks what was not analysed, or would describe fewer than five patients."))
    return Table([tr("Characteristic"), *(it.name for it in columns), *pairs], rows, paragraph(notes))


Moments = tuple[float, float] | None  # a mean and a variance


def _rows(traits: list[Trait | None], sizes: list[int], pairs: Pairs) -> Iterator[list[str]]:
    first, blank = next(filter(None, traits)), [""] * len(pairs)
    # The same heading may hold amounts in one cohort and words in another.
    traits = [it if it and (it.amount is None) == (first.amount is None) else None for it in traits]

    def shares(name: str, counts: list[int | None], *, compared: bool = True) -> list[str]:
        own = [None if it is None else it / size for it, size in zip(counts, sizes, strict=True)]
        cells = [
            NOTHING if it is None else f"{count:,} ({100 * it:.1f})" for count, it in zip(counts, own, strict=True)
        ]
        moments = [None if it is None else (it, it * (1 - it)) for it in own]
        return [INDENT + name, *cells, *(_differences(moments, pairs) if compared else blank)]

    if first.amount is not None:
        moments = [(it.amount[0], it.amount[1] ** 2) if it and it.amount else None for it in traits]
        cells = [quartiles(it.amount) if it and it.amount else NOTHING for it in traits]
        yield [tr("{name}, median (IQR)", name=first.title), *cells, *_differences(moments, pairs)]
    else:
        yield [tr("{name}, n (%)", name=first.title), *[""] * len(traits), *blank]
        names = _named_levels(list(filter(None, traits)))
        for key, name in names.items():
            yield shares(name, [(it.levels[key].count if key in it.levels else 0) if it else None for it in traits])
        rest = [[level for key, level in it.levels.items() if key not in names] if it else [] for it in traits]
        is_countable = not any(it.overlap for it in traits if it)
        if is_countable and max(sum(it.patients for it in own) for own in rest) >= FEWEST_PATIENTS:
            counts = [sum(it.count for it in own) if trait else None for trait, own in zip(traits, rest, strict=True)]
            yield shares(tr("Other values"), counts, compared=False)
    if any(it and it.missing for it in traits):
        yield shares(tr("Missing"), [it.missing if it else None for it in traits], compared=False)


def _named_levels(traits: list[Trait]) -> dict[str, str]:
    """Those that enough patients have in some cohort. Of many, the commonest."""
    names = {key: level.name for it in traits for key, level in it.levels.items() if level.name}
    counts = {key: sum(it.levels[key].count for it in traits if key in it.levels) for key in names}
    commonest = sorted(names, key=lambda it: -counts[it])[: MOST_LEVELS * (1 + traits[0].overlap)]
    return {key: it for key, it in names.items() if key in commonest}


def _differences(moments: list[Moments], pairs: Pairs) -> list[str]:
    each = ([standardised_difference(moments[a], moments[b]) for a, b in own] for own in pairs.values())
    known = ([it for it in own if it is not None] for own in each)
    return [f"{max(it):.2f}" if it else NOTHING for it in known]


def standardised_difference(first: Moments, second: Moments) -> float | None:
    """Austin's, over the root of the mean of the two variances."""
    if first is None or second is None:
        return None
    gap, variance = abs(first[0] - second[0]), (first[1] + second[1]) / 2
    return gap / math.sqrt(variance) if variance else None if gap else 0.0


def quartiles(amount: list[float]) -> str:
    return "{1} ({0}{3}{2})".format(*rounded(amount), "–" if amount[2] >= 0 else ", ")


def rounded(amount: list[float]) -> list[str]:
    """The quartiles."""
    return [f"{it:.3g}" if abs(it) < 100 else f"{it:.0f}" for it in amount[2:]]
