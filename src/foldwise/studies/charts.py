"""Figures that several studies share."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from foldwise.arrays import Array
from foldwise.report.blocks import Chart, Table
from foldwise.report.style import colour, new_chart

if TYPE_CHECKING:
    from foldwise.verbs.describe import Description

PARTS = {"train": ("training", "--"), "val": ("validation", "-")}


def layer_table(description: "Description") -> Table:
    header, *rows = description.cells()
    return Table(header, rows, f"{description.network}, measured on the live network.")


def curves_chart(name: str, curves: Mapping[str, pd.DataFrame], caption: str) -> Chart:
    """`curves` holds each arm's rows of a curves.csv."""
    figure, axes = new_chart(9.4, 3.4, columns=2)
    for panel, measure in zip(axes, ("loss", "accuracy"), strict=True):
        for index, (title, table) in enumerate(curves.items()):
            for part, (word, dashes) in PARTS.items():
                if (column := f"{part}_{measure}") in table:
                    look = {"color": colour(index), "linewidth": 1.1, "marker": "." * (len(table) < 10)}
                    panel.plot(table["epoch"], table[column], linestyle=dashes, label=f"{title}, {word}", **look)
        panel.set(xlabel="Epoch", ylabel=measure.capitalize())
        panel.xaxis.get_major_locator().set_params(integer=True)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False, fontsize=8)
    return Chart(name, figure, caption)


def tiles_chart(name: str, rows: Mapping[str, Array], caption: str, width: float = 9.4) -> Chart:
    """A line of grey pictures for each of `rows`, each line on its own scale."""
    most = max(map(len, rows.values()))
    figure = Figure(figsize=(width, 0.2 + 0.85 * width * len(rows) / most), layout="constrained")
    for line, (title, tiles) in zip(figure.subplots(len(rows), most, squeeze=False), rows.items(), strict=True):
        for axes in line:
            axes.set(xticks=[], yticks=[], frame_on=False)
        for axes, tile in zip(line, tiles, strict=False):
            axes.imshow(np.squeeze(tile), cmap="gray", vmin=tiles.min(), vmax=tiles.max(), interpolation="none")
        line[0].set_ylabel(title, rotation=0, ha="right", va="center", fontsize=9)
    return Chart(name, figure, caption)
