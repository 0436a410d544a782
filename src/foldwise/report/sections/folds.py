"""Where each fold's samples lie, and what each fold is made of."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from foldwise.arrays import Array, Flags, Floats, Ints
from foldwise.data.dataset import Dataset
from foldwise.display.blocks import Block, Chart, Section, Table, Text
from foldwise.display.charts import COLOURS, colour, literal, new_chart
from foldwise.splitters.columns import categories, named_values, numbers
from foldwise.splitters.folds import Folds
from foldwise.stats.projection import Scaling, main_directions, some_rows
from foldwise.words import capitalised, later, listed, paragraph, tr

MOST_POINTS = 3000
MOST_LEGEND_ENTRIES = 16
MOST_VALUES_SHOWN = 12
MARKERS = "os^Dv"
LAYERS = 6
LACKING = {  # by whether they are parts, and several
    (False, False): later('{noun} "{name}" has no sample in fold {folds}.'),
    (False, True): later('{noun} "{name}" has no sample in folds {folds}.'),
    (True, False): later('{noun} "{name}" has no sample in part {folds}.'),
    (True, True): later('{noun} "{name}" has no sample in parts {folds}.'),
}
HOW_SPLIT = {
    "balanced": later(
        "They are balanced: each has its share of every label, of easy and hard samples, and of each region of "
        "the data. Their scores agree by design, so the spread between them is no error bar."
    ),
    "holdout-by": later("Each holds one source, so their make-up differs as the sources do."),
    "folds-from": later("They are those of an earlier run, with every patient kept whole."),
    "given": later("They are the ones that came with the data."),
}


def folds_section(
    dataset: Dataset, folds: Folds, units: Ints, features: Floats | None = None, balance: Sequence[str] = ()
) -> Section:
    """`balance` names the table columns to show fold by fold. Without `features` there is no map."""
    how = HOW_SPLIT.get(folds.method, tr("They were made by the {name} splitter.", name=folds.method))
    blocks: list[Block] = [
        Text(
            tr(
                "There are {count} parts. {how}" if folds.is_holdout else "There are {count} folds. {how}",
                count=len(folds.order),
                how=how,
            )
        )
    ]
    if folds.is_holdout and folds.method == "balanced":
        blocks.append(
            Text(
                tr(
                    "The test part was chosen to resemble the rest, so its score echoes cross-validation. "
                    "It is not independent validation: that needs data from elsewhere."
                )
            )
        )
    blocks += [Text(note, "warning") for note in (*folds.notes, *missing_classes(dataset, folds))]
    blocks.append(_make_up(dataset, folds, units))
    blocks += [_column_table(named_values(dataset, name, "--balance"), folds) for name in balance]
    if features is not None:
        blocks += _maps(features, dataset, folds)
    return Section(tr("The folds"), blocks)


def missing_classes(dataset: Dataset, folds: Folds) -> list[str]:
    """A sentence for each class that some fold lacks."""
    noun = capitalised(dataset.target.noun)
    lacking = {
        name: [
            tr(it) if folds.is_holdout else folds.title(it) for it in folds.order if not flags[folds.names == it].any()
        ]
        for name, flags in dataset.target.members(dataset.truth).items()
        if flags.any()
    }
    return [
        tr(LACKING[folds.is_holdout, len(it) > 1], noun=noun, name=name, folds=listed(it))
        for name, it in lacking.items()
        if it
    ]


def _header(first: str, folds: Folds) -> list[str]:
    return [first, *(_name(folds, it) for it in folds.order)]


def _name(folds: Folds, name: str) -> str:
    if folds.is_holdout:
        return tr(name)
    return f"{name}: {folds.titles[name]}" if name in folds.titles else tr("fold {name}", name=name)


def _shares(members: Mapping[str, Flags], folds: Folds) -> list[list[str]]:
    parts = [folds.names == it for it in folds.order]
    return [[name, *(f"{own[it].sum():,} ({own[it].mean():.0%})" for it in parts)] for name, own in members.items()]


def _make_up(dataset: Dataset, folds: Folds, units: Ints) -> Table:
    members = [units[folds.names == it] for it in folds.order]
    rows = [
        [tr("Samples"), *(f"{len(it):,}" for it in members)],
        [tr("Groups"), *(f"{len(np.unique(it)):,}" for it in members)],
        *_shares(dataset.target.members(dataset.truth), folds),
    ]
    return Table(
        _header("", folds), rows, tr("Samples of each {noun}. Duplicates count as one group.", noun=dataset.target.noun)
    )


def _column_table(column: pd.Series, folds: Folds) -> Table:
    values = numbers(column)
    if values is None:
        names = categories(column)
        common = names.value_counts().index.tolist()
        rows = _shares({it: names.to_numpy() == it for it in common[:MOST_VALUES_SHOWN]}, folds)
        caption = tr("The {shown} commonest of {count:,} values.", shown=MOST_VALUES_SHOWN, count=len(common)) * (
            len(common) > MOST_VALUES_SHOWN
        )
        return Table(_header(str(column.name), folds), rows, caption)
    by_fold = pd.Series(values).groupby(folds.names)
    summary = {
        tr("mean"): by_fold.mean(),
        tr("standard deviation"): by_fold.std(),
        tr("missing"): by_fold.size() - by_fold.count(),
    }
    rows = [
        [name, *("–" if np.isnan(it) else f"{it:,.4g}" for it in row[folds.order])] for name, row in summary.items()
    ]
    return Table(_header(str(column.name), folds), rows)


def _maps(features: Floats, dataset: Dataset, folds: Folds) -> list[Chart]:
    rows = some_rows(len(dataset), MOST_POINTS)
    sample = features[rows].reshape(len(rows), -1)
    standard = Scaling.of(sample)(sample)
    places = np.pad(standard @ main_directions(standard, 2), ((0, 0), (0, 1)))
    shown = tr("A random {count:,} samples are shown.", count=len(rows)) * (len(rows) < len(dataset))
    by_class = _scatter(places, np.array(dataset.classes)[dataset.codes()[rows]], {it: it for it in dataset.classes})
    by_fold = _scatter(places, folds.names[rows], {it: _name(folds, it) for it in folds.order})
    return [
        Chart(
            "map-classes",
            by_class,
            paragraph([tr("The samples along the two main directions of their features."), shown]).strip(),
        ),
        Chart("map-folds", by_fold, tr("The same map by fold. A fold that represents the data reaches every region.")),
    ]


def _scatter(places: Floats, values: Array, titles: dict[str, str]) -> Figure:
    figure, axes = new_chart()
    # One call a series would bury the first under the last, so the series are drawn a slice at a time.
    for layer in range(LAYERS):
        for index, (value, title) in enumerate(titles.items()):
            axes.scatter(
                *places[values == value][layer::LAYERS, :2].T,
                s=np.clip(6000 / len(places), 5, 30),
                color=colour(index),
                marker=MARKERS[index // len(COLOURS) % len(MARKERS)],
                linewidths=0,
                alpha=0.8,
                label=literal(title) if layer == 0 else None,
                rasterized=True,
            )
    axes.set(xticks=[], yticks=[], xlabel=tr("first principal component"), ylabel=tr("second principal component"))
    if len(titles) <= MOST_LEGEND_ENTRIES:
        columns = 2 if max(map(len, titles.values())) > 10 else 4
        figure.legend(loc="outside upper center", ncols=columns, frameon=False, fontsize=9, markerscale=1.8)
    return figure
