"""The spread of Dice, and the agreement of sizes."""

import numpy as np

from foldwise.arrays import Floats
from foldwise.display.blocks import Block, Chart, Table, Text
from foldwise.display.charts import GREY, colour, literal, new_chart
from foldwise.display.numbers import with_interval
from foldwise.targets.contract import Particulars
from foldwise.targets.masks.answers import each
from foldwise.targets.masks.appraisal import SizeAgreement
from foldwise.targets.masks.sentences import EMPTY_RULE, flag_paragraph
from foldwise.targets.predictions import Predictions
from foldwise.words import figure, tr


def mask_figures(names: tuple[str, ...], unit: str, tested: Predictions, particulars: Particulars) -> list[Block]:
    blocks: list[Block] = [_dice_chart(names, each(tested, "dice")), _size_chart(names, unit, tested)]
    if particulars:
        blocks += [Text(flag_paragraph(particulars["probably_wrong"])), _size_table(unit, particulars["sizes"])]
    return [*blocks, Text(EMPTY_RULE, "aside")]


def _dots(count: int, code: int) -> dict[str, object]:
    return {"s": np.clip(6000 / count, 4, 24), "color": colour(code), "alpha": 0.6, "linewidths": 0, "rasterized": True}


def _dice_chart(names: tuple[str, ...], dice: Floats) -> Chart:
    chart, axes = new_chart()
    own, random = [it[np.isfinite(it)] for it in dice.T], np.random.default_rng(0)
    for code, values in enumerate(own):
        axes.scatter(values, code + random.uniform(-0.25, 0.25, len(values)), **_dots(len(dice), code))
        if len(values):
            axes.vlines(np.quantile(values, [0.25, 0.5, 0.75]), code - 0.35, code + 0.35, "black", lw=[0.6, 1.6, 0.6])
    axes.set(xlim=(-0.02, 1.02), ylim=(len(names) - 0.3, -0.7), xlabel=tr("Dice"), ylabel=tr("Structure"))
    axes.set_yticks(range(len(names)), list(map(literal, names)))
    return Chart("dice", chart, tr("The Dice of each outline. The lines mark the median and the quartiles."))


def _size_chart(names: tuple[str, ...], unit: str, tested: Predictions) -> Chart:
    chart, axes = new_chart()
    for code, (drawn, predicted) in enumerate(zip(tested.truth.T, tested.predicted.T, strict=True)):
        axes.scatter((predicted + drawn) / 2, predicted - drawn, **_dots(len(tested), code))
    axes.axhline(0, color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlabel=tr("Mean of the two sizes ({unit})", unit=unit), ylabel=tr("Predicted − drawn ({unit})", unit=unit))
    if names[1:]:
        axes.legend(axes.collections, list(map(literal, names)))
    return Chart("bland-altman", chart, tr("Bland–Altman plot of the sizes of the outlines and the drawn masks."))


def _size_table(unit: str, sizes: dict[str, SizeAgreement]) -> Table:
    rows = [
        [
            name,
            with_interval(it.bias),
            tr("{low} to {high}", low=figure(it.limits[0]), high=figure(it.limits[1])) if it.limits else "",
            with_interval(it.mae),
            with_interval(it.concordance),
        ]
        for name, it in sizes.items()
    ]
    header = [tr("Structure"), tr("Bias"), tr("95 % limits of agreement"), tr("Mean error"), tr("Lin's concordance")]
    return Table(header, rows, tr("Agreement of sizes, as predicted less drawn, in {unit}.", unit=unit))
