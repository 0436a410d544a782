"""The spread of Dice, and the agreement of sizes."""

import numpy as np

from foldwise.arrays import Floats
from foldwise.display.blocks import Table
from foldwise.display.numbers import with_interval
from foldwise.display.plots import BLACK, GREY, Axis, Plot, Series, short
from foldwise.targets.masks.answers import each
from foldwise.targets.masks.appraisal import SizeAgreement
from foldwise.targets.predictions import Predictions
from foldwise.words import figure, tr

MOST_NAMED_TICKS = 3


def mask_plots(names: tuple[str, ...], unit: str, tested: Predictions) -> list[Plot]:
    return [_dice(names, each(tested, "dice")), _sizes(names, unit, tested)]


def _dice(names: tuple[str, ...], dice: Floats) -> Plot:
    series, random, has_room = [], np.random.default_rng(0), len(names) <= MOST_NAMED_TICKS
    for code, values in enumerate(it[np.isfinite(it)] for it in dice.T):
        label = "" if has_room else f"{code + 1}: {short(names[code])}"
        series.append(Series.of("dots", code + random.uniform(-0.2, 0.2, len(values)), values, label, code))
        for kind, share in (("dashed", 0.25), ("line", 0.5), ("dashed", 0.75)) if len(values) else ():
            series.append(Series.of(kind, [code - 0.3, code + 0.3], [np.quantile(values, share)] * 2, ink=BLACK))  # type: ignore[arg-type]
    ticks = [(float(code), short(it, 30 // len(names)) if has_room else str(code + 1)) for code, it in enumerate(names)]
    caption = tr("Dice coefficient of each segmentation. The lines mark the median and the quartiles.")
    return Plot("dice", caption, Axis(tr("Structure"), -0.6, len(names) - 0.4, ticks), Axis.of(tr("Dice")), series)


def _sizes(names: tuple[str, ...], unit: str, tested: Predictions) -> Plot:
    middles, off = (tested.predicted + tested.truth) / 2, tested.predicted - tested.truth
    if middles.max() >= 10_000:  # longer ticks would not fit
        middles, off, unit = middles / 1000, off / 1000, f"1,000 {tr(unit)}"
    x = Axis.around(tr("Mean of the two sizes ({unit})", unit=unit), middles)
    y = Axis.around(tr("Predicted − reference ({unit})", unit=unit), off, [0])
    series = [
        Series.of("dots", middles[:, code], off[:, code], short(it) * bool(names[1:]), code)
        for code, it in enumerate(names)
    ]
    if len(names) == 1 and (present := middles > 0).sum() > 1:
        limits = off[present].mean() + 1.96 * off[present].std(ddof=1) * np.array([-1, -1, np.nan, 1, 1])
        y = Axis.around(y.name, off, limits, [0])
        series += [
            Series.of("line", [x.low, x.high], [off[present].mean()] * 2, tr("Bias"), 1),
            Series.of("dashed", [x.low, x.high, np.nan, x.low, x.high], limits, tr("95 % limits of agreement"), 1),
        ]
    caption = tr("Bland–Altman plot of the sizes of the predicted and the reference masks.")
    return Plot("bland-altman", caption, x, y, [Series.of("guide", [x.low, x.high], [0, 0], ink=GREY), *series])


def size_table(unit: str, sizes: dict[str, SizeAgreement]) -> Table:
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
    header = [tr("Bias"), tr("95 % limits of agreement"), tr("Mean absolute error"), tr("Lin's concordance")]
    caption = tr("Agreement of sizes, as predicted minus reference, in {unit}.", unit=unit)
    return Table([tr("Structure"), *header], rows, caption)
