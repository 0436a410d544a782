"""Who was studied: the flow diagram, and the table of labels and characteristics."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from foldwise.arrays import Flags, Floats, Ints
from foldwise.data.columns.quantities import is_gap
from foldwise.data.columns.schema import Column
from foldwise.data.dataset import Dataset
from foldwise.data.description import sample_noun
from foldwise.display.blocks import Chart, Table
from foldwise.names import folded
from foldwise.paper.disclosure import FEWEST_PATIENTS, named_columns
from foldwise.paper.parts import breadth
from foldwise.report.result import RunResult
from foldwise.report.sections.data import exclusion_counts
from foldwise.report.sections.methods import PART_NAMES, label_counts
from foldwise.words import capitalised, counted, later, paragraph, tr, translated

AGE = re.compile(r"(patient.?)?age(.?(approx|in.years|years?|y|\(\w+\)))?|年龄(\(岁\))?")
SEX = re.compile(r"(patient.?)?(sex|gender)|性别")
SEXES = {later("Female"): "f|female|woman|women|女|女性", later("Male"): "m|male|man|men|男|男性"}
MOST_COLUMNS, MOST_LEVELS = 6, 12
INDENT = "\u2003"

WIDTH, LINE, PADDING, GAP = 6.3, 0.18, 0.1, 0.28  # inches
TRUNK, BOX = 1.6, 3.1  # the middle and the width of the main boxes
ASIDE = 2.9
LETTERS_AN_INCH = 14
MOST_LABELS = 7


def participant_tables(result: RunResult) -> list[Table]:
    dataset, columns = result.dataset, characteristics(result)
    members = dataset.target.members(dataset.truth)
    by_part = tr("The data by part.") if result.folds else tr("The data.")
    tables = list(_tables(result, _parts(result), members, columns, by_part))
    if columns and len(members) <= MOST_COLUMNS:
        tables += _tables(result, members, {}, columns, tr("Characteristics by label."))
    return tables


def characteristics(result: RunResult) -> list[tuple[Column, pd.Series]]:
    """The columns that the user named. Journals ask for age and sex too, which are told without any cell's text."""
    named, found = named_columns(result), []
    for title, cells in result.dataset.columns.items():
        column = result.dataset.schema[str(title)]
        if (name := folded(str(title))) in named or (AGE.fullmatch(name) and column.holds_numbers):
            found.append((column, cells))
        elif SEX.fullmatch(name) and (sexes := cells.map(_sex)).isin(map(tr, SEXES)).any():
            found.append((Column(column.name, "category"), sexes))
    return found


def _sex(cell: str) -> str:
    other = "" if is_gap(cell) else tr("Other")
    return next((tr(name) for name, spelt in SEXES.items() if re.fullmatch(spelt, folded(cell))), other)


def part_name(result: RunResult, name: str) -> str:
    assert result.folds is not None
    return result.folds.titles.get(name) or capitalised(PART_NAMES.get(name) or tr("fold {name}", name=name))


def _parts(result: RunResult) -> dict[str, Flags]:
    folds = result.folds
    return {part_name(result, it): folds.names == it for it in folds.order} if folds else {}


def _tables(
    result: RunResult,
    sets: Mapping[str, Flags],
    labels: Mapping[str, Flags],
    columns: list[tuple[Column, pd.Series]],
    title: str,
) -> Iterator[Table]:
    """Each of `sets` is a column. Where they would not fit across a page, they go on in another table."""
    dataset, named = result.dataset, [(tr("All"), np.ones(len(result.dataset), dtype=bool)), *sets.items()]
    noun, has_groups = tr(f"{sample_noun(dataset)}s"), 0 < len(set(dataset.patients or ())) < len(dataset)
    note = tr("Counts and percentages are of {samples}, not of patients.", samples=noun) if has_groups else ""
    rare = tr("A value of fewer than five patients is not named, and a column that would tell of so few is blank.")
    described = [named[0][1], *_described(list(sets.values()), result.units)]
    for start in range(0, len(named), MOST_COLUMNS + 1):
        names, flags = zip(*named[start : start + MOST_COLUMNS + 1], strict=True)
        rows = [[capitalised(noun), *(f"{it.sum():,}" for it in flags)]]
        if has_groups:
            groups = pd.factorize(pd.Series(dataset.patients))[0]
            rows.append([tr("Patients or lesions"), *(f"{len(np.unique(groups[it])):,}" for it in flags)])
        if labels:
            rows += _shares(capitalised(tr(dataset.target.noun)), labels, flags)
        for column, cells in columns:
            rows += _characteristic(column, cells, tuple(described[start:][: len(flags)]), result.units)
        yield Table(
            [tr("Characteristic"), *names], rows, paragraph(filter(None, [title, note, *[rare] * bool(columns)]))
        )


def _described(sets: list[Flags], units: Ints) -> list[Flags]:
    """The smallest sets are emptied until they hold five patients, or the total less the others would give theirs."""
    hidden, shown = np.zeros(len(units), dtype=bool), list(sets)
    for count, at in sorted((len(np.unique(units[it])), at) for at, it in enumerate(sets)):
        if count < FEWEST_PATIENTS or 0 < len(np.unique(units[hidden])) < FEWEST_PATIENTS:
            hidden, shown[at] = hidden | sets[at], np.zeros_like(hidden)
    return shown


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


@dataclass(frozen=True)
class Step:
    lines: list[str]
    leaving: list[str] = field(default_factory=list)  # on the way to the next step


def flow_chart(result: RunResult) -> Chart:
    caption = tr("Flow of the data, from what was found to what was analysed.")
    return Chart("flow", _draw([_found(result), *_analysed(result)]), caption)


def kept_and_lost(dataset: Dataset) -> tuple[int, int]:
    """In images, even where they form cases."""
    return sum(len(dataset.members(row)) for row in range(len(dataset))), sum(it.images for it in dataset.excluded)


def _found(result: RunResult) -> Step:
    (kept, lost), reasons = kept_and_lost(result.dataset), exclusion_counts(result.dataset)
    if others := lost - sum(count for _, count in reasons):
        reasons.append((tr("other reasons"), others))
    leaving = [_n(tr("Excluded"), lost), *(_n(capitalised(name), count) for name, count in reasons)]
    return Step([_n(tr("Files and table rows found"), kept + lost)], leaving)


def _analysed(result: RunResult) -> list[Step]:
    dataset, folds, card = result.dataset, result.folds, result.card
    assert card is not None
    lines = [tr("Analysed: {samples}", samples=counted(len(dataset), sample_noun(dataset)))]
    if dataset.are_cases:
        lines.append(_n(capitalised(tr(f"{dataset.sources[0].header.kind}s")), kept_and_lost(dataset)[0]))
    if dataset.patients and len(set(dataset.patients)) < len(dataset):
        lines.append(_n(tr("Patients or lesions"), len(set(dataset.patients))))
    if len(counts := label_counts(dataset)) <= MOST_LABELS and dataset.target.is_named:
        lines += [_n(name, count) for name, count in counts]
    if folds is None:
        return [Step(lines), Step([_n(tr("Tested with the fixed model"), card.scores.samples)])]
    leaving = []
    if folds.is_holdout:
        tested = folds.rounds()[0].name
        leaving = [_n(part_name(result, it), int((folds.names == it).sum())) for it in folds.order if it != tested]
        how = tr("One split")
    elif folds.titles:
        how = tr("Each of {count} sources held out in turn", count=len(folds.order))
    else:
        how = tr("{count}-fold cross-validation", count=len(folds.order))
    if card.with_crossing and (uncounted := card.with_crossing.samples - card.scores.samples):
        leaving.append(_n(tr("Not counted: a patient or a copy was trained on"), uncounted))
    return [Step(lines, leaving), Step([how, _n(tr("Tested"), card.scores.samples)])]


def _n(what: str, count: int) -> str:
    return tr("{what} (n = {count:,})", what=what, count=count).replace("n = ", "n\u00a0=\u00a0")


def _draw(steps: list[Step]) -> Figure:
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH))
    axes.set_axis_off()

    def box(lines: list[str], middle: float, width: float, top: float) -> float:
        """Returns its lower edge."""
        wrapped = [it for line in lines for it in _wrapped(line, width)]
        height = LINE * len(wrapped) + 2 * PADDING
        axes.add_patch(Rectangle((middle - width / 2, top), width, height, fill=False, linewidth=0.8))
        for number, line in enumerate(wrapped):
            at = top + PADDING + LINE * (number + 0.5)
            axes.text(middle, at, line, ha="center", va="center", fontsize=8.5, parse_math=False)
        return top + height

    def arrow(start: tuple[float, float], end: tuple[float, float]) -> None:
        look = {"arrowstyle": "-|>", "color": "black", "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", end, start, arrowprops=look)

    top = bottom = 0.05
    for step in steps:
        bottom = box(step.lines, TRUNK, BOX, top)
        top = bottom + GAP
        if step.leaving:
            first, left = bottom + GAP / 2, WIDTH - ASIDE - 0.05
            last = box(step.leaving, left + ASIDE / 2, ASIDE, first)
            arrow((TRUNK, (first + last) / 2), (left, (first + last) / 2))
            top = last + GAP / 2
        if step is not steps[-1]:
            arrow((TRUNK, bottom), (TRUNK, top))
    axes.set_ylim(bottom + 0.05, 0)
    figure.set_size_inches(WIDTH, bottom + 0.05)
    return figure


def _wrapped(line: str, inches: float) -> list[str]:
    return textwrap.wrap(line, int(inches * LETTERS_AN_INCH * len(line) / breadth(line)))
